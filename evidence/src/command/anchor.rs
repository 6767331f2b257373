//! The flags that say which chain the auditor trusts.

use std::path::PathBuf;

use tenzro_genesis::Anchor;
use tenzro_primitives::Digest;

use crate::{AnchorFile, files};

const NO_TRUST: &str = "nothing is verified without something that you trust. A pack takes --anchor FILE, or --chain-id, --genesis-hash and \
    --genesis-committee-root, as `tenzro genesis anchor` gives them; a signed package takes --pubkey or --fingerprint";

#[derive(clap::Args)]
pub struct AnchorOptions {
    /// The file that `tenzro genesis anchor --out` writes. Get it from a source that you trust, never with the pack
    #[arg(long = "anchor", value_name = "FILE", conflicts_with_all = ["chain_id", "genesis_hash", "genesis_committee_root"])]
    anchor_file: Option<PathBuf>,
    /// In place of that file: the first of the anchor's three values
    #[arg(long, value_name = "N", requires_all = ["genesis_hash", "genesis_committee_root"])]
    chain_id: Option<u32>,
    /// The second of them
    #[arg(long, value_name = "HEX", requires = "chain_id")]
    genesis_hash: Option<Digest>,
    /// The third of them
    #[arg(long, value_name = "HEX", requires = "chain_id")]
    genesis_committee_root: Option<Digest>,
}

impl AnchorOptions {
    /// The error is a message for the user.
    pub fn read(&self) -> Result<AnchorFile, String> {
        let Some(path) = &self.anchor_file else {
            return self
                .given_as_flags()
                .map(AnchorFile::new)
                .ok_or(NO_TRUST.into());
        };
        let text =
            files::read_text(path).map_err(|error| format!("{}: {error}", path.display()))?;
        serde_json::from_str(&text).map_err(|error| {
            format!(
                "{} is not what `tenzro genesis anchor --out` writes: {error}",
                path.display()
            )
        })
    }

    fn given_as_flags(&self) -> Option<Anchor> {
        Some(Anchor {
            chain_id: self.chain_id?,
            genesis_hash: self.genesis_hash?,
            genesis_committee_root: self.genesis_committee_root?,
        })
    }
}
