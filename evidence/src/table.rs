//! A pack's entries as CSV or JSON Lines.

use std::io::{self, Read, Seek, Write};

use serde_json::Value;
use tenzro_audit::SignedEntry;
use tenzro_primitives::printable;

use crate::{
    ReadError, Report, Request, Subject,
    verify::{Observer, inspect},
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
    source: impl Read + Seek,
    request: &Request,
    mut output: impl Write,
) -> Result<Report, ReadError> {
    output.write_all(BYTE_ORDER_MARK.as_bytes())?;
    let mut table = csv::Writer::from_writer(output);
    table
        .write_record(["agent"].into_iter().chain(COLUMNS.map(|(name, _)| name)))
        .map_err(io::Error::from)?;
    let report = rows(source, request, |subject, signed| {
        let entry = serde_json::to_value(signed)?;
        let cells = COLUMNS.iter().map(|(_, place)| match entry.pointer(place) {
            None | Some(Value::Null) => String::new(),
            Some(Value::String(text)) => cell(text),
            Some(other) => cell(&other.to_string()),
        });
        Ok(table.write_record(
            [cell(subject.name().unwrap_or_default())]
                .into_iter()
                .chain(cells),
        )?)
    })?;
    table.flush()?;
    Ok(report)
}

pub(crate) fn json_lines(
    source: impl Read + Seek,
    request: &Request,
    mut output: impl Write,
) -> Result<Report, ReadError> {
    let report = rows(source, request, |_, signed| {
        serde_json::to_writer(&mut output, signed)
            .map_err(io::Error::from)
            .and_then(|()| output.write_all(b"\n"))
    })?;
    output.flush()?;
    Ok(report)
}

fn rows(
    mut source: impl Read + Seek,
    request: &Request,
    write: impl FnMut(&Subject, &SignedEntry) -> io::Result<()>,
) -> Result<Report, ReadError> {
    let mut rows = Rows {
        write,
        outcome: Ok(()),
    };
    let (report, _) = inspect(&mut source, request, &mut rows)?;
    Ok(rows.outcome.map(|()| report)?)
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
