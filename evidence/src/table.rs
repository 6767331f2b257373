//! A pack's entries as CSV or JSON Lines.
//!
//! Such a file travels without its pack, so it says itself what is missing. The pack is verified once for that, and once more for the rows.

use std::{
    collections::HashMap,
    io,
    io::{Read, Seek, Write},
};

use serde_json::{Value, json};
use tenzro_audit::SignedEntry;
use tenzro_primitives::{Digest, printable};

use crate::{
    ReadError, Report, Request, Subject, Verdict,
    disclosure::DisclosedCall,
    verify::{Observer, inspect, verify},
};

/// After the agent's name: each column, and where an entry's JSON has it.
const COLUMNS: [(&str, &str); 31] = [
    ("time", "/time"),
    ("kind", "/kind"),
    ("upstream", "/upstream"),
    ("tool", "/tool"),
    ("outcome", "/outcome/status"),
    ("reason", "/outcome/reason"),
    ("rule", "/outcome/rule"),
    ("completion", "/completion"),
    ("surface", "/surface"),
    ("severity", "/severity"),
    ("self_reported", "/self_reported"),
    ("approval", "/approval"),
    ("terms_version", "/principal/terms_version"),
    ("detail", "/detail"),
    ("agent_did", "/subject"),
    ("node", "/node"),
    ("identity", "/identity"),
    ("session", "/session"),
    ("seq", "/seq"),
    ("arguments_digest", "/arguments_digest"),
    ("result_digest", "/result_digest"),
    ("inputs_digest", "/inputs_digest"),
    ("hash", "/hash"),
    ("person", "/person/subject"),
    ("person_issuer", "/person/issuer"),
    ("client", "/client"),
    ("run", "/run"),
    ("asked_by", "/asked_by"),
    ("model_id", "/model_id"),
    ("input_tokens", "/input_tokens"),
    ("output_tokens", "/output_tokens"),
];
/// The columns that a disclosure adds.
const CONTENTS: [&str; 2] = ["arguments", "result"];
/// Without it, Excel reads UTF-8 as something else.
const BYTE_ORDER_MARK: &str = "\u{feff}";

struct Rows<'a, F> {
    write: F,
    /// The subject of the only person whose entries are wanted.
    person: Option<&'a str>,
    disclosed: HashMap<Digest, DisclosedCall>,
    outcome: io::Result<()>,
}

pub(crate) fn csv(
    mut source: impl Read + Seek,
    request: &Request,
    person: Option<&str>,
    mut output: impl Write,
) -> Result<Report, ReadError> {
    let report = verify(&mut source, request)?;
    output.write_all(BYTE_ORDER_MARK.as_bytes())?;
    let mut table = csv::Writer::from_writer(output);
    let contents = if request.disclosures.is_empty() {
        &[][..]
    } else {
        &CONTENTS
    };
    let titles = ["agent"]
        .into_iter()
        .chain(COLUMNS.map(|(name, _)| name))
        .chain(["pack_verdict"])
        .chain(contents.iter().copied());
    table.write_record(titles).map_err(io::Error::from)?;
    let mut write = |name: &str, row: &Value| {
        let cells = COLUMNS.iter().map(|(_, place)| match row.pointer(place) {
            None | Some(Value::Null) => String::new(),
            Some(Value::String(text)) => cell(text),
            Some(other) => cell(&other.to_string()),
        });
        io::Result::Ok(
            table.write_record(
                [cell(name)]
                    .into_iter()
                    .chain(cells)
                    .chain([report.verdict.to_string()])
                    .chain(
                        contents
                            .iter()
                            .map(|part| cell(row["contents"][part].as_str().unwrap_or_default())),
                    ),
            )?,
        )
    };
    shortfalls(&report, person)
        .iter()
        .try_for_each(|row| write("", row))?;
    rows(
        source,
        request,
        &report,
        person,
        |subject, signed, disclosed| {
            write(
                subject.name().unwrap_or_default(),
                &with_contents(signed, disclosed)?,
            )
        },
    )?;
    table.flush()?;
    Ok(report)
}

