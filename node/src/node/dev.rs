//! The chain of `tenzro node --dev`.

use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};
use tenzro_genesis::{Allocation, Committee, DEV_CHAIN_ID, Genesis, GenesisNode, Member, Rules};
use tenzro_identity::{MachineSigner, SoftwareKey, load_or_create_signing_key};
use tenzro_primitives::{Amount, Height};

use crate::data_dir::DataDir;

const EPOCH: Duration = Duration::from_secs(1);
const ROOT_BALANCE: Amount = Amount(1_000_000_000_000_000_000);

/// Reads the genesis, or makes it with its keys. It is written last, so a crash before it costs nothing.
pub fn genesis(data_dir: &DataDir, epoch: Option<Duration>, hybrid: bool) -> Result<Genesis> {
    let Some(genesis) = data_dir.genesis()? else {
        return create(data_dir, epoch.unwrap_or(EPOCH), hybrid);
    };
    ensure!(
        genesis.chain_id == DEV_CHAIN_ID,
        "{data_dir} holds chain {}, and --dev would open its records to all",
        genesis.chain_id
    );
    ensure!(
        !hybrid || genesis.rules.hybrid_from.is_some(),
        "the chain in {data_dir} was made without --hybrid; pass another --data-dir"
    );
    if epoch.is_some_and(|epoch| epoch != genesis.rules.epoch()) {
        tracing::warn!(
            "--epoch counts only at the first start; this chain's is {} ms",
            genesis.rules.epoch_ms
        );
    }
    Ok(genesis)
}

fn create(data_dir: &DataDir, epoch: Duration, hybrid: bool) -> Result<Genesis> {
    ensure!(
        !data_dir.database().exists(),
        "{data_dir} has a database but no genesis.json; put that file back"
    );
    let rules = Rules {
        epoch_ms: epoch.as_millis().try_into()?,
        hybrid_from: hybrid.then_some(Height::GENESIS),
        ..Rules::default()
    };
    let validator = load_or_create_signing_key(&data_dir.validator_key())?;
    let genesis = Genesis {
        version: Genesis::VERSION,
        chain_id: DEV_CHAIN_ID,
        time: SystemTime::now().into(),
        committee: Committee {
            number: 0,
            scheme: rules.scheme_at(Height::GENESIS),
            members: vec![Member {
                key: validator.public().clone(),
                power: 1,
            }],
        },
        rules,
        nodes: vec![GenesisNode {
            key: SoftwareKey::load_or_create(&data_dir.identity_key())?.key(),
        }],
        allocations: vec![Allocation {
            owner: SoftwareKey::load_or_create(&data_dir.root_key())?.did(),
            balance: ROOT_BALANCE,
        }],
    };
    data_dir.write_genesis(&genesis)?;
    Ok(genesis)
}
