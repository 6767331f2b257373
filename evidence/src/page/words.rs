//! The page's plain words for what the records say.

use tenzro_audit::{
    AdminAction, Event, Outcome, RefusalReason, SessionId, SignedEntry, ToolCall, Violation,
};
use tenzro_primitives::{Did, Timestamp, printable};
use tenzro_runtime::state::{Halts, Moment};

use crate::{Report, Subject, Verdict};

pub(super) fn meaning(report: &Report) -> &'static str {
    match report.verdict {
        Verdict::Verified => {
            "These records are authentic, in their true order, and all that the chain has for the agents and the period below."
        }
        Verdict::Incomplete => {
            "Nothing here contradicts the chain, but this is not shown to be all that you asked for. Ask for the rest before you conclude anything from it."
        }
        Verdict::Failed if report.fork => {
            "The validators of this chain have signed two different histories. Keep the pack and the checkpoint: together they prove it."
        }
        Verdict::Failed => {
            "This pack does not hold up, or is not the one that you asked for. Rely on nothing in it."
        }
    }
}

pub(crate) fn sentence(text: &str) -> String {
    let stop = if text.ends_with('.') { "" } else { "." };
    let text = printable(text);
    let mut letters = text.chars();
    letters
        .next()
        .map(|first| format!("{}{}{stop}", first.to_uppercase(), letters.as_str()))
        .unwrap_or_default()
}

pub(super) fn time(time: Timestamp) -> String {
    format!("{:.19} UTC", time.to_string().replace('T', " "))
}

pub(super) fn name(subject: &Subject) -> String {
    subject
        .name()
        .map_or("The administration's own log".into(), |name| {
            format!("“{}”", printable(name))
        })
}

pub(super) fn place(session: SessionId, seq: u64) -> String {
    format!("{:.8} #{seq}", session.to_string())
}

pub(super) fn tool(call: &ToolCall) -> String {
    if call.upstream.is_empty() {
        call.tool.clone()
    } else {
        format!("{}/{}", call.upstream, call.tool)
    }
}

pub(super) fn event(signed: &SignedEntry) -> String {
    match &signed.entry.event {
        Event::ToolCall(call) => match &call.outcome {
            Outcome::Refused { reason, rule } => {
                format!("{} was refused: {} ({rule}).", tool(call), refusal(*reason))
            }
            Outcome::Held {} => format!(
                "{} was held for approval, as request {:.8}.",
                tool(call),
                signed.hash.to_string()
            ),
            Outcome::Allowed {} => format!(
                "{} was allowed, and named request {:.8}.",
                tool(call),
                call.approval.as_deref().unwrap_or_default()
            ),
        },
        Event::Approval(approval) => {
            let ruling = approval.ruling;
            format!(
                "Request {:.8} is recorded as {} by {}.",
                ruling.held.to_string(),
                if ruling.granted { "approved" } else { "denied" },
                short(ruling.approver)
            )
        }
        Event::Violation(Violation::Pin { upstream, tool, .. }) => {
            format!("{upstream}/{tool} changed after its owner had fixed its description.")
        }
        Event::Violation(Violation::Model(report)) => format!(
            "It reported using the model {}, which its Terms do not allow.",
            report.model_id.as_deref().unwrap_or_default()
        ),
        Event::AdminAction(AdminAction::Stopped { by }) => {
            format!("Stopped on one node by {}.", short(*by))
        }
        Event::AdminAction(AdminAction::Resumed { by }) => {
            format!("Resumed on one node by {}.", short(*by))
        }
        _ => String::new(),
    }
}

/// Also those outside the period, since one from before it can still be in force.
pub(super) fn halts(subject: &Subject) -> impl Iterator<Item = (Moment, String)> {
    let own = subject.halts.iter().scan(Halts::default(), |before, halt| {
        let was = std::mem::replace(before, halt.after);
        let now = halt.after;
        let by = halt.decision.map_or("its owner".into(), |decision| {
            format!("the validators, in decision {decision}")
        });
        let is_new_quarantine = (now.quarantined_by_root && !was.quarantined_by_root)
            || (now.quarantined_by_governance && !was.quarantined_by_governance);
        let what = match (now.revoked && !was.revoked, is_new_quarantine) {
            (true, _) => "Revoked for good",
            (_, true) => "Put in quarantine",
            _ => "Quarantine lifted",
        };
        Some((halt.at, format!("{what} by {by}.")))
    });
    own.chain(
        subject
            .root()
            .and_then(|root| subject.roots.get(&root)?.revoked)
            .map(|at| {
                (
                    at,
                    "Its owner's identity was revoked, with all of its agents.".into(),
                )
            }),
    )
}

pub(super) fn refusal(reason: RefusalReason) -> &'static str {
    match reason {
        RefusalReason::Terms => "the agent's Terms do not allow it",
        RefusalReason::UnknownTool => "there is no such tool",
        RefusalReason::Pin => "the tool was not as its owner had fixed it",
        RefusalReason::Policy => "the operator's policy does not permit it",
        RefusalReason::Approval => "its approval did not hold",
        RefusalReason::Halt => "the agent was halted",
    }
}

pub(super) fn short(did: Did) -> String {
    let kind = if did.kind() == tenzro_primitives::DidKind::Human {
        "the passkey holder"
    } else {
        "the machine key"
    };
    format!("{kind} {:.8}", did.digest().to_string())
}

pub(super) fn payment(payment: &tenzro_runtime::state::PaymentRecord) -> String {
    let how = payment.evidence.map_or("", |_| " from an escrow");
    let reference = if payment.reference.is_empty() {
        String::new()
    } else {
        format!(", with the reference {:?}", payment.reference)
    };
    format!(
        "Paid {}{how} to {}{reference}.",
        payment.amount, payment.payee
    )
}

pub(super) fn start_of(digest: tenzro_primitives::Digest) -> String {
    format!("{:.8}", digest.to_string())
}
