//! The node's identity: what validators ask before they vouch for it, and what its operators do with it.

use tenzro_audit::KeyNumber;
use tenzro_identity::{Challenge, IdentityError, MachineSigner};
use tenzro_primitives::Digest;
use tenzro_requests::Right;
use tenzro_runtime::{
    Enrolment,
    state::{State, keys},
};

use super::{
    Server, Setup,
    dispatch::{Asker, Serves},
    to_the_end,
};
use crate::{
    RpcError,
    methods::{Done, GetEnrolment, RetireNode, RevokeSessionKey, RotateSessionKey},
};

impl Serves<GetEnrolment> for Server {
    async fn serve(&self, _: GetEnrolment, _: &Asker) -> Result<Enrolment, RpcError> {
        let store = &self.setup.store;
        let attest = !store.latest_state().require(keys::TpmRoots {})?.is_empty();
        self.as_applicant(|identity| identity.enrolment(&store.chain(), attest))
    }
}

impl Serves<Challenge> for Server {
    async fn serve(&self, challenge: Challenge, _: &Asker) -> Result<Digest, RpcError> {
        self.as_applicant(|identity| identity.answer(&challenge))
    }
}

impl Serves<RotateSessionKey> for Server {
    async fn serve(&self, _: RotateSessionKey, visitor: &Asker) -> Result<KeyNumber, RpcError> {
        self.setup
            .access
            .permissions
            .admit_operator(visitor, Right::Operate)?;
        let recorder = self.setup.recorder.clone();
        to_the_end(async move { recorder.rotate_key().await }).await
    }
}

impl Serves<RevokeSessionKey> for Server {
    async fn serve(&self, params: RevokeSessionKey, visitor: &Asker) -> Result<Done, RpcError> {
        self.setup
            .access
            .permissions
            .admit_operator(visitor, Right::Operate)?;
        let recorder = self.setup.recorder.clone();
        to_the_end(async move {
            recorder
                .revoke_key(params.key, params.compromised_since)
                .await
        })
        .await?;
        Ok(self.done())
    }
}

impl Serves<RetireNode> for Server {
    async fn serve(&self, _: RetireNode, visitor: &Asker) -> Result<Done, RpcError> {
        self.setup
            .access
            .permissions
            .admit_operator(visitor, Right::Operate)?;
        let recorder = self.setup.recorder.clone();
        to_the_end(async move { recorder.retire().await }).await?;
        Ok(self.done())
    }
}

impl Server {
    /// Anyone may put the node's device to work, but only until the node is enrolled.
    fn as_applicant<T>(
        &self,
        work: impl FnOnce(&dyn MachineSigner) -> Result<T, IdentityError>,
    ) -> Result<T, RpcError> {
        let Setup {
            node,
            store,
            identity,
            ..
        } = &self.setup;
        let identity = identity.as_deref().ok_or_else(|| {
            RpcError::new(RpcError::NOT_FOUND, "this node has no identity to enrol")
        })?;
        if store
            .latest_state()
            .get(keys::Node { node: *node })?
            .is_some()
        {
            return Err(RpcError::new(
                RpcError::NOT_COMPLETED,
                format!("{node} is enrolled already"),
            ));
        }
        let _turn = self.device.try_acquire().map_err(|_| {
            RpcError::new(RpcError::OVER_LIMIT, "the node's device is busy; try again")
        })?;
        Ok(tokio::task::block_in_place(|| work(identity))?)
    }
}
