//! JSON-RPC 2.0, as both sides of the gateway speak it.

use std::borrow::Cow;

use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;
use tenzro_primitives::{Canonical, Digest, Json};

use super::{
    error::{ErrorReply, INTERNAL_ERROR},
    object::Object,
};

pub(crate) type Id = Json;
/// A result, or an error object.
pub(crate) type Reply = Result<Json, Json>;

pub(crate) type Answer = Result<Object, ErrorReply>;

/// The largest request from an agent, and the largest reply from an upstream.
pub(crate) const MAX_MESSAGE_BYTES: usize = 16 << 20;
const MAX_ID_BYTES: usize = 1024;

pub(crate) enum Message {
    Request {
        id: Id,
        method: String,
        params: Object,
    },
    Notification {
        method: String,
        params: Object,
    },
    Response {
        id: Option<Id>,
        reply: Reply,
    },
}

/// A notification, or a request but for its id.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Note {
    pub(crate) method: String,
    #[serde(default)]
    pub(crate) params: Object,
}

impl Message {
    /// As the official clients read a server: a byte order mark is passed over, and a byte that is no UTF-8 becomes U+FFFD.
    pub(crate) fn of_server(bytes: &[u8]) -> Result<Self, ErrorReply> {
        Self::parse(bytes).or_else(|_| {
            let text = String::from_utf8_lossy(bytes);
            Self::parse(text.trim_start_matches('\u{feff}').as_bytes())
        })
    }

    pub(crate) fn parse(bytes: &[u8]) -> Result<Self, ErrorReply> {
        let not_json = || ErrorReply::new(StatusCode::BAD_REQUEST, -32700, "the body is not JSON");
        let text = str::from_utf8(bytes).map_err(|_| not_json())?;
        let mut object = Object::from_text(text).map_err(|error| {
            if error.is_data() {
                ErrorReply::invalid_request(
                    "a message is one object, without a repeated member; batches are not accepted",
                )
            } else {
                not_json()
            }
        })?;
        if object.read::<SmolStr>("jsonrpc").as_deref() != Some("2.0") {
            return Err(ErrorReply::invalid_request("\"jsonrpc\" must be \"2.0\""));
        }
        let id = object.take("id");
        if id.as_ref().is_some_and(|id| !is_id(id.get())) {
            return Err(ErrorReply::invalid_request(
                "an id is a number or a string of at most 1 KiB",
            ));
        }
        let Some(method) = object.read("method") else {
            let reply = object
                .take("error")
                .map(Err)
                .or_else(|| object.remove("result").map(Ok));
            let reply =
                reply.ok_or_else(|| ErrorReply::invalid_request("the message has no method"))?;
            return Ok(Self::Response {
                id,
                reply: reply.map(mend_surrogates).map_err(mend_surrogates),
            });
        };
        let params = object
            .take("params")
            .map_or(Some(Object::default()), |params| Object::parse(&params));
        let params = params.ok_or_else(|| {
            ErrorReply::invalid_request(
                "params must be an object of at most 4096 members, without a repeated member",
            )
        })?;
        Ok(match id {
            Some(id) => Self::Request { id, method, params },
            None => Self::Notification { method, params },
        })
    }
}

