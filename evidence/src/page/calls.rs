//! Every call, with who allowed it and what asked for it.
//!
//! The rows are in folded parts, which a browser does not lay out until one is opened.

use std::collections::HashMap;

use maud::{Markup, PreEscaped, html};
use tenzro_audit::{
    AskedCall, Completion, Context, Entry, Event, Outcome, Part, Person, Ruling, Session,
    SignedEntry, Surface, ToolCall,
};
use tenzro_primitives::{Digest, Timestamp, printable};

use super::words;
use crate::Subject;

const ROWS_OF_A_PART: usize = 500;
/// Room for over 100,000 usual rows.
const MAX_BYTES: usize = 48 << 20;
/// Of replies, and of held calls.
const MAX_REMEMBERED: usize = 4096;

#[derive(Default)]
pub(super) struct Calls {
    parts: Vec<Stretch>,
    bytes: usize,
    total: u64,
    /// Of the next call.
    lacks_approval: bool,
    story: Story,
}

/// Some calls of one session.
struct Stretch {
    session: Session,
    agent: String,
    from: Timestamp,
    to: Timestamp,
    count: usize,
    rows: String,
}

/// What the earlier entries of the session at hand say about later calls.
#[derive(Default)]
struct Story {
    session: Option<Session>,
    /// By the entry's hash: a model's reply, with its `seq`.
    replies: HashMap<Digest, (u64, Vec<AskedCall>)>,
    /// By their hashes: the held calls that have not run, each with its ruling in words.
    held: HashMap<Digest, (ToolCall, Option<String>)>,
    has_model_calls: bool,
}

impl Calls {
    pub(super) fn note(&mut self, subject: &Subject, signed: &SignedEntry, person: Option<Person>) {
        let entry = &signed.entry;
        self.story.follow(signed);
        let Some(call) = entry.event.call() else {
            return;
        };
        self.total += 1;
        if std::mem::take(&mut self.lacks_approval)
            && let Some(reference) = reference_of(call)
        {
            self.story.held.remove(&reference);
        }
        if self.bytes > MAX_BYTES {
            return;
        }
        let row = self.story.row(signed, call, person).into_string();
        self.bytes += row.len();
        match self
            .parts
            .last_mut()
            .filter(|part| part.session == entry.session && part.count < ROWS_OF_A_PART)
        {
            Some(part) => {
                (part.to, part.count) = (entry.time, part.count + 1);
                part.rows += &row;
            }
            None => self.parts.push(Stretch {
                session: entry.session,
                agent: words::name(subject),
                from: entry.time,
                to: entry.time,
                count: 1,
                rows: row,
            }),
        }
    }

    /// Only for a ruling whose signature the verifier has checked.
    pub(super) fn note_ruling(&mut self, entry: &Entry) {
        let Event::Approval(approval) = &entry.event else {
            return;
        };
        let Ruling {
            held,
            approver,
            granted,
            ..
        } = approval.ruling;
        if let Some((call, ruling)) = self.story.held.get_mut(&held) {
            let verb = if granted { "granted" } else { "denied" };
            let role = if approver == call.principal.root_did {
                "its root, "
            } else {
                ""
            };
            *ruling = Some(format!(
                "{verb} by {role}{} at {}",
                words::short(approver),
                words::time(entry.time)
            ));
        }
    }

    /// A finding comes just before its entry.
    pub(super) fn note_lack_of_approval(&mut self) {
        self.lacks_approval = true;
    }

    pub(super) fn section(&self) -> Markup {
        let listed: usize = self.parts.iter().map(|part| part.count).sum();
        html! {
            h2 #calls { "Every call, and who allowed it" }
            @if self.total == 0 { p { "The pack shows none." } }
            @if (listed as u64) < self.total {
                p { strong { "This list is cut: it has " (listed) " of " (self.total) "." } " Export a shorter period, or write a .csv file." }
            }
            @for part in &self.parts {
                details.calls open[listed <= ROWS_OF_A_PART] {
                    summary { (part.agent) ": " (crate::report::counted(part.count, "call", "calls")) " from " (words::time(part.from)) " to " (words::time(part.to)) }
                    p.quiet { "Session " (part.session.id()) }
                    table {
                        thead { tr { th { "Entry" } th { "When" } th { "What" } th { "Allowed by" } th { "For whom, and why" } } }
                        tbody { (PreEscaped(&part.rows)) }
                    }
                }
            }
        }
    }
}

impl Story {
    fn follow(&mut self, signed: &SignedEntry) {
        let entry = &signed.entry;
        if self.session != Some(entry.session) {
            *self = Self {
                session: Some(entry.session),
                ..Self::default()
            };
        }
        match (&entry.event, &entry.context) {
            (Event::ToolCall(call), _) if call.outcome == Outcome::HELD => {
                remember(&mut self.held, signed.hash, (call.clone(), None))
            }
            (Event::ToolCall(call), Some(context)) if call.surface == Surface::Llm => {
                self.has_model_calls = true;
                if !context.asks.is_empty() {
                    remember(
                        &mut self.replies,
                        signed.hash,
                        (entry.seq, context.asks.clone()),
                    );
                }
            }
            _ => {}
        }
    }

