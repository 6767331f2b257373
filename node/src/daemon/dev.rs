//! The chain of `tenzro node --dev`.

use anyhow::{Result, ensure};
use tenzro_cli::{data_dir::DataDir, member::MemberFile, new_chain::ChainOptions};
use tenzro_genesis::{DEV_CHAIN_ID, Genesis};
use tenzro_identity::Location;
use tenzro_primitives::Scheme;

/// Reads the genesis, or makes it with its keys. It is written last, so a crash before it costs nothing.
pub fn genesis(data_dir: &DataDir, identity: &Location, options: &ChainOptions) -> Result<Genesis> {
    let Some(genesis) = data_dir.genesis()? else {
        ensure!(
            !data_dir.database().exists(),
            "{data_dir} has a database but no genesis.json; put that file back from a backup"
        );
        ensure!(
            !data_dir.settings().exists(),
            "{data_dir} was set up by `tenzro init`; pass another --data-dir"
        );
        let genesis = options.genesis(
            DEV_CHAIN_ID,
            &[MemberFile::create(data_dir, identity, None)?],
        )?;
        data_dir.write_genesis(&genesis)?;
        return Ok(genesis);
    };
    ensure!(
        genesis.chain_id == DEV_CHAIN_ID,
        "{data_dir} holds chain {}, and --dev would open its records to all",
        genesis.chain_id
    );
    ensure!(
        !options.hybrid || genesis.committee.scheme == Scheme::Hybrid,
        "the chain in {data_dir} was made without --hybrid; leave that out, and run `tenzro governance propose require-hybrid`"
    );
    if *options != ChainOptions::default() {
        tracing::info!(
            "the chain is resumed, so the options for a new one do not count; `tenzro governance` changes its rules"
        );
    }
    Ok(genesis)
}
