//! The tenants' API keys.

use std::sync::Arc;

use parity_scale_codec::{Decode, Encode};
use tenzro_primitives::{Did, Digest, Height, Timestamp};

use crate::{
    batch::Batch,
    column::Column,
    database::{Database, values},
    error::StoreError,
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

#[derive(Clone)]
pub struct ApiKeys {
    pub(crate) database: Arc<Database>,
}

impl ApiKeys {
    pub fn get(&self, id: Digest) -> Result<Option<ApiKey>, StoreError> {
        self.database.get(Column::ApiKeys, id.as_bytes())
    }

    /// With the revoked ones, oldest first.
    pub fn of(&self, tenant: Did) -> Result<Vec<ApiKey>, StoreError> {
        let mut keys: Vec<ApiKey> = values(self.database.scan(Column::ApiKeys, &[], &[])?)
            .filter(|key: &Result<ApiKey, _>| key.as_ref().map_or(true, |key| key.tenant == tenant))
            .collect::<Result<_, _>>()?;
        keys.sort_by_key(|key| key.created_at);
        Ok(keys)
    }

    pub fn put(&self, key: &ApiKey) -> Result<(), StoreError> {
        self.database
            .put_common(Column::ApiKeys, key.id.as_bytes(), key)
    }

    pub(crate) fn stage_revocations(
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
}
