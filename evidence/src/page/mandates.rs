//! The text of the Terms and of the policies under which the calls were decided.

use std::collections::BTreeMap;

use maud::{Markup, html};
use serde_json::{Value, json};
use tenzro_audit::SignedEntry;
use tenzro_primitives::{Digest, printable};
use tenzro_runtime::state::TermsRecord;

use super::words;
use crate::{Subject, verify::Proven};

const MAX_POLICIES: usize = 100;
const MAX_VERSIONS: usize = 2000;

/// Those that calls name, each with its text if the pack has that.
#[derive(Default)]
pub(super) struct Policies {
    texts: BTreeMap<Digest, Option<String>>,
    has_more: bool,
}

impl Policies {
    pub(super) fn note(&mut self, signed: &SignedEntry) {
        let policy = signed.entry.event.call().and_then(|call| call.policy);
        match policy.filter(|policy| !self.texts.contains_key(policy)) {
            Some(_) if self.texts.len() == MAX_POLICIES => self.has_more = true,
            new => self.texts.extend(new.map(|policy| (policy, None))),
        }
    }

    pub(super) fn add_text(&mut self, digest: Digest, text: &str) {
        self.texts
            .entry(digest)
            .and_modify(|place| *place = Some(text.into()));
    }
}

pub(super) fn section(pack: &Proven, policies: &Policies) -> Markup {
    let mut versions = pack
        .subjects
        .list
        .iter()
        .flat_map(|subject| in_period(pack, subject).map(move |record| (subject, record)));
    html! {
        h2 #terms { "The Terms in force" }
        p { "Each agent's owner signed these. Every call names the version that it was decided under." }
        @for (subject, record) in versions.by_ref().take(MAX_VERSIONS) { (terms(subject, record)) }
        @if versions.next().is_some() { p { strong { "This list is cut: it has the first " (MAX_VERSIONS) " versions." } } }
        h2 #policies { "The operator's policy" }
        @if policies.texts.is_empty() { p { "No call of this pack was decided under a policy." } }
        @for (digest, text) in &policies.texts {
            h3 { "Policy " (words::start_of(*digest)) }
            @match text {
                Some(text) => pre { @for line in text.lines() { (printable(&line.replace('\t', "    "))) "\n" } },
                None => p { "The pack does not have its text. Ask the operator for the text whose SHA-256 is " code { (digest) } "." },
            }
        }
        @if policies.has_more { p { strong { "This list is cut: it has the first " (MAX_POLICIES) " policies." } } }
    }
}

fn in_period<'a>(pack: &'a Proven, subject: &'a Subject) -> impl Iterator<Item = &'a TermsRecord> {
    let period = pack.scope.period;
    let first = subject
        .terms
        .iter()
        .rposition(|record| period.starts_after(record.time));
    subject.terms[first.unwrap_or(0)..]
        .iter()
        .take_while(move |record| !period.ends_before(record.time))
}

fn terms(subject: &Subject, record: &TermsRecord) -> Markup {
    let members = json!(record.terms);
    let is_a_clause = |(name, value): &(&String, &Value)| {
        !["root_did", "name", "version"].contains(&name.as_str())
            && !value.is_null()
            && **value != json!([])
    };
    html! {
        h3 { (words::name(subject)) ", version " (record.terms.version) }
        p.quiet { "Signed by " (words::short(record.terms.root_did)) ", in force from " (words::time(record.time)) "." }
        dl.terms {
            @for (name, value) in members.as_object().into_iter().flatten().filter(is_a_clause) {
                dt { (name.replace('_', " ")) }
                dd { @for item in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
                    code { (printable(&item.as_str().map_or(item.to_string(), String::from))) } br;
                } }
            }
        }
    }
}
