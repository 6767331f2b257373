//! Whether a pack has the same past of keys and nodes as a checkpoint. Each record says in which block it changed.

use tenzro_audit::KeyNumber;
use tenzro_primitives::{Did, Height};
use tenzro_runtime::state::{Compromise, HeldPasskey, Root, State, keys};

use super::Proven;

/// `old` is the record as of `block`.
pub(super) fn root_continues(did: Did, old: &Root, new: &Root, block: Height) -> bool {
    let mut then = new.clone();
    then.revoked.take_if(|revoked| revoked.height > block);
    then.keys.retain(|held| held.added <= block);
    then.key_endings.retain(|ending| ending.height <= block);
    then.passkeys.retain(|held| held.added <= block);
    for held in &mut then.passkeys {
        held.dropped.take_if(|dropped| *dropped > block);
    }
    // The passkey of the DID is listed only once it has signed a transaction, and then from the genesis on.
    if old.passkeys.is_empty() {
        let is_of_did = |held: &HeldPasskey| held.passkey.did() == did && held.dropped.is_none();
        then.passkeys.retain(|held| !is_of_did(held));
    }
    then == *old
}

/// A node that is not enrolled in the checkpoint has no past.
pub(super) fn node_continues(node: Did, checkpoint: &Proven, pack: &Proven) -> bool {
    let block = checkpoint.header().height;
    let [old, new] =
        [checkpoint, pack].map(|file| file.subjects.nodes.get(&node).and_then(Option::as_ref));
    let Some(old) = old else {
        return true;
    };
    let key_continues = |number| {
        let [old, new] = [checkpoint, pack].map(|file| {
            file.state
                .require(keys::SessionKey {
                    node,
                    number: KeyNumber(number),
                })
                .ok()
        });
        old.zip(new).is_some_and(|(old, new)| {
            old.key == new.key && compromise_continues(old.compromise, new.compromise, block)
        })
    };
    new.is_some_and(|new| {
        new.identity == old.identity
            && new.closed_through >= old.closed_through
            && new
                .retirement
                .filter(|retirement| retirement.height <= block)
                == old.retirement
            && compromise_continues(old.compromise, new.compromise, block)
            && (0..old.session_keys).all(key_continues)
    })
}

/// A later declaration can only reach further back.
fn compromise_continues(old: Option<Compromise>, new: Option<Compromise>, block: Height) -> bool {
    new == old
        || new
            .is_some_and(|new| new.declared > block && old.is_none_or(|old| new.since < old.since))
}
