//! An entry as a signed package shows it, and the BLAKE3 hash that links it to the one before. `docs/reference/package-format.md` specifies both.

use std::fmt;

use parity_scale_codec::{Decode, Encode};
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_with::{DefaultOnNull, serde_as};
use tenzro_primitives::{Did, Digest, Timestamp};

use crate::{Completion, Entry, EntryKind, Outcome, SessionId, Severity};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub struct ChainHash([u8; 32]);

/// Whose a session is. Neither part can change, since an agent's DID derives from both.
#[derive(Clone, Debug)]
pub struct Owner {
    /// The root; or the node, of its own admin log.
    pub tenant: Did,
    /// The agent's name, or [`Self::ADMIN`].
    pub role: String,
}

/// The hashed fields are text, as the format has them. An absent value is empty.
#[serde_as]
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ChainRecord {
    #[serde_as(deserialize_as = "DefaultOnNull")]
    pub prev_chain_hash: String,
    pub tenant_id: String,
    pub sequence_id: String,
    pub agent_id: String,
    pub action: String,
    #[serde_as(deserialize_as = "DefaultOnNull")]
    pub input_hash: String,
    #[serde_as(deserialize_as = "DefaultOnNull")]
    pub output_hash: String,
    pub confidence: Option<f64>,
    #[serde_as(deserialize_as = "DefaultOnNull")]
    pub policy_snapshot: String,
    #[serde_as(deserialize_as = "DefaultOnNull")]
    pub model_id: String,
    /// In canonical form.
    pub context_summary: Box<RawValue>,
    pub created_at: String,
    /// As it was fixed when the entry was recorded.
    pub chain_hash: String,
}

/// The members are in the order of their names, which makes its JSON canonical.
#[derive(Serialize)]
struct Context<'a> {
    agent_role: &'a str,
    completion: Option<Completion>,
    entry_hash: Digest,
    kind: EntryKind,
    outcome: Option<&'static str>,
    seq: u64,
    session_id: SessionId,
    severity: Severity,
    tool_name: Option<&'a str>,
}

impl Owner {
    /// The role of a root or a node in its admin log.
    pub const ADMIN: &str = "admin";
}

impl ChainRecord {
    /// With no `chain_hash` yet. `entry_hash` has to be worked out from the entry, so that all of it comes under the record's hash.
    pub fn of(
        entry: &Entry,
        entry_hash: Digest,
        owner: &Owner,
        previous: Option<ChainHash>,
    ) -> Self {
        let call = entry.event.call();
        let report = entry.event.self_report();
        let session_id = entry.session.id();
        let context = Context {
            agent_role: &owner.role,
            completion: call.and_then(|call| call.completion),
            entry_hash,
            kind: entry.event.kind(),
            outcome: call.map(|call| match call.outcome {
                Outcome::Allowed {} => "allowed",
                Outcome::Refused { .. } => "refused",
                Outcome::Held {} => "held",
            }),
            seq: entry.seq,
            session_id,
            severity: entry.severity,
            tool_name: call.map(|call| call.tool.as_str()),
        };
        let action = match (call, report) {
            (Some(call), _) => format!("{}/{}", call.upstream, call.tool),
            (_, Some(report)) => report.action.clone(),
            _ => serde_json::json!(context.kind)
                .as_str()
                .unwrap_or_default()
                .into(),
        };
        Self {
            prev_chain_hash: or_empty(previous),
            tenant_id: owner.tenant.to_string(),
            sequence_id: session_id.to_string(),
            agent_id: entry.session.subject.to_string(),
            action: on_one_line(&action),
            input_hash: or_empty(
                call.map(|call| call.arguments_digest)
                    .or(report.map(|report| report.input_hash)),
            ),
            output_hash: or_empty(
                call.and_then(|call| call.result_digest)
                    .or(report.map(|report| report.output_hash)),
            ),
            // Digits that the hash leaves out are not shown either.
            confidence: report
                .and_then(|report| format!("{:.2}", f64::from(report.confidence?)).parse().ok()),
            policy_snapshot: or_empty(call.and_then(|call| call.policy)),
            model_id: or_empty(
                report
                    .and_then(|report| report.model_id.as_deref())
                    .map(on_one_line),
            ),
            context_summary: to_raw_value(&context).unwrap_or_default(),
            created_at: in_microseconds(entry.time),
            chain_hash: String::new(),
        }
    }

    /// What `chain_hash` has to be.
    pub fn hash(&self) -> ChainHash {
        let mut text = String::with_capacity(1024);
        self.lines(|name, value| text.extend([name, ":", value, "\n"]));
        ChainHash(*blake3::hash(text.as_bytes()).as_bytes())
    }

    /// Whether a value could pass for the lines after it, so that other values would have the same hash.
    pub fn is_ambiguous(&self) -> bool {
        let mut has_newline = false;
        self.lines(|_, value| has_newline |= value.contains('\n'));
        has_newline
    }

    fn lines(&self, mut line: impl FnMut(&str, &str)) {
        line("prev", &self.prev_chain_hash);
        line("tenant", &self.tenant_id);
        line("sequence", &self.sequence_id);
        line("agent", &self.agent_id);
        line("action", &self.action);
        line("input_hash", &self.input_hash);
        line("output_hash", &self.output_hash);
        line(
            "confidence",
            &or_empty(self.confidence.map(|number| format!("{number:.2}"))),
        );
        line("policy_snapshot", &self.policy_snapshot);
        line("model_id", &self.model_id);
        line("context", self.context_summary.get());
        line("created_at", &self.created_at);
    }
}

impl fmt::Display for ChainHash {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        Digest::from_bytes(self.0).fmt(formatter)
    }
}

fn or_empty(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

fn on_one_line(text: &str) -> String {
    text.replace('\\', r"\\")
        .replace('\n', r"\n")
        .replace('\r', r"\r")
}

fn in_microseconds(time: Timestamp) -> String {
    time.to_string().replace('Z', "000Z")
}
