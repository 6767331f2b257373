//! The list of each tenant's packages, and the keys that have signed them.

use std::sync::Arc;

use parity_scale_codec::{Decode, Encode};
use parking_lot::Mutex;
use tenzro_audit::SessionId;
use tenzro_primitives::{Did, Digest, Timestamp};

use crate::{
    StoreError,
    column::Column,
    database::{Database, numbered, values},
};

/// The package itself is a file, so that no change to the database touches it.
#[derive(Clone, Debug, Encode, Decode)]
pub struct ListedPackage {
    /// Ids sort by the time of their making.
    pub id: String,
    pub created_at: Timestamp,
    pub purpose: String,
    pub from: Timestamp,
    pub to: Timestamp,
    pub sequence: Option<SessionId>,
    pub records: u64,
    pub chain_intact: bool,
    pub hash: Digest,
    pub fingerprint: Digest,
    pub is_timestamped: bool,
}

#[derive(Clone, Copy, Debug, Encode, Decode)]
pub struct PackageKey {
    /// Ed25519.
    pub public: [u8; 32],
    pub since: Timestamp,
}

#[derive(Clone)]
pub struct Packages {
    pub(crate) database: Arc<Database>,
    pub(crate) editing: Arc<Mutex<()>>,
}

impl Packages {
    pub fn put(
        &self,
        tenant: Did,
        package: &ListedPackage,
        has_gaps: bool,
    ) -> Result<(), StoreError> {
        let mut batch = self.database.batch();
        batch.put(
            Column::Packages,
            &[&tenant.encode()[..], package.id.as_bytes()].concat(),
            package,
        )?;
        if has_gaps {
            batch.put(Column::Meta, &gaps_key(&package.id), &())?;
        }
        batch.sync()
    }

    /// Whether the package says that records may be missing.
    pub fn has_gaps(&self, package: &ListedPackage) -> Result<bool, StoreError> {
        let key = gaps_key(&package.id);
        let elsewhere = self
            .database
            .of_fellows::<()>(Column::Meta, &key)
            .next()
            .transpose()?;
        Ok(self
            .database
            .get::<()>(Column::Meta, &key)?
            .or(elsewhere)
            .is_some())
    }

    /// Those before this id, newest first.
    pub fn of(
        &self,
        tenant: Did,
        before: Option<&str>,
        limit: usize,
    ) -> Result<Vec<ListedPackage>, StoreError> {
        let prefix = tenant.encode();
        let end = [&prefix[..], before.map_or(&[u8::MAX][..], str::as_bytes)].concat();
        values(
            self.database
                .scan_backwards::<ListedPackage>(Column::Packages, &prefix, &end)?,
        )
        .skip_while(|package| {
            package
                .as_ref()
                .is_ok_and(|package| Some(&*package.id) == before)
        })
        .take(limit)
        .collect()
    }

    /// Of all tenants, each with its own.
    pub fn all(
        &self,
    ) -> Result<impl Iterator<Item = Result<(Did, ListedPackage), StoreError>>, StoreError> {
        Ok(self.database.scan(Column::Packages, &[], &[])?.map(|row| {
            let (key, package) = row?;
            let tenant = Did::decode(&mut &*key)
                .map_err(|_| StoreError::Damaged("a key of Packages".into()))?;
            Ok((tenant, package))
        }))
    }

    /// Oldest first.
    pub fn keys(&self) -> Result<Vec<PackageKey>, StoreError> {
        values(self.database.scan(Column::PackageKeys, &[], &[])?).collect()
    }

    /// Lists the key, unless it is the latest already.
    pub fn add_key(&self, key: PackageKey) -> Result<(), StoreError> {
        let _editing = self.editing.lock();
        let keys = self.keys()?;
        if keys.last().is_some_and(|last| last.public == key.public) {
            return Ok(());
        }
        self.database
            .put_durably(Column::PackageKeys, &numbered(&[], keys.len() as u64), &key)
    }
}

fn gaps_key(package_id: &str) -> Vec<u8> {
    [b"gaps/", package_id.as_bytes()].concat()
}
