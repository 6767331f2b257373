//! All that the chain holds about a pack's agents, or about the admin log of one root or node.
//!
//! The exporter reads it from the store and the verifier from the pack's proofs, both by this code.
//! Every key follows from the pack's target and from counts that were proven before it.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    time::Duration,
};

use tenzro_audit::{KeyNumber, Session};
use tenzro_primitives::{Did, Timestamp};
use tenzro_runtime::state::{
    Eras, HaltRecord, NamedNode, Node, ProposalRecord, Root, SessionHead, State, StateError,
    TermsRecord, keys,
};

use crate::{Payments, Period, Scope, Target};

#[non_exhaustive]
pub struct Subjects {
    /// In the chain's order.
    pub list: Vec<Subject>,
    pub eras: Eras,
    /// Every node that some version of some Terms names, with its registration if it has one.
    pub nodes: BTreeMap<Did, Option<Node>>,
    /// Those that halted a subject, name one of the nodes, or changed the rules for recording.
    pub decisions: BTreeMap<u32, ProposalRecord>,
}

#[non_exhaustive]
pub struct Subject {
    pub agent: Did,
    /// Every version, oldest first.
    pub terms: Vec<TermsRecord>,
    /// Oldest first.
    pub halts: Vec<HaltRecord>,
    /// The agent's root, and everyone whom some version lets approve.
    pub roots: BTreeMap<Did, Root>,
    pub nodes: Vec<NamedNode>,
    /// Every session, in the chain's order.
    pub sessions: Vec<(Session, SessionHead)>,
    pub payments: Payments,
}

impl Subjects {
    pub fn read(state: &impl State, Scope { target, period }: Scope) -> Result<Self, StateError> {
        let agents = match target {
            Target::Agent(agent) => vec![agent],
            // A root without agents fails on its first.
            Target::Root(root) => (0..state.require(keys::Account { owner: root })?.agents.max(1))
                .map(|index| state.require(keys::RootAgent { root, index }))
                .collect::<Result<_, _>>()?,
        };
        let list: Vec<Subject> = agents
            .into_iter()
            .map(|agent| Subject::read(state, agent, period))
            .collect::<Result<_, _>>()?;
        let eras = state.require(keys::Eras {})?;
        let mut nodes = BTreeMap::new();
        for &NamedNode { node, .. } in list.iter().flat_map(|subject| &subject.nodes) {
            if let Entry::Vacant(place) = nodes.entry(node) {
                // Also the keys that no entry names, or a node could disown a receipt by leaving out its key.
                for number in 0..place
                    .insert(state.get(keys::Node { node })?)
                    .as_ref()
                    .map_or(0, |record| record.session_keys)
                {
                    state.require(keys::SessionKey {
                        node,
                        number: KeyNumber(number),
                    })?;
                }
            }
        }
        let of_halts = list
            .iter()
            .flat_map(|subject| &subject.halts)
            .filter_map(|halt| halt.decision);
        let of_nodes = nodes
            .values()
            .flatten()
            .flat_map(|node| node.decisions.iter().copied());
        let decisions = eras
            .decisions()
            .chain(of_halts)
            .chain(of_nodes)
            .map(|number| Ok((number, state.require(keys::Proposal { number })?)));
        Ok(Self {
            decisions: decisions.collect::<Result<_, StateError>>()?,
            list,
            eras,
            nodes,
        })
    }

    pub fn find(&self, agent: Did) -> Option<&Subject> {
        self.list.iter().find(|subject| subject.agent == agent)
    }

    /// In the order of the log.
    pub fn sessions(&self) -> impl Iterator<Item = (&Subject, &Session, &SessionHead)> {
        self.list.iter().flat_map(|subject| {
            subject
                .sessions
                .iter()
                .map(move |(session, head)| (subject, session, head))
        })
    }

    /// The time up to which none of the nodes can add an entry.
    ///
    /// A retired node never can. One that is named or enrolled later starts with the block that does it.
    pub fn closed_through(&self, block_time: Timestamp) -> Timestamp {
        let closed = self
            .list
            .iter()
            .flat_map(|subject| &subject.nodes)
            .filter_map(|named| {
                let node = self
                    .nodes
                    .get(&named.node)?
                    .as_ref()
                    .filter(|node| node.retirement.is_none())?;
                Some(
                    node.closed_through
                        .max(named.since.minus(Duration::from_millis(1))),
                )
            });
        closed.fold(block_time, Timestamp::min)
    }
}

impl Subject {
    fn read(state: &impl State, agent: Did, period: Period) -> Result<Self, StateError> {
        let record = state.require(keys::Lists { subject: agent })?;
        let terms: Vec<TermsRecord> = (1..=record.terms_versions)
            .map(|version| state.require(keys::Terms { agent, version }))
            .collect::<Result<_, _>>()?;
        let people = terms.iter().flat_map(|record| {
            record
                .terms
                .approvers
                .iter()
                .chain([&record.terms.root_did])
        });
        let sessions = (0..record.sessions).map(|index| {
            let session = state.require(keys::SubjectSession {
                subject: agent,
                index,
            })?;
            Ok((
                session,
                state.require(keys::Head {
                    session: session.id(),
                })?,
            ))
        });
        Ok(Self {
            agent,
            roots: people
                .map(|did| Ok((*did, state.root(*did)?)))
                .collect::<Result<_, StateError>>()?,
            terms,
            halts: (0..record.halts)
                .map(|index| state.require(keys::Halt { agent, index }))
                .collect::<Result<_, _>>()?,
            sessions: sessions.collect::<Result<_, StateError>>()?,
            payments: Payments::read(state, agent, record.payments, period)?,
            nodes: state.nodes_of(&record)?,
        })
    }

    /// A restored node begins each session anew. That breaks nothing for an agent that came to it only afterwards.
    pub(crate) fn is_break(&self, session: &Session) -> bool {
        let restored = session.restored_at();
        let came_later = self
            .nodes
            .iter()
            .any(|named| named.node == session.node && named.since > restored);
        let has_another = self
            .sessions
            .iter()
            .any(|(other, _)| other.node == session.node && other != session);
        session.generation > 0 && (has_another || !came_later)
    }

    /// An admin log has none.
    pub fn root(&self) -> Option<Did> {
        self.terms.first().map(|record| record.terms.root_did)
    }

    pub fn name(&self) -> Option<&str> {
        self.terms.first().map(|record| record.terms.name.as_str())
    }
}
