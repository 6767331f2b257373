//! The methods that tell of the chain, or change it.

use parity_scale_codec::DecodeAll;
use tenzro_export::Question;
use tenzro_primitives::Height;
use tenzro_runtime::{
    Action, Applied, OpeningClaim, Transaction,
    check::Answer,
    state::{CertifiedState, Prover, State, keys},
};

use super::{
    Server, Setup,
    dispatch::{Asker, Serves},
};
use crate::{
    RpcError,
    methods::{
        BlockNumber, ChainId, GetNodeInfo, GetState, NodeInfo, SubmitTransaction, VerifyEvidence,
    },
};

impl Serves<ChainId> for Server {
    async fn serve(&self, _: ChainId, _: &Asker) -> Result<String, RpcError> {
        Ok(format!("{:#x}", self.setup.store.anchor().chain_id))
    }
}

impl Serves<BlockNumber> for Server {
    async fn serve(&self, _: BlockNumber, _: &Asker) -> Result<String, RpcError> {
        Ok(format!("{:#x}", self.setup.store.tip().height.0))
    }
}

impl Serves<GetNodeInfo> for Server {
    async fn serve(&self, _: GetNodeInfo, _: &Asker) -> Result<NodeInfo, RpcError> {
        let Setup {
            node,
            store,
            clock,
            chain,
            recorder,
            ..
        } = &self.setup;
        let tip = store.tip();
        let registration = store
            .states
            .at(tip.height)
            .get(keys::Node { node: *node })?;
        Ok(NodeInfo {
            anchor: store.anchor(),
            node: *node,
            pool: self.setup.access.setup.pool.as_ref().map(|pool| pool.name),
            peer_key: self.setup.peer_key,
            public_url: self.setup.access.setup.public_url.clone(),
            log_key: Some(self.setup.witnesses.log_key().to_string()),
            identity: registration.map(|registration| registration.identity),
            recording: recorder.health().is_ok(),
            open_records: self.setup.access.tenancy.has_open_records(),
            unrecorded: store.agents.unrecorded(None)?,
            peers: chain.peers(),
            height: tip.height,
            block_time: tip.time,
            time: clock.now(),
            version: env!("CARGO_PKG_VERSION").into(),
        })
    }
}

impl Serves<GetState> for Server {
    async fn serve(&self, params: GetState, asker: &Asker) -> Result<CertifiedState, RpcError> {
        let Setup { store, chain, .. } = &self.setup;
        if params.keys.len() > GetState::MAX_KEYS {
            return Err(RpcError::new(
                RpcError::BAD_PARAMS,
                format!("a call reads at most {} keys", GetState::MAX_KEYS),
            ));
        }
        // Nobody certifies genesis.
        if store.tip().height == Height::GENESIS
            || (params.fresh == Some(true) && self.setup.checker.is_too_old_for_a_proof())
        {
            chain.fresh_block().await?;
        }
        let _turn = self.turns.take(asker.sender).await;
        let height = store.tip().height;
        let keys = std::collections::BTreeSet::from_iter(params.keys);
        let own_store = store.clone();
        let prove = move || {
            keys.iter()
                .map(|key| own_store.states.at(height).prove(key))
                .collect::<Result<_, _>>()
        };
        let witnesses = self.setup.checker.threads.run(prove).await??;
        Ok(CertifiedState {
            chain: store.blocks.chain_proof(height)?,
            state: witnesses,
        })
    }
}

impl Serves<SubmitTransaction> for Server {
    async fn serve(&self, params: SubmitTransaction, asker: &Asker) -> Result<Applied, RpcError> {
        let transaction =
            Transaction::decode_all(&mut params.transaction.as_slice()).map_err(|_| {
                RpcError::new(
                    RpcError::BAD_PARAMS,
                    "these bytes are not a transaction that this node knows",
                )
            })?;
        self.setup
            .access
            .tenancy
            .check_confirmed(transaction.body.sender)?;
        // A claim that fails pays no fee, so it is as open as a check.
        let _place = match &transaction.body.action {
            Action::ReleaseEscrow { evidence, .. }
            | Action::ReleaseEscrowOpening(OpeningClaim { evidence, .. }) => Some(
                self.claims
                    .admit(asker.sender, std::slice::from_ref(evidence))?,
            ),
            _ => None,
        };
        Ok(self.setup.chain.submit(transaction).await?)
    }
}

impl Serves<VerifyEvidence> for Server {
    async fn serve(&self, params: VerifyEvidence, asker: &Asker) -> Result<Answer, RpcError> {
        let VerifyEvidence {
            items,
            strict,
            proof,
        } = params;
        Ok(self
            .setup
            .checker
            .answer(
                asker.sender,
                Question {
                    items,
                    strict,
                    proof,
                },
            )
            .await?)
    }
}
