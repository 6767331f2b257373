//! The answer of `tenzro_verifyEvidence`.

use serde::{Deserialize, Serialize};
use tenzro_audit::{AuditItem, Part};
use tenzro_genesis::Anchor;
use tenzro_primitives::{ChainIdentity, Did, Digest, Height, Timestamp};

use super::{
    AuditFault, CallFacts, EntryFacts, Facts, FinalityProof, Item, ItemKind, ProofFacts,
    ReadingFacts, TermsFacts, TermsStatus,
    audit::{check_inclusion, check_signature},
    facts::ReportFacts,
};
use crate::{
    CertificateError, ChainProof, Header, Reading,
    state::{Halt, ProvenState, State, StateError, Witness, WitnessError, keys},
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
    /// Null where it is that of a record or a program which the chain does not have.
    pub digest: Option<Digest>,
    pub verified_on_chain: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Only ever what the chain backs: an entry that does not hold has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub facts: Option<Facts>,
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
    #[error("the proof is about other items than those asked about")]
    OtherItems,
    #[error("the proof's block was made at {0}, which is too long ago")]
    Stale(Timestamp),
}

/// Checks every item against the state after `header`.
pub fn answer(
    chain: &ChainIdentity,
    state: &impl State,
    header: &Header,
    items: &[Item],
) -> Result<Answer, StateError> {
    let items = items
        .iter()
        .map(|item| answer_item(chain, state, header.time, item))
        .collect::<Result<_, _>>()?;
    Ok(Answer {
        height: header.height,
        block_time: header.time,
        items,
        proof: None,
    })
}

/// An escrow is released by this too.
pub(crate) fn answer_item(
    chain: &ChainIdentity,
    state: &impl State,
    time: Timestamp,
    item: &Item,
) -> Result<ItemAnswer, StateError> {
    let (digest, outcome) = match item {
        Item::Terms(item) => return answer_terms(chain, state, item.agent_did, time),
        Item::Audit(item) => check_audit(chain, state, item)?,
        Item::Settlement(item) => check_settlement(chain, state, item.payment_id)?,
        Item::SensorData(reading) => check_reading(chain, state, reading)?,
        Item::FinalityProof(proof) => check_proof(state, proof)?,
        Item::Document(document) => (
            Some(document.digest),
            Err(
                "a document is bound by its digest only; the chain cannot say that it is true"
                    .into(),
            ),
        ),
    };
    Ok(match outcome {
        Ok(facts) => ItemAnswer::new(item.kind(), digest, None, Some(facts)),
        Err(reason) => ItemAnswer::new(item.kind(), digest, Some(reason), None),
    })
}

/// An item's digest, and its facts or why it has none.
type Checked = (Option<Digest>, Result<Facts, String>);

impl AnswerProof {
    /// The answer that the chain gave for the items `asked` about, no earlier than `oldest`, whatever the node said.
    pub fn verify(
        self,
        anchor: &Anchor,
        asked: &[Item],
        oldest: Timestamp,
    ) -> Result<Answer, AnswerProofError> {
        let is_asked = |pair: (&Item, &Item)| match pair {
            (Item::Audit(given), Item::Audit(asked)) if asked.inclusion.is_none() => {
                given.entry == asked.entry
            }
            (given, asked) => given == asked,
        };
        let block = self.chain.verify(anchor)?;
        if self.items.len() != asked.len() || !self.items.iter().zip(asked).all(is_asked) {
            return Err(AnswerProofError::OtherItems);
        } else if block.header().time < oldest {
            return Err(AnswerProofError::Stale(block.header().time));
        }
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

fn check_audit(
    chain: &ChainIdentity,
    state: &impl State,
    item: &AuditItem,
) -> Result<Checked, StateError> {
    let outcome = match entry_facts(chain, state, item) {
        Ok(facts) => Ok(Facts::Entry(Box::new(facts))),
        Err(AuditFault::State(error)) => return Err(error),
        Err(fault) => Err(fault.to_string()),
    };
    Ok((Some(item.entry.entry.statement(chain).digest()), outcome))
}

fn check_settlement(
    chain: &ChainIdentity,
    state: &impl State,
    payment_id: Digest,
) -> Result<Checked, StateError> {
    let Some(place) = state.get(keys::Payment { payment_id })? else {
        return Ok((None, Err("the chain has no such payment".into())));
    };
    let payment = state.require(keys::SubjectPayment {
        subject: place.payer,
        index: place.index,
    })?;
    Ok((
        Some(chain.statement(&payment).digest()),
        Ok(Facts::Payment(Box::new(payment))),
    ))
}

fn check_reading(
    chain: &ChainIdentity,
    state: &impl State,
    reading: &Reading,
) -> Result<Checked, StateError> {
    let statement = reading.statement(chain);
    let &Reading {
        device_did,
        payload_digest,
        measured_at_ms,
        ..
    } = reading;
    let outcome = match state.get(keys::Device { device: device_did })? {
        None => Err("the device is not registered"),
        Some(device) if !device.key.has_signed(&statement, &reading.signature) => {
            Err("the device's registered key did not sign this reading")
        }
        Some(device) if device.revoked.is_some() || state.root(device.owner)?.revoked.is_some() => {
            Err("the device, or its owner, is revoked")
        }
        Some(device)
            if state
                .enrolment_of(&device.key)?
                .is_some_and(|node| node.compromise.is_some()) =>
        {
            Err("the device's key is declared compromised")
        }
        Some(device) => Ok(Facts::Reading(ReadingFacts {
            device_did,
            owner: device.owner,
            identity: device.identity,
            payload_digest,
            measured_at_ms,
        })),
    };
    Ok((Some(statement.digest()), outcome.map_err(Into::into)))
}

fn check_proof(
    state: &impl State,
    FinalityProof { journal, seal }: &FinalityProof,
) -> Result<Checked, StateError> {
    let Some(program) = state.require(keys::FinalityProgram {})? else {
        return Ok((None, Err("no finality program is governed".into())));
    };
    let facts = Facts::Proof(ProofFacts {
        image_id: program.image_id(),
        journal_digest: Digest::of(journal),
    });
    Ok((
        Some(program.claim(journal)),
        program
            .verify(journal, seal)
            .map(|()| facts)
            .map_err(|error| error.to_string()),
    ))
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
    let shown = |part| authentic.signed().digest_of(part);
    Ok(EntryFacts {
        agent_did: entry.session.subject,
        kind: entry.event.kind(),
        node: entry.session.node,
        identity: entry.identity,
        session: entry.session.id(),
        seq: entry.seq,
        call: entry.event.call().cloned().map(|call| CallFacts {
            decided_height: call.decided_height,
            upstream: call.upstream,
            tool: call.tool,
            outcome: call.outcome,
            completion: call.completion,
            surface: call.surface,
            arguments_digest: shown(Part::Arguments),
            result_digest: shown(Part::Result),
            inputs_digest: shown(Part::Inputs),
        }),
        report: entry
            .event
            .self_report()
            .cloned()
            .map(|report| ReportFacts {
                action: report.action,
                input_hash: shown(Part::Arguments),
                output_hash: shown(Part::Result),
                model_id: report.model_id,
                confidence: report.confidence,
            }),
        time: entry.time,
        committed_height: line.commit().height,
        self_reported: entry.event.is_self_reported(),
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
