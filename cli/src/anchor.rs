//! `tenzro genesis anchor`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;
use serde::Deserialize;
use tenzro_evidence::AnchorFile;
use tenzro_genesis::Genesis;
use tenzro_notes::{KeyKind, NoteKey, WitnessPolicy, origin_of};
use tenzro_rpc::methods::GetNodeInfo;

use crate::{
    data_dir::{DataDir, read_genesis},
    genesis::anchor_flags,
    globals::Globals,
    output, text_file,
};

#[derive(Args)]
pub struct Options {
    /// Read this genesis instead
    #[arg(long, value_name = "FILE")]
    file: Option<PathBuf>,
    /// Write the one file that an auditor keeps, for the verifier's --anchor
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// The witness policy for that file [default: over half of the witnesses in the node's settings, if it has any]
    #[arg(long, value_name = "FILE", requires = "out")]
    witness_policy: Option<PathBuf>,
    /// Print only the key of the chain's log of blocks, which a witness has to be given
    #[arg(long, conflicts_with = "out")]
    log_key: bool,
}

/// As much of `node.toml` as the anchor needs.
#[derive(Deserialize)]
struct Settings {
    #[serde(default)]
    witnesses: Vec<Witness>,
}

#[derive(Deserialize)]
struct Witness {
    key: String,
}

impl Options {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        let (mut kept, data_dir) = self.find(globals).await?;
        if self.log_key {
            let key = kept
                .log_key
                .context("that node is too old to have a log of blocks")?;
            return globals.print(&serde_json::json!({"log_key": key}), &key);
        }
        let Some(out) = &self.out else {
            return globals.print(&kept, anchor_flags(&kept.anchor()));
        };
        kept.witness_policy = match (&self.witness_policy, data_dir) {
            (Some(path), _) => Some(read_policy(path)?),
            (None, Some(data_dir)) => policy_of_settings(&data_dir)?,
            (None, None) => None,
        };
        if kept.witness_policy.is_none() {
            eprintln!(
                "The file has no witness policy, so packs that verify under it rest on the validators alone."
            );
        }
        output::write(
            globals,
            out,
            (serde_json::to_string_pretty(&kept)? + "\n").as_bytes(),
        )
    }

    /// With the data directory, if that is where the genesis was.
    async fn find(&self, globals: &Globals) -> Result<(AnchorFile, Option<DataDir>)> {
        if let Some(file) = &self.file {
            return Ok((of_genesis(&read_genesis(file)?, None)?, None));
        }
        if globals.rpc.is_some() && globals.data_dir.is_none() {
            let info = globals.client()?.call(&GetNodeInfo {}).await?;
            let mut kept = AnchorFile::new(info.anchor);
            kept.log_key = info.log_key;
            return Ok((kept, None));
        }
        let data_dir = globals.data_dir()?;
        let genesis = data_dir.genesis()?.with_context(|| {
            format!(
                "{data_dir} has no genesis; start a node there, or pass --data-dir, --file or --rpc"
            )
        })?;
        let own = tenzro_identity::load_signing_key(&data_dir.validator_key()).ok();
        Ok((
            of_genesis(&genesis, own.map(|key| key.public().legs().0))?,
            Some(data_dir),
        ))
    }
}

/// Each node signs the log with its own validator's key. Without one at hand, the first validator's is meant.
fn of_genesis(genesis: &Genesis, own_key: Option<[u8; 32]>) -> Result<AnchorFile> {
    let mut kept = AnchorFile::new(genesis.anchor());
    let public = own_key.or(genesis
        .committee
        .members
        .first()
        .map(|member| member.key.legs().0));
    let key = public.map(|public| {
        NoteKey::new(
            &origin_of(genesis.anchor().genesis_hash),
            KeyKind::Log,
            &public,
        )
    });
    kept.log_key = key.transpose()?.map(|key| key.to_string());
    Ok(kept)
}

fn read_policy(path: &Path) -> Result<String> {
    let text = text_file::read(path)?;
    text.parse::<WitnessPolicy>()
        .with_context(|| path.display().to_string())?;
    Ok(text)
}

fn policy_of_settings(data_dir: &DataDir) -> Result<Option<String>> {
    let Some(path) = [data_dir.last_settings(), data_dir.settings()]
        .into_iter()
        .find(|path| path.exists())
    else {
        return Ok(None);
    };
    let witnesses = text_file::read_toml::<Settings>(&path)?.witnesses;
    let keys = witnesses
        .iter()
        .map(|witness| NoteKey::of_witness(&witness.key));
    let keys = keys
        .collect::<Result<Vec<_>, _>>()
        .context("the key of a witness")?;
    Ok((!keys.is_empty()).then(|| WitnessPolicy::text_for_majority(&keys)))
}
