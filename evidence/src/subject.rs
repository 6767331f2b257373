//! All that the chain holds about one agent.
//!
//! The exporter reads it from the store and the verifier from the pack's proofs, both by this code.
//! Every key follows from the agent's DID and from counts that were proven before it.

use tenzro_audit::{KeyNumber, Session};

use tenzro_primitives::{Did, Timestamp};
use tenzro_runtime::state::{Eras, Node, SessionHead, State, StateError, TermsRecord, keys};

pub struct Subject {
    pub agent: Did,
    pub eras: Eras,
    /// Every version, oldest first.
    pub terms: Vec<TermsRecord>,
    /// Every node that some version names, with its registration if it has one.
    pub nodes: Vec<(Did, Option<Node>)>,
    /// Every session, in the chain's order.
    pub sessions: Vec<(Session, SessionHead)>,
}

impl Subject {
    pub fn read(state: &impl State, agent: Did) -> Result<Self, StateError> {
        let record = state.require(keys::Agent { agent })?;
        let terms = (1..=record.terms_versions)
            .map(|version| state.require(keys::Terms { agent, version }));
        let nodes = record
            .nodes
            .iter()
            .map(|node| Ok((*node, read_node(state, *node)?)));
        let sessions = (0..record.sessions).map(|index| {
            let session = state.require(keys::AgentSession { agent, index })?;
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
            terms: terms.collect::<Result<_, _>>()?,
            nodes: nodes.collect::<Result<_, StateError>>()?,
            sessions: sessions.collect::<Result<_, StateError>>()?,
        })
    }

    /// The time up to which none of the agent's nodes can add an entry.
    ///
    /// A retired node never can. One that is enrolled later starts after the block that does it.
    pub fn closed_through(&self, block_time: Timestamp) -> Timestamp {
        let active = self
            .nodes
            .iter()
            .filter_map(|(_, node)| node.as_ref())
            .filter(|node| node.retirement.is_none());
        active
            .map(|node| node.closed_through)
            .fold(block_time, Timestamp::min)
    }
}

fn read_node(state: &impl State, node: Did) -> Result<Option<Node>, StateError> {
    let record = state.get(keys::Node { node })?;
    for number in (0..record.as_ref().map_or(0, |record| record.session_keys)).map(KeyNumber) {
        state.require(keys::SessionKey { node, number })?;
    }
    Ok(record)
}
