//! The flags that pin a package's signer, and those that check a timestamp.

use std::path::{Path, PathBuf};

use base64::{Engine, prelude::BASE64_STANDARD};
use tenzro_primitives::Digest;
use tenzro_timestamp::Roots;

use super::{Failure, about, code, print};
use crate::{PackageRequest, Sha256Name, Stamping, files, verify_package};

const OF_PACKS: [&str; 14] = [
    "anchor_file",
    "witness_policy",
    "chain_id",
    "genesis_hash",
    "genesis_committee_root",
    "agent",
    "root",
    "from",
    "to",
    "max_age",
    "require_hybrid",
    "checkpoint",
    "disclosure",
    "profile",
];

#[derive(clap::Args)]
#[group(id = "pinned", conflicts_with_all = OF_PACKS)]
pub(super) struct PinOptions {
    /// For a signed package: the key that should have signed it, as /pubkey gave it to you. Repeat it for earlier keys
    #[arg(long, value_name = "FILE")]
    pubkey: Vec<PathBuf>,
    /// Or that key's SHA-256. Take it from a source that you trust, never from the package
    #[arg(long, value_name = "sha256:HEX", conflicts_with = "pubkey")]
    fingerprint: Vec<Sha256Name>,
    /// The package_hash that you kept at the export; another package fails
    #[arg(long, value_name = "sha256:HEX")]
    expect_hash: Option<Sha256Name>,
}

#[derive(clap::Args)]
pub(super) struct StampOptions {
    /// The root certificate of a timestamp authority that you trust. A file without a token of that authority fails
    #[arg(long, value_name = "PEM")]
    tsa_root: Option<PathBuf>,
    /// An RFC 3161 token for the file's bytes [default: the file's name with .tsr added, if that exists]
    #[arg(long, value_name = "FILE", requires = "tsa_root")]
    timestamp: Option<PathBuf>,
}

impl PinOptions {
    pub(super) fn is_given(&self) -> bool {
        !self.pubkey.is_empty() || !self.fingerprint.is_empty()
    }

    /// Returns the exit code.
    pub(super) fn verify(
        &self,
        path: &Path,
        stamps: &StampOptions,
        json: bool,
    ) -> Result<u8, Failure> {
        let keys: Vec<_> = self
            .pubkey
            .iter()
            .map(|path| fingerprint_of(path))
            .collect::<Result<_, _>>()?;
        let bytes = files::read_bytes(path).map_err(about(path))?;
        let request = PackageRequest {
            signers: [keys, self.fingerprint.clone()].concat(),
            expected_hash: self.expect_hash,
            stamping: stamps.read(path, || Ok(Digest::of(&bytes)))?,
        };
        let report = verify_package(&files::decode(&bytes).map_err(about(path))?, &request)
            .map_err(about(path))?;
        print(json, &report, &report).map(|()| code(report.verdict))
    }
}

impl StampOptions {
    pub(super) fn read(
        &self,
        file: &Path,
        digest: impl FnOnce() -> Result<Digest, Failure>,
    ) -> Result<Stamping, Failure> {
        let read = |path: &Path| files::read_bytes(path).map_err(about(path));
        let roots = self
            .tsa_root
            .as_deref()
            .map(|path| Roots::parse(&read(path)?).map_err(about(path)));
        let token = self
            .timestamp
            .clone()
            .or_else(|| Some(files::timestamp_beside(file)).filter(|path| path.exists()));
        Ok(Stamping {
            roots: roots.transpose()?,
            beside: token
                .map(|path| Ok((read(&path)?, digest()?)))
                .transpose()?,
        })
    }
}

/// The key is raw, as `/pubkey` has it, or in base64 or hex, as people pass it on.
fn fingerprint_of(path: &Path) -> Result<Sha256Name, Failure> {
    let bytes = files::read_bytes(path).map_err(about(path))?;
    let text = files::decode(&bytes).unwrap_or_default();
    [Some(bytes), BASE64_STANDARD.decode(text.trim()).ok(), text.trim().parse::<Digest>().ok().map(|hex| hex.as_bytes().into())]
        .into_iter()
        .flatten()
        .find(|key| key.len() == 32)
        .map(|key| Sha256Name::of(&key))
        .ok_or_else(|| about(path)("this is not an Ed25519 key of 32 bytes, raw or in base64 or hex; fetch it with `curl -o FILE NODE/pubkey`"))
}
