//! Where the two versions of A2A differ.

use axum::http::{HeaderMap, StatusCode, request::Parts};
use serde_json::{Value, json};
use tenzro_audit::Completion;
use tenzro_primitives::Json;

use crate::{
    protocol::meta::OWN_PREFIX,
    wire::{error::ErrorReply, message::random_id, object::Object},
};

pub(crate) const VERSION_HEADER: &str = "a2a-version";
const MAX_EXTENSIONS_BYTES: usize = 2048;
/// With their names in 1.0 and in 0.3.
const METHODS: [(Method, &str, &str); 6] = [
    (Method::Send, "SendMessage", "message/send"),
    (Method::Stream, "SendStreamingMessage", "message/stream"),
    (Method::Get, "GetTask", "tasks/get"),
    (Method::List, "ListTasks", "tasks/list"),
    (Method::Cancel, "CancelTask", "tasks/cancel"),
    (Method::Subscribe, "SubscribeToTask", "tasks/resubscribe"),
];
/// With the member that holds each in 1.0, and its `kind` in 0.3.
const KINDS: [(Kind, &str, &str); 4] = [
    (Kind::Task, "task", "task"),
    (Kind::Message, "message", "message"),
    (Kind::Status, "statusUpdate", "status-update"),
    (Kind::Artifact, "artifactUpdate", "artifact-update"),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Version {
    V1,
    V03,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Method {
    Send,
    Stream,
    Get,
    List,
    Cancel,
    Subscribe,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Task,
    Message,
    Status,
    Artifact,
}

/// One thing that an agent says.
pub(crate) struct Item {
    pub(crate) kind: Kind,
    pub(crate) body: Object,
}

#[derive(Clone, Copy, thiserror::Error, Debug)]
pub(crate) enum Fault {
    #[error("this agent has no such task or context here")]
    TaskNotFound = -32001,
    #[error("push notifications would pass the recorder by; poll or subscribe")]
    Push = -32003,
    #[error("the agent's answer is not one that A2A allows, or cannot be recorded")]
    InvalidResponse = -32006,
    #[error("the node serves no extended card")]
    NoExtendedCard = -32007,
    #[error(
        "this agent does not speak that version of A2A, or the method is of another; 1.0 needs the header `A2A-Version: 1.0`"
    )]
    Version = -32009,
}

impl From<Fault> for ErrorReply {
    fn from(fault: Fault) -> Self {
        let reason = match fault {
            Fault::TaskNotFound => "TASK_NOT_FOUND",
            Fault::Push => "PUSH_NOTIFICATION_NOT_SUPPORTED",
            Fault::InvalidResponse => "INVALID_AGENT_RESPONSE",
            Fault::NoExtendedCard => "EXTENDED_AGENT_CARD_NOT_CONFIGURED",
            Fault::Version => "VERSION_NOT_SUPPORTED",
        };
        let details = json!([{"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": reason, "domain": "a2a-protocol.org"}]);
        Self::with_data(StatusCode::OK, fault as i32, fault, Some(details))
    }
}

impl Version {
    pub(crate) fn of_request(request: &Parts) -> Result<Self, Fault> {
        let header = request
            .headers
            .get(VERSION_HEADER)
            .map(|value| value.to_str().unwrap_or("?"));
        let query = || {
            request
                .uri
                .query()?
                .split('&')
                .find_map(|pair| pair.strip_prefix("A2A-Version="))
        };
        header
            .or_else(query)
            .filter(|text| !text.is_empty())
            .map_or(Some(Self::V03), Self::parse)
            .ok_or(Fault::Version)
    }

    /// A patch number does not count.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        [Self::V1, Self::V03].into_iter().find(|version| {
            text.strip_prefix(version.number())
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        })
    }

    pub(crate) fn number(self) -> &'static str {
        self.pick("1.0", "0.3")
    }

    pub(crate) fn method(self, name: &str) -> Result<Method, ErrorReply> {
        match METHODS
            .iter()
            .find(|(_, new, old)| [*new, *old].contains(&name))
        {
            Some((method, ..)) if self.name_of(*method) == name => Ok(*method),
            Some(_) => Err(Fault::Version.into()),
            None if name.contains("ushNotification") => Err(Fault::Push.into()),
            None if ["GetExtendedAgentCard", "agent/getAuthenticatedExtendedCard"]
                .contains(&name) =>
            {
                Err(Fault::NoExtendedCard.into())
            }
            None => Err(ErrorReply::method_not_found(StatusCode::OK)),
        }
    }

    pub(crate) fn name_of(self, method: Method) -> &'static str {
        METHODS
            .iter()
            .find(|(known, ..)| *known == method)
            .map_or("", |(_, new, old)| self.pick(new, old))
    }

    /// A message of the node's own, with a text and perhaps data.
    pub(crate) fn message(self, text: &str, data: Option<Json>) -> Result<Object, ErrorReply> {
        let part =
            |kind: &str, content: Json| self.kinded(kind, Object::default().with(kind, &content));
        let parts: Vec<_> = [
            Some(part("text", Json::of(&text))),
            data.map(|data| part("data", data)),
        ]
        .into_iter()
        .flatten()
        .collect();
        let message = Object::default()
            .with("messageId", &random_id()?)
            .with("role", &self.pick("ROLE_AGENT", "agent"));
        Ok(self.kinded("message", message.with("parts", &parts)))
    }

    pub(crate) fn kinded(self, kind: &str, object: Object) -> Object {
        if self == Self::V1 {
            object
        } else {
            object.with("kind", &kind)
        }
    }

    pub(crate) fn pick<T>(self, new: T, old: T) -> T {
        if self == Self::V1 { new } else { old }
    }
}

