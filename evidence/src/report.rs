//! What the verifier tells an auditor.

use std::{collections::BTreeMap, fmt};

use serde::Serialize;
use tenzro_audit::{KeyNumber, SessionId};
use tenzro_primitives::{Did, Timestamp, printable};
use tenzro_runtime::state::Compromise;

use crate::disclosure::DisclosedCall;

/// What no pack proves.
pub(crate) const LIMITS: [&str; 3] = [
    "what the arguments or results were; only whoever holds them can show that they match",
    "that a node recorded the calls for which no caller holds a receipt",
    "that two thirds of some committee, past or present, did not sign a second history",
];

#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    pub verdict: Verdict,
    /// The pack and a checkpoint are both certified, and cannot both be true.
    pub fork: bool,
    /// The verdict in a sentence, with the subject and the period.
    pub summary: String,
    /// Why it has failed, in plain words.
    pub reason: Option<String>,
    /// Absent if it has failed.
    pub vouching: Option<crate::Vouching>,
    /// How many entries of the period were held against the chain.
    pub entries: u64,
    /// How many of them are tool calls.
    pub tool_calls: u64,
    /// How many entries of the subjects the chain has fixed before the period, and after it.
    pub earlier_entries: u64,
    pub later_entries: u64,
    /// A check that did not run to its end is not listed.
    pub checks: Vec<Check>,
    pub missing: Vec<Missing>,
    /// Entries whose key is declared compromised. A thief may have signed them, so the pack fails.
    pub disowned: Vec<Disowned>,
    /// Misconduct or trouble that authentic entries show. It does not change the verdict.
    pub findings: Vec<Finding>,
    /// Also of those that are not listed.
    pub finding_counts: BTreeMap<FindingKind, u64>,
    /// How many findings and ranges there are beyond those listed.
    pub unlisted: u64,
    /// What the disclosures that came with the pack show, each part held against its entry.
    pub disclosed: Vec<DisclosedCall>,
    pub rests_on: Vec<String>,
    pub does_not_prove: [&'static str; 3],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// Authentic, and whole for the subject and period of the summary.
    Verified,
    /// Something does not hold.
    Failed,
    /// Nothing contradicts the chain, but more exists, or more was asked for.
    Incomplete,
}

#[derive(Debug, Serialize)]
pub struct Check {
    pub name: CheckName,
    pub status: Status,
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(into = "&str")]
#[non_exhaustive]
pub enum CheckName {
    Format,
    Anchor,
    Certificate,
    StateProofs,
    Subject,
    Period,
    Age,
    Commitments,
    Signatures,
    ChainLinks,
    SessionRoots,
    Completeness,
    Hybrid,
    KeyCompromise,
    Checkpoint,
    Profile,
    Timestamp,
    Disclosure,
    Witnesses,
    Signer,
    Signature,
    ExpectedHash,
    RecordHashes,
    MerkleRoot,
    ChainIntact,
    Scope,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Pass,
    Fail,
    /// Nothing was checked.
    Info,
}

/// Entries that the chain has fixed and the pack does not show.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Missing {
    pub session: SessionId,
    pub node: Did,
    pub first_seq: u64,
    pub last_seq: u64,
    /// What a node has signed as the cause: that it pruned them, or lost them.
    pub reasons: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Disowned {
    pub session: SessionId,
    pub key: KeyNumber,
    pub compromise: Compromise,
    pub first_seq: u64,
    pub last_seq: u64,
}

#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Finding {
    pub kind: FindingKind,
    pub agent_did: Did,
    pub node: Did,
    pub time: Timestamp,
    /// A finding about a node has no place in the log.
    pub session: Option<SessionId>,
    pub seq: Option<u64>,
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FindingKind {
    AllowedOutsideTerms,
    AllowedAfterHalt,
    AllowedWithoutApproval,
    WrongPrincipal,
    StaleDecision,
    InterruptedCall,
    BarredIdentity,
    LateClassicalEntry,
    /// The call names a held one from before the pack's period.
    ApprovalNotShown,
    LateCommitment,
    SessionBreak,
    UnrecordedCalls,
    NodeCannotRecord,
    ForcedRetirement,
}

impl Report {
    /// Whether the pack has all of its own scope.
    pub(crate) fn is_whole(&self) -> bool {
        self.checks
            .iter()
            .any(|check| (check.name, check.status) == (CheckName::Completeness, Status::Pass))
    }

    pub(crate) fn failure(summary: String, checks: Vec<Check>) -> Self {
        Self {
            verdict: Verdict::Failed,
            fork: false,
            summary,
            reason: None,
            vouching: None,
            entries: 0,
            tool_calls: 0,
            earlier_entries: 0,
            later_entries: 0,
            checks,
            missing: Vec::new(),
            disowned: Vec::new(),
            findings: Vec::new(),
            finding_counts: BTreeMap::new(),
            unlisted: 0,
            rests_on: Vec::new(),
            disclosed: Vec::new(),
            does_not_prove: LIMITS,
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&format!("{self:?}").to_uppercase())
    }
}

