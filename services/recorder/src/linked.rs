//! Entries that have their place in the log, and no signature yet. No hash covers a signature, so a batch can be signed in any order.

use std::sync::Arc;

use rayon::prelude::*;
use tenzro_audit::{ChainHash, Entry, Openings, Payloads, SignedEntry};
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
    pub(crate) openings: Openings,
    pub(crate) payloads: Payloads,
}

/// Returns the entries in their order.
pub(crate) fn sign_into(
    batch: &mut LogBatch<'_>,
    entries: Vec<Linked>,
) -> Result<Vec<SignedEntry>, StoreError> {
    let sign = |linked: &Linked| linked.key.secret.sign(&linked.statement, linked.scheme);
    let signatures: Vec<_> = if entries
        .first()
        .is_some_and(|first| entries.len() >= worth_sharing(first.scheme))
    {
        entries.par_iter().map(sign).collect()
    } else {
        entries.iter().map(sign).collect()
    };
    let put = |(linked, signature): (Linked, _)| {
        let signed = SignedEntry {
            entry: linked.entry,
            hash: linked.statement.digest(),
            signature,
            openings: linked.openings,
        };
        batch.put_entry(&signed, &linked.hashes, linked.tenant, linked.chain_hash)?;
        batch.put_payloads(&signed, &linked.payloads)?;
        Ok(signed)
    };
    entries.into_iter().zip(signatures).map(put).collect()
}

/// Fewer signatures than this take less time than waking another thread.
fn worth_sharing(scheme: Scheme) -> usize {
    match scheme {
        Scheme::Classical => 64,
        Scheme::Hybrid => 2,
    }
}
