//! What the page shows of the entries, in bounded memory.

use std::collections::{BTreeMap, HashMap};

use tenzro_audit::{AdminAction, Completion, Event, Outcome, SignedEntry};
use tenzro_primitives::{Did, Digest};

use super::{
    chart::{Counts, Timeline},
    rows::{Row, Rows},
    words,
};
use crate::{Finding, Subject, profile::Inventory, verify::Observer};

/// An agent can make up names of tools without end.
const MAX_TOOLS: usize = 10_000;
const TOOLS_SHOWN: usize = 15;

#[derive(Default)]
pub(super) struct Overview {
    pub(super) inventory: Inventory,
    pub(super) timeline: Timeline,
    pub(super) people: super::people::People,
    pub(super) tools: BTreeMap<String, Counts>,
    pub(super) refusals: Rows,
    pub(super) approvals: Rows,
    pub(super) stops: Rows,
    pub(super) findings: Rows,
    pub(super) calls: HashMap<Did, u64>,
    pub(super) calls_listed: super::calls::Calls,
    pub(super) policies: super::mandates::Policies,
    /// The entries that disclosures name, once they are seen.
    pub(super) disclosed: HashMap<Digest, Option<SignedEntry>>,
}

impl Overview {
    pub(super) fn busiest_tools(&self) -> Vec<(&String, &Counts)> {
        let mut tools: Vec<_> = self.tools.iter().collect();
        tools.sort_by_key(|(_, counts)| std::cmp::Reverse(counts.iter().sum::<u64>()));
        tools.truncate(TOOLS_SHOWN);
        tools
    }
}

impl Observer for Overview {
    fn entry(&mut self, subject: &Subject, signed: &SignedEntry) {
        self.inventory.entry(subject, signed);
        self.people.note(subject.agent, signed);
        self.calls_listed
            .note(subject, signed, self.people.of(signed));
        self.policies.note(signed);
        if let Some(place) = self.disclosed.get_mut(&signed.hash) {
            *place = Some(signed.clone());
        }
        let entry = &signed.entry;
        if let Some(call) = entry.event.call() {
            let series = match call.outcome {
                Outcome::Allowed {} if call.completion == Some(Completion::Ok) => 0,
                Outcome::Allowed {} => 1,
                Outcome::Held {} => 2,
                Outcome::Refused { .. } => 3,
            };
            self.timeline.add(entry.time, series);
            *self.calls.entry(subject.agent).or_default() += 1;
            let tool = Some(words::tool(call))
                .filter(|tool| self.tools.len() < MAX_TOOLS || self.tools.contains_key(tool));
            self.tools
                .entry(tool.unwrap_or_else(|| "All others".into()))
                .or_default()[series] += 1;
        }
        let rows = match &entry.event {
            Event::ToolCall(call) if matches!(call.outcome, Outcome::Refused { .. }) => {
                &mut self.refusals
            }
            Event::ToolCall(call) if call.outcome == Outcome::HELD || call.approval.is_some() => {
                &mut self.approvals
            }
            Event::Violation(_) => &mut self.refusals,
            Event::Approval(_) => &mut self.approvals,
            Event::AdminAction(AdminAction::Stopped { .. } | AdminAction::Resumed { .. }) => {
                &mut self.stops
            }
            _ => return,
        };
        rows.add(subject.agent, || Row {
            time: entry.time,
            what: words::event(signed),
            place: words::place(entry.session.id(), entry.seq),
        });
    }

    fn policy(&mut self, digest: Digest, text: &str) {
        self.policies.add_text(digest, text);
    }

    fn finding(&mut self, finding: &Finding) {
        let place = finding.session.zip(finding.seq);
        if finding.kind == crate::FindingKind::AllowedWithoutApproval {
            self.calls_listed.note_lack_of_approval();
        }
        self.findings.add(finding.agent_did, || Row {
            time: finding.time,
            what: words::sentence(&finding.detail),
            place: place
                .map(|(session, seq)| words::place(session, seq))
                .unwrap_or_default(),
        });
    }

    fn ruling(&mut self, entry: &tenzro_audit::Entry) {
        self.calls_listed.note_ruling(entry);
    }

    fn line_closed(&mut self, is_proven: bool) {
        self.inventory.line_closed(is_proven);
    }
}
