//! The two eras of MCP.
//!
//! Up to 2025-11-25 a connection begins with `initialize`. From 2026-07-28 each request carries its
//! version in `_meta`, and repeats its method and name in headers.

use std::sync::LazyLock;

use axum::http::{HeaderMap, StatusCode};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use tenzro_primitives::Json;

use super::primitive::Primitive;
use crate::wire::{
    error::ErrorReply,
    message::{Answer, Reply, code_of, random_id},
    object::Object,
};

pub(crate) const STATELESS_VERSION: &str = "2026-07-28";
/// Newest first.
pub(crate) const HANDSHAKE_VERSIONS: [&str; 4] =
    ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];

pub(crate) const VERSION_HEADER: &str = "mcp-protocol-version";
pub(crate) const METHOD_HEADER: &str = "mcp-method";
pub(crate) const NAME_HEADER: &str = "mcp-name";
pub(crate) const SESSION_HEADER: &str = "mcp-session-id";

pub(crate) const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
pub(crate) const CAPABILITIES_KEY: &str = "io.modelcontextprotocol/clientCapabilities";
pub(crate) const CLIENT_KEY: &str = "io.modelcontextprotocol/clientInfo";
pub(crate) const SERVER_KEY: &str = "io.modelcontextprotocol/serverInfo";
pub(crate) const LOG_LEVEL_KEY: &str = "io.modelcontextprotocol/logLevel";
pub(crate) const SUBSCRIPTION_KEY: &str = "io.modelcontextprotocol/subscriptionId";
pub(crate) const RELATED_TASK_KEY: &str = "io.modelcontextprotocol/related-task";
/// These describe one side's connection to the gateway, and are not passed to the other.
pub(crate) const CONNECTION_KEYS: [&str; 7] = [
    "progressToken",
    VERSION_KEY,
    CAPABILITIES_KEY,
    CLIENT_KEY,
    LOG_LEVEL_KEY,
    SUBSCRIPTION_KEY,
    RELATED_TASK_KEY,
];
pub(crate) const TASKS_EXTENSION: &str = "io.modelcontextprotocol/tasks";

pub(crate) const HEADER_MISMATCH: i32 = -32020;
pub(crate) const MISSING_CAPABILITY: i32 = -32021;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Era {
    Handshake,
    Stateless,
}

/// How the gateway introduces itself, to either side. By `instance` it knows itself behind any URL or bridge.
pub(crate) fn implementation() -> &'static Value {
    static IMPLEMENTATION: LazyLock<Value> = LazyLock::new(
        || json!({"name": "tenzro-evidence", "instance": random_id().ok(), "version": env!("CARGO_PKG_VERSION")}),
    );
    &IMPLEMENTATION
}

impl Era {
    /// The era of an agent's request. It refuses one whose headers and body could be read differently.
    pub(crate) fn of_request(
        headers: &HeaderMap,
        method: &str,
        params: &Object,
        meta: &Object,
    ) -> Result<Self, ErrorReply> {
        let announced = single_header(headers, VERSION_HEADER)?;
        if !meta.contains_key(VERSION_KEY)
            && announced.is_none_or(|version| HANDSHAKE_VERSIONS.contains(&version))
        {
            return Ok(Self::Handshake);
        }
        let version = meta
            .read::<String>(VERSION_KEY)
            .filter(|_| meta.contains_key(CAPABILITIES_KEY))
            .ok_or_else(|| {
                ErrorReply::new(
                    StatusCode::BAD_REQUEST,
                    -32602,
                    format!("params._meta must have {VERSION_KEY} and {CAPABILITIES_KEY}"),
                )
            })?;
        let name = header_name(method, params);
        if announced != Some(&version) {
            Err(mismatch(VERSION_HEADER))
        } else if single_header(headers, METHOD_HEADER)? != Some(method) {
            Err(mismatch(METHOD_HEADER))
        } else if name.is_some()
            && single_header(headers, NAME_HEADER)?.and_then(decode_header) != name
        {
            Err(mismatch(NAME_HEADER))
        } else if version != STATELESS_VERSION {
            let data = json!({"supported": [STATELESS_VERSION], "requested": version});
            Err(ErrorReply::with_data(
                StatusCode::BAD_REQUEST,
                -32022,
                "Unsupported protocol version",
                Some(data),
            ))
        } else {
            Ok(Self::Stateless)
        }
    }

