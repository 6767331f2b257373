//! API keys. Each reads the evidence of one tenant, and does nothing else.

use std::sync::Arc;

use tenzro_audit::AdminAction;
use tenzro_primitives::{Did, Digest};
use tenzro_runtime::state::State;
use tenzro_store::ApiKey;

use crate::{
    AccessError, Tenant, Visitor,
    logs::Logs,
    setup::{Setup, random_digest},
};

pub(crate) const API_KEY_PREFIX: &str = "tzk_";
const MAX_NAME_BYTES: usize = 128;
/// With the revoked ones, which stay listed.
const MAX_KEYS_OF_A_TENANT: usize = 4096;

pub struct ApiKeys {
    setup: Arc<Setup>,
    logs: Arc<Logs>,
}

impl ApiKeys {
    pub(crate) fn new(setup: &Arc<Setup>, logs: &Arc<Logs>) -> Arc<Self> {
        Arc::new(Self {
            setup: setup.clone(),
            logs: logs.clone(),
        })
    }

    /// Returns the key, which nobody can get again.
    pub async fn create(
        &self,
        tenant: Did,
        name: String,
        by: Did,
    ) -> Result<(String, ApiKey), AccessError> {
        if name.len() > MAX_NAME_BYTES {
            return Err(AccessError::BadRequest(
                "a key's name has at most 128 bytes",
            ));
        }
        let store = &self.setup.store;
        if store.api_keys.of(tenant)?.len() >= MAX_KEYS_OF_A_TENANT {
            return Err(AccessError::BadRequest(
                "a root gets at most 4,096 API keys on one node",
            ));
        }
        let secret = format!("{API_KEY_PREFIX}{}", random_digest()?);
        let key = ApiKey {
            id: Digest::of(secret.as_bytes()),
            tenant,
            name: name.clone(),
            created_at: self.setup.now(),
            height: store.tip().height,
            revoked_at: None,
        };
        self.logs
            .note_for_root(
                tenant,
                AdminAction::ApiKeyCreated {
                    key_id: key.id,
                    name,
                    by,
                },
            )
            .await?;
        store.api_keys.put(&key)?;
        Ok((secret, key))
    }

    pub async fn revoke(&self, tenant: Did, key_id: Digest, by: Did) -> Result<(), AccessError> {
        let key = self
            .setup
            .store
            .api_keys
            .get(key_id)?
            .filter(|key| key.tenant == tenant)
            .ok_or(AccessError::UnknownApiKey)?;
        if key.revoked_at.is_some() {
            return self.setup.secure().await;
        }
        self.setup.store.api_keys.put(&ApiKey {
            revoked_at: Some(self.setup.now()),
            ..key
        })?;
        self.logs
            .note_for_root(tenant, AdminAction::ApiKeyRevoked { key_id, by })
            .await?;
        self.setup.secure().await
    }

    pub(crate) fn check(&self, secret: &str) -> Result<Visitor, AccessError> {
        let store = &self.setup.store;
        let key = store
            .api_keys
            .get(Digest::of(secret.as_bytes()))?
            .ok_or(AccessError::Invalid)?;
        // An operator can still make one afterwards, since the evidence outlives the root.
        let is_root_revoked = store
            .latest_state()
            .root(key.tenant)?
            .revoked
            .is_some_and(|revoked| revoked.height > key.height);
        if key.revoked_at.is_some() || is_root_revoked {
            return Err(AccessError::Revoked);
        }
        Ok(Visitor::Tenant(Tenant {
            root: key.tenant,
            api_key: Some(key.id),
        }))
    }
}
