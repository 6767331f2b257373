//! API keys, console links, and the key that signs packages.

use tenzro_audit::AdminAction;
use tenzro_requests::Right;
use tokio::task::block_in_place;

use super::{
    Server,
    dispatch::{Asker, Serves},
    to_the_end,
};
use crate::{RpcError, methods::*};

impl Serves<CreateApiKey> for Server {
    async fn serve(&self, params: CreateApiKey, visitor: &Asker) -> Result<IssuedApiKey, RpcError> {
        let access = &self.setup.access;
        let (root_did, by) =
            access
                .permissions
                .admit_key_keeper(visitor, Right::Operate, params.root_did)?;
        let (api_key, key) = access
            .api_keys
            .create(root_did, params.name.unwrap_or_default(), by)
            .await?;
        Ok(IssuedApiKey {
            api_key,
            key_id: key.id,
            root_did,
        })
    }
}

impl Serves<GetApiKeys> for Server {
    async fn serve(
        &self,
        params: GetApiKeys,
        visitor: &Asker,
    ) -> Result<Vec<ListedApiKey>, RpcError> {
        let (tenant, _) = self.setup.access.permissions.admit_key_keeper(
            visitor,
            Right::Read,
            params.root_did,
        )?;
        let keys = self.setup.store.api_keys.of(tenant)?.into_iter();
        Ok(keys
            .map(|key| ListedApiKey {
                key_id: key.id,
                name: key.name,
                created_at: key.created_at,
                revoked_at: key.revoked_at,
            })
            .collect())
    }
}

impl Serves<RevokeApiKey> for Server {
    async fn serve(&self, params: RevokeApiKey, visitor: &Asker) -> Result<Done, RpcError> {
        let access = self.setup.access.clone();
        let (tenant, by) =
            access
                .permissions
                .admit_key_keeper(visitor, Right::Operate, params.root_did)?;
        to_the_end(async move { access.api_keys.revoke(tenant, params.key_id, by).await }).await?;
        Ok(self.done())
    }
}

impl Serves<CreateConsoleLink> for Server {
    async fn serve(&self, _: CreateConsoleLink, visitor: &Asker) -> Result<String, RpcError> {
        Ok(self
            .setup
            .access
            .console
            .link(visitor.holder(Right::Operate)?)?)
    }
}

impl Serves<RotatePackageKey> for Server {
    async fn serve(&self, _: RotatePackageKey, visitor: &Asker) -> Result<String, RpcError> {
        let access = &self.setup.access;
        access.permissions.admit_operator(visitor, Right::Operate)?;
        if access.setup.pool.is_some() {
            return Err(RpcError::new(
                RpcError::NOT_COMPLETED,
                "the members of a pool share their package key, and it cannot be rotated",
            ));
        }
        let fingerprint = block_in_place(|| self.setup.package_signer.rotate())?;
        access
            .logs
            .note_for_root(
                self.setup.node,
                AdminAction::PackageKeyRotated {
                    fingerprint: fingerprint.0,
                },
            )
            .await?;
        Ok(fingerprint.to_string())
    }
}