impl From<CheckName> for &str {
    fn from(name: CheckName) -> Self {
        match name {
            CheckName::Format => "format",
            CheckName::Anchor => "anchor",
            CheckName::Certificate => "certificate",
            CheckName::StateProofs => "state-proofs",
            CheckName::Subject => "subject",
            CheckName::Period => "period",
            CheckName::Age => "age",
            CheckName::Commitments => "commitments",
            CheckName::Signatures => "signatures",
            CheckName::ChainLinks => "chain-links",
            CheckName::SessionRoots => "session-roots",
            CheckName::Completeness => "completeness",
            CheckName::Hybrid => "hybrid",
            CheckName::KeyCompromise => "key-compromise",
            CheckName::Checkpoint => "checkpoint",
            CheckName::Profile => "profile",
            CheckName::Disclosure => "disclosure",
            CheckName::Witnesses => "witnesses",
            CheckName::Timestamp => "timestamp",
            CheckName::Signer => "signer",
            CheckName::Signature => "signature",
            CheckName::ExpectedHash => "expected-hash",
            CheckName::RecordHashes => "record-hashes",
            CheckName::MerkleRoot => "merkle-root",
            CheckName::ChainIntact => "chain-intact",
            CheckName::Scope => "scope",
        }
    }
}

impl Check {
    pub(crate) fn of(name: CheckName, outcome: Result<String, String>) -> Self {
        match outcome {
            Ok(detail) => Self {
                name,
                status: Status::Pass,
                detail,
            },
            Err(detail) => Self {
                name,
                status: Status::Fail,
                detail,
            },
        }
    }
}

impl fmt::Display for Check {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let status = match self.status {
            Status::Pass => "PASS",
            Status::Fail => "FAIL",
            Status::Info => "info",
        };
        write!(
            formatter,
            "  {status}  {:<14} {}",
            <&str>::from(self.name),
            brief(&self.detail)
        )
    }
}

impl fmt::Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.checks
            .iter()
            .try_for_each(|check| writeln!(formatter, "{check}"))?;
        writeln!(formatter, "\n{}: {}", self.verdict, brief(&self.summary))?;
        for line in self
            .reason
            .iter()
            .chain(self.vouching.as_ref().map(|vouching| &vouching.text))
        {
            writeln!(formatter, "{}", brief(line))?;
        }
        list(formatter, "Missing", &self.missing)?;
        list(formatter, "Signed by a compromised key", &self.disowned)?;
        list(formatter, "Findings", &self.findings)?;
        if self.unlisted > 0 {
            writeln!(formatter, "  and {} more", self.unlisted)?;
        }
        for call in &self.disclosed {
            let parts: Vec<String> = call
                .parts
                .iter()
                .map(|(part, shown)| {
                    format!(
                        "{part}: {}",
                        shown
                            .text
                            .as_deref()
                            .map_or(format!("the digest {}", shown.digest), brief)
                    )
                })
                .collect();
            list(
                formatter,
                &format!(
                    "Disclosed of entry {} of session {}",
                    call.seq, call.session
                ),
                &parts,
            )?;
        }
        if !self.rests_on.is_empty() {
            list(formatter, "This rests on", &self.rests_on)?;
            list(formatter, "No pack proves", &self.does_not_prove)?;
        }
        Ok(())
    }
}

impl Missing {
    /// A session has at most one pruning and one loss that count.
    pub(crate) fn explain(&mut self, reason: &str) {
        if self.reasons.len() < 2 {
            self.reasons.push(reason.into());
        }
    }
}

impl fmt::Display for Missing {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            session,
            node,
            first_seq,
            last_seq,
            reasons,
        } = self;
        let whereabouts = if reasons.is_empty() {
            format!(", held by {node}")
        } else {
            format!(": {}", reasons.join("; "))
        };
        write!(
            formatter,
            "{} of session {session}{whereabouts}",
            entries(*first_seq, *last_seq)
        )
    }
}

impl fmt::Display for Disowned {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            session,
            key,
            compromise: Compromise { since, declared },
            first_seq,
            last_seq,
        } = self;
        let entries = entries(*first_seq, *last_seq);
        write!(
            formatter,
            "{entries} of session {session}: block {declared} declares key {key} compromised since block {since}"
        )
    }
}

fn entries(first: u64, last: u64) -> String {
    if first == last {
        format!("entry {first}")
    } else {
        format!("entries {first} to {last}")
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.detail)?;
        let place = self.seq.zip(self.session);
        place.map_or(Ok(()), |(seq, session)| {
            write!(formatter, " (entry {seq} of session {session})")
        })
    }
}

pub(crate) fn list(
    formatter: &mut fmt::Formatter<'_>,
    title: &str,
    items: &[impl fmt::Display],
) -> fmt::Result {
    if !items.is_empty() {
        writeln!(formatter, "\n{title}:")?;
    }
    items
        .iter()
        .try_for_each(|item| writeln!(formatter, "  - {}", printable(&item.to_string())))
}

/// "1 entry", "2 entries".
pub(crate) fn counted(count: impl TryInto<u64>, one: &str, many: &str) -> String {
    let count = count.try_into().unwrap_or(u64::MAX);
    format!("{count} {}", if count == 1 { one } else { many })
}

/// A line for a terminal. A parser's message can quote a string of any length.
pub(crate) fn brief(text: &str) -> String {
    const MAX_CHARACTERS: usize = 4096;
    match text.char_indices().nth(MAX_CHARACTERS) {
        Some((end, _)) => printable(&text[..end]) + "…",
        None => printable(text),
    }
}
