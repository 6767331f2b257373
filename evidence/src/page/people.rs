//! For whom the calls were made, as far as the pack or a disclosure shows that.

use std::collections::{BTreeMap, HashMap};

use maud::{Markup, html};
use tenzro_audit::{Part, Person, SignedEntry};
use tenzro_primitives::{Did, Digest, printable};

use super::{
    rows::{Row, Rows},
    words,
};
use crate::Request;

const MAX_PEOPLE: usize = 10_000;

#[derive(Default)]
pub(super) struct People {
    /// By the entry's hash.
    disclosed: HashMap<Digest, Person>,
    /// By subject and issuer.
    calls: BTreeMap<(String, String), u64>,
    /// The calls whose person is hidden, and those of the people who find no room.
    hidden: u64,
    unlisted: u64,
    /// The subject of the one whose calls are listed.
    wanted: Option<String>,
    theirs: Rows,
}

impl People {
    pub(super) fn new(request: &Request, wanted: Option<&str>) -> Self {
        let disclosed = request
            .disclosed()
            .filter_map(|call| Some((call.hash, call.person()?)));
        Self {
            disclosed: disclosed.collect(),
            wanted: wanted.map(String::from),
            ..Self::default()
        }
    }

    /// `None` if the entry names nobody, or hides whom.
    pub(super) fn of(&self, signed: &SignedEntry) -> Option<Person> {
        signed
            .person()
            .or_else(|| self.disclosed.get(&signed.hash).cloned())
    }

    pub(super) fn note(&mut self, agent: Did, signed: &SignedEntry) {
        let entry = &signed.entry;
        if entry.event.call().is_none() || entry.field(Part::Person).is_none() {
            return;
        }
        let Some(Person { issuer, subject }) = self.of(signed) else {
            self.hidden += 1;
            return;
        };
        if self.wanted.as_ref() == Some(&subject) {
            self.theirs.add(agent, || Row {
                time: entry.time,
                what: words::event(signed),
                place: words::place(entry.session.id(), entry.seq),
            });
        }
        let key = (subject, issuer);
        if self.calls.len() < MAX_PEOPLE || self.calls.contains_key(&key) {
            *self.calls.entry(key).or_default() += 1;
        } else {
            self.unlisted += 1;
        }
    }

    pub(super) fn section(&self, table: impl Fn(&Rows, &str) -> Markup) -> Markup {
        html! {
            @if self.hidden > 0 || !self.calls.is_empty() {
                h2 #people { "People" }
                p { "The node says for whom each of these calls was made, by the name that their identity provider gives them." }
                table {
                    thead { tr { th { "Person" } th { "Identity provider" } th.number { "Calls" } } }
                    tbody {
                        @for ((subject, issuer), calls) in &self.calls {
                            tr { td { (printable(subject)) } td { (printable(issuer)) } td.number { (calls) } }
                        }
                        @for (whom, calls) in [("Other people", self.unlisted), ("People whom this pack hides", self.hidden)] {
                            @if calls > 0 { tr { td colspan="2" { (whom) } td.number { (calls) } } }
                        }
                    }
                }
            }
            @if let Some(subject) = &self.wanted {
                h2 { "Calls for " (printable(subject)) }
                @if self.hidden > 0 { p { "A call that hides its person may be theirs too." } }
                (table(&self.theirs, "The pack shows none."))
            }
        }
    }
}