    fn row(&mut self, signed: &SignedEntry, call: &ToolCall, person: Option<Person>) -> Markup {
        let entry = &signed.entry;
        let context = entry.context.as_deref();
        let person = match person {
            Some(person) => Some(format!("for {}", person.subject)),
            None => entry
                .field(Part::Person)
                .map(|_| "for a person whom the pack hides".into()),
        };
        let run = context
            .and_then(|context| context.run.as_ref())
            .map(|run| format!("in run {run}"));
        let why: Vec<String> = [person, run, self.cause(call, context)]
            .into_iter()
            .flatten()
            .collect();
        html! { tr {
            td { (entry.seq) }
            td { (words::time(entry.time)) }
            td { (printable(&what(call, context))) }
            td { (self.authority(call)) }
            td { (printable(&why.join("; "))) }
        } }
    }

    fn authority(&mut self, call: &ToolCall) -> String {
        let terms = format!("Terms version {}", call.principal.terms_version);
        let policy = call
            .policy
            .map(|policy| format!("policy {}", words::start_of(policy)));
        let reference = reference_of(call);
        let approval = reference.map(|held| {
            self.ruling_for(call, held).unwrap_or_else(|| {
                format!(
                    "it names request {}, and no ruling for this call is shown",
                    words::start_of(held)
                )
            })
        });
        let grounds: Vec<String> = [Some(terms), policy, approval]
            .into_iter()
            .flatten()
            .collect();
        match call.outcome.is_allowed() {
            true => grounds.join("; "),
            false => format!("Not allowed ({})", grounds.join("; ")),
        }
    }

    /// A caller can present any reference. A ruling is for the call that was held, and for one run of it.
    fn ruling_for(&mut self, call: &ToolCall, reference: Digest) -> Option<String> {
        let (held, ruling) = self.held.get_mut(&reference)?;
        if (&held.upstream, &held.tool, held.arguments_digest)
            != (&call.upstream, &call.tool, call.arguments_digest)
        {
            return None;
        }
        if call.outcome.is_allowed() {
            ruling.take()
        } else {
            ruling.clone()
        }
    }

    fn cause(&self, call: &ToolCall, context: Option<&Context>) -> Option<String> {
        let Some(reply) = context.and_then(|context| context.asked_by) else {
            let is_unasked = self.has_model_calls && call.surface != Surface::Llm;
            return is_unasked.then(|| "no recorded reply of a model asked for it".into());
        };
        let Some((seq, asks)) = self.replies.get(&reply) else {
            return Some(format!(
                "the node says that reply {} asked for it, which is not shown",
                words::start_of(reply)
            ));
        };
        Some(match asks.iter().find(|asked| asked.is(call)) {
            Some(asked) if asked.tool == call.tool => {
                format!("the model asked for it in entry {seq}")
            }
            // A client names servers as it likes, so only a reader can tell whether this one was meant.
            Some(asked) => format!("the model asked for it in entry {seq}, as {:?}", asked.tool),
            None => {
                format!("the model asked for a call in entry {seq}, but not with these arguments")
            }
        })
    }
}

fn reference_of(call: &ToolCall) -> Option<Digest> {
    call.approval.as_ref()?.parse().ok()
}

/// A cause is seldom far back, so a full table starts anew.
fn remember<T>(table: &mut HashMap<Digest, T>, hash: Digest, value: T) {
    if table.len() == MAX_REMEMBERED {
        table.clear();
    }
    table.insert(hash, value);
}

fn what(call: &ToolCall, context: Option<&Context>) -> String {
    let fate = match (&call.outcome, call.completion) {
        (Outcome::Refused { reason, .. }, _) => {
            format!("refused, since {}", words::refusal(*reason))
        }
        (Outcome::Held {}, _) => "held for approval".into(),
        (_, Some(Completion::Ok)) => "done".into(),
        (_, Some(Completion::Error)) => "failed".into(),
        (_, Some(Completion::Cancelled)) => "cancelled".into(),
        (_, Some(Completion::Unfinished)) => "unfinished".into(),
        (_, Some(Completion::Interrupted) | None) => "interrupted".into(),
    };
    let is_reported = call.surface == Surface::Client
        && matches!(call.completion, Some(Completion::Ok | Completion::Error));
    let source = is_reported.then_some(match call.inputs_digest {
        Some(_) => " with other arguments than were allowed, as the client reports",
        None => ", as the client reports",
    });
    let tokens = context.and_then(|context| context.input_tokens.zip(context.output_tokens));
    let tokens = tokens.map(|(input, output)| format!(", {input} tokens in and {output} out"));
    format!(
        "{}: {fate}{}{}",
        words::tool(call),
        source.unwrap_or_default(),
        tokens.unwrap_or_default()
    )
}
