//! Starts a node's parts, each on those before it.

use std::sync::Arc;

use anyhow::{Context, Result};
use async_trait::async_trait;
use tenzro_access::{Readers, Tokens};
use tenzro_consensus::{Chain, ConsensusError};
use tenzro_genesis::Genesis;
use tenzro_identity::{
    MachineSigner, SecretFile, SecretKind, SoftwareKey, load_signing_key, random_bytes,
};
use tenzro_mcp_gateway::{Config, Gateway};
use tenzro_primitives::{Clock, Did};
use tenzro_recorder::{Recorder, Submitter};
use tenzro_rpc::server::Server;
use tenzro_runtime::{Applied, Transaction};
use tenzro_store::Store;
use tokio::task::JoinHandle;

use super::clock::SteadyClock;
use crate::data_dir::DataDir;

pub struct Node {
    pub did: Did,
    pub store: Arc<Store>,
    pub chain: Arc<Chain>,
    pub recorder: Arc<Recorder>,
    pub rpc: Arc<Server>,
    pub gateway: Arc<Gateway>,
}

struct ChainSubmitter(Arc<Chain>);

impl Node {
    /// The task ends only when the chain cannot go on.
    pub async fn start(
        data_dir: &DataDir,
        genesis: &Genesis,
        upstreams: Config,
    ) -> Result<(Arc<Self>, JoinHandle<ConsensusError>)> {
        let identity = Arc::new(SoftwareKey::load(&data_dir.identity_key())?);
        let did = identity.did();
        let store = Arc::new(
            Store::open(&data_dir.database(), genesis).with_context(|| data_dir.to_string())?,
        );
        let clock: Arc<dyn Clock> =
            Arc::new(SteadyClock::new(store.log_time()?, store.watch_tip()));
        let (chain, halt) = Chain::start(tenzro_consensus::Setup {
            store: store.clone(),
            clock: clock.clone(),
            validator_key: load_signing_key(&data_dir.validator_key())?,
            wal_path: data_dir.consensus_log(),
        })
        .await?;
        let chain = Arc::new(chain);
        let recorder = Recorder::start(tenzro_recorder::Setup {
            store: store.clone(),
            clock: clock.clone(),
            submitter: Arc::new(ChainSubmitter(chain.clone())),
            identity,
            key_directory: data_dir.keys(),
        });
        let recorder = Arc::new(recorder.await?);
        let tokens = Arc::new(Tokens::new(store.chain(), did, &token_secret(data_dir)?)?);
        let rpc = Server::new(tenzro_rpc::server::Setup {
            node: did,
            store: store.clone(),
            clock: clock.clone(),
            chain: chain.clone(),
            recorder: recorder.clone(),
            tokens: tokens.clone(),
            readers: Readers::Anyone,
        });
        let setup = tenzro_mcp_gateway::Setup {
            node: did,
            store: store.clone(),
            clock,
            tokens,
            recorder: recorder.clone(),
            checker: rpc.clone(),
        };
        let gateway = Gateway::start(setup, upstreams);
        Ok((
            Arc::new(Self {
                did,
                store,
                chain,
                recorder,
                rpc,
                gateway,
            }),
            halt,
        ))
    }
}

fn token_secret(data_dir: &DataDir) -> Result<Vec<u8>> {
    let path = data_dir.token_key();
    let file = SecretFile::new(&path, SecretKind::HmacSha256);
    file.create_if_missing(|| Ok(random_bytes()?.to_vec()))?;
    Ok(file.read()?)
}

#[async_trait]
impl Submitter for ChainSubmitter {
    async fn submit(&self, transaction: Transaction) -> Result<Applied, String> {
        self.0
            .submit(transaction)
            .await
            .map_err(|error| error.to_string())
    }
}
