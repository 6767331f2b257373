//! The choices that go into a genesis.

use std::{
    collections::BTreeSet,
    path::PathBuf,
    time::{Duration, SystemTime},
};

use anyhow::{Result, ensure};
use clap::Args;
use tenzro_genesis::{Allocation, Committee, DEV_CHAIN_ID, Genesis, Member, Quotas, Rules};
use tenzro_primitives::{Amount, IdentityLevel, Scheme};

use crate::{certificates::read_roots, member::MemberFile};

const ROOT_BALANCE: Amount = Amount(1_000_000_000_000_000_000);

#[derive(Args, Default, PartialEq)]
#[group(id = "new_chain")]
#[command(next_help_heading = "Options for a new chain")]
pub struct ChainOptions {
    /// How often a busy node commits [default: 1s on a dev chain, else 1m]
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    pub epoch: Option<Duration>,
    /// How often an idle network makes a block [default: 1m]
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    idle_block: Option<Duration>,
    /// Sign entries and votes with ML-DSA-65 as well, from the start
    #[arg(long)]
    pub hybrid: bool,
    /// The identities that may record [default: software,declared,emulated,attested]
    #[arg(long, value_name = "LEVELS", value_delimiter = ',')]
    recording_levels: Vec<IdentityLevel>,
    /// Trust the TPMs of the maker whose root certificates are in this PEM file
    #[arg(long, value_name = "FILE")]
    tpm_root: Vec<PathBuf>,
    /// The same for an authority whose TPMs are software
    #[arg(long, value_name = "FILE")]
    emulated_tpm_root: Vec<PathBuf>,
}

impl ChainOptions {
    /// Each member gets one vote and a funded root. Its node is listed if its level may record.
    pub fn genesis(&self, chain_id: u32, members: &[MemberFile]) -> Result<Genesis> {
        let members = members.iter().map(|member| &member.keys);
        let levels = IdentityLevel::ALL.into_iter().filter(|level| {
            self.recording_levels.is_empty() || self.recording_levels.contains(level)
        });
        let recording_levels: Vec<_> = levels.collect();
        let roots: BTreeSet<_> = members.clone().map(|member| member.root_did).collect();
        Ok(Genesis {
            version: Genesis::VERSION,
            chain_id,
            time: SystemTime::now().into(),
            rules: self.rules(chain_id)?,
            tpm_roots: [
                read_roots(&self.tpm_root, false)?,
                read_roots(&self.emulated_tpm_root, true)?,
            ]
            .concat(),
            committee: Committee {
                number: 0,
                scheme: if self.hybrid {
                    Scheme::Hybrid
                } else {
                    Scheme::Classical
                },
                members: members
                    .clone()
                    .map(|member| Member {
                        key: member.validator.clone(),
                        power: 1,
                    })
                    .collect(),
            },
            nodes: members
                .filter_map(|member| member.node.clone())
                .filter(|node| recording_levels.contains(&node.identity))
                .collect(),
            allocations: roots
                .into_iter()
                .map(|owner| Allocation {
                    owner,
                    balance: ROOT_BALANCE,
                })
                .collect(),
            recording_levels,
        })
    }

    fn rules(&self, chain_id: u32) -> Result<Rules> {
        let mut rules = Rules::default();
        if chain_id == DEV_CHAIN_ID {
            (rules.epoch_ms, rules.free_per_minute) = (
                1000,
                Quotas {
                    commits: 1200,
                    keys: 120,
                    votes: 120,
                    halts: 600,
                },
            );
        }
        rules.epoch_ms = self.epoch.unwrap_or(rules.epoch()).as_millis().try_into()?;
        rules.idle_block_ms = self
            .idle_block
            .unwrap_or(rules.idle_block())
            .as_millis()
            .try_into()?;
        // Room for twice the commits that the epoch alone makes.
        rules.free_per_minute.commits = rules
            .free_per_minute
            .commits
            .max((120_000 / rules.epoch_ms.max(1)).try_into()?);
        Ok(rules)
    }
}

pub fn real_chain_id(asked: Option<u32>) -> Result<u32> {
    ensure!(
        asked != Some(DEV_CHAIN_ID),
        "chain id {DEV_CHAIN_ID} is for dev chains"
    );
    let [first, second, third, ..] = tenzro_identity::random_bytes()?;
    Ok(asked.unwrap_or(u32::from_be_bytes([1, first, second, third])))
}
