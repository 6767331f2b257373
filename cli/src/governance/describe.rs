//! Governance in words.

use humantime::format_duration;
use tenzro_genesis::{Committee, Quotas, Rules, TpmRoot};
use tenzro_primitives::IdentityLevel;
use tenzro_runtime::{
    Change, Claim, Setting,
    state::{ProposalRecord, ProposalStatus},
};

pub fn describe_rules(
    committee: &Committee,
    rules: &Rules,
    levels: &[IdentityLevel],
    roots: &[TpmRoot],
) -> Vec<String> {
    let mut lines = vec![format!(
        "Committee   number {}, signing with {}",
        committee.number, committee.scheme
    )];
    lines.extend(committee.members.iter().map(|member| {
        format!(
            "Validator   {} with power {}",
            member.key.validator_did(),
            member.power
        )
    }));
    lines.extend([
        format!("Protocol    version {}", rules.protocol_version),
        format!(
            "Epoch       {}; an idle network makes a block every {}",
            format_duration(rules.epoch()),
            format_duration(rules.idle_block())
        ),
        format!(
            "Fee         {} a byte; free: {}",
            rules.fee_per_byte,
            quotas(rules.free_per_minute)
        ),
        format!("May record  {}", list(levels)),
    ]);
    lines.extend(
        roots
            .iter()
            .map(|root| format!("TPM root    {}", tpm_root(root))),
    );
    lines
}

pub fn headline(record: &ProposalRecord) -> String {
    let status = match (record.status, record.proposal.at) {
        (ProposalStatus::Open, None) => format!("open until {}", record.expires_at),
        (ProposalStatus::Open, Some(at)) => format!("open, for block {at}"),
        (ProposalStatus::Applied(height), _) => format!("applied in block {height}"),
        (ProposalStatus::Rejected(height), _) => format!("rejected in block {height}"),
        (ProposalStatus::Lapsed(height), _) => format!("lapsed in block {height}"),
        (ProposalStatus::Void(height), _) => {
            format!("approved, but no longer possible in block {height}")
        }
    };
    format!(
        "Proposal {} ({status}): {}",
        record.proposal.number,
        change(&record.proposal.change)
    )
}

pub fn proposal(record: &ProposalRecord) -> String {
    let ballots = record.ballots.iter().map(|ballot| {
        format!(
            "\n  {} by {} in block {}",
            if ballot.approve {
                "approved"
            } else {
                "rejected"
            },
            ballot.validator,
            ballot.height
        )
    });
    headline(record) + &ballots.collect::<String>()
}

fn change(change: &Change) -> String {
    match change {
        Change::Committee { remove, add } => {
            let added = add.iter().map(|member| {
                format!(
                    "add {} with power {}",
                    member.key.validator_did(),
                    member.power
                )
            });
            list(
                &remove
                    .iter()
                    .map(|validator| format!("remove {validator}"))
                    .chain(added)
                    .collect::<Vec<_>>(),
            )
        }
        Change::Quarantine {
            agent,
            quarantined: true,
        } => format!("quarantine {agent}"),
        Change::Quarantine {
            agent,
            quarantined: false,
        } => format!("lift the quarantine of {agent}"),
        Change::Heir { root, heir } => {
            format!("give the money of the revoked root {root} to {heir}")
        }
        Change::RequireHybrid {} => "require hybrid votes and records".into(),
        Change::Set(Setting::ProtocolVersion(version)) => {
            format!("move to protocol version {version}")
        }
        Change::Set(Setting::EpochMs(milliseconds)) => {
            format!("set the epoch to {milliseconds} ms")
        }
        Change::Set(Setting::IdleBlockMs(milliseconds)) => {
            format!("make a block every {milliseconds} ms when idle")
        }
        Change::Set(Setting::FeePerByte(fee)) => format!("set the fee to {fee} a byte"),
        Change::Set(Setting::FreePerMinute(free)) => format!("make free {}", quotas(*free)),
        Change::RecordingLevels(levels) => {
            format!("let only these identities record: {}", list(levels))
        }
        Change::TrustTpmRoot(root) => format!("trust the TPM root {}", tpm_root(root)),
        Change::DistrustTpmRoot(fingerprint) => format!("distrust the TPM root {fingerprint}"),
        Change::FinalityProgram(Some(program)) => format!(
            "take finality proofs of program {}; --json shows its verifying key",
            program.image_id()
        ),
        Change::FinalityProgram(None) => "withdraw the finality program".into(),
        Change::Enrol(enrolment) => {
            let place = match enrolment.claim {
                Claim::Software => "in software",
                Claim::Declared => "declared to be in hardware",
                Claim::Tpm(_) => "in a TPM",
            };
            format!("enrol {}, whose key is {place}", enrolment.key.did())
        }
        Change::RetireNode {
            node,
            compromised_since: None,
        } => format!("retire {node}"),
        Change::RetireNode {
            node,
            compromised_since: Some(since),
        } => format!("retire {node} as compromised since block {since}"),
    }
}

fn quotas(
    Quotas {
        commits,
        keys,
        votes,
        halts,
    }: Quotas,
) -> String {
    format!("{commits} commits, {keys} key actions, {votes} votes and {halts} halts a minute")
}

fn tpm_root(root: &TpmRoot) -> String {
    format!(
        "{} ({})",
        root.fingerprint(),
        if root.emulated {
            "emulated"
        } else {
            "hardware"
        }
    )
}

fn list(items: &[impl ToString]) -> String {
    items
        .iter()
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join(", ")
}
