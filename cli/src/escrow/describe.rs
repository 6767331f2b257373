//! Escrows in words.

use std::{fmt::Display, time::Duration};

use tenzro_primitives::printable;
use tenzro_runtime::{
    Condition, Offer, Payee,
    state::{EscrowRecord, EscrowStatus},
};

pub(super) fn escrow(escrow: &EscrowRecord) -> String {
    let status = match (escrow.status, escrow.taken) {
        (EscrowStatus::Open, None) => format!("open; claim it by {}", escrow.claim_by),
        (EscrowStatus::Open, Some(taking)) => format!(
            "taken by {} until {}; deliver by {}",
            taking.worker, taking.held_until, escrow.claim_by
        ),
        (
            EscrowStatus::Released {
                payee,
                evidence,
                at,
            },
            _,
        ) => format!(
            "paid to {payee} in block {}, for evidence {evidence}",
            at.height
        ),
        (EscrowStatus::Refunded { at }, _) => format!("refunded in block {}", at.height),
    };
    format!(
        "Escrow     {}\nStatus     {status}\nPayer      {}\n{}",
        escrow.escrow_id,
        escrow.payer,
        offer(&escrow.offer)
    )
}

pub(super) fn offer(offer: &Offer) -> String {
    let payee = match offer.payee {
        Payee::Named(did) => did.to_string(),
        Payee::Taker { hold_ms } => format!(
            "whoever takes it, and then has it alone for {}",
            humantime::format_duration(Duration::from_millis(hold_ms))
        ),
        Payee::Prover => "whoever the first valid evidence names".into(),
    };
    let mut rows = vec![("Amount", offer.amount.to_string()), ("Payee", payee)];
    rows.extend(condition(&offer.condition));
    rows.extend([
        ("Expires", offer.expires_at.to_string()),
        ("Reference", offer.reference.clone()),
        ("About", offer.description.clone()),
    ]);
    let lines: Vec<String> = rows
        .iter()
        .filter(|(_, text)| !text.is_empty())
        .map(|(name, text)| format!("{name:<10} {}", printable(text)))
        .collect();
    lines.join("\n")
}

fn condition(condition: &Condition) -> Vec<(&'static str, String)> {
    match condition {
        Condition::ToolCall(call) => {
            let rows = [
                ("Tool", call.tool.clone()),
                ("Upstream", or_any(&call.upstream)),
                ("Agent", or_any(&call.agent)),
                ("Arguments", or_any(&call.arguments_digest)),
                ("Result", or_any(&call.result_digest)),
            ];
            rows.into_iter()
                .chain(call.nodes.iter().map(|node| ("Node", node.to_string())))
                .collect()
        }
        Condition::Reading(reading) => vec![
            ("Device", or_any(&reading.device)),
            ("Identity", format!("{} or higher", reading.identity)),
            (
                "Measured",
                format!("from {} through {}", reading.from, reading.to),
            ),
            ("Payload", or_any(&reading.payload_digest)),
        ],
        Condition::FinalityProof {
            image_id,
            journal_digest,
        } => vec![
            ("Program", image_id.to_string()),
            ("Journal", journal_digest.to_string()),
        ],
    }
}

fn or_any(wanted: &Option<impl Display>) -> String {
    wanted.as_ref().map_or("any".into(), ToString::to_string)
}
