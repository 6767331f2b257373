//! What a node's identity key does: it certifies and ends session keys, and retires the node.

use tenzro_audit::KeyNumber;
use tenzro_primitives::{Did, Height};

use super::{Context, Overlay, TransactionError};
use crate::{
    KeyCertificate,
    state::{Compromise, Node, Retirement, SessionKey, State, keys},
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
    let mut record = active_node(state, node)?;
    if !state
        .require(keys::Eras {})?
        .at(context.height)
        .admits(record.identity)
    {
        return Err(TransactionError::Barred(record.identity));
    }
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
        SessionKey {
            key,
            from,
            until,
            certified_at: context.time,
            compromise: None,
        },
    );
    Ok(())
}

/// A retired key's entries stay good: its range is cut at this block, never before.
pub(super) fn end_key(
    context: &Context,
    state: &mut Overlay<'_, impl State>,
    node: Did,
    number: KeyNumber,
    compromised_since: Option<Height>,
) -> Result<(), TransactionError> {
    // Otherwise whoever stole a retired identity could disown all that it ever signed.
    active_node(state, node)?;
    if compromised_since > Some(context.height) {
        return Err(TransactionError::FutureCompromise);
    }
    let before = state
        .get(keys::SessionKey { node, number })?
        .ok_or(TransactionError::NoKeyToEnd(number))?;
    let declared = compromised_since.map(|since| Compromise {
        since,
        declared: context.height,
    });
    let after = SessionKey {
        until: before.until.min(context.height),
        compromise: before.compromise.into_iter().chain(declared).min(),
        ..before.clone()
    };
    if after == before {
        return Err(TransactionError::NoKeyToEnd(number));
    }
    state.put(keys::SessionKey { node, number }, after);
    Ok(())
}

pub(super) fn retire(
    context: &Context,
    state: &mut Overlay<'_, impl State>,
    node: Did,
) -> Result<(), TransactionError> {
    let retirement = Some(Retirement {
        height: context.height,
        forced_by: None,
    });
    let record = Node {
        retirement,
        ..active_node(state, node)?
    };
    state.put(keys::Node { node }, record);
    Ok(())
}

pub(super) fn active_node(state: &impl State, node: Did) -> Result<Node, TransactionError> {
    let record = state
        .get(keys::Node { node })?
        .ok_or(TransactionError::UnknownNode(node))?;
    record
        .retirement
        .is_none()
        .then_some(record)
        .ok_or(TransactionError::Retired)
}
