//! Counts a pack's entries by the kinds of item that clauses rest on.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use tenzro_audit::{AdminAction, Event, Outcome, SignedEntry, TokenAction};

use crate::{Subject, verify::Observer};

const MAX_REFERENCES: usize = 100;

#[derive(Default)]
pub(crate) struct Inventory {
    items: BTreeMap<&'static str, Item>,
    /// Those of the open line, which count once it has reached its root.
    pending: BTreeMap<&'static str, Item>,
    pub(super) models: BTreeSet<String>,
    pending_models: BTreeSet<String>,
    /// The sessions that a restore began within the period.
    pub(super) breaks: u64,
}

#[derive(Clone, Serialize)]
pub(crate) struct Item {
    pub(crate) kind: &'static str,
    pub(crate) count: u64,
    /// The first of them.
    references: Vec<String>,
}

impl Item {
    pub(super) fn of(kind: &'static str, references: impl IntoIterator<Item = String>) -> Self {
        let mut item = Self {
            kind,
            count: 0,
            references: Vec::new(),
        };
        references
            .into_iter()
            .for_each(|reference| item.add(|| reference));
        item
    }

    fn add(&mut self, reference: impl FnOnce() -> String) {
        self.count += 1;
        if self.references.len() < MAX_REFERENCES {
            self.references.push(reference());
        }
    }
}

impl Inventory {
    pub(super) fn item(&self, kind: &'static str) -> Item {
        self.items
            .get(kind)
            .cloned()
            .unwrap_or_else(|| Item::of(kind, []))
    }

    fn add(&mut self, kind: &'static str, signed: &SignedEntry) {
        self.pending
            .entry(kind)
            .or_insert_with(|| Item::of(kind, []))
            .add(|| format!("{}:{}", signed.entry.session.id(), signed.entry.seq));
    }
}

impl Observer for Inventory {
    fn entry(&mut self, subject: &Subject, signed: &SignedEntry) {
        self.breaks += u64::from(signed.entry.seq == 0 && subject.is_break(&signed.entry.session));
        let event = &signed.entry.event;
        let kind = match event {
            Event::ToolCall(call) => match call.outcome {
                Outcome::Allowed {} => "allowed_calls",
                Outcome::Refused { .. } => "refused_calls",
                Outcome::Held {} => "held_calls",
            },
            Event::Approval(_) => "approvals",
            Event::Grant(_) => "grants",
            Event::Violation(_) => "violations",
            Event::TokenAction(_) => "token_actions",
            Event::AdminAction(AdminAction::Stopped { .. } | AdminAction::Resumed { .. }) => {
                "operator_stops"
            }
            Event::AdminAction(_) => "admin_actions",
            Event::ModelCall(_) => "model_calls",
            Event::Decision(_) | Event::Telemetry(_) => "other_reports",
        };
        // A line is named by the first of its entries that is in the period.
        let applies = [
            (self.pending.is_empty(), "commitments"),
            (true, "entries"),
            (true, kind),
            (
                event.call().is_some_and(|call| call.approval.is_some()),
                "calls_with_an_approval",
            ),
            (
                matches!(
                    event,
                    Event::TokenAction(
                        TokenAction::Revoked { .. } | TokenAction::RevokedAll { .. }
                    )
                ),
                "token_revocations",
            ),
        ];
        applies
            .into_iter()
            .filter(|(applies, _)| *applies)
            .for_each(|(_, kind)| self.add(kind, signed));
        if let Some(model) = event
            .self_report()
            .and_then(|report| report.model_id.as_ref())
            .filter(|_| self.pending_models.len() < MAX_REFERENCES)
        {
            self.pending_models.insert(model.clone());
        }
    }

    fn line_closed(&mut self, is_proven: bool) {
        let items = std::mem::take(&mut self.pending);
        let models = std::mem::take(&mut self.pending_models);
        for (kind, more) in items.into_iter().filter(|_| is_proven) {
            let item = self.items.entry(kind).or_insert_with(|| Item::of(kind, []));
            item.count += more.count;
            item.references.extend(
                more.references
                    .into_iter()
                    .take(MAX_REFERENCES - item.references.len()),
            );
        }
        self.models.extend(models.into_iter().filter(|_| is_proven));
        while self.models.len() > MAX_REFERENCES {
            self.models.pop_last();
        }
    }
}
