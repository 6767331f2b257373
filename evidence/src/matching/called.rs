//! What the entry of a JSON-RPC request would say: the tool's name, and the digest of its arguments.

use serde::Deserialize;
use serde_json::{
    json,
    value::{RawValue, to_raw_value},
};
use tenzro_audit::ToolCall;
use tenzro_primitives::{CanonicalError, Digest, arguments_digest, json_digest};
use tenzro_runtime::{PROMPT_PREFIX, READ_RESOURCE};

pub(super) struct Called {
    /// What the entry has before the name.
    prefix: &'static str,
    /// As the caller wrote it, which may be with its server's name before it.
    name: String,
    pub(super) digest: Digest,
    /// What format 1 recorded.
    pub(super) rounded: Digest,
}

#[derive(Deserialize)]
struct Params<'a> {
    name: Option<String>,
    uri: Option<String>,
    #[serde(borrow)]
    arguments: Option<&'a RawValue>,
}

impl Called {
    /// `None` for a request that no entry has the arguments of.
    pub(super) fn by(
        method: &str,
        params: Option<&RawValue>,
    ) -> Result<Option<Self>, CanonicalError> {
        let Some(Params {
            name,
            uri,
            arguments,
        }) = params.and_then(|params| serde_json::from_str(params.get()).ok())
        else {
            return Ok(None);
        };
        let (prefix, name, arguments) = match (method, name, uri) {
            ("tools/call", Some(name), _) => ("", name, arguments.map(ToOwned::to_owned)),
            ("prompts/get", Some(name), _) => {
                (PROMPT_PREFIX, name, arguments.map(ToOwned::to_owned))
            }
            ("resources/read", _, Some(uri)) => (
                READ_RESOURCE,
                String::new(),
                to_raw_value(&json!({"uri": uri})).ok(),
            ),
            _ => return Ok(None),
        };
        let digest = arguments_digest(arguments.as_deref())?;
        let rounded = arguments.as_deref().map_or(Ok(digest), json_digest)?;
        Ok(Some(Self {
            prefix,
            name,
            digest,
            rounded,
        }))
    }

    pub(super) fn names(&self, call: &ToolCall) -> bool {
        let own = self
            .name
            .strip_prefix(&call.upstream)
            .and_then(|rest| rest.strip_prefix("__"));
        let recorded = call
            .tool
            .strip_prefix(self.prefix)
            .filter(|_| !self.prefix.is_empty() || !tenzro_runtime::is_reserved_tool(&call.tool));
        recorded.is_some_and(|recorded| recorded == self.name || Some(recorded) == own)
    }
}