/// JavaScript cuts a text through an emoji readily. Half of a pair has no canonical form and so no digest, and becomes U+FFFD.
fn mend_surrogates(json: Json) -> Json {
    let text = json.get();
    if !text.contains("\\u") {
        return json;
    }
    let mut mended = None::<String>;
    let mut at = 0;
    let unit = |at: usize| u16::from_str_radix(text.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    while let Some(offset) = text.get(at..).and_then(|rest| rest.find('\\')) {
        at += offset;
        match (unit(at), unit(at + 6)) {
            (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => at += 10,
            (Some(0xd800..0xe000), _) => mended
                .get_or_insert_with(|| text.into())
                .replace_range(at..at + 6, "\\ufffd"),
            _ => {}
        }
        at += 2;
    }
    mended
        .and_then(|text| Json::from_string(text).ok())
        .unwrap_or(json)
}

pub(crate) fn is_id(text: &str) -> bool {
    text.len() <= MAX_ID_BYTES
        && text.starts_with(|first: char| first == '"' || first == '-' || first.is_ascii_digit())
}

impl Note {
    pub(crate) const ACKNOWLEDGED: &str = "notifications/subscriptions/acknowledged";
    pub(crate) const CANCELLED: &str = "notifications/cancelled";
    pub(crate) const LOG: &str = "notifications/message";
    pub(crate) const PROGRESS: &str = "notifications/progress";
    pub(crate) const ROOTS_CHANGED: &str = "notifications/roots/list_changed";
    pub(crate) const UPDATED: &str = "notifications/resources/updated";
    pub(crate) const LIST_CHANGES: [&str; 3] = [
        "notifications/tools/list_changed",
        "notifications/prompts/list_changed",
        "notifications/resources/list_changed",
    ];

    pub(crate) fn new(method: &str, params: Object) -> Self {
        Self {
            method: method.into(),
            params,
        }
    }

    /// What a client has to have declared to get this as a request.
    pub(crate) fn capability(&self) -> &str {
        self.method.split('/').next().unwrap_or_default()
    }

    pub(crate) fn text(&self, id: Option<u64>) -> String {
        let id = id.map(|id| format!("\"id\":{id},")).unwrap_or_default();
        let method = Json::of(&self.method);
        let params = self.params.to_json();
        [
            "{\"jsonrpc\":\"2.0\",",
            &id,
            "\"method\":",
            method.get(),
            ",\"params\":",
            params.get(),
            "}",
        ]
        .concat()
    }
}

/// In valid JSON a line end can only be white space. Left in, it would let a payload slip a second message into a stream.
pub(crate) fn one_line(json: &str) -> Cow<'_, str> {
    match memchr::memchr2(b'\n', b'\r', json.as_bytes()) {
        Some(_) => json.replace(['\n', '\r'], " ").into(),
        None => json.into(),
    }
}

pub(crate) fn code_of(error: &Json) -> Option<i32> {
    Object::parse(error)?.read("code")
}

/// Such an error says nothing of the request, which may succeed later.
pub(crate) fn is_internal_error(error: &Json) -> bool {
    code_of(error) == Some(INTERNAL_ERROR)
}

pub(crate) fn response(id: &Json, reply: &Reply) -> String {
    let (member, value) = match reply {
        Ok(result) => (",\"result\":", result),
        Err(error) => (",\"error\":", error),
    };
    [
        "{\"jsonrpc\":\"2.0\",\"id\":",
        id.get(),
        member,
        value.get(),
        "}",
    ]
    .concat()
}

/// Some JSON readers ignore case, and would take `Name` for `name`.
pub(crate) fn check_spelling(object: &Object, known: &[&str]) -> Result<(), ErrorReply> {
    let resembled = object.keys().find_map(|member| {
        let folded = if member.is_ascii() {
            Cow::from(member.as_str())
        } else {
            member.to_uppercase().to_lowercase().into()
        };
        known
            .iter()
            .find(|known| known.eq_ignore_ascii_case(&folded) && *known != &member.as_str())
    });
    resembled.map_or(Ok(()), |known| {
        Err(ErrorReply::invalid_params(format!(
            "a member could be mistaken for \"{known}\""
        )))
    })
}

pub(crate) fn random_id() -> Result<Digest, ErrorReply> {
    tenzro_identity::random_bytes()
        .map(Digest::from_bytes)
        .map_err(ErrorReply::internal)
}

/// The form that an entry's `result_digest` is of.
pub(crate) fn canonical_answer(answer: Result<&Object, &ErrorReply>) -> Option<Canonical> {
    Canonical::result(&answer.map_or_else(|error| error.object.clone(), Object::to_json)).ok()
}
