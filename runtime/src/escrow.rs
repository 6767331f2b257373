//! Money that is locked against a condition. Tasks and duties differ from other escrows only in who is paid.

use parity_scale_codec::{Decode, Encode};
use serde::{Deserialize, Serialize};
use tenzro_audit::{Completion, MAX_NAME_BYTES, Outcome, Part, Surface};
use tenzro_primitives::{
    Amount, ChainIdentity, Did, DidKind, Digest, IdentityLevel, Tagged, Timestamp,
};

use crate::{
    A2A_RESULT,
    check::{CallFacts, EntryFacts, Facts, ReadingFacts},
    state::Moment,
};

const MAX_DESCRIPTION_BYTES: usize = 4096;
const MAX_NODES: usize = 64;
/// What JSON carries exactly.
const MAX_NUMBER: u64 = (1 << 53) - 1;

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Offer {
    /// One that the payer has given no other escrow.
    pub number: u64,
    pub amount: Amount,
    /// The payer's own. The payment gets it.
    pub reference: String,
    /// For people. The chain goes by the condition alone.
    pub description: String,
    pub payee: Payee,
    pub condition: Condition,
    /// The work has to be done by then.
    pub expires_at: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Payee {
    Named(Did),
    /// A task: the worker who has taken it. Nobody else can take it for `hold_ms`.
    Taker {
        hold_ms: u64,
    },
    /// A duty: the agent or device that the first valid evidence names.
    Prover,
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Condition {
    ToolCall(CallCondition),
    Reading(ReadingCondition),
    FinalityProof {
        image_id: Digest,
        journal_digest: Digest,
    },
}

/// A call that was allowed after the escrow opened, and completed without error. What is `None` may be anything.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CallCondition {
    pub agent: Option<Did>,
    /// Those whose word the payer takes.
    pub nodes: Vec<Did>,
    pub upstream: Option<String>,
    pub tool: String,
    pub arguments_digest: Option<Digest>,
    pub result_digest: Option<Digest>,
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReadingCondition {
    pub device: Option<Did>,
    /// The lowest that counts.
    pub identity: IdentityLevel,
    pub from: Timestamp,
    pub to: Timestamp,
    pub payload_digest: Option<Digest>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum OfferError {
    #[error(
        "a description has at most {MAX_DESCRIPTION_BYTES} bytes, and a name 1 to {MAX_NAME_BYTES}"
    )]
    Text,
    #[error("an escrow expires after the block that opens it, and before the year 9999")]
    Expiry,
    #[error("a condition names 1 to {MAX_NODES} nodes, each by its did:tenzro:machine")]
    Nodes,
    #[error("with a named payee, the condition names the agent or the device too")]
    Anyone,
    #[error(
        "a condition's agent is a did:tenzro:agent, and its device a did:tenzro:machine; name it if it is not the payee"
    )]
    Party,
    #[error("one A2A task can leave several {A2A_RESULT} entries, so they release no escrow")]
    RepeatedResult,
    #[error(
        "a reading's period starts no later than it ends, and ends no later than the escrow expires"
    )]
    Period,
    #[error("a finality proof names nobody, so anyone could copy it for a task or a duty")]
    Nameless,
    #[error("an escrow's number and a task's hold are at most {MAX_NUMBER}")]
    Number,
}

/// Why evidence that holds is not what an escrow asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Mismatch {
    #[error("it is of another kind")]
    Kind,
    #[error("the entry is not a tool call that a node saw")]
    NotACall,
    #[error("it is of another {0}")]
    Other(&'static str),
    #[error("the call was not allowed, or did not complete without error")]
    NotCompleted,
    #[error("the call began before the escrow opened")]
    TooEarly,
    #[error("the call ended after the escrow expired")]
    TooLate,
    #[error(
        "the reading is dated outside the period, or in the future; it could be from {0} through {1}"
    )]
    Period(Timestamp, Timestamp),
    #[error("the device's level of identity is too low")]
    Identity,
    #[error(
        "it hides a digest that the condition names; get the entry's proof from its node, which has the opening"
    )]
    Unopened,
    #[error("the claim opens a part of the entry that the condition does not name")]
    OpensTooMuch,
}

#[derive(Encode)]
struct EscrowName(Did, u64);

impl Tagged for EscrowName {
    const TAG: &'static str = "tenzro/escrow-id/1";
}

impl Offer {
    /// It is also the id of the payment that releases it.
    pub fn id(&self, chain: &ChainIdentity, payer: Did) -> Digest {
        chain.statement(&EscrowName(payer, self.number)).digest()
    }

