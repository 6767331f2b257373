//! Which roots a passkey has belonged to. It derives from the blocks.

use std::sync::Arc;

use parity_scale_codec::Encode;
use tenzro_primitives::{Did, Digest};
use tenzro_runtime::state::{Changes, StateKey, StateValue};

use crate::{
    batch::Batch,
    column::Column,
    database::{Database, values},
    error::StoreError,
};

#[derive(Clone)]
pub struct Passkeys {
    pub(crate) database: Arc<Database>,
}

impl Passkeys {
    /// The roots that have ever listed the passkey with this id, or an RSA passkey whose credential id has this digest.
    pub fn roots(
        &self,
        id: Digest,
    ) -> Result<impl Iterator<Item = Result<Did, StoreError>>, StoreError> {
        Ok(values(self.database.scan(
            Column::Passkeys,
            id.as_bytes(),
            id.as_bytes(),
        )?))
    }
}

pub(crate) fn stage(batch: &mut Batch<'_>, changes: &Changes) -> Result<(), StoreError> {
    for change in changes {
        if let (StateKey::Root(key), StateValue::Root(record)) = change {
            for held in &record.passkeys {
                batch.put(
                    Column::Passkeys,
                    &(held.passkey.id(), key.root).encode(),
                    &key.root,
                )?;
                // The key of an RSA passkey cannot be had from its signature, so it is also found by its credential.
                if held.passkey.key.is_rsa() {
                    let row = (Digest::of(&held.passkey.credential_id), key.root).encode();
                    batch.put(Column::Passkeys, &row, &key.root)?;
                }
            }
        }
    }
    Ok(())
}
