//! What a caller keeps of a call: the node's signed entry, and the payloads that it has digests of.

use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};
use tenzro_audit::{Completion, Outcome, Part, SignedEntry, ToolCall, notice_digest};
use tenzro_primitives::{
    Digest, Json, Timestamp, arguments_digest, canonical_json, json_digest, result_digest,
};

const FORMAT: &str = "tenzro-receipt";
const VERSION: u32 = 2;
/// Its entries have digests of arguments whose fractions were rounded to doubles.
const ROUNDING_VERSION: u32 = 1;

/// One file.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Receipt {
    format: String,
    version: u32,
    /// Absent if the node answered without one.
    pub entry: Option<SignedEntry>,
    pub call: Option<KeptCall>,
}

/// The call as its caller saw it. Only the entry's digests vouch for any of it.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KeptCall {
    /// Random, to tell two calls that got one entry from two copies of one file.
    pub id: Digest,
    pub received_at: Timestamp,
    /// The server, if the call went to its own endpoint.
    pub upstream: Option<String>,
    /// With its server's prefix, if it was listed with one.
    pub tool: String,
    pub arguments: Json,
    pub reply: KeptReply,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum KeptReply {
    Result(Json),
    Error(Json),
}

#[derive(Debug, thiserror::Error)]
pub enum ReceiptError {
    #[error("it is neither a kept receipt nor a signed entry")]
    Malformed(#[from] serde_json::Error),
    #[error("it is not a receipt of format 1 or {VERSION}; a newer program may read it")]
    Format,
}

#[derive(Deserialize)]
struct Header {
    format: Option<String>,
    version: Option<u32>,
}

impl Receipt {
    pub fn new(entry: Option<SignedEntry>, call: Option<KeptCall>) -> Self {
        Self {
            format: FORMAT.into(),
            version: VERSION,
            entry,
            call,
        }
    }

    /// It also takes a signed entry alone, as `_meta["tenzro/receipt"]` has it.
    pub fn parse(text: &str) -> Result<Self, ReceiptError> {
        let Header { format, version } = serde_json::from_str(text)?;
        match (format.as_deref(), version) {
            (None, _) => {
                // An A2A client may have written `seq` as 3.0, and the canonical form has 3.
                let entry = canonical_json(serde_json::from_str::<&RawValue>(text)?)
                    .map_err(<serde_json::Error as serde::de::Error>::custom)?;
                Ok(Self::new(Some(serde_json::from_str(entry.get())?), None))
            }
            (Some(FORMAT), Some(ROUNDING_VERSION | VERSION)) => Ok(serde_json::from_str(text)?),
            _ => Err(ReceiptError::Format),
        }
    }

    fn has_digest(&self, arguments: &Json, digest: Digest) -> bool {
        arguments_digest(Some(arguments)) == Ok(digest)
            || (self.version == ROUNDING_VERSION && json_digest(arguments) == Ok(digest))
    }

    /// Whether the node's words are kept with an entry of format 1, which does not sign them.
    pub(crate) fn has_unsigned_words(&self) -> bool {
        let call = self
            .entry
            .as_ref()
            .and_then(|signed| signed.entry.event.call());
        self.call.is_some()
            && call.is_some_and(|call| call.result_digest.or(call.notice_digest).is_none())
    }

    /// The part of the kept call that the entry tells otherwise.
    pub(crate) fn difference(&self) -> Option<&'static str> {
        let kept = self.call.as_ref()?;
        let signed = self.entry.as_ref()?;
        let Some(call) = signed.entry.event.call() else {
            return Some("kind");
        };
        let (KeptReply::Result(reply) | KeptReply::Error(reply)) = &kept.reply;
        let unprefixed = kept.tool.replacen(&format!("{}__", call.upstream), "", 1);
        // A name that leads to no server is recorded without one.
        if kept.upstream.as_ref().is_some_and(|upstream| {
            *upstream != call.upstream && (!call.upstream.is_empty() || call.completion.is_some())
        }) {
            Some("server")
        } else if kept.tool != call.tool && (kept.upstream.is_some() || unprefixed != call.tool) {
            Some("tool")
        } else if !signed
            .digest_of(Part::Arguments)
            .is_some_and(|digest| self.has_digest(&kept.arguments, digest))
        {
            Some("arguments")
        } else if call.result_digest.is_some()
            && !result_digest(reply)
                .is_ok_and(|digest| signed.digest_of(Part::Result) == Some(digest))
        {
            Some("result")
        } else if kept.reply.is_success()
            != (call.completion == Some(Completion::Ok) && call.result_digest.is_some())
        {
            Some("outcome")
        } else if call.result_digest.is_none() && !kept.reply.is_notice_of(call, signed) {
            Some("wording")
        } else {
            None
        }
    }
}

impl KeptReply {
    /// Without a digest, only the words that follow from the entry can be checked.
    fn is_notice_of(&self, call: &ToolCall, signed: &SignedEntry) -> bool {
        let entry_hash = signed.hash;
        let Some(text) = self.notice().filter(|_| !signed.hides(Part::Notice)) else {
            return false;
        };
        let opening = |what: &str| text.starts_with(&format!("The call of {} {what}", call.tool));
        match (signed.digest_of(Part::Notice), &call.outcome) {
            (_, Outcome::Held {}) if !text.contains(&format!("Its reference is {entry_hash}.")) => {
                false
            }
            (Some(digest), Outcome::Held {}) => notice_digest(&text, Some(entry_hash)) == digest,
            (Some(digest), _) => notice_digest(&text, None) == digest,
            (None, Outcome::Held {}) => {
                opening("is held for a person's approval, and did not run.")
            }
            (None, Outcome::Refused { .. }) => opening("was refused and did not run: "),
            (None, Outcome::Allowed {}) => {
                text.ends_with("The tool may have acted, so check before you call it again.")
            }
        }
    }

    /// The text of a reply that has nothing else to say.
    fn notice(&self) -> Option<String> {
        let (Self::Result(reply) | Self::Error(reply)) = self;
        let reply: Value = serde_json::from_str(reply.get()).ok()?;
        let text = match (self, reply["content"].as_array().map(Vec::as_slice)) {
            (Self::Error(_), _) => &reply["message"],
            (_, Some([only])) if reply["structuredContent"].is_null() => &only["text"],
            _ => return None,
        };
        text.as_str().map(Into::into)
    }

    fn is_success(&self) -> bool {
        #[derive(Deserialize)]
        struct Flag {
            #[serde(rename = "isError")]
            is_error: Option<bool>,
        }
        let Self::Result(result) = self else {
            return false;
        };
        serde_json::from_str(result.get()).is_ok_and(|flag: Flag| flag.is_error != Some(true))
    }
}
