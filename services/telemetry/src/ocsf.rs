//! An entry as an event of the class API Activity in OCSF 1.8. It has no digest of a payload.

use serde_json::{Value, json};
use tenzro_audit::{Completion, Outcome, Severity, SignedEntry, ToolCall};

const CATEGORY: u32 = 6;
const CLASS: u32 = 6003;
/// In each of OCSF's lists, the number of "Other".
const OTHER: u32 = 99;
/// The members of an entry that have no place of their own in the class.
const UNMAPPED: [&str; 15] = [
    "session",
    "surface",
    "outcome",
    "completion",
    "principal",
    "approval",
    "policy",
    "self_reported",
    "asked_by",
    "model_id",
    "input_tokens",
    "output_tokens",
    "finish_reason",
    "pool",
    "detail",
];

/// `name` is that of the entry's agent. The event names the person if the entry comes with its openings.
pub fn event(signed: &SignedEntry, name: &str) -> Value {
    let entry = &signed.entry;
    let hidden = json!(SignedEntry {
        openings: Default::default(),
        ..signed.clone()
    });
    let subject = entry.session.subject;
    let mut event = json!({
        "category_uid": CATEGORY,
        "category_name": "Application Activity",
        "class_uid": CLASS,
        "class_name": "API Activity",
        "activity_id": OTHER,
        "activity_name": hidden["kind"],
        "type_uid": CLASS * 100 + OTHER,
        "time": entry.time.as_millis(),
        "severity_id": if entry.severity == Severity::Warning { 3 } else { 1 },
        "metadata": {
            "version": "1.8.0",
            "product": {"name": "Tenzro Evidence", "version": env!("CARGO_PKG_VERSION")},
            "profiles": ["security_control"],
            "uid": signed.hash,
            "sequence": entry.seq,
        },
        "actor": {"app_uid": subject, "app_name": name},
        "src_endpoint": {"uid": subject, "name": name},
        "dst_endpoint": {"uid": entry.session.node},
        "api": {"operation": hidden["kind"]},
        "unmapped": UNMAPPED.into_iter().filter(|member| !hidden[member].is_null()).map(|member| (member, hidden[member].clone())).collect::<Value>(),
    });
    if let Some(person) = signed.person() {
        event["actor"]["user"] = json!({"uid": person.subject, "domain": person.issuer});
    }
    if let Some(run) = entry
        .context
        .as_ref()
        .and_then(|context| context.run.as_ref())
    {
        event["metadata"]["correlation_uid"] = json!(run);
    }
    if let Some(call) = entry.event.call() {
        describe_call(&mut event, call);
        event["duration"] = json!(entry.time.since(call.decided_at).as_millis() as u64);
    }
    event
}

fn describe_call(event: &mut Value, call: &ToolCall) {
    let ((action_id, action), (disposition_id, disposition)) = match call.outcome {
        Outcome::Allowed {} => ((1, "Allowed"), (1, "Allowed")),
        Outcome::Refused { .. } => ((2, "Denied"), (2, "Blocked")),
        Outcome::Held {} => ((2, "Denied"), (14, "Delayed")),
    };
    let (status_id, status) = match call.completion {
        Some(Completion::Ok) => (1, "Success"),
        Some(Completion::Error) | None => (2, "Failure"),
        Some(Completion::Cancelled | Completion::Interrupted | Completion::Unfinished) => {
            (0, "Unknown")
        }
    };
    event["api"] = json!({"operation": call.tool, "service": {"name": call.upstream}});
    for (member, id, caption) in [
        ("action", action_id, action),
        ("disposition", disposition_id, disposition),
        ("status", status_id, status),
    ] {
        event[format!("{member}_id")] = json!(id);
        event[member] = json!(caption);
    }
}
