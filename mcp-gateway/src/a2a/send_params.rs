//! The params of a message, in a form that the upstream can read in only one way.

use std::mem::take;

use axum::http::HeaderMap;
use serde::de::IgnoredAny;
use tenzro_primitives::{Digest, Json, arguments_digest};

use crate::{
    call::stamp::{RECEIPT_KEY, presented_approval},
    upstream::agent::protocol::{Fault, strip_own},
    wire::{error::ErrorReply, message::check_spelling, object::Object},
};

/// The ids of the tasks that the node makes up for a message that it stops.
pub(super) const OWN_ID_PREFIX: &str = "tenzro-";
const MAX_ID_BYTES: usize = 1024;
const MAX_PARTS: usize = 4096;
const MAX_REFERENCES: usize = 256;
/// The members that say whose task or context a message touches.
const IDS: [&str; 4] = ["messageId", "taskId", "contextId", "referenceTaskIds"];
const SETTINGS: [&str; 4] = [
    "acceptedOutputModes",
    "historyLength",
    "returnImmediately",
    "blocking",
];

pub(super) struct SendParams {
    pub(super) message: Object,
    /// The message and the request's metadata, without the message's id, which differs when it is sent again.
    pub(super) arguments: Json,
    pub(super) arguments_digest: Digest,
    pub(super) approval: Option<String>,
    pub(super) wants_receipt: bool,
    /// The task that the message goes on with.
    pub(super) task: Option<String>,
    pub(super) references: Vec<String>,
    pub(super) context: Option<String>,
    /// What goes upstream.
    pub(super) params: Object,
}

/// The part of those that the delivery needs.
pub(super) struct Outbound {
    pub(super) message: Object,
    pub(super) task: Option<String>,
    pub(super) context: Option<String>,
    pub(super) params: Object,
}

impl SendParams {
    /// What goes upstream beside the arguments.
    pub(super) fn envelope(&self, headers: &HeaderMap) -> Object {
        let mut envelope = Object::default();
        for (holder, member) in [
            (&self.message, "messageId"),
            (&self.params, "configuration"),
        ] {
            envelope.extend(
                holder
                    .get(member)
                    .map(|value| (member.into(), value.clone())),
            );
        }
        let lines: Vec<_> = headers
            .iter()
            .map(|(name, value)| (name.as_str(), String::from_utf8_lossy(value.as_bytes())))
            .collect();
        if lines.is_empty() {
            envelope
        } else {
            envelope.with("headers", &lines)
        }
    }

    pub(super) fn take_outbound(&mut self) -> Outbound {
        Outbound {
            message: take(&mut self.message),
            task: self.task.clone(),
            context: self.context.clone(),
            params: take(&mut self.params),
        }
    }

    pub(super) fn parse(mut given: Object) -> Result<Self, ErrorReply> {
        let mut message: Object = given.object("message").ok_or_else(|| {
            ErrorReply::invalid_params("\"message\" must be an object without a repeated member")
        })?;
        check_ids(&message)?;
        let mut own = strip_own(&mut given, "metadata");
        own.extend(strip_own(&mut message, "metadata"));
        // They are counted before any is held.
        let mut parts: Vec<Object> = message
            .read::<Vec<IgnoredAny>>("parts")
            .filter(|parts| parts.len() <= MAX_PARTS)
            .and_then(|_| message.read("parts"))
            .ok_or_else(|| {
                ErrorReply::invalid_params(format!(
                    "\"parts\" must be a list of objects, and of at most {MAX_PARTS}"
                ))
            })?;
        parts.retain_mut(|part| {
            let found = strip_own(part, "data");
            let is_spent = !found.is_empty() && !part.contains_key("data");
            own.extend(found);
            !is_spent
        });
        message.set("parts", &parts);
        let task = id_in(&mut message, "taskId")?;
        let context = id_in(&mut message, "contextId")?;
        let references = message.get("referenceTaskIds").map_or(Some(None), |_| {
            message.read::<Option<Vec<String>>>("referenceTaskIds")
        });
        let references = references
            .map(Option::unwrap_or_default)
            .filter(|ids| ids.len() <= MAX_REFERENCES);
        let references = references.ok_or_else(|| {
            ErrorReply::invalid_params(format!(
                "\"referenceTaskIds\" must be at most {MAX_REFERENCES} strings"
            ))
        })?;

        let mut params = Object::default();
        params.extend(
            given
                .take("metadata")
                .map(|metadata| ("metadata".into(), metadata)),
        );
        let mut unnumbered = message.clone();
        unnumbered.take("messageId");
        let arguments = Json::of(&params.clone().with("message", &unnumbered));
        params.extend(
            configuration(&given)?
                .map(|configuration| ("configuration".into(), Json::of(&configuration))),
        );
        Ok(Self {
            arguments_digest: arguments_digest(Some(&arguments)).map_err(|error| {
                ErrorReply::invalid_params(format!("the message cannot be recorded: {error}"))
            })?,
            arguments,
            approval: presented_approval(&own)?,
            wants_receipt: own.read(RECEIPT_KEY) == Some(true),
            task,
            references,
            context,
            params: params.with("message", &message),
            message,
        })
    }
}

pub(super) fn asks_for_receipt(params: &Object) -> bool {
    params
        .object("metadata")
        .is_some_and(|metadata| metadata.read(RECEIPT_KEY) == Some(true))
}

/// Protobuf's JSON readers also take `task_id`, and others ignore case.
fn check_ids(message: &Object) -> Result<(), ErrorReply> {
    check_spelling(message, &IDS)?;
    let resembled = message
        .keys()
        .filter(|member| member.contains('_'))
        .find_map(|member| {
            let folded = member.replace('_', "").to_uppercase().to_lowercase();
            IDS.iter().find(|known| known.eq_ignore_ascii_case(&folded))
        });
    if let Some(known) = resembled {
        return Err(ErrorReply::invalid_params(format!(
            "write \"{known}\" in camel case"
        )));
    }
    let is_short = message
        .get("messageId")
        .is_none_or(|id| id.get().len() <= MAX_ID_BYTES);
    is_short.then_some(()).ok_or_else(|| {
        ErrorReply::invalid_params(format!("\"messageId\" has at most {MAX_ID_BYTES} bytes"))
    })
}

/// An id that the node made up means nothing upstream, so a message that goes on from one starts afresh.
fn id_in(message: &mut Object, member: &str) -> Result<Option<String>, ErrorReply> {
    let id = message
        .get(member)
        .map_or(Some(None), |_| message.read::<Option<String>>(member))
        .filter(|id| id.as_ref().is_none_or(|id| id.len() <= MAX_ID_BYTES));
    let id = id.ok_or_else(|| {
        ErrorReply::invalid_params(format!(
            "\"{member}\" must be a string of at most {MAX_ID_BYTES} bytes"
        ))
    })?;
    if id.as_ref().is_some_and(|id| id.starts_with(OWN_ID_PREFIX)) {
        message.take(member);
        return Ok(None);
    }
    Ok(id.filter(|id| !id.is_empty()))
}

fn configuration(params: &Object) -> Result<Option<Object>, Fault> {
    let Some(mut configuration) = params.object("configuration") else {
        return Ok(None);
    };
    if configuration
        .iter()
        .any(|(member, value)| member.to_lowercase().contains("push") && value.get() != "null")
    {
        return Err(Fault::Push);
    }
    // No entry covers these, so they have no room for a payload.
    configuration.retain(|member, value| {
        SETTINGS.contains(&member.as_str()) && value.get().len() <= MAX_ID_BYTES
    });
    Ok(Some(configuration))
}
