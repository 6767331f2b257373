//! The recorder's way to the chain. Nothing goes there before the replica has all that it rests on.

use std::sync::Arc;

use async_trait::async_trait;
use tenzro_consensus::Chain;
use tenzro_recorder::Submitter;
use tenzro_replica::Replica;
use tenzro_runtime::{Applied, Transaction};

use super::clock_check::ClockCheck;

pub struct ChainSubmitter {
    pub chain: Arc<Chain>,
    pub clock_check: Arc<ClockCheck>,
    pub replica: Option<Arc<Replica>>,
}

#[async_trait]
impl Submitter for ChainSubmitter {
    async fn caught_up(&self) {
        self.chain.caught_up().await;
        self.clock_check.clone().start().await;
    }

    fn clock_error_s(&self) -> Option<i64> {
        self.clock_check.error_s()
    }

    fn hindrance(&self) -> Option<String> {
        self.replica.as_ref()?.hindrance()
    }

    async fn submit(&self, transaction: Transaction) -> Result<Applied, String> {
        if let Some(replica) = &self.replica {
            replica
                .caught_up()
                .await
                .map_err(|error| error.to_string())?;
        }
        self.chain
            .submit(transaction)
            .await
            .map_err(|error| error.to_string())
    }
}
