//! API keys. Each reads the evidence of one tenant, and does nothing else.

use tenzro_audit::{AdminAction, Event};
use tenzro_primitives::{Did, Digest};
use tenzro_requests::Right;
use tenzro_runtime::state::State;
use tenzro_store::ApiKey;

use crate::{Access, AccessError, Tenant, Visitor, random_digest};

pub(crate) const API_KEY_PREFIX: &str = "tzk_";
const MAX_NAME_BYTES: usize = 128;
/// With the revoked ones, which stay listed.
const MAX_KEYS_OF_A_TENANT: usize = 4096;

impl Access {
    /// Returns the key, which nobody can get again.
    pub async fn create_api_key(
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
        if store.api_keys(tenant)?.len() >= MAX_KEYS_OF_A_TENANT {
            return Err(AccessError::BadRequest(
                "a root gets at most 4,096 API keys on one node",
            ));
        }
        let secret = format!("{API_KEY_PREFIX}{}", random_digest()?);
        let key = ApiKey {
            id: Digest::of(secret.as_bytes()),
            tenant,
            name: name.clone(),
            created_at: self.now(),
            height: store.tip().height,
            revoked_at: None,
        };
        self.note_for_root(
            tenant,
            AdminAction::ApiKeyCreated {
                key_id: key.id,
                name,
                by,
            },
        )
        .await?;
        store.put_api_key(&key)?;
        Ok((secret, key))
    }

    pub async fn revoke_api_key(
        &self,
        tenant: Did,
        key_id: Digest,
        by: Did,
    ) -> Result<(), AccessError> {
        let key = self
            .setup
            .store
            .api_key(key_id)?
            .filter(|key| key.tenant == tenant)
            .ok_or(AccessError::UnknownApiKey)?;
        if key.revoked_at.is_some() {
            return Ok(());
        }
        self.setup.store.put_api_key(&ApiKey {
            revoked_at: Some(self.now()),
            ..key
        })?;
        self.note_for_root(tenant, AdminAction::ApiKeyRevoked { key_id, by })
            .await
    }

    /// Whose keys the visitor manages, and who the visitor is. Only an operator names another root.
    pub fn admit_key_keeper(
        &self,
        visitor: &Visitor,
        right: Right,
        root: Option<Did>,
    ) -> Result<(Did, Did), AccessError> {
        let holder = visitor.holder(right)?;
        let tenant = root.unwrap_or(holder);
        if tenant != holder {
            self.admit_operator(visitor, right)?;
        }
        if self
            .setup
            .store
            .latest_state()
            .current_terms(tenant)?
            .is_some()
        {
            return Err(AccessError::BadRequest(
                "an API key belongs to a root, not to an agent",
            ));
        }
        self.check_root(tenant).map(|()| (tenant, holder))
    }

    pub(crate) fn check_api_key(&self, secret: &str) -> Result<Visitor, AccessError> {
        let store = &self.setup.store;
        let key = store
            .api_key(Digest::of(secret.as_bytes()))?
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

    /// It goes into the root's admin log, or into the node's if it may keep none for that root. A node
    /// that cannot record still hands out its evidence.
    pub async fn note_for_root(&self, root: Did, action: AdminAction) -> Result<(), AccessError> {
        let keeper = if self.keeps_log_of(root)? {
            root
        } else {
            self.setup.node
        };
        self.record_if_possible(keeper, Event::AdminAction(action))
            .await;
        Ok(())
    }
}
