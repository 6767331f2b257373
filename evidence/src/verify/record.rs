//! What can be checked of one record by itself, and so on any core.

use serde_json::value::RawValue;
use tenzro_audit::tree::Frontier;
use tenzro_primitives::{ChainIdentity, Digest};
use tenzro_runtime::{
    Certified,
    check::{Authentic, CommittedLine, check_line, check_signature},
    state::ProvenState,
};

use super::{Stop, failed};
use crate::{CheckName, LineRecord, Record, Subject};

/// All that is established before the log is read.
pub(super) struct Context<'a> {
    pub(super) chain: ChainIdentity,
    pub(super) block: Certified<'a>,
    pub(super) state: &'a ProvenState,
    pub(super) subject: &'a Subject,
}

pub(super) enum Checked {
    Line(Box<CommittedLine>, Frontier),
    Entry(Box<Authentic>),
    Withheld(Digest),
}

impl Context<'_> {
    pub(super) fn check(&self, record: &RawValue) -> Result<Checked, Stop> {
        match serde_json::from_str(record.get()).map_err(failed(CheckName::Format))? {
            Record::Line(record) => self.check_line(*record),
            Record::Entry(signed) => {
                let seq = signed.entry.seq;
                check_signature(&self.chain, self.state, *signed)
                    .map(|entry| Checked::Entry(Box::new(entry)))
                    .map_err(|fault| {
                        Stop::Failed(CheckName::Signatures, format!("entry {seq}: {fault}"))
                    })
            }
            Record::Withheld(hash) => Ok(Checked::Withheld(hash)),
        }
    }

    fn check_line(&self, record: LineRecord) -> Result<Checked, Stop> {
        let LineRecord {
            line,
            commit,
            commit_state,
            position,
            path,
            frontier,
        } = record;
        let state = ProvenState::new(self.block, vec![commit_state])
            .map_err(failed(CheckName::Commitments))?;
        let line = check_line(&self.chain, &state, line, commit, position, &path)
            .map_err(failed(CheckName::Commitments))?;
        let frontier = Frontier::resume(line.line().first, frontier).ok_or_else(|| {
            Stop::Failed(
                CheckName::SessionRoots,
                "the frontier does not fit the line's start".into(),
            )
        })?;
        Ok(Checked::Line(Box::new(line), frontier))
    }
}
