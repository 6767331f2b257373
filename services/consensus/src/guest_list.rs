//! Which peers may connect: those that the node dials, the committee, and the nodes that are introduced on chain.
//!
//! A peer is known by the Ed25519 leg of its validator key.

use std::{collections::HashSet, sync::Arc};

use malachite::app::engine::network::{NetworkMsg, NetworkRef};
use malachite_network::{Multiaddr, PersistentPeersOp};
use tenzro_runtime::state::{State, StateError, keys};
use tenzro_store::Store;

use crate::{Setup, context::Tenzro};

/// Under protocol version 1 no node can be introduced.
pub(crate) fn is_kept(setup: &Setup) -> Result<bool, StateError> {
    let version = setup
        .store
        .latest_state()
        .require(keys::Rules {})?
        .protocol_version;
    Ok(version >= 2
        && setup
            .peers
            .as_ref()
            .is_some_and(|peers| !peers.allows_strangers))
}

pub(crate) async fn follow_chain(store: Arc<Store>, network: NetworkRef<Tenzro>) {
    let mut tip = store.watch_tip();
    let mut listed = HashSet::new();
    loop {
        // State that cannot be read stops the chain, and is reported there.
        if let Ok(guests) = guests(&store.latest_state()) {
            let added = guests
                .difference(&listed)
                .cloned()
                .map(PersistentPeersOp::Add);
            let removed = listed
                .difference(&guests)
                .cloned()
                .map(PersistentPeersOp::Remove);
            for change in added.chain(removed).collect::<Vec<_>>() {
                _ = network
                    .call(
                        |reply| NetworkMsg::UpdatePersistentPeers(change, reply),
                        None,
                    )
                    .await;
            }
            listed = guests;
        }
        if tip.changed().await.is_err() {
            return;
        }
    }
}

fn guests(state: &impl State) -> Result<HashSet<Multiaddr>, StateError> {
    let committee = state.require(keys::Committee {})?;
    let mut guests: Vec<[u8; 32]> = committee
        .members
        .iter()
        .map(|member| member.key.legs().0)
        .collect();
    for peer in state.get(keys::Peers {})?.unwrap_or_default() {
        let is_retired = state
            .get(keys::Node { node: peer.node })?
            .is_some_and(|node| node.retirement.is_some());
        guests.extend((!is_retired).then_some(*peer.key.as_bytes()));
    }
    Ok(guests.iter().filter_map(address_of).collect())
}

fn address_of(key: &[u8; 32]) -> Option<Multiaddr> {
    let key = libp2p_identity::ed25519::PublicKey::try_from_bytes(key).ok()?;
    format!(
        "/p2p/{}",
        libp2p_identity::PublicKey::from(key).to_peer_id()
    )
    .parse()
    .ok()
}
