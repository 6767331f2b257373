//! Finds the entries that a disclosed payload belongs to.

use std::io::{Read, Seek};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tenzro_audit::{Event, SignedEntry, Violation};
use tenzro_primitives::{CanonicalError, Digest, arguments_digest, json_digest, result_digest};

use crate::{
    ReadError, Report, Request, Subject,
    verify::{Observer, inspect},
};

const MAX_MATCHES: usize = 1000;

/// The digests that a disclosed file can stand for.
pub(crate) struct Disclosure {
    digests: Vec<Digest>,
    /// What format 1 recorded for these arguments, and so for others that round to the same doubles.
    rounded: Option<Digest>,
}

#[derive(Default, Serialize)]
pub(crate) struct Matches {
    pub(crate) matches: Vec<Match>,
    pub(crate) total: u64,
}

#[derive(Serialize)]
pub(crate) struct Match {
    /// False if the pack lacks a part of its line, so that only the node's signature speaks for it.
    pub(crate) committed: bool,
    /// True if the arguments fit only once their numbers are rounded to doubles.
    pub(crate) rounded: bool,
    pub(crate) entry: SignedEntry,
}

struct Search<'a> {
    arguments: Option<&'a Disclosure>,
    result: Option<&'a Disclosure>,
    found: Matches,
    /// How many of them are of lines that have closed.
    settled: usize,
}

/// People disclose a whole JSON-RPC message as readily as the payload in it.
#[derive(Default, Deserialize)]
struct Envelope<'a> {
    jsonrpc: Option<String>,
    #[serde(borrow)]
    params: Option<Params<'a>>,
    #[serde(borrow, alias = "error")]
    result: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Params<'a> {
    #[serde(borrow)]
    arguments: Option<&'a RawValue>,
}

impl Disclosure {
    /// An agent's own reports may hold the hash of any bytes, so the file's own counts too.
    pub(crate) fn new(
        bytes: &[u8],
        text: Option<&str>,
        is_result: bool,
    ) -> Result<Self, CanonicalError> {
        let mut digests = vec![Digest::of(bytes)];
        let mut rounded = None;
        if let Some(json) = text.and_then(|text| serde_json::from_str::<&RawValue>(text).ok()) {
            let envelope: Envelope = serde_json::from_str(json.get())
                .ok()
                .filter(|envelope: &Envelope| envelope.jsonrpc.is_some())
                .unwrap_or_default();
            digests.push(arguments_digest(Some(json))?);
            let arguments = envelope
                .params
                .as_ref()
                .and_then(|params| params.arguments)
                .unwrap_or(json);
            rounded = Some(json_digest(arguments)?).filter(|_| !is_result);
            digests.extend(match is_result {
                true => Some(result_digest(envelope.result.unwrap_or(json))?),
                false => envelope
                    .params
                    .map(|params| arguments_digest(params.arguments))
                    .transpose()?,
            });
        }
        Ok(Self { digests, rounded })
    }

    pub(crate) fn is_json(&self) -> bool {
        self.digests.len() > 1
    }
}

/// The entries that fit all that is disclosed. A pack that fails has none.
pub(crate) fn find(
    mut source: impl Read + Seek,
    request: &Request,
    arguments: Option<&Disclosure>,
    result: Option<&Disclosure>,
) -> Result<(Report, Matches), ReadError> {
    let mut search = Search {
        arguments,
        result,
        found: Matches::default(),
        settled: 0,
    };
    let (report, pack) = inspect(&mut source, request, &mut search)?;
    Ok((report, pack.map(|_| search.found).unwrap_or_default()))
}

impl Observer for Search<'_> {
    fn entry(&mut self, _: &Subject, signed: &SignedEntry) {
        let (input, output) = match &signed.entry.event {
            Event::ToolCall(call) => (call.arguments_digest, call.result_digest),
            Event::ModelCall(report)
            | Event::Decision(report)
            | Event::Telemetry(report)
            | Event::Violation(Violation::Model(report)) => {
                (report.input_hash, Some(report.output_hash))
            }
            _ => return,
        };
        let fits = |disclosure: Option<&Disclosure>, digest: Option<Digest>| {
            disclosure.is_none_or(|Disclosure { digests, .. }| {
                digest.is_some_and(|digest| digests.contains(&digest))
            })
        };
        let is_exact = fits(self.arguments, Some(input));
        let rounded = !is_exact
            && self
                .arguments
                .is_some_and(|arguments| arguments.rounded == Some(input));
        if (is_exact || rounded) && fits(self.result, output) {
            self.found.total += 1;
            if self.found.matches.len() < MAX_MATCHES {
                self.found.matches.push(Match {
                    committed: false,
                    rounded,
                    entry: signed.clone(),
                });
            }
        }
    }

    fn line_closed(&mut self, is_proven: bool) {
        self.found.matches[self.settled..]
            .iter_mut()
            .for_each(|found| found.committed = is_proven);
        self.settled = self.found.matches.len();
    }
}