    pub(crate) fn validate(&self, now: Timestamp) -> Result<(), OfferError> {
        require(
            self.description.len() <= MAX_DESCRIPTION_BYTES,
            OfferError::Text,
        )?;
        require(
            now < self.expires_at && self.expires_at < Timestamp::MAX,
            OfferError::Expiry,
        )?;
        require(
            self.number <= MAX_NUMBER
                && !matches!(self.payee, Payee::Taker { hold_ms } if hold_ms > MAX_NUMBER),
            OfferError::Number,
        )?;
        let (party, kind) = match &self.condition {
            Condition::ToolCall(call) => (call.validate().map(|()| call.agent)?, DidKind::Agent),
            Condition::Reading(reading) => {
                require(
                    reading.from <= reading.to && reading.to <= self.expires_at,
                    OfferError::Period,
                )?;
                (reading.device, DidKind::Machine)
            }
            Condition::FinalityProof { .. } => {
                return require(matches!(self.payee, Payee::Named(_)), OfferError::Nameless);
            }
        };
        match party {
            Some(party) => require(party.kind() == kind, OfferError::Party),
            None => require(!matches!(self.payee, Payee::Named(_)), OfferError::Anyone),
        }
    }

    /// Gives the agent or the device that the facts name. `latest` is the last time that is not in the future.
    pub(crate) fn is_met_by(
        &self,
        facts: &Facts,
        opened: Moment,
        latest: Timestamp,
    ) -> Result<Option<Did>, Mismatch> {
        match (&self.condition, facts) {
            (Condition::ToolCall(condition), Facts::Entry(entry)) => {
                condition.is_met_by(entry, opened)?;
                require(entry.time <= self.expires_at, Mismatch::TooLate)
                    .map(|()| Some(entry.agent_did))
            }
            (Condition::Reading(condition), Facts::Reading(reading)) => condition
                .is_met_by(reading, latest)
                .map(|()| Some(reading.device_did)),
            (
                Condition::FinalityProof {
                    image_id,
                    journal_digest,
                },
                Facts::Proof(proof),
            ) => {
                same(Some(image_id), &proof.image_id, "program")?;
                same(Some(journal_digest), &proof.journal_digest, "journal").map(|()| None)
            }
            _ => Err(Mismatch::Kind),
        }
    }
}

impl CallCondition {
    fn validate(&self) -> Result<(), OfferError> {
        require(
            (1..=MAX_NODES).contains(&self.nodes.len())
                && self
                    .nodes
                    .iter()
                    .all(|node| node.kind() == DidKind::Machine),
            OfferError::Nodes,
        )?;
        require(
            self.upstream
                .iter()
                .chain([&self.tool])
                .all(|name| (1..=MAX_NAME_BYTES).contains(&name.len())),
            OfferError::Text,
        )?;
        require(self.tool != A2A_RESULT, OfferError::RepeatedResult)
    }

    fn is_met_by(&self, entry: &EntryFacts, opened: Moment) -> Result<(), Mismatch> {
        let takes_clients_word = self.upstream.as_deref() == Some(crate::CLIENT_UPSTREAM);
        let is_seen = |call: &&CallFacts| call.surface != Surface::Client || takes_clients_word;
        let call = entry
            .call
            .as_ref()
            .filter(is_seen)
            .ok_or(Mismatch::NotACall)?;
        require(self.nodes.contains(&entry.node), Mismatch::Other("node"))?;
        same(self.agent.as_ref(), &entry.agent_did, "agent")?;
        same(self.upstream.as_ref(), &call.upstream, "upstream")?;
        same(Some(&self.tool), &call.tool, "tool")?;
        if let Some(wanted) = self.arguments_digest {
            require(
                call.arguments_digest.ok_or(Mismatch::Unopened)? == wanted,
                Mismatch::of(Part::Arguments),
            )?;
        }
        require(
            call.outcome == Outcome::ALLOWED && call.completion == Some(Completion::Ok),
            Mismatch::NotCompleted,
        )?;
        same(
            self.result_digest.map(Some).as_ref(),
            &call.result_digest,
            "result",
        )?;
        // By height, since two clocks can disagree on which came first.
        require(call.decided_height >= opened.height, Mismatch::TooEarly)
    }
}

impl ReadingCondition {
    fn is_met_by(&self, reading: &ReadingFacts, latest: Timestamp) -> Result<(), Mismatch> {
        same(self.device.as_ref(), &reading.device_did, "device")?;
        same(
            self.payload_digest.as_ref(),
            &reading.payload_digest,
            "payload",
        )?;
        require(reading.identity >= self.identity, Mismatch::Identity)?;
        require(
            (self.from..=self.to.min(latest))
                .contains(&Timestamp::from_millis(reading.measured_at_ms)),
            Mismatch::Period(self.from, self.to.min(latest)),
        )
    }
}

fn require<E>(holds: bool, otherwise: E) -> Result<(), E> {
    holds.then_some(()).ok_or(otherwise)
}

fn same<T: PartialEq>(wanted: Option<&T>, found: &T, what: &'static str) -> Result<(), Mismatch> {
    require(
        wanted.is_none_or(|wanted| wanted == found),
        Mismatch::Other(what),
    )
}
