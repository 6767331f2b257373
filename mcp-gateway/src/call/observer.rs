//! What an operator's tools hear of each call: metrics, a span, and a line in the log output if it went wrong.

use std::{
    num::NonZeroU32,
    sync::Arc,
    time::{Instant, SystemTime},
};

use governor::Quota;
use tenzro_access::{Access, Caller, RateLimit};
use tenzro_audit::{Completion, Outcome, SignedEntry, ToolCall};
use tenzro_primitives::Did;
use tenzro_telemetry::{Span, Spans};

/// Of one agent. The entries have the rest.
const LINES_A_MINUTE: NonZeroU32 = NonZeroU32::MIN.saturating_add(59);

pub(crate) struct Observer {
    access: Arc<Access>,
    spans: Option<Spans>,
    lines: RateLimit<Did>,
}

/// A call from its arrival on.
pub(crate) struct Observed {
    arrived: Instant,
    pub(super) parent: Option<String>,
    is_embedding: bool,
}

impl Observed {
    pub(super) fn now(is_embedding: bool) -> Self {
        Self {
            arrived: Instant::now(),
            parent: None,
            is_embedding,
        }
    }
}

impl Observer {
    pub(super) fn new(access: Arc<Access>, spans: Option<Spans>) -> Self {
        Self {
            access,
            spans,
            lines: RateLimit::new(Quota::per_minute(LINES_A_MINUTE)),
        }
    }

    pub(super) fn note(&self, caller: &Caller, observed: Observed, signed: &SignedEntry) {
        let Some(call) = signed.entry.event.call() else {
            return;
        };
        if let Some(completion) = call.completion {
            measure(call, completion, signed.entry.time.since(call.decided_at));
        }
        self.write_line(caller, call, signed.entry.seq);
        if let Some(spans) = &self.spans {
            let duration = observed.arrived.elapsed();
            spans.add(Span {
                entry: Box::new(signed.clone()),
                parent: observed.parent,
                is_embedding: observed.is_embedding,
                address: caller.address().map(|address| address.to_string()),
                started: SystemTime::now() - duration,
                duration,
            });
        }
    }

    fn write_line(&self, caller: &Caller, call: &ToolCall, seq: u64) {
        let (what, reason, rule) = match (&call.outcome, call.completion) {
            (Outcome::Refused { reason, rule }, _) => {
                ("a call is refused", Some(<&str>::from(reason)), Some(rule))
            }
            (_, Some(Completion::Interrupted)) => (
                "a call is interrupted, and may have taken effect",
                None,
                None,
            ),
            _ => return,
        };
        if self.lines.admits(&caller.agent()) {
            let agent = self
                .access
                .tenancy
                .terms(caller.agent())
                .ok()
                .map(|terms| terms.name);
            let address = caller.address().map(tracing::field::display);
            tracing::info!(
                agent,
                upstream = call.upstream,
                tool = call.tool,
                reason,
                rule,
                seq,
                address,
                "{what}"
            );
        }
    }
}

/// Only a call that ran comes here, so its upstream is one of the node's own.
fn measure(call: &ToolCall, completion: Completion, duration: std::time::Duration) {
    metrics::histogram!("tenzro_upstream_seconds", "upstream" => call.upstream.clone())
        .record(duration);
    if matches!(completion, Completion::Error | Completion::Interrupted) {
        metrics::counter!("tenzro_upstream_failures_total", "upstream" => call.upstream.clone())
            .increment(1);
    }
}
