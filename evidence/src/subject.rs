//! All that the chain holds about one agent, or about the admin log of one root or node.
//!
//! The exporter reads it from the store and the verifier from the pack's proofs, both by this code.
//! Every key follows from the agent's DID and from counts that were proven before it.

use std::{collections::BTreeMap, time::Duration};

use tenzro_audit::{KeyNumber, Session};

use tenzro_primitives::{Did, Timestamp};
use tenzro_runtime::state::{
    Eras, HaltRecord, NamedNode, Node, Root, SessionHead, State, StateError, TermsRecord, keys,
};

pub struct Subject {
    pub agent: Did,
    pub eras: Eras,
    /// Every version, oldest first.
    pub terms: Vec<TermsRecord>,
    /// Oldest first.
    pub halts: Vec<HaltRecord>,
    /// The agent's root, and everyone whom some version lets approve.
    pub roots: BTreeMap<Did, Root>,
    /// Every node that some version names, with its registration if it has one.
    pub nodes: Vec<(NamedNode, Option<Node>)>,
    /// Every session, in the chain's order.
    pub sessions: Vec<(Session, SessionHead)>,
}

impl Subject {
    pub fn read(state: &impl State, agent: Did) -> Result<Self, StateError> {
        let record = state.require(keys::Lists { subject: agent })?;
        let terms = (1..=record.terms_versions)
            .map(|version| state.require(keys::Terms { agent, version }));
        let terms: Vec<TermsRecord> = terms.collect::<Result<_, _>>()?;
        let people = terms.iter().flat_map(|record| {
            record
                .terms
                .approvers
                .iter()
                .chain([&record.terms.root_did])
        });
        let roots = people
            .map(|did| Ok((*did, state.root(*did)?)))
            .collect::<Result<_, StateError>>()?;
        let nodes = record
            .nodes
            .iter()
            .map(|named| Ok((*named, state.get(keys::Node { node: named.node })?)));
        let nodes: Vec<(NamedNode, Option<Node>)> = nodes.collect::<Result<_, StateError>>()?;
        // Also the keys that no entry names, or a node could disown a receipt by leaving out its key.
        for (NamedNode { node, .. }, record) in &nodes {
            for number in 0..record.as_ref().map_or(0, |record| record.session_keys) {
                state.require(keys::SessionKey {
                    node: *node,
                    number: KeyNumber(number),
                })?;
            }
        }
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
            eras: state.require(keys::Eras {})?,
            terms,
            roots,
            halts: (0..record.halts)
                .map(|index| state.require(keys::Halt { agent, index }))
                .collect::<Result<_, _>>()?,
            nodes,
            sessions: sessions.collect::<Result<_, StateError>>()?,
        })
    }

    /// The time up to which none of the agent's nodes can add an entry.
    ///
    /// A retired node never can. One that is named or enrolled later starts with the block that does it.
    pub fn closed_through(&self, block_time: Timestamp) -> Timestamp {
        let closed = self.nodes.iter().filter_map(|(named, node)| {
            let node = node.as_ref().filter(|node| node.retirement.is_none())?;
            Some(
                node.closed_through
                    .max(named.since.minus(Duration::from_millis(1))),
            )
        });
        closed.fold(block_time, Timestamp::min)
    }
}
