//! All that the chain holds about one agent.
//!
//! The exporter reads it from the store and the verifier from the pack's proofs, both by this code.
//! Every key follows from the agent's DID and from counts that were proven before it.

use tenzro_audit::{KeyNumber, Session};
use tenzro_genesis::Rules;
use tenzro_primitives::{Did, Timestamp};
use tenzro_runtime::state::{Node, SessionHead, State, StateError, TermsRecord, keys};

pub struct Subject {
    pub agent: Did,
    pub rules: Rules,
    /// Every version, oldest first.
    pub terms: Vec<TermsRecord>,
    /// Every node that some version names.
    pub nodes: Vec<Node>,
    /// Every session, in the chain's order.
    pub sessions: Vec<(Session, SessionHead)>,
}

impl Subject {
    pub fn read(state: &impl State, agent: Did) -> Result<Self, StateError> {
        let record = state.require(keys::Agent { agent })?;
        let terms = (1..=record.terms_versions)
            .map(|version| state.require(keys::Terms { agent, version }));
        let nodes = record.nodes.iter().map(|node| read_node(state, *node));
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
            rules: state.require(keys::Rules {})?,
            terms: terms.collect::<Result<_, _>>()?,
            nodes: nodes.collect::<Result<_, _>>()?,
            sessions: sessions.collect::<Result<_, StateError>>()?,
        })
    }

    /// The time up to which none of the agent's nodes can add an entry.
    pub fn closed_through(&self) -> Timestamp {
        self.nodes
            .iter()
            .map(|node| node.closed_through)
            .min()
            .unwrap_or_default()
    }
}

fn read_node(state: &impl State, node: Did) -> Result<Node, StateError> {
    let record = state.require(keys::Node { node })?;
    for number in (0..record.session_keys).map(KeyNumber) {
        state.require(keys::SessionKey { node, number })?;
    }
    Ok(record)
}