impl Method {
    pub(crate) fn streams(self) -> bool {
        matches!(self, Self::Stream | Self::Subscribe)
    }
}

impl Item {
    /// From a result of sending or subscribing.
    pub(crate) fn parse(version: Version, result: &Json) -> Result<Self, Fault> {
        let result = Object::parse(result).ok_or(Fault::InvalidResponse)?;
        let found = KINDS.iter().find_map(|(kind, member, name)| match version {
            Version::V1 => Some((*kind, result.read(member)?)),
            Version::V03 => {
                (result.read::<String>("kind")? == *name).then(|| (*kind, result.clone()))
            }
        });
        found
            .map(|(kind, body)| Self::new(kind, body))
            .ok_or(Fault::InvalidResponse)
    }

    /// An upstream cannot speak in the node's name.
    pub(crate) fn new(kind: Kind, mut body: Object) -> Self {
        strip_own(&mut body, "metadata");
        Self { kind, body }
    }

    pub(crate) fn wrapped(self, version: Version) -> Object {
        match KINDS
            .iter()
            .find(|(kind, ..)| *kind == self.kind && version == Version::V1)
        {
            Some((_, member, _)) => Object::default().with(member, &self.body),
            None => self.body,
        }
    }

    pub(crate) fn task_id(&self) -> Option<String> {
        self.body
            .read::<String>(if self.kind == Kind::Task {
                "id"
            } else {
                "taskId"
            })
            .filter(|id| !id.is_empty())
    }

    /// In the spelling of 0.3. Protobuf's JSON may give an enum by its number.
    fn state(&self) -> Option<String> {
        let state = self.body.object("status")?.read::<Value>("state")?;
        Some(state.as_str().map_or_else(
            || state.to_string(),
            |name| {
                name.trim_start_matches("TASK_STATE_")
                    .to_ascii_lowercase()
                    .replace('_', "-")
            },
        ))
    }

    /// Such a task goes on by itself once somebody has signed in, and its stream stays open.
    pub(crate) fn awaits_authorization(&self) -> bool {
        self.state()
            .is_some_and(|state| state == "auth-required" || state == "8")
    }

    /// How the task has come to rest, if it has.
    pub(crate) fn settled(&self) -> Option<Completion> {
        match self.state()?.as_str() {
            "completed" | "3" => Some(Completion::Ok),
            "failed" | "rejected" | "4" | "7" => Some(Completion::Error),
            "canceled" | "5" => Some(Completion::Cancelled),
            "submitted" | "working" | "1" | "2" => None,
            _ => Some(Completion::Unfinished),
        }
    }

    pub(crate) fn is_terminal(&self) -> bool {
        self.settled()
            .is_some_and(|completion| completion != Completion::Unfinished)
    }

    /// Whether it has to be recorded before the caller sees it. All else is word of progress.
    pub(crate) fn is_result(&self) -> bool {
        let has_artifacts = || {
            self.body.contains_key("artifacts")
                && self.body.read::<Option<[(); 0]>>("artifacts").is_none()
        };
        matches!(self.kind, Kind::Message | Kind::Artifact)
            || self.settled().is_some()
            || has_artifacts()
    }

    /// What an entry's digest is of. How much history a task shows is up to each request.
    pub(crate) fn recorded(&self) -> Object {
        let mut body = self.body.clone();
        body.take("history");
        body
    }
}

/// Takes the node's own keys out of a member, and the member too if nothing else is in it. Returns them.
pub(crate) fn strip_own(holder: &mut Object, member: &str) -> Object {
    let mut own = Object::default();
    if let Some(mut content) = holder.object(member) {
        own.extend(content.take_all(|key| key.starts_with(OWN_PREFIX)));
        if content.is_empty() && (member == "metadata" || !own.is_empty()) {
            holder.take(member);
        } else if !own.is_empty() {
            holder.set(member, &content);
        }
    }
    own
}

pub(crate) fn extensions(headers: &HeaderMap) -> Result<HeaderMap, ErrorReply> {
    let named = headers
        .iter()
        .filter(|(name, _)| ["a2a-extensions", "x-a2a-extensions"].contains(&name.as_str()));
    let named: HeaderMap = named
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect();
    if named.values().map(|value| value.len()).sum::<usize>() > MAX_EXTENSIONS_BYTES {
        return Err(ErrorReply::invalid_request(
            "the extension headers have more than 2 KiB",
        ));
    }
    Ok(named)
}

pub(crate) fn by_id(id: &str) -> Object {
    Object::default().with("id", &id)
}
