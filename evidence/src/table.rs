//! A pack's entries as CSV or JSON Lines.
//!
//! Such a file travels without its pack, so it says itself what is missing. The pack is verified once for that, and once more for the rows.

use std::io::{self, Read, Seek, Write};

use serde_json::{Value, json};
use tenzro_audit::SignedEntry;
use tenzro_primitives::printable;

use crate::{
    ReadError, Report, Request, Subject, Verdict,
    verify::{Observer, inspect, verify},
};

/// After the agent's name: each column, and where an entry's JSON has it.
const COLUMNS: [(&str, &str); 23] = [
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
];
/// Without it, Excel reads UTF-8 as something else.
const BYTE_ORDER_MARK: &str = "\u{feff}";

struct Rows<F> {
    write: F,
    outcome: io::Result<()>,
}

pub(crate) fn csv(
    mut source: impl Read + Seek,
    request: &Request,
    mut output: impl Write,
) -> Result<Report, ReadError> {
    let report = verify(&mut source, request)?;
    output.write_all(BYTE_ORDER_MARK.as_bytes())?;
    let mut table = csv::Writer::from_writer(output);
    let titles = ["agent"]
        .into_iter()
        .chain(COLUMNS.map(|(name, _)| name))
        .chain(["pack_verdict"]);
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
                    .chain([report.verdict.to_string()]),
            )?,
        )
    };
    shortfalls(&report)
        .iter()
        .try_for_each(|row| write("", row))?;
    rows(source, request, &report, |subject, signed| {
        write(
            subject.name().unwrap_or_default(),
            &serde_json::to_value(signed)?,
        )
    })?;
    table.flush()?;
    Ok(report)
}

pub(crate) fn json_lines(
    mut source: impl Read + Seek,
    request: &Request,
    mut output: impl Write,
) -> Result<Report, ReadError> {
    let report = verify(&mut source, request)?;
    shortfalls(&report)
        .iter()
        .try_for_each(|row| writeln!(output, "{row}"))?;
    rows(source, request, &report, |_, signed| {
        serde_json::to_writer(&mut output, signed)?;
        output.write_all(b"\n")
    })?;
    output.flush()?;
    Ok(report)
}

/// The rows that come before the entries of an incomplete pack.
fn shortfalls(report: &Report) -> Vec<Value> {
    let verdict = (report.verdict == Verdict::Incomplete)
        .then(|| json!({"kind": "incomplete", "detail": report.summary}));
    let missing = report.missing.iter().map(|missing| {
        json!({"kind": "missing", "detail": missing.to_string(), "node": missing.node, "session": missing.session, "seq": missing.first_seq})
    });
    verdict.into_iter().chain(missing).collect()
}

fn rows(
    mut source: impl Read + Seek,
    request: &Request,
    expected: &Report,
    write: impl FnMut(&Subject, &SignedEntry) -> io::Result<()>,
) -> Result<(), ReadError> {
    if expected.verdict == Verdict::Failed {
        return Ok(());
    }
    let mut rows = Rows {
        write,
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

impl<F: FnMut(&Subject, &SignedEntry) -> io::Result<()>> Observer for Rows<F> {
    fn entry(&mut self, subject: &Subject, entry: &SignedEntry) {
        if self.outcome.is_ok() {
            self.outcome = (self.write)(subject, entry);
        }
    }
}