pub(crate) fn json_lines(
    mut source: impl Read + Seek,
    request: &Request,
    person: Option<&str>,
    mut output: impl Write,
) -> Result<Report, ReadError> {
    let report = verify(&mut source, request)?;
    shortfalls(&report, person)
        .iter()
        .try_for_each(|row| writeln!(output, "{row}"))?;
    rows(source, request, &report, person, |_, signed, disclosed| {
        match disclosed {
            Some(_) => serde_json::to_writer(&mut output, &with_contents(signed, disclosed)?)?,
            None => serde_json::to_writer(&mut output, signed)?,
        }
        output.write_all(b"\n")
    })?;
    output.flush()?;
    Ok(report)
}

/// The entry's JSON, with what is disclosed of it.
fn with_contents(
    signed: &SignedEntry,
    disclosed: Option<&DisclosedCall>,
) -> serde_json::Result<Value> {
    let Some(disclosed) = disclosed else {
        return serde_json::to_value(signed);
    };
    let mut opened = signed.clone();
    opened.openings.extend(disclosed.openings());
    let mut row = serde_json::to_value(opened)?;
    let texts = disclosed
        .parts
        .keys()
        .filter_map(|part| Some((part.to_string(), disclosed.text_of(*part)?)));
    row["contents"] = texts.collect();
    Ok(row)
}

/// The rows that come before the entries of an incomplete pack, or of one person.
fn shortfalls(report: &Report, person: Option<&str>) -> Vec<Value> {
    let filter = person.map(|person| json!({"kind": "filtered", "detail": format!("only entries that are shown to be for {person}; one that hides its person may be theirs too")}));
    let verdict = (report.verdict == Verdict::Incomplete)
        .then(|| json!({"kind": "incomplete", "detail": report.summary}));
    let missing = report.missing.iter().map(|missing| {
        json!({"kind": "missing", "detail": missing.to_string(), "node": missing.node, "session": missing.session, "seq": missing.first_seq})
    });
    verdict.into_iter().chain(missing).chain(filter).collect()
}

fn rows(
    mut source: impl Read + Seek,
    request: &Request,
    expected: &Report,
    person: Option<&str>,
    write: impl FnMut(&Subject, &SignedEntry, Option<&DisclosedCall>) -> io::Result<()>,
) -> Result<(), ReadError> {
    if expected.verdict == Verdict::Failed {
        return Ok(());
    }
    let mut rows = Rows {
        write,
        person,
        disclosed: DisclosedCall::merged(&expected.disclosed),
        outcome: Ok(()),
    };
    let (report, _) = inspect(&mut source, request, &mut rows)?;
    if (report.verdict, &report.summary) != (expected.verdict, &expected.summary) {
        return Err(io::Error::other("the pack changed while it was read").into());
    }
    Ok(rows.outcome?)
}

/// A spreadsheet runs a cell that starts like a formula, and in some countries starts a cell at each semicolon.
fn cell(text: &str) -> String {
    let guard = |part: &str| {
        format!(
            "{}{part}",
            if part
                .trim_start_matches([' ', '"'])
                .starts_with(['=', '+', '-', '@'])
            {
                "'"
            } else {
                ""
            }
        )
    };
    printable(text)
        .split(';')
        .map(guard)
        .collect::<Vec<_>>()
        .join(";")
}

impl<F: FnMut(&Subject, &SignedEntry, Option<&DisclosedCall>) -> io::Result<()>> Observer
    for Rows<'_, F>
{
    fn entry(&mut self, subject: &Subject, entry: &SignedEntry) {
        let disclosed = self.disclosed.get(&entry.hash);
        let is_wanted = self.person.is_none_or(|wanted| {
            entry
                .person()
                .or_else(|| disclosed?.person())
                .is_some_and(|person| person.subject == wanted)
        });
        if is_wanted && self.outcome.is_ok() {
            self.outcome = (self.write)(subject, entry, disclosed);
        }
    }
}
