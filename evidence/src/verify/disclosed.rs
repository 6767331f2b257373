//! Holds disclosures against the entries that a pack proves.

use std::collections::HashMap;

use tenzro_audit::{Entry, SignedEntry};
use tenzro_primitives::Digest;

use super::{Checks, Observer, Request, Stop};
use crate::{CheckName, DisclosedCall, Subject, report::counted};

/// The entries that disclosures speak of, by their hashes.
pub(super) struct Sought {
    proven: HashMap<Digest, Option<Entry>>,
    /// Those of the open line.
    unproven: Vec<(Digest, Entry)>,
}

impl Sought {
    pub(super) fn by(request: &Request) -> Self {
        let proven = request.disclosed().map(|call| (call.hash, None)).collect();
        Self {
            proven,
            unproven: Vec::new(),
        }
    }

    pub(super) fn see(&mut self, signed: &SignedEntry) {
        if self.proven.contains_key(&signed.hash) {
            self.unproven.push((signed.hash, signed.entry.clone()));
        }
    }

    /// Returns all that is disclosed, once it holds.
    pub(super) fn check(
        &self,
        request: &Request,
        checks: &mut Checks,
    ) -> Result<Vec<DisclosedCall>, Stop> {
        let fail = |detail: String| Stop::Failed(CheckName::Disclosure, detail);
        for disclosure in &request.disclosures {
            let calls = disclosure
                .0
                .as_ref()
                .map_err(|fault| fail(format!("a disclosure is malformed: {fault}")))?;
            calls
                .iter()
                .try_for_each(|call| self.check_call(call))
                .map_err(fail)?;
        }
        let calls: Vec<_> = request.disclosed().cloned().collect();
        if !calls.is_empty() {
            let entries = counted(calls.len(), "entry", "entries");
            checks.pass(
                CheckName::Disclosure,
                format!("what is disclosed of {entries} is what the node signed"),
            );
        }
        Ok(calls)
    }

    fn check_call(&self, call: &DisclosedCall) -> Result<(), String> {
        let place = format!("entry {} of session {}", call.seq, call.session);
        let entry = self.proven.get(&call.hash).and_then(Option::as_ref);
        let entry =
            entry.filter(|entry| entry.seq == call.seq && entry.session.id() == call.session);
        let entry = entry.ok_or_else(|| {
            format!("the disclosure is of another entry than this pack proves as {place}")
        })?;
        match call.false_part(entry) {
            Some(part) => Err(format!(
                "what is disclosed as the {part} of {place} is not what the node signed"
            )),
            None => Ok(()),
        }
    }
}

impl Observer for Sought {
    fn entry(&mut self, _: &Subject, signed: &SignedEntry) {
        self.see(signed);
    }

    fn line_closed(&mut self, is_proven: bool) {
        let proven = self.unproven.drain(..).filter(|_| is_proven);
        self.proven
            .extend(proven.map(|(hash, entry)| (hash, Some(entry))));
    }
}
