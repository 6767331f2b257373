//! The calls that are disclosed, each with its contents.

use std::collections::HashMap;

use maud::{Markup, html};
use tenzro_audit::SignedEntry;
use tenzro_primitives::{Digest, printable};

use super::words;
use crate::{DisclosedCall, verify::Proven};

/// `entries` has those that the disclosures name.
pub(super) fn section(
    pack: &Proven,
    calls: &[DisclosedCall],
    entries: &HashMap<Digest, Option<SignedEntry>>,
) -> Markup {
    let shown = calls
        .iter()
        .filter_map(|call| Some((call, entries.get(&call.hash)?.as_ref()?)));
    html! {
        @if !calls.is_empty() {
            h2 #contents { "Disclosed calls" }
            p { "Each text here is exactly what the node signed for that call. The other calls stay hidden." }
        }
        @for (call, signed) in shown {
            @let entry = &signed.entry;
            h3 {
                (words::time(entry.time)) ": "
                (pack.subjects.find(entry.session.subject).map(words::name).unwrap_or_default()) ", "
                (printable(&entry.event.call().map_or("its own report".into(), words::tool)))
            }
            p.quiet { (words::place(call.session, call.seq)) }
            dl {
                @for (part, shown) in &call.parts {
                    dt { (words::sentence(&part.to_string()).trim_end_matches('.')) }
                    dd {
                        @match &shown.text {
                            Some(text) => code.contents { (printable(text)) },
                            None => { "Only its digest is disclosed: " code { (shown.digest) } },
                        }
                    }
                }
            }
        }
    }
}
