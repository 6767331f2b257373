//! From the anchor to what the head of a pack or a checkpoint proves.

use std::io::{Read, Seek};

use tenzro_genesis::{Anchor, Committee};
use tenzro_primitives::{ChainIdentity, Timestamp};
use tenzro_runtime::{
    ChainProof, Header,
    state::{ProvenState, StateRoot},
};

use super::{Checks, Stop, failed};
use crate::{CheckName, Head, Scope, Subjects, read, report::counted};

/// All that is established before the log is read. Only [`Proven::of`] makes one.
pub(crate) struct Proven {
    pub(crate) anchor: Anchor,
    pub(crate) scope: Scope,
    pub(crate) proof: ChainProof,
    pub(crate) subjects: Subjects,
    pub(super) chain: ChainIdentity,
    /// The one that certified the block.
    pub(super) committee: Committee,
    pub(super) root: StateRoot,
    pub(super) state: ProvenState,
}

impl Proven {
    pub(super) fn of(
        source: &mut (impl Read + Seek),
        Head {
            anchor,
            scope,
            chain: proof,
            ..
        }: Head,
        trusted: &Anchor,
        checks: &mut Checks,
    ) -> Result<Self, Stop> {
        check_anchor(&anchor, trusted)?;
        checks.pass(
            CheckName::Anchor,
            format!(
                "chain {}, genesis {}",
                trusted.chain_id, trusted.genesis_hash
            ),
        );

        let block = proof
            .verify(trusted)
            .map_err(failed(CheckName::Certificate))?;
        let validators = counted(block.committee().members.len(), "validator", "validators");
        let changes = counted(
            proof.handovers.len(),
            "committee change",
            "committee changes",
        );
        checks.pass(
            CheckName::Certificate,
            format!(
                "block {} is certified by {} of {validators}, after {changes}",
                block.header().height,
                proof.certificate.signers.len()
            ),
        );

        let mut state =
            ProvenState::new(block, Vec::new()).map_err(failed(CheckName::StateProofs))?;
        read::state(source, |witness| {
            state.add(witness).map_err(failed(CheckName::StateProofs))
        })?;
        let records = state.records();
        checks.pass(
            CheckName::StateProofs,
            format!("{records} records reach the certified state root"),
        );

        let subjects = Subjects::read(&state, scope).map_err(failed(CheckName::Subject))?;
        if let Some(key) = state.unread() {
            return Err(Stop::Failed(
                CheckName::Subject,
                format!("{key} has nothing to do with the agent"),
            ));
        }
        checks.pass(CheckName::Subject, inventory(&subjects));
        Ok(Self {
            anchor,
            scope,
            subjects,
            chain: trusted.chain(),
            committee: block.committee().clone(),
            root: block.into(),
            state,
            proof,
        })
    }

    pub(super) fn block(&self) -> super::vouching::Block<'_> {
        super::vouching::Block {
            chain: self.chain,
            proof: &self.proof,
            committee: &self.committee,
            root: self.root,
        }
    }

    pub(crate) fn header(&self) -> &Header {
        &self.proof.header
    }

    pub(crate) fn closed_through(&self) -> Timestamp {
        self.subjects.closed_through(self.header().time)
    }

    /// Where the pack's period ends.
    pub(crate) fn end(&self) -> Timestamp {
        self.scope
            .period
            .to
            .unwrap_or_else(|| self.closed_through())
    }
}

fn check_anchor(claimed: &Anchor, trusted: &Anchor) -> Result<(), Stop> {
    let differences = [
        (claimed.chain_id != trusted.chain_id, "chain id"),
        (claimed.genesis_hash != trusted.genesis_hash, "genesis hash"),
        (
            claimed.genesis_committee_root != trusted.genesis_committee_root,
            "genesis committee root",
        ),
    ];
    match differences.iter().find(|(differs, _)| *differs) {
        Some((_, part)) => Err(Stop::Failed(
            CheckName::Anchor,
            format!("it is from another chain: its {part} is not the one given"),
        )),
        None => Ok(()),
    }
}

fn inventory(subjects: &Subjects) -> String {
    let total =
        |count: fn(&crate::Subject) -> usize| subjects.list.iter().map(count).sum::<usize>();
    format!(
        "the chain lists {}, {}, {}, {}, {} and {} for {}",
        counted(
            total(|subject| subject.terms.len()),
            "version of Terms",
            "versions of Terms"
        ),
        counted(
            total(|subject| subject.halts.len()),
            "halt or lift",
            "halts and lifts"
        ),
        counted(
            total(|subject| subject.payments.in_period().count()),
            "payment in the period",
            "payments in the period"
        ),
        counted(subjects.nodes.len(), "node", "nodes"),
        counted(subjects.decisions.len(), "decision", "decisions"),
        counted(
            total(|subject| subject.sessions.len()),
            "session",
            "sessions"
        ),
        counted(subjects.list.len(), "subject", "subjects"),
    )
}