    pub(crate) fn method_not_found(self) -> ErrorReply {
        ErrorReply::method_not_found(match self {
            Self::Handshake => StatusCode::OK,
            Self::Stateless => StatusCode::NOT_FOUND,
        })
    }

    /// Gives a final answer the form that this era has, whichever era it came from.
    pub(crate) fn dress(self, answer: Answer) -> Answer {
        match (self, answer) {
            (Self::Handshake, Ok(mut result)) => {
                result.take("resultType");
                Ok(result)
            }
            (Self::Stateless, Ok(result)) => Ok(result.with("resultType", &"complete")),
            (Self::Stateless, Err(error)) if code_of(&error.object) == Some(MISSING_CAPABILITY) => {
                Err(ErrorReply {
                    status: StatusCode::BAD_REQUEST,
                    ..error
                })
            }
            (_, error) => error,
        }
    }

    /// A kept copy of a resource would be a read without an entry. The eras also differ in their code for "not found".
    pub(crate) fn shape_reading(self, reply: Reply) -> Reply {
        let (Ok(payload) | Err(payload)) = &reply;
        let Some(object) = Object::parse(payload).filter(|_| self == Self::Stateless) else {
            return reply;
        };
        match reply {
            Ok(_) => Ok(Json::of(&self.forbid_caching(object))),
            Err(_) if object.read("code") == Some(-32002) => {
                Err(Json::of(&object.with("code", &-32602)))
            }
            error => error,
        }
    }

    /// Lists depend on the caller and on upstreams that can change, so nobody may keep one.
    pub(crate) fn forbid_caching(self, result: Object) -> Object {
        match self {
            Self::Handshake => result,
            Self::Stateless => result.with("ttlMs", &0).with("cacheScope", &"private"),
        }
    }
}

/// What a request has to repeat in [`NAME_HEADER`].
pub(crate) fn header_name(method: &str, params: &Object) -> Option<String> {
    params.read(if method.starts_with("tasks/") {
        "taskId"
    } else {
        Primitive::used_by(method)?.key()
    })
}

/// Text that would not survive as a header value goes in Base64.
pub(crate) fn encode_header(text: &str) -> String {
    let is_plain = text.bytes().all(|byte| (b' '..=b'~').contains(&byte))
        && text.trim() == text
        && wrapped(text).is_none();
    if is_plain {
        text.into()
    } else {
        format!("=?base64?{}?=", BASE64_STANDARD.encode(text))
    }
}

pub(crate) fn decode_header(value: &str) -> Option<String> {
    wrapped(value).map_or(Some(value.into()), |payload| {
        String::from_utf8(BASE64_STANDARD.decode(payload).ok()?).ok()
    })
}

fn wrapped(value: &str) -> Option<&str> {
    value.strip_prefix("=?base64?")?.strip_suffix("?=")
}

fn single_header<'a>(headers: &'a HeaderMap, name: &str) -> Result<Option<&'a str>, ErrorReply> {
    let mut values = headers.get_all(name).iter();
    match (values.next().map(|value| value.to_str()), values.next()) {
        (None, _) => Ok(None),
        (Some(Ok(value)), None) => Ok(Some(value)),
        _ => Err(mismatch(name)),
    }
}

pub(crate) fn mismatch(header: &str) -> ErrorReply {
    ErrorReply::new(
        StatusCode::BAD_REQUEST,
        HEADER_MISMATCH,
        format!("the {header} header must be there once, and agree with the body"),
    )
}
