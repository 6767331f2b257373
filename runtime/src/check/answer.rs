//! The answer of `tenzro_verifyEvidence`.

use serde::{Deserialize, Serialize};
use tenzro_audit::{AuditItem, Completion, EntryKind, Outcome, SelfReport, SessionId};
use tenzro_genesis::Anchor;
use tenzro_primitives::{ChainIdentity, Did, Digest, Height, IdentityLevel, Timestamp};

use super::{
    AuditFault, Item, ItemKind,
    audit::{check_inclusion, check_signature},
};
use crate::{
    CertificateError, ChainProof, Header,
    state::{Halt, ProvenState, State, StateError, Witness, WitnessError},
};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Answer {
    pub height: Height,
    pub block_time: Timestamp,
    pub items: Vec<ItemAnswer>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proof: Option<AnswerProof>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ItemAnswer {
    pub kind: ItemKind,
    /// Null only for the Terms of an agent that the chain does not know.
    pub digest: Option<Digest>,
    pub verified_on_chain: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Only ever what the chain backs: an entry that does not hold has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub facts: Option<Facts>,
}

/// What a payer decides on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Facts {
    Entry(Box<EntryFacts>),
    Terms(TermsFacts),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct EntryFacts {
    /// The session's subject. For an admin action it can be a root or a node.
    pub agent_did: Did,
    pub kind: EntryKind,
    pub node: Did,
    pub identity: IdentityLevel,
    pub session: SessionId,
    pub seq: u64,
    pub time: Timestamp,
    pub committed_height: Height,
    pub self_reported: bool,
    #[serde(flatten)]
    pub call: Option<CallFacts>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub report: Option<SelfReport>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CallFacts {
    pub upstream: String,
    pub tool: String,
    pub outcome: Outcome,
    pub completion: Option<Completion>,
    pub arguments_digest: Digest,
    pub result_digest: Option<Digest>,
    pub inputs_digest: Option<Digest>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TermsFacts {
    pub agent_did: Did,
    pub root_did: Did,
    pub version: u32,
    pub status: TermsStatus,
    pub expires_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TermsStatus {
    InForce,
    Expired,
    Quarantined,
    Revoked,
}

/// All that it takes to work the answer out again from the genesis anchor.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AnswerProof {
    pub chain: ChainProof,
    pub state: Vec<Witness>,
    /// The items as they were checked, with any inclusion proof that the node added.
    pub items: Vec<Item>,
}

#[derive(Debug, thiserror::Error)]
pub enum AnswerProofError {
    #[error(transparent)]
    Certificate(#[from] CertificateError),
    #[error(transparent)]
    Witness(#[from] WitnessError),
    #[error(transparent)]
    State(#[from] StateError),
}

/// Checks every item against the state after `header`.
pub fn answer(
    chain: &ChainIdentity,
    state: &impl State,
    header: &Header,
    items: &[Item],
) -> Result<Answer, StateError> {
    let check = |item: &Item| match item {
        Item::Audit(item) => answer_audit(chain, state, item),
        Item::Terms(item) => answer_terms(chain, state, item.agent_did, header.time),
        Item::Document(document) => Ok(ItemAnswer::new(
            ItemKind::Document,
            Some(document.digest),
            Some(
                "a document is bound by its digest only; the chain cannot say that it is true"
                    .into(),
            ),
            None,
        )),
    };
    let items = items.iter().map(check).collect::<Result<_, _>>()?;
    Ok(Answer {
        height: header.height,
        block_time: header.time,
        items,
        proof: None,
    })
}

impl AnswerProof {
    /// The answer that the chain gives for these items, whatever the node said.
    pub fn verify(self, anchor: &Anchor) -> Result<Answer, AnswerProofError> {
        let block = self.chain.verify(anchor)?;
        let state = ProvenState::new(block, self.state)?;
        Ok(answer(
            &anchor.chain(),
            &state,
            block.header(),
            &self.items,
        )?)
    }
}

impl ItemAnswer {
    fn new(
        kind: ItemKind,
        digest: Option<Digest>,
        reason: Option<String>,
        facts: Option<Facts>,
    ) -> Self {
        Self {
            kind,
            digest,
            verified_on_chain: reason.is_none(),
            reason,
            facts,
        }
    }
}

fn answer_audit(
    chain: &ChainIdentity,
    state: &impl State,
    item: &AuditItem,
) -> Result<ItemAnswer, StateError> {
    let digest = Some(chain.statement(&item.entry.entry).digest());
    match entry_facts(chain, state, item) {
        Ok(facts) => Ok(ItemAnswer::new(
            ItemKind::Audit,
            digest,
            None,
            Some(Facts::Entry(Box::new(facts))),
        )),
        Err(AuditFault::State(error)) => Err(error),
        Err(fault) => Ok(ItemAnswer::new(
            ItemKind::Audit,
            digest,
            Some(fault.to_string()),
            None,
        )),
    }
}

fn entry_facts(
    chain: &ChainIdentity,
    state: &impl State,
    item: &AuditItem,
) -> Result<EntryFacts, AuditFault> {
    let authentic = check_signature(chain, state, item.entry.clone())?;
    let inclusion = item.inclusion.as_ref().ok_or(AuditFault::NoInclusion)?;
    let line = check_inclusion(chain, state, &authentic, inclusion)?;
    let entry = authentic.entry();
    Ok(EntryFacts {
        agent_did: entry.session.subject,
        kind: entry.event.kind(),
        node: entry.session.node,
        identity: entry.identity,
        session: entry.session.id(),
        seq: entry.seq,
        call: entry.event.call().cloned().map(|call| CallFacts {
            upstream: call.upstream,
            tool: call.tool,
            outcome: call.outcome,
            completion: call.completion,
            arguments_digest: call.arguments_digest,
            result_digest: call.result_digest,
            inputs_digest: call.inputs_digest,
        }),
        report: entry.event.self_report().cloned(),
        time: entry.time,
        committed_height: line.commit().height,
        self_reported: entry.event.self_report().is_some(),
    })
}

fn answer_terms(
    chain: &ChainIdentity,
    state: &impl State,
    agent_did: Did,
    time: Timestamp,
) -> Result<ItemAnswer, StateError> {
    let Some(record) = state.current_terms(agent_did)? else {
        return Ok(ItemAnswer::new(
            ItemKind::Terms,
            None,
            Some("the chain has no Terms for this agent".into()),
            None,
        ));
    };
    let terms = &record.terms;
    let (status, reason) = match state.halt(terms)? {
        Some(halt @ (Halt::Revoked | Halt::RootRevoked)) => {
            (TermsStatus::Revoked, Some(halt.to_string()))
        }
        Some(halt) => (TermsStatus::Quarantined, Some(halt.to_string())),
        None if terms.has_expired(time) => {
            (TermsStatus::Expired, Some("the Terms have expired".into()))
        }
        None => (TermsStatus::InForce, None),
    };
    let facts = TermsFacts {
        agent_did,
        root_did: terms.root_did,
        version: terms.version,
        status,
        expires_at: terms.expires_at,
    };
    Ok(ItemAnswer::new(
        ItemKind::Terms,
        Some(chain.statement(&record).digest()),
        reason,
        Some(Facts::Terms(facts)),
    ))
}
