//! What can be checked of one record by itself, and so on any core.

use serde_json::value::RawValue;
use tenzro_audit::{Gap, Outline, tree::Frontier};
use tenzro_primitives::Digest;
use tenzro_runtime::{
    check::{Authentic, CommittedLine, check_line, check_session_receipt, check_signature},
    state::ProvenState,
};

use super::{Proven, Stop, failed};
use crate::{CheckName, EdgeRecord, LineRecord, Record, pack::Cosigned};

pub(super) enum Checked {
    Edge(Box<CommittedLine>),
    Line(Box<CommittedLine>, Frontier),
    Entry(Box<Authentic>),
    Outline(Outline),
    Withheld(Digest),
    Gap(Gap),
    Policy(String),
    Cosigned(Box<Cosigned>),
}

impl Proven {
    pub(super) fn check(&self, record: &RawValue) -> Result<Checked, Stop> {
        match serde_json::from_str(record.get()).map_err(failed(CheckName::Format))? {
            Record::Edge(record) => self.check_edge(*record).map(Checked::Edge),
            Record::Line(record) => self.check_line(*record),
            Record::Entry(signed) => {
                let seq = signed.entry.seq;
                let authentic = check_signature(&self.chain, &self.state, *signed);
                authentic
                    .map(|entry| Checked::Entry(Box::new(entry)))
                    .map_err(|fault| {
                        Stop::Failed(CheckName::Signatures, format!("entry {seq}: {fault}"))
                    })
            }
            Record::Gap(signed) => {
                let entry = check_signature(&self.chain, &self.state, *signed)
                    .map_err(failed(CheckName::Signatures))?;
                entry.entry().gap().map(Checked::Gap).ok_or_else(|| {
                    Stop::Failed(CheckName::Format, "the entry accounts for no gap".into())
                })
            }
            Record::Policy(text) => Ok(Checked::Policy(text)),
            Record::Cosigned(cosigned) => Ok(Checked::Cosigned(cosigned)),
            Record::Outline(outline) => Ok(Checked::Outline(outline)),
            Record::Withheld(hash) => Ok(Checked::Withheld(hash)),
        }
    }

    fn check_edge(
        &self,
        EdgeRecord {
            line,
            commit,
            commit_state,
            position,
            path,
        }: EdgeRecord,
    ) -> Result<Box<CommittedLine>, Stop> {
        let state = ProvenState::new(self.root, vec![commit_state])
            .map_err(failed(CheckName::Commitments))?;
        check_line(&self.chain, &state, line, commit, position, &path)
            .map(Box::new)
            .map_err(failed(CheckName::Commitments))
    }

    fn check_line(
        &self,
        LineRecord {
            line,
            commit,
            commit_state,
            position,
            path,
            frontier,
            receipt,
        }: LineRecord,
    ) -> Result<Checked, Stop> {
        let line = self.check_edge(EdgeRecord {
            line,
            commit,
            commit_state,
            position,
            path,
        })?;
        check_session_receipt(&self.chain, &self.state, line.line(), &receipt).map_err(
            |fault| {
                Stop::Failed(
                    CheckName::Signatures,
                    format!("the session receipt: {fault}"),
                )
            },
        )?;
        let frontier = Frontier::resume(line.line().first, frontier);
        let frontier = frontier.ok_or_else(|| {
            Stop::Failed(
                CheckName::SessionRoots,
                "the frontier does not fit the line's start".into(),
            )
        })?;
        Ok(Checked::Line(line, frontier))
    }
}
