//! The clauses of version 1. No word here may change once a release has written it.

use tenzro_runtime::state::{HaltRecord, TermsRecord};

use super::{Clause, Inventory, inventory::Item};
use crate::{
    FindingKind::{self, *},
    Report, Subject,
    report::counted,
    verify::Proven,
};

pub(super) const REGULATION: &str = "Regulation (EU) 2024/1689";
pub(super) const NOTICE: &str = "This lists evidence, and is no legal assessment. It does not say whether a system is high-risk, whether its logging or \
    oversight is adequate, or whether anyone complies. It holds only if its pack verifies against an anchor that you trust.";

struct Facts<'a> {
    pack: &'a Proven,
    report: &'a Report,
    inventory: &'a Inventory,
}

pub(super) fn clauses(pack: &Proven, report: &Report, inventory: &Inventory) -> Vec<Clause> {
    let facts = Facts {
        pack,
        report,
        inventory,
    };
    vec![
        facts.recording(),
        facts.monitoring(),
        facts.mandate(),
        facts.approval(),
        facts.revocation(),
        facts.halt(),
    ]
}

impl Facts<'_> {
    fn recording(&self) -> Clause {
        let [entries, lines] = ["entries", "commitments"].map(|kind| self.inventory.item(kind));
        let mut establishes = vec![format!(
            "The nodes signed {}, and the chain fixed them in order in {}.",
            counted(entries.count, "entry", "entries"),
            counted(lines.count, "commitment", "commitments")
        )];
        if self.report.is_whole() {
            establishes.push(format!("No entry that the chain fixed for this scope is left out, and none dated up to {} can still be added.", self.pack.end()));
        }
        let limits = [
            "That a node recorded every call. Only a caller's receipt shows one that it did not.",
            "What any arguments or result were. The entries hold their digests.",
            "Anything that did not pass through these nodes.",
        ];
        self.clause(
            ("Art. 12(1)", "Recording"),
            vec![entries, lines],
            &[
                InterruptedCall,
                LateCommitment,
                SessionBreak,
                BarredIdentity,
                LateClassicalEntry,
            ],
            establishes,
            &limits,
        )
    }

    fn monitoring(&self) -> Clause {
        let [refused, violations, tokens, model_calls, lines] = [
            "refused_calls",
            "violations",
            "token_actions",
            "model_calls",
            "commitments",
        ]
        .map(|kind| self.inventory.item(kind));
        let made = self
            .pack
            .subjects
            .list
            .iter()
            .flat_map(|subject| subject.payments.in_period());
        let payments = Item::of(
            "payments",
            made.map(|payment| payment.payment_id.to_string()),
        );
        let establishes = vec![
            format!(
                "The chain holds {} that these subjects made in the period up to block {}, and no other.",
                counted(payments.count, "payment", "payments"),
                self.pack.header().height
            ),
            format!(
                "The nodes recorded {} and {}, each with its reason.",
                counted(refused.count, "refused call", "refused calls"),
                counted(violations.count, "violation", "violations")
            ),
            format!(
                "They recorded {} of tokens, and signed {}.",
                counted(
                    tokens.count,
                    "issue or revocation",
                    "issues and revocations"
                ),
                counted(lines.count, "session receipt", "session receipts")
            ),
            format!(
                "The agents reported {}.",
                counted(model_calls.count, "call of a model", "calls of models")
            ),
        ];
        let mut receipts = lines;
        let models = Item::of("models", self.inventory.models.iter().cloned());
        receipts.kind = "session_receipts";
        let limits = [
            "That anyone watched these records or acted on them.",
            "Which models were called. That is the agents' own word.",
            "That an allowed call was harmless.",
            "What they were paid, what they hold in escrow, or any payment outside this chain.",
        ];
        self.clause(
            ("Art. 12(2)", "Monitoring"),
            vec![
                refused,
                violations,
                payments,
                tokens,
                receipts,
                model_calls,
                models,
            ],
            &[],
            establishes,
            &limits,
        )
    }

    fn mandate(&self) -> Clause {
        let subjects = &self.pack.subjects;
        let versions = || {
            subjects
                .list
                .iter()
                .flat_map(|subject| subject.terms.iter().map(move |record| (subject, record)))
        };
        let name = |(subject, record): (&Subject, &TermsRecord)| {
            format!("{} version {}", subject.agent, record.terms.version)
        };
        let terms = Item::of("terms", versions().map(name));
        let approvals = Item::of(
            "terms_approvals",
            versions().map(|(_, record)| record.approval_digest.to_string()),
        );
        let nodes = Item::of(
            "nodes",
            subjects.nodes.iter().map(|(did, node)| {
                node.as_ref().map_or_else(
                    || format!("{did} not enrolled"),
                    |node| format!("{did} {}", node.identity),
                )
            }),
        );
        let establishes = vec![
            format!(
                "The chain holds {} for {}, and no other. It took each only with its root's signature.",
                counted(terms.count, "version of Terms", "versions of Terms"),
                counted(subjects.list.len(), "subject", "subjects")
            ),
            format!(
                "{} ever allowed to serve them, each at the level of identity given.",
                counted(nodes.count, "node was", "nodes were")
            ),
        ];
        let limits = [
            "Who controls a root's key, or that a person read the Terms.",
            "That the Terms suit the risk.",
            "That pins, the operator's policy or hourly limits were applied. The pack cannot replay them.",
        ];
        self.clause(
            ("Art. 14(3)", "Mandate"),
            vec![terms, approvals, nodes],
            &[AllowedOutsideTerms, WrongPrincipal, StaleDecision],
            establishes,
            &limits,
        )
    }

    fn approval(&self) -> Clause {
        let [held, rulings, grants, presented] = [
            "held_calls",
            "approvals",
            "grants",
            "calls_with_an_approval",
        ]
        .map(|kind| self.inventory.item(kind));
        let establishes = vec![
            format!(
                "The nodes held {} for an approval, and recorded {} and {} of one.",
                counted(held.count, "call", "calls"),
                counted(rulings.count, "ruling", "rulings"),
                counted(grants.count, "use", "uses")
            ),
            format!(
                "{} an approval.",
                counted(presented.count, "call presented", "calls presented")
            ),
        ];
        let limits = [
            "That an approver was a person, or understood the call.",
            "That the Terms hold every call for approval that ought to be.",
            "That an approval was valid where the Terms asked for none.",
        ];
        self.clause(
            ("Art. 14(4)(d)", "Approval"),
            vec![held, rulings, grants, presented],
            &[AllowedWithoutApproval, ApprovalNotShown],
            establishes,
            &limits,
        )
    }

    fn revocation(&self) -> Clause {
        let revoked = self.pack.subjects.list.iter().filter_map(|subject| {
            let own = subject
                .halts
                .iter()
                .find(|halt| halt.after.revoked)
                .map(|halt| halt.at);
            let of_root = subject
                .root()
                .and_then(|root| subject.roots.get(&root)?.revoked);
            own.into_iter()
                .chain(of_root)
                .min_by_key(|at| at.height)
                .map(|at| format!("{} in block {}", subject.agent, at.height))
        });
        let revocations = Item::of("revocations", revoked);
        let block = self.pack.header().height;
        let establishes = match revocations.count {
            0 => format!(
                "The chain proves that no agent here, and no root of one, was revoked up to block {block}."
            ),
            count => format!(
                "The chain proves that {} revoked, alone or with a root, up to block {block}, and no other.",
                counted(count, "agent was", "agents were")
            ),
        };
        let limits = [
            "That a revocation was called for, or came in time.",
            "That a revoked agent stopped acting outside these nodes.",
        ];
        self.clause(
            ("Art. 14(4)(d)", "Revocation"),
            vec![revocations, self.inventory.item("token_revocations")],
            &[AllowedAfterHalt],
            vec![establishes],
            &limits,
        )
    }

    fn halt(&self) -> Clause {
        let subjects = &self.pack.subjects;
        let block = self.pack.header().height;
        let is_quarantine = |halt: &&HaltRecord| {
            halt.after.quarantined_by_root || halt.after.quarantined_by_governance
        };
        let name = |subject: &Subject, halt: &HaltRecord| {
            format!("{} in block {}", subject.agent, halt.at.height)
        };
        let changes = Item::of(
            "halts_and_lifts",
            subjects
                .list
                .iter()
                .flat_map(|subject| subject.halts.iter().map(move |halt| name(subject, halt))),
        );
        let in_force = Item::of(
            "quarantines_in_force",
            subjects.list.iter().filter_map(|subject| {
                Some(name(subject, subject.halts.last().filter(is_quarantine)?))
            }),
        );
        let decisions = Item::of(
            "governance_decisions",
            subjects.decisions.keys().map(u32::to_string),
        );
        let establishes = vec![
            match in_force.count {
                0 => format!("The chain proves that no quarantine is in force at block {block}."),
                count => format!(
                    "The chain proves that {} in quarantine at block {block}.",
                    counted(count, "agent is", "agents are")
                ),
            },
            format!(
                "Up to then it holds {} and {} touching these agents, their nodes or the rules for recording, and no other.",
                counted(changes.count, "halt or lift", "halts and lifts"),
                counted(
                    decisions.count,
                    "governance decision",
                    "governance decisions"
                )
            ),
        ];
        let limits = [
            "That a person was at hand to halt an agent, or that a halt left things in a safe state.",
            "Anything after that block.",
        ];
        self.clause(
            ("Art. 14(4)(e)", "Halt"),
            vec![
                in_force,
                changes,
                self.inventory.item("operator_stops"),
                decisions,
            ],
            &[AllowedAfterHalt],
            establishes,
            &limits,
        )
    }

    fn clause(
        &self,
        (clause, measure): (&'static str, &'static str),
        items: Vec<Item>,
        kinds: &[FindingKind],
        establishes: Vec<String>,
        limits: &[&str],
    ) -> Clause {
        let findings: std::collections::BTreeMap<_, _> = kinds
            .iter()
            .filter_map(|kind| Some((*kind, self.count_of(*kind)?)))
            .collect();
        let troubled = (!findings.is_empty()).then(|| {
            format!(
                "That all went as it should: the verifier has {} under this clause.",
                counted(findings.values().sum::<u64>(), "finding", "findings")
            )
        });
        let partial = (!self.report.is_whole())
            .then(|| "That these are all the entries: the pack is incomplete.".into());
        let does_not_establish = troubled
            .into_iter()
            .chain(partial)
            .chain(limits.iter().map(|limit| (*limit).into()))
            .collect();
        Clause {
            clause,
            measure,
            items,
            findings,
            establishes,
            does_not_establish,
        }
    }

    /// This version counts a break only in the period in which it came.
    fn count_of(&self, kind: FindingKind) -> Option<u64> {
        match kind {
            SessionBreak => Some(self.inventory.breaks).filter(|count| *count > 0),
            _ => self.report.finding_counts.get(&kind).copied(),
        }
    }
}
