//! The packages that a node keeps as files.

use std::{
    fs,
    path::{Path, PathBuf},
};

use tenzro_evidence::package_hash;
use tenzro_primitives::{Did, Digest};
use tenzro_store::{ListedPackage, Store};

use crate::ExportError;

/// The fingerprint of a package that the operator has given up.
const GIVEN_UP: Digest = Digest::ZERO;

pub fn package_path(directory: &Path, tenant: Did, id: &str) -> PathBuf {
    directory
        .join(tenant.digest().to_string())
        .join(format!("{id}.json"))
}

/// Fails on the first listed package that is gone or has changed, unless those are to be given up for good.
pub fn check_packages(store: &Store, directory: &Path, gives_up: bool) -> Result<(), ExportError> {
    for row in store.packages.all()? {
        let (tenant, listed) = row?;
        let path = package_path(directory, tenant, &listed.id);
        let fingerprint = store.fingerprints.get(&listed.id)?;
        if fingerprint == Some(GIVEN_UP)
            || fs::read(&path).is_ok_and(|bytes| is_whole(&bytes, &listed, fingerprint))
        {
            continue;
        }
        if !gives_up {
            return Err(ExportError::PackageLost(path));
        }
        store.fingerprints.put(&listed.id, GIVEN_UP)?;
    }
    Ok(())
}

/// A package of format 1 has no fingerprint, and only what it has signed can be checked.
fn is_whole(bytes: &[u8], listed: &ListedPackage, fingerprint: Option<Digest>) -> bool {
    match fingerprint {
        Some(fingerprint) => Digest::of(bytes) == fingerprint,
        None => package_hash(bytes) == Some(listed.hash),
    }
}
