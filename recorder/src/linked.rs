//! Entries that have their place in the log, and no signature yet. No hash covers a signature, so a batch can be signed in any order.

use std::sync::Arc;

use rayon::prelude::*;
use tenzro_audit::{ChainHash, Entry, SignedEntry};
use tenzro_primitives::{Did, Digest, Scheme, Statement};
use tenzro_store::{LogBatch, StoreError};

use crate::keyring::CertifiedKey;

pub(crate) struct Linked {
    pub(crate) entry: Entry,
    pub(crate) statement: Statement,
    pub(crate) key: Arc<CertifiedKey>,
    pub(crate) scheme: Scheme,
    /// What the session's tree gained by it.
    pub(crate) hashes: Vec<(u64, Digest)>,
    pub(crate) tenant: Did,
    pub(crate) chain_hash: ChainHash,
}

/// Returns the entries in their order.
pub(crate) fn sign_into(
    batch: &mut LogBatch<'_>,
    entries: Vec<Linked>,
) -> Result<Vec<SignedEntry>, StoreError> {
    let sign = |linked: &Linked| linked.key.secret.sign(&linked.statement, linked.scheme);
    // Ed25519 alone takes less than waking another thread.
    let signatures: Vec<_> = match &entries[..] {
        [first, _, ..] if first.scheme == Scheme::Hybrid => entries.par_iter().map(sign).collect(),
        _ => entries.iter().map(sign).collect(),
    };
    let put = |(linked, signature): (Linked, _)| {
        let signed = SignedEntry {
            entry: linked.entry,
            hash: linked.statement.digest(),
            signature,
        };
        batch.put_entry(&signed, &linked.hashes, linked.tenant, linked.chain_hash)?;
        Ok(signed)
    };
    entries.into_iter().zip(signatures).map(put).collect()
}
