//! What a node keeps for its tenants beside the log: their API keys, the list of their packages, the
//! keys that signed those, and which roots a passkey has belonged to.

use parity_scale_codec::{Decode, Encode};
use tenzro_audit::SessionId;
use tenzro_primitives::{Did, Digest, Height, Timestamp};
use tenzro_runtime::state::{Changes, StateKey, StateValue};

use crate::{
    Store, StoreError,
    database::{Batch, Column, numbered, values},
};

/// The key itself is kept nowhere.
#[derive(Clone, Debug, Encode, Decode)]
pub struct ApiKey {
    /// The key's SHA-256.
    pub id: Digest,
    pub tenant: Did,
    pub name: String,
    pub created_at: Timestamp,
    /// The latest block at that time.
    pub height: Height,
    pub revoked_at: Option<Timestamp>,
}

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

impl Store {
    pub fn api_key(&self, id: Digest) -> Result<Option<ApiKey>, StoreError> {
        self.database.get(Column::ApiKeys, id.as_bytes())
    }

    /// With the revoked ones, oldest first.
    pub fn api_keys(&self, tenant: Did) -> Result<Vec<ApiKey>, StoreError> {
        let mut keys: Vec<ApiKey> = values(self.database.scan(Column::ApiKeys, &[], &[])?)
            .filter(|key: &Result<ApiKey, _>| key.as_ref().map_or(true, |key| key.tenant == tenant))
            .collect::<Result<_, _>>()?;
        keys.sort_by_key(|key| key.created_at);
        Ok(keys)
    }

    pub fn put_api_key(&self, key: &ApiKey) -> Result<(), StoreError> {
        self.put_durably(Column::ApiKeys, key.id.as_bytes(), key)
    }

    pub(crate) fn stage_api_key_revocations(
        &self,
        batch: &mut Batch<'_>,
        now: Timestamp,
    ) -> Result<(), StoreError> {
        for row in self.database.scan::<ApiKey>(Column::ApiKeys, &[], &[])? {
            let (id, key) = row?;
            batch.put(
                Column::ApiKeys,
                &id,
                &ApiKey {
                    revoked_at: key.revoked_at.or(Some(now)),
                    ..key
                },
            )?;
        }
        Ok(())
    }

    pub fn list_package(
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
        Ok(self
            .database
            .get::<()>(Column::Meta, &gaps_key(&package.id))?
            .is_some())
    }

    /// Those before this id, newest first.
    pub fn packages(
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
    pub fn all_packages(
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
    pub fn package_keys(&self) -> Result<Vec<PackageKey>, StoreError> {
        values(self.database.scan(Column::PackageKeys, &[], &[])?).collect()
    }

    /// Lists the key, unless it is the latest already.
    pub fn add_package_key(&self, key: PackageKey) -> Result<(), StoreError> {
        let _editing = self.editing.lock();
        let keys = self.package_keys()?;
        if keys.last().is_some_and(|last| last.public == key.public) {
            return Ok(());
        }
        self.put_durably(Column::PackageKeys, &numbered(&[], keys.len() as u64), &key)
    }

    /// The roots that have ever listed the passkey with this id, or an RSA passkey whose credential id has this digest.
    pub fn roots_of_passkey(
        &self,
        id: Digest,
    ) -> Result<impl Iterator<Item = Result<Did, StoreError>>, StoreError> {
        Ok(values(self.database.scan(
            Column::Passkeys,
            id.as_bytes(),
            id.as_bytes(),
        )?))
    }
}

pub(crate) fn stage_passkeys(batch: &mut Batch<'_>, changes: &Changes) -> Result<(), StoreError> {
    for change in changes {
        if let (StateKey::Root(key), StateValue::Root(record)) = change {
            for held in &record.passkeys {
                batch.put(
                    Column::Passkeys,
                    &(held.passkey.id(), key.root).encode(),
                    &key.root,
                )?;
                // The key of an RSA passkey cannot be had from its signature, so it is also found by its credential.
                if held.passkey.key.is_rsa() {
                    let row = (Digest::of(&held.passkey.credential_id), key.root).encode();
                    batch.put(Column::Passkeys, &row, &key.root)?;
                }
            }
        }
    }
    Ok(())
}

fn gaps_key(package_id: &str) -> Vec<u8> {
    [b"gaps/", package_id.as_bytes()].concat()
}
