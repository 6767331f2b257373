//! The node's own agent, whose one skill is checking evidence.

use axum::http::StatusCode;
use serde_json::json;
use tenzro_access::Sender;
use tenzro_export::{Checker, ExportError};
use tenzro_primitives::{Json, canonical_json};

use crate::{
    open_tool,
    upstream::agent::{
        card::Card,
        protocol::{Item, Kind, Version},
    },
    wire::{error::ErrorReply, message::random_id, object::Object},
};

pub(super) fn card() -> Card {
    let skill = json!({
        "id": open_tool::NAME,
        "name": "Check evidence",
        "description": "Checks up to 16 items of evidence against the chain. Send a data part {\"items\": […]}, as tenzro_verifyEvidence takes it.",
        "tags": ["evidence", "audit"],
        "examples": [r#"{"items": [{"terms": {"agent_did": "did:…"}}]}"#],
    });
    Card::own(json!({
        "name": "Tenzro Evidence",
        "description": "A node that records agents' calls on a chain, and checks evidence of them.",
        "version": env!("CARGO_PKG_VERSION"),
        "capabilities": {"streaming": true, "pushNotifications": false},
        "defaultInputModes": ["application/json", "text/plain"],
        "defaultOutputModes": ["application/json", "text/plain"],
        "skills": [skill],
    }))
}

pub(super) async fn answer(
    checker: &Checker,
    sender: Sender,
    version: Version,
    message: &Object,
) -> Result<Item, ErrorReply> {
    let question = |part: &Object| {
        part.read::<Json>("data")
            .or_else(|| Json::from_string(part.read("text")?).ok())
    };
    let question = message
        .read::<Vec<Object>>("parts")
        .iter()
        .flatten()
        .filter_map(question)
        .find(|question| question.get().starts_with('{'));
    let question = question.ok_or_else(|| {
        ErrorReply::invalid_params(
            "send a data part, or a text part of JSON, with {\"items\": […]}",
        )
    })?;
    // Protobuf holds every number as a double, and the canonical form writes 3.0 as 3.
    let question = canonical_json(&question).map_err(ErrorReply::invalid_params)?;
    let answer = checker
        .answer_text(sender, &question.into())
        .await
        .map_err(refusal)?;
    let verified = answer
        .items
        .iter()
        .filter(|item| item.verified_on_chain)
        .count();
    let reply = version.message(
        &format!(
            "{verified} of {} items are verified on chain.",
            answer.items.len()
        ),
        Some(Json::of(&answer)),
    )?;
    let context = message
        .read::<String>("contextId")
        .filter(|id| !id.is_empty())
        .map_or_else(|| random_id().map(|id| id.to_string()), Ok)?;
    Ok(Item::new(Kind::Message, reply.with("contextId", &context)))
}

fn refusal(error: ExportError) -> ErrorReply {
    let code = match error {
        ExportError::BadQuestion(_) => -32602,
        ExportError::Busy(_) => -32005,
        _ => -32000,
    };
    ErrorReply::new(StatusCode::OK, code, error)
}
