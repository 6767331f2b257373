//! What a node of a network puts on chain about itself, once it is enrolled: its peer key, and its place in a pool.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use tenzro_cli::remote::SIGNATURE_LIFE;
use tenzro_identity::{MachineSigner, SoftwareKey};
use tenzro_primitives::Digest;
use tenzro_runtime::{
    Action, Membership,
    state::{Peer, State, keys},
};

use super::{node::Node, watch::Problem};

const RETRY_PAUSE: Duration = Duration::from_secs(2);

pub async fn declare(
    node: Arc<Node>,
    identity: Arc<dyn MachineSigner>,
    peer_key: Digest,
    problem: Problem,
) {
    node.chain.caught_up().await;
    let mut tip = node.store.watch_tip();
    loop {
        match declare_what_lacks(&node, &*identity, peer_key).await {
            Ok(true) => return *problem.lock() = None,
            Ok(false) => {}
            Err(error) => *problem.lock() = Some(format!("{error:#}")),
        }
        _ = tokio::time::timeout(RETRY_PAUSE, tip.changed()).await;
    }
}

/// False while the chain cannot take it yet.
async fn declare_what_lacks(
    node: &Node,
    identity: &dyn MachineSigner,
    peer_key: Digest,
) -> Result<bool> {
    let state = node.store.latest_state();
    let is_active = state
        .get(keys::Node { node: node.did })?
        .is_some_and(|record| record.retirement.is_none());
    if !is_active || state.require(keys::Rules {})?.protocol_version < 2 {
        return Ok(false);
    }

    let mut actions = Vec::new();
    if let Some(pool) = node
        .company
        .pool
        .as_ref()
        .filter(|pool| !pool.members.has_joined())
    {
        let statement = node.store.chain().statement(&Membership {
            pool: pool.name,
            node: node.did,
        });
        let voucher = SoftwareKey::load(&node.data_dir.pool_key())?.sign_as_root(&statement)?;
        actions.push(Action::JoinPool {
            pool: pool.name,
            voucher,
        });
    }
    let peer = Peer {
        node: node.did,
        key: peer_key,
    };
    if !state
        .get(keys::Peers {})?
        .unwrap_or_default()
        .contains(&peer)
    {
        actions.push(Action::IntroducePeer(peer));
    }

    for action in actions {
        let valid_until = node.clock.now().plus(SIGNATURE_LIFE);
        let transaction = tokio::task::block_in_place(|| {
            identity.transaction(&node.store.chain(), action, valid_until)
        })?;
        node.chain.submit(transaction).await?;
    }
    Ok(true)
}
