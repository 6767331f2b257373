//! Lays out a pack's JSON: its head, its state, and its log with one record a line.

use std::{
    collections::BTreeMap,
    io::{self, Write},
};

use rayon::prelude::*;
use tenzro_evidence::{Head, Record};
use tenzro_primitives::{Did, Digest};
use tenzro_runtime::state::Witness;

/// How many records are turned into text at once, on all cores.
const BATCH_RECORDS: usize = 512;
pub(crate) const LOG_START: &[u8] = b"],\"log\":[";
pub(crate) const LOG_END: &[u8] = b"\n]}\n";

pub(crate) struct LogWriter<'a, W> {
    output: &'a mut W,
    batch: Vec<Record>,
    has_any: bool,
    /// Those that the calls so far name, each with a node that has its text.
    policies: BTreeMap<Digest, Did>,
}

/// Up to the first witness.
pub(crate) fn write_head(head: &Head, output: &mut impl Write) -> io::Result<()> {
    let mut text = serde_json::to_vec(head)?;
    // The lists go inside the head's closing brace.
    text.pop();
    output.write_all(&text)?;
    output.write_all(b",\"state\":[")
}

pub(crate) fn write_witness(
    witness: &Witness,
    is_first: bool,
    output: &mut impl Write,
) -> io::Result<()> {
    output.write_all(if is_first { b"" } else { b"," })?;
    output.write_all(&serde_json::to_vec(witness)?)
}

impl<'a, W: Write> LogWriter<'a, W> {
    pub(crate) fn start(output: &'a mut W) -> io::Result<Self> {
        output.write_all(LOG_START)?;
        Ok(Self {
            output,
            batch: Vec::new(),
            has_any: false,
            policies: BTreeMap::new(),
        })
    }

    pub(crate) fn take_policies(&mut self) -> BTreeMap<Digest, Did> {
        std::mem::take(&mut self.policies)
    }

    pub(crate) fn finish(mut self) -> io::Result<()> {
        self.flush()?;
        self.output.write_all(LOG_END)?;
        self.output.flush()
    }

    pub(crate) fn push(&mut self, record: Record) -> io::Result<()> {
        if let Record::Entry(signed) = &record {
            let policy = signed.entry.event.call().and_then(|call| call.policy);
            self.policies
                .extend(policy.map(|policy| (policy, signed.entry.session.node)));
        }
        self.batch.push(record);
        if self.batch.len() < BATCH_RECORDS {
            Ok(())
        } else {
            self.flush()
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        let texts: Vec<Vec<u8>> = self
            .batch
            .par_drain(..)
            .map(|record| serde_json::to_vec(&record))
            .collect::<Result<_, _>>()?;
        for text in texts {
            self.output
                .write_all(if std::mem::replace(&mut self.has_any, true) {
                    b",\n"
                } else {
                    b"\n"
                })?;
            self.output.write_all(&text)?;
        }
        Ok(())
    }
}
