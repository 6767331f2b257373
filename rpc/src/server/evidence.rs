//! `tenzro_verifyEvidence`, over JSON-RPC and as the gateway's open tool.

use std::time::Duration;

use async_trait::async_trait;
use serde_json::value::RawValue;
use tenzro_access::{AccessError, Sender, Visitor};
use tenzro_mcp_gateway::EvidenceChecker;
use tenzro_primitives::Height;
use tenzro_runtime::{
    check::{Answer, Item, parse_items},
    state::State,
};

use super::{
    Server,
    dispatch::{Asker, MAX_REQUEST_BYTES, Serves, parse},
};
use crate::{RpcError, methods::VerifyEvidence};

/// How old the block under a proof may be. Whoever gets the proof sees only that block.
const MAX_PROOF_AGE: Duration = Duration::from_secs(5);

impl Serves<VerifyEvidence> for Server {
    async fn serve(&self, params: VerifyEvidence, asker: &Asker) -> Result<Answer, RpcError> {
        let items = parse_items(&params.items)?;
        let with_proof = params.proof == Some(true);
        let place = self.throttle.admit(asker.sender, &items)?;
        if self.has_terms_that_lapsed(&items)? || (with_proof && self.is_too_old_for_a_proof()) {
            self.setup.chain.fresh_block().await?;
        }
        let store = self.setup.store.clone();
        // The work keeps its place, also if its caller hangs up.
        let answer = self
            .checking
            .run(move || (tenzro_export::answer(&store, items, with_proof), place).0)
            .await??;
        let mut reasons = answer
            .items
            .iter()
            .enumerate()
            .filter_map(|(index, item)| Some((index, item.reason.as_ref()?)));
        match reasons.next().filter(|_| params.strict == Some(true)) {
            Some((index, reason)) => Err(RpcError::new(
                RpcError::NOT_COMPLETED,
                format!("items[{index}]: {reason}"),
            )),
            None => Ok(answer),
        }
    }
}

impl Server {
    /// An idle chain's time stands still, and answers go by the chain's time.
    fn has_terms_that_lapsed(&self, items: &[Item]) -> Result<bool, RpcError> {
        let tip = self.setup.store.tip();
        let now = self.setup.clock.now();
        let state = self.setup.store.state_at(tip.height);
        for item in items {
            if let Item::Terms(item) = item
                && let Some(record) = state.current_terms(item.agent_did)?
                && record.terms.has_expired(now) != record.terms.has_expired(tip.time)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Nobody certifies genesis, and a halted chain's last block is the best there is.
    pub(super) fn is_too_old_for_a_proof(&self) -> bool {
        let tip = self.setup.store.tip();
        tip.height == Height::GENESIS
            || (self.setup.clock.now().since(tip.time) > MAX_PROOF_AGE
                && !self.setup.chain.is_halted())
    }
}

#[async_trait]
impl EvidenceChecker for Server {
    async fn verify_evidence(
        &self,
        sender: Sender,
        params: &RawValue,
    ) -> Result<Answer, (i32, String)> {
        if params.get().len() > MAX_REQUEST_BYTES as usize {
            return Err((
                RpcError::BAD_PARAMS,
                format!("the evidence has over {} MiB", MAX_REQUEST_BYTES >> 20),
            ));
        }
        let served = async {
            self.serve(
                parse::<VerifyEvidence>(params.get())?,
                &Asker {
                    visitor: Visitor::Unknown(AccessError::Anonymous),
                    sender,
                },
            )
            .await
        };
        served.await.map_err(|error| (error.code, error.message))
    }
}
