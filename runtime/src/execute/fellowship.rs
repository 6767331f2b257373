//! Which nodes belong together: the members of a pool, and the peers of the network.

use tenzro_primitives::{Did, DidKind, RootSignature};

use super::{Context, TransactionError, nodes::active_node, overlay::Overlay};
use crate::{
    Membership,
    state::{NamedNode, Peer, Pool, SignerError, State, keys},
};

/// Each adds its registration to every pack of the pool's agents.
const MAX_MEMBERS_EVER: usize = 1024;
const MAX_PEERS: usize = 4096;

pub(super) fn join_pool(
    context: &Context,
    state: &mut Overlay<'_, impl State>,
    node: Did,
    pool: Did,
    voucher: &RootSignature,
) -> Result<(), TransactionError> {
    context.require_version_2()?;
    active_node(state, node)?;
    let RootSignature::Machine { key, .. } = voucher else {
        return Err(TransactionError::WrongKindOfKey);
    };
    if !pool.is_pool() {
        return Err(TransactionError::UnknownPool(pool));
    }
    voucher
        .check(&context.chain.statement(&Membership { pool, node }))
        .map_err(SignerError::from)?;

    let mut record = state.get(keys::Pool { pool })?.unwrap_or(Pool {
        keeper: key.did(),
        members: Vec::new(),
    });
    if record.keeper != key.did() {
        return Err(TransactionError::ForeignPool(pool));
    }
    if record.has(node) || record.members.len() == MAX_MEMBERS_EVER {
        return Err(TransactionError::Membership(MAX_MEMBERS_EVER));
    }
    record.members.push(NamedNode {
        node,
        since: context.time,
    });
    state.put(keys::Pool { pool }, record);
    Ok(())
}

/// A validator can pass on all that peers hear, so its word is enough.
pub(super) fn introduce_peer(
    context: &Context,
    state: &mut Overlay<'_, impl State>,
    sender: Did,
    peer: Peer,
) -> Result<(), TransactionError> {
    context.require_version_2()?;
    let is_validator = sender.kind() == DidKind::Validator;
    if !is_validator {
        active_node(state, sender)?;
    }

    let mut peers = state.get(keys::Peers {})?.unwrap_or_default();
    let is_allowed = (is_validator || sender == peer.node) && !peers.contains(&peer);
    peers.retain(|known| known.node != peer.node);
    if !is_allowed || peers.len() == MAX_PEERS {
        return Err(TransactionError::Introduction(MAX_PEERS));
    }
    peers.push(peer);
    state.put(keys::Peers {}, peers);
    Ok(())
}
