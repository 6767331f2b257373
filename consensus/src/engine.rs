//! Starts Malachite's actors.

use malachite::{
    Channels, ConsensusContext, EngineBuilder, RequestContext, WalContext,
    app::config::{ConsensusConfig, NodeConfig, ValueSyncConfig},
};
use ractor::Actor;

use crate::{
    ConsensusError, Setup,
    codec::Scale,
    context::{Address, Tenzro},
    lone_network::LoneNetwork,
    signing::{VoteSigner, VoteVerifier},
};

#[derive(Default)]
struct Config {
    consensus: ConsensusConfig,
    sync: ValueSyncConfig,
}

pub(crate) async fn start(setup: &Setup) -> Result<Channels<Tenzro>, ConsensusError> {
    let (network, _) = Actor::spawn(None, LoneNetwork, ())
        .await
        .map_err(not_started)?;
    let signer = VoteSigner {
        store: setup.store.clone(),
        key: setup.validator_key.clone(),
    };
    let consensus = ConsensusContext::new_validator(
        Address::of(setup.validator_key.public()),
        Box::new(VoteVerifier(setup.store.chain())),
        Box::new(signer),
    );
    let engine = EngineBuilder::new(Tenzro, Config::default())
        .with_default_wal(WalContext::new(setup.wal_path.clone(), Scale))
        .with_custom_network(network, tokio::sync::mpsc::channel(1).0)
        .with_no_sync()
        .with_default_consensus(consensus)
        .with_default_request(RequestContext::new(16));
    Ok(engine.build().await.map_err(not_started)?.0)
}

fn not_started(error: impl std::fmt::Display) -> ConsensusError {
    ConsensusError::Start(format!("{error:#}"))
}

impl NodeConfig for Config {
    fn moniker(&self) -> &str {
        "tenzro"
    }

    fn consensus(&self) -> &ConsensusConfig {
        &self.consensus
    }

    fn consensus_mut(&mut self) -> &mut ConsensusConfig {
        &mut self.consensus
    }

    fn value_sync(&self) -> &ValueSyncConfig {
        &self.sync
    }

    fn value_sync_mut(&mut self) -> &mut ValueSyncConfig {
        &mut self.sync
    }
}
