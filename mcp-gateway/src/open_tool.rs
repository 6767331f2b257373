//! `verify_evidence`, which anyone may call.

use serde_json::json;
use tenzro_access::Sender;
use tenzro_export::Checker;
use tenzro_primitives::Json;
use tenzro_runtime::check::MAX_ITEMS;

use crate::wire::object::Object;

pub(crate) const NAME: &str = "verify_evidence";

pub(crate) fn definition() -> Object {
    let item = json!({
        "type": "object",
        "description": "An object with one key. {\"audit\": …} is the {session, seq, hash} that a call has returned, or an entry as a pack or tenzro_getAuditProof gives it. \
            {\"terms\": {\"agent_did\": …}} asks whether an agent's Terms are in force. \
            {\"settlement\": {\"payment_id\": …}} asks whether the chain recorded a payment. \
            {\"sensor_data\": {\"device_did\", \"payload_digest\", \"measured_at_ms\", \"signature\"}} is a device's reading. \
            {\"finality_proof\": {\"journal\", \"seal\"}} is a RISC Zero receipt, in hex. \
            {\"document\": {\"kind\": \"mandate\"|\"receipt\"|\"evidence_pack\"|\"delivery\", \"digest\": …}} is never verified.",
    });
    let properties = json!({
        "items": {"type": "array", "minItems": 1, "maxItems": MAX_ITEMS, "items": item},
        "strict": {"type": "boolean", "description": "Fail the call unless every item holds."},
        "proof": {"type": "boolean", "description": "Add what it takes to check the answer against the genesis anchor."},
    });
    Object::default()
        .with("name", &NAME)
        .with("description", &"Checks evidence against the chain, and says for each item whether it is verified_on_chain.")
        .with("inputSchema", &json!({"type": "object", "properties": properties, "required": ["items"]}))
        .with("annotations", &json!({"readOnlyHint": true, "openWorldHint": false}))
}

pub(crate) async fn call(checker: &Checker, sender: Sender, params: &Object) -> Object {
    let none = Json::of(&Object::default());
    match checker
        .answer_text(sender, params.get("arguments").unwrap_or(&none))
        .await
    {
        Ok(answer) => structured_result(&answer),
        Err(error) => error_result(&error.to_string()),
    }
}

pub(crate) fn structured_result(content: &impl serde::Serialize) -> Object {
    let content = Json::of(content);
    text_result(content.get()).with("structuredContent", &content)
}

/// A failure that the model is meant to read.
pub(crate) fn error_result(text: &str) -> Object {
    text_result(text).with("isError", &true)
}

pub(crate) fn text_result(text: &str) -> Object {
    Object::default().with("content", &json!([{"type": "text", "text": text}]))
}
