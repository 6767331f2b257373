//! Whether a transaction is its sender's.

use tenzro_primitives::RootSignature;

use super::{Context, Overlay, TransactionError, roots};
use crate::{
    Action, Authorization, Transaction, TransactionId,
    state::{State, keys},
};

pub(super) fn authorize(
    context: &Context,
    state: &mut Overlay<'_, impl State>,
    transaction: &Transaction,
) -> Result<TransactionId, TransactionError> {
    let sender = transaction.body.sender;
    let statement = context.chain.statement(&transaction.body);
    match (&transaction.body.action, &transaction.authorization) {
        (action, Authorization::Root(signature))
            if !matches!(
                action,
                Action::Commit(_) | Action::Propose(_) | Action::Vote { .. }
            ) =>
        {
            state
                .root(sender)?
                .check(sender, &statement, signature, context.height)?;
            if let RootSignature::Passkey { passkey, .. } = signature {
                roots::note_first_passkey(state, sender, passkey)?;
            }
        }
        (Action::Commit(_), Authorization::SessionKey { key, signature }) => {
            let height = context.height;
            let record = state.get(keys::SessionKey {
                node: sender,
                number: *key,
            })?;
            let record =
                record.filter(|record| record.covers(height) && record.compromise.is_none());
            let record = record.ok_or(TransactionError::KeyNotInForce { key: *key, height })?;
            record
                .key
                .verify(&statement, signature, context.committee.scheme)?;
        }
        (Action::Propose(_) | Action::Vote { .. }, Authorization::Validator { signature }) => {
            let member = context
                .committee
                .member(sender)
                .ok_or(TransactionError::NotInCommittee(sender))?;
            member
                .key
                .verify(&statement, signature, context.committee.scheme)?;
        }
        _ => return Err(TransactionError::WrongKindOfKey),
    }
    Ok(TransactionId(statement.digest()))
}
