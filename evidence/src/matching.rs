//! Finds the entries that a disclosed payload belongs to.

mod called;

use std::io::{Read, Seek};

use called::Called;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tenzro_audit::{Event, Openings, Part, SignedEntry};
use tenzro_primitives::{CanonicalError, Digest, arguments_digest, json_digest, result_digest};

use crate::{
    ReadError, Report, Request, Subject,
    verify::{Observer, inspect},
};

const MAX_MATCHES: usize = 1000;

/// Gets the openings of an entry that comes without them, or none. They need not be true.
pub type Opener<'a> = &'a mut dyn FnMut(&SignedEntry) -> Openings;

/// The digests that a disclosed file can stand for.
pub(crate) struct Candidate {
    digests: Vec<Digest>,
    /// What format 1 recorded for these arguments, and so for others that round to the same doubles.
    rounded: Option<Digest>,
    /// What a whole request says was called.
    called: Option<Called>,
    is_json: bool,
}

#[derive(Default, Serialize)]
pub(crate) struct Matches {
    pub(crate) matches: Vec<Match>,
    pub(crate) total: u64,
    /// How many entries could not be compared, for want of their openings.
    pub(crate) hidden: u64,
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
    arguments: Option<&'a Candidate>,
    result: Option<&'a Candidate>,
    open: &'a mut dyn FnMut(&SignedEntry) -> Openings,
    found: Matches,
    /// How many of them are of lines that have closed.
    settled: usize,
}

/// People disclose a whole JSON-RPC message as readily as the payload in it.
#[derive(Default, Deserialize)]
struct Envelope<'a> {
    jsonrpc: Option<String>,
    method: Option<String>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
    #[serde(borrow, alias = "error")]
    result: Option<&'a RawValue>,
}

impl Candidate {
    /// An agent's own reports may hold the hash of any bytes, so the file's own counts too.
    pub(crate) fn new(
        bytes: &[u8],
        text: Option<&str>,
        is_result: bool,
    ) -> Result<Self, CanonicalError> {
        let json = text.and_then(|text| serde_json::from_str::<&RawValue>(text).ok());
        let mut candidate = Self {
            digests: vec![Digest::of(bytes)],
            rounded: None,
            called: None,
            is_json: json.is_some(),
        };
        let Some(json) = json else {
            return Ok(candidate);
        };
        candidate.digests.push(arguments_digest(Some(json))?);
        let envelope: Envelope = serde_json::from_str(json.get())
            .ok()
            .filter(|envelope: &Envelope| envelope.jsonrpc.is_some())
            .unwrap_or_default();
        if is_result {
            candidate
                .digests
                .push(result_digest(envelope.result.unwrap_or(json))?);
        } else if envelope.params.is_some() {
            candidate.called = Called::by(
                envelope.method.as_deref().unwrap_or("tools/call"),
                envelope.params,
            )?;
        } else {
            candidate.rounded = Some(json_digest(json)?);
        }
        Ok(candidate)
    }

    pub(crate) fn is_json(&self) -> bool {
        self.is_json
    }

    /// If these are the input of the event: whether they are so only once rounded.
    fn fit_as_input(&self, event: &Event, input: Digest) -> Option<bool> {
        let called = self
            .called
            .as_ref()
            .filter(|called| event.call().is_some_and(|call| called.names(call)));
        if self.digests.contains(&input) || called.is_some_and(|called| called.digest == input) {
            return Some(false);
        }
        (called.map(|called| called.rounded).or(self.rounded) == Some(input)).then_some(true)
    }
}

/// The entries that fit all that is disclosed. A pack that fails has none.
pub(crate) fn find(
    mut source: impl Read + Seek,
    request: &Request,
    arguments: Option<&Candidate>,
    result: Option<&Candidate>,
    open: Opener<'_>,
) -> Result<(Report, Matches), ReadError> {
    let disclosed = crate::DisclosedCall::merged(request.disclosed());
    let mut open = |signed: &SignedEntry| {
        disclosed
            .get(&signed.hash)
            .map_or_else(|| open(signed), crate::DisclosedCall::openings)
    };
    let mut search = Search {
        open: &mut open,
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
        let mut signed = signed.clone();
        if signed.hides(Part::Arguments) {
            signed.openings = (self.open)(&signed);
        }
        let lacks = |candidate: Option<&Candidate>, part| candidate.is_some() && signed.hides(part);
        if lacks(self.arguments, Part::Arguments)
            || lacks(self.result, Part::Result)
            || signed.false_opening().is_some()
        {
            self.found.hidden += 1;
            return;
        }
        let input = signed.digest_of(Part::Arguments);
        let output = signed.digest_of(Part::Result);
        let fit = self.arguments.map_or(Some(false), |arguments| {
            arguments.fit_as_input(&signed.entry.event, input?)
        });
        let has_result = self
            .result
            .is_none_or(|result| output.is_some_and(|digest| result.digests.contains(&digest)));
        if let Some(rounded) = fit.filter(|_| has_result) {
            self.found.total += 1;
            if self.found.matches.len() < MAX_MATCHES {
                self.found.matches.push(Match {
                    committed: false,
                    rounded,
                    entry: signed,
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
