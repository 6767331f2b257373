//! Starts Malachite's actors.
//!
//! They are put together here and not by Malachite's channel adapter, which serves one request at a
//! time. This host keeps a request waiting while no block is due, and serves its peers meanwhile.

use std::{sync::Arc, time::Duration};

use malachite::{
    NetworkIdentity,
    app::{
        config::{ConsensusConfig, ValueSyncConfig},
        engine::{
            network::{NetworkMsg, NetworkRef},
            util::{
                events::TxEvent,
                output_port::{OutputPort, OutputPortSubscriberTrait},
            },
        },
        metrics::{Metrics, SharedRegistry},
        spawn,
        types::Keypair,
    },
};
use ractor::Actor;
use tenzro_runtime::state::StateError;
use tokio::{sync::mpsc, task::JoinHandle};

use crate::guest_list;
use crate::{
    Chain, ConsensusError, Setup,
    codec::Scale,
    context::{Address, Tenzro},
    gossip::{Listener, Publisher},
    host::{Host, HostActor},
    lone_network::LoneNetwork,
    mempool::Mempool,
    pace::Pace,
    signing::{Prevotes, VoteSigner, VoteVerifier},
    vote_log,
};
use malachite::app::config::P2pConfig;

/// How long a node that stops at an upgrade still hands its last block to peers that lack it.
const FAREWELL: Duration = Duration::from_secs(5);

pub(crate) async fn start(
    setup: Arc<Setup>,
) -> Result<(Chain, JoinHandle<ConsensusError>), ConsensusError> {
    vote_log::prepare(&setup)?;
    let events = TxEvent::new();
    if setup.peers.is_some() {
        tokio::spawn(vote_log::note_votes(
            setup.store.clone(),
            events.subscribe(),
        ));
    }
    let registry = SharedRegistry::global().with_moniker("tenzro");
    let metrics = Metrics::register(&registry);
    let chain = setup.store.chain();
    let (config, sync_config) = configs(&setup)?;
    let (supervisor, supervision) = spawn::spawn_node_actor(metrics.clone())
        .await
        .map_err(not_started)?;
    let network = spawn_network(&setup, &config, &sync_config, &registry).await?;

    let wal = spawn::spawn_wal_actor(
        &Tenzro,
        Scale,
        &setup.wal_path,
        &registry,
        supervisor.clone(),
    )
    .await
    .map_err(not_started)?;

    let pace = Arc::new(Pace::new(setup.clone()));
    let mempool = Arc::new(Mempool::new(setup.ledger(), pace.clone()));
    let publisher = Publisher(network.clone());
    if guest_list::is_kept(&setup)? {
        tokio::spawn(guest_list::follow_chain(
            setup.store.clone(),
            network.clone(),
        ));
    }
    let prevotes = Arc::new(Prevotes::default());
    let (listener, _) = Actor::spawn(None, Listener::new(mempool.clone(), pace.clone()), ())
        .await
        .map_err(not_started)?;
    network
        .cast(NetworkMsg::Subscribe(Box::new(listener)))
        .map_err(not_started)?;
    let (halt, halted) = mpsc::channel(1);
    let host = Host::new(
        setup.clone(),
        mempool.clone(),
        pace.clone(),
        publisher.clone(),
        prevotes.clone(),
        halt,
    );
    let (host, _) = Actor::spawn(None, HostActor, host)
        .await
        .map_err(not_started)?;

    let sync_port = Arc::new(OutputPort::new());
    let consensus = spawn::spawn_consensus_actor(
        Tenzro,
        Address::of(setup.validator_key.public()),
        config,
        Box::new(VoteVerifier { chain, prevotes }),
        Some(Box::new(VoteSigner(setup.clone()))),
        network.clone(),
        host.clone(),
        wal.clone(),
        sync_port.clone(),
        metrics,
        events,
        supervisor.clone(),
    );
    let consensus = consensus.await.map_err(not_started)?;
    let sync = spawn::spawn_sync_actor(
        Tenzro,
        network.clone(),
        host.clone(),
        consensus.clone(),
        Scale,
        &sync_config,
        &registry,
    );
    let sync = sync
        .await
        .map_err(not_started)?
        .inspect(|sync| sync.subscribe_to_port(&sync_port));
    let actors = [
        network.get_cell(),
        wal.get_cell(),
        host.get_cell(),
        consensus.get_cell(),
    ];
    actors
        .into_iter()
        .chain(sync.map(|sync| sync.get_cell()))
        .for_each(|actor| actor.link(supervisor.get_cell()));
    let has_network = setup.peers.is_some();
    let ending = tokio::spawn(ending(halted, supervision, has_network));
    Ok((
        Chain {
            store: setup.store.clone(),
            mempool,
            pace,
            publisher,
            has_network,
        },
        ending,
    ))
}

fn configs(setup: &Setup) -> Result<(ConsensusConfig, ValueSyncConfig), ConsensusError> {
    let p2p = setup
        .peers
        .as_ref()
        .map(|peers| peers.config(&setup.store.chain()))
        .transpose()?;
    let keeps_list = guest_list::is_kept(setup)?;
    let p2p = p2p.map(|p2p| P2pConfig {
        persistent_peers_only: keeps_list,
        ..p2p
    });
    let sync = ValueSyncConfig {
        enabled: p2p.is_some(),
        status_update_interval: Duration::from_secs(1),
        batch_size: 20,
        ..ValueSyncConfig::default()
    };
    Ok((
        ConsensusConfig {
            p2p: p2p.unwrap_or_default(),
            ..ConsensusConfig::default()
        },
        sync,
    ))
}

async fn spawn_network(
    setup: &Setup,
    config: &ConsensusConfig,
    sync: &ValueSyncConfig,
    registry: &SharedRegistry,
) -> Result<NetworkRef<Tenzro>, ConsensusError> {
    let Some(peers) = &setup.peers else {
        return Ok(Actor::spawn(None, LoneNetwork, ())
            .await
            .map_err(not_started)?
            .0);
    };
    // The engine caps a peer's proof of its validator key at 1 KB, which a hybrid one cannot meet. So none is sent.
    let identity = NetworkIdentity::new(
        "tenzro".into(),
        Keypair::ed25519_from_bytes(peers.seed).map_err(not_started)?,
        None,
    );
    spawn::spawn_network_actor(config, sync, identity, registry, Scale)
        .await
        .map_err(not_started)
}

async fn ending(
    mut halted: mpsc::Receiver<ConsensusError>,
    supervision: JoinHandle<()>,
    has_peers: bool,
) -> ConsensusError {
    let cause = tokio::select! {
        Some(cause) = halted.recv() => cause,
        _ = supervision => ConsensusError::Stopped,
    };
    if has_peers && matches!(cause, ConsensusError::State(StateError::UnknownProtocol(_))) {
        tokio::time::sleep(FAREWELL).await;
    }
    cause
}

fn not_started(error: impl std::fmt::Display) -> ConsensusError {
    ConsensusError::Start(format!("{error:#}"))
}
