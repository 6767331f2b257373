//! A node's identity certifies its session keys.

use tenzro_audit::KeyNumber;
use tenzro_primitives::Did;

use super::{Context, Overlay, TransactionError};
use crate::{
    KeyCertificate,
    state::{SessionKey, State, keys},
};

pub(super) fn certify_key(
    context: &Context,
    state: &mut Overlay<'_, impl State>,
    node: Did,
    certificate: &KeyCertificate,
) -> Result<(), TransactionError> {
    let KeyCertificate {
        number,
        key,
        from,
        until,
    } = certificate.clone();
    let mut record = state
        .get(keys::Node { node })?
        .ok_or(TransactionError::UnknownNode(node))?;
    let expected = KeyNumber(record.session_keys);
    if number != expected {
        return Err(TransactionError::KeyNumber {
            expected,
            found: number,
        });
    }
    if !key.is_well_formed() {
        return Err(TransactionError::MalformedKey);
    }
    let span = context.rules.key_span_blocks;
    if until < from
        || until < context.height
        || until >= from.plus(span)
        || from > context.height.plus(span)
    {
        return Err(TransactionError::KeyRange { span });
    }
    record.session_keys += 1;
    state.put(keys::Node { node }, record);
    state.put(
        keys::SessionKey { node, number },
        SessionKey { key, from, until },
    );
    Ok(())
}
