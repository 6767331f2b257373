//! What a root does beside setting Terms: it halts agents, keeps its passkeys, and revokes itself.

use tenzro_primitives::{Did, DidKind, Digest, Height, MachineKey, Passkey};

use super::{Context, Overlay, TransactionError};
use crate::{
    HaltKind,
    state::{HaltRecord, Halts, HeldKey, HeldPasskey, State, StateError, keys},
};

/// With those that were dropped. All are in each pack of the root's agents.
const MAX_PASSKEYS: usize = 64;
const MAX_KEYS: usize = 256;

pub(super) fn halt(
    context: &Context,
    state: &mut Overlay<'_, impl State>,
    root: Did,
    agent: Did,
    number: u32,
    kind: HaltKind,
) -> Result<(), TransactionError> {
    if state
        .current_terms(agent)?
        .is_none_or(|record| record.terms.root_did != root)
    {
        return Err(TransactionError::NotTheRoot);
    }
    let expected = state.require(keys::Lists { subject: agent })?.halts;
    if number != expected {
        return Err(TransactionError::HaltNumber {
            expected,
            found: number,
        });
    }
    let has_changed = change_halts(context, state, agent, None, |halts| match kind {
        HaltKind::Quarantine => halts.quarantined_by_root = true,
        HaltKind::LiftQuarantine => halts.quarantined_by_root = false,
        HaltKind::Revoke => halts.revoked = true,
    })?;
    has_changed
        .then_some(())
        .ok_or(TransactionError::HaltWithoutEffect)
}

/// False if it changes nothing. Nothing changes for a revoked agent.
pub(super) fn change_halts(
    context: &Context,
    state: &mut Overlay<'_, impl State>,
    agent: Did,
    decision: Option<u32>,
    edit: impl FnOnce(&mut Halts),
) -> Result<bool, StateError> {
    let before = state.halts(agent)?;
    let mut after = before;
    edit(&mut after);
    if before.revoked || after == before {
        return Ok(false);
    }
    let mut lists = state.require(keys::Lists { subject: agent })?;
    state.put(
        keys::Halt {
            agent,
            index: lists.halts,
        },
        HaltRecord {
            at: context.moment(),
            decision,
            after,
        },
    );
    lists.halts += 1;
    state.put(keys::Lists { subject: agent }, lists);
    Ok(true)
}

pub(super) fn revoke(
    context: &Context,
    state: &mut Overlay<'_, impl State>,
    root: Did,
) -> Result<(), TransactionError> {
    let mut record = state.root(root)?;
    record.revoked = Some(context.moment());
    state.put(keys::Root { root }, record);
    Ok(())
}

/// Validators of protocol version 1 cannot read an RSA key.
pub(super) fn check_kind(context: &Context, passkey: &Passkey) -> Result<(), TransactionError> {
    if passkey.key.is_rsa() {
        context.require_version_2()?;
    }
    Ok(())
}

/// A root's first passkey is only in its DID until the root signs a transaction.
pub(super) fn note_first_passkey(
    state: &mut Overlay<'_, impl State>,
    root: Did,
    passkey: &Passkey,
) -> Result<(), StateError> {
    let mut record = state.root(root)?;
    if record.passkeys.is_empty() {
        record.passkeys.push(HeldPasskey {
            passkey: passkey.clone(),
            added: Height::GENESIS,
            dropped: None,
        });
        state.put(keys::Root { root }, record);
    }
    Ok(())
}

/// One that was dropped cannot come back, so this transaction holds once.
pub(super) fn add_passkey(
    context: &Context,
    state: &mut Overlay<'_, impl State>,
    root: Did,
    passkey: &Passkey,
) -> Result<(), TransactionError> {
    check_kind(context, passkey)?;
    let mut record = state.root(root)?;
    let is_new = record
        .passkeys
        .iter()
        .all(|held| held.passkey.key != passkey.key);
    if !passkey.is_well_formed() || !is_new || record.passkeys.len() >= MAX_PASSKEYS {
        return Err(TransactionError::NewPasskey(MAX_PASSKEYS));
    }
    record.passkeys.push(HeldPasskey {
        passkey: passkey.clone(),
        added: context.height,
        dropped: None,
    });
    state.put(keys::Root { root }, record);
    Ok(())
}

pub(super) fn drop_passkey(
    context: &Context,
    state: &mut Overlay<'_, impl State>,
    root: Did,
    id: Digest,
) -> Result<(), TransactionError> {
    let mut record = state.root(root)?;
    let has_another =
        root.kind() == DidKind::Machine || record.passkeys_at(context.height).count() > 1;
    let held = record
        .passkeys
        .iter_mut()
        .find(|held| held.dropped.is_none() && held.passkey.id() == id);
    held.filter(|_| has_another)
        .ok_or(TransactionError::DropPasskey)?
        .dropped = Some(context.height);
    if context.require_version_2().is_ok() {
        record.key_endings.push(context.moment());
    }
    state.put(keys::Root { root }, record);
    Ok(())
}

/// No key can come back, so this transaction holds once.
pub(super) fn rotate_key(
    context: &Context,
    state: &mut Overlay<'_, impl State>,
    root: Did,
    key: &MachineKey,
) -> Result<(), TransactionError> {
    context.require_version_2()?;
    if root.kind() != DidKind::Machine || state.get(keys::Node { node: root })?.is_some() {
        return Err(TransactionError::WrongKindOfKey);
    }
    let mut record = state.root(root)?;
    let is_new = key.did() != root && record.keys.iter().all(|held| held.key != *key);
    if !is_new || record.keys.len() >= MAX_KEYS {
        return Err(TransactionError::NewKey(MAX_KEYS));
    }
    record.keys.push(HeldKey {
        key: key.clone(),
        added: context.height,
    });
    record.key_endings.push(context.moment());
    state.put(keys::Root { root }, record);
    Ok(())
}
