//! Whether a transaction is its sender's.

use super::{Context, TransactionError};
use crate::{
    Action, Authorization, Transaction, TransactionId,
    state::{State, keys},
};

pub(super) fn authorize(
    context: &Context,
    state: &impl State,
    transaction: &Transaction,
) -> Result<TransactionId, TransactionError> {
    let sender = transaction.body.sender;
    let statement = context.chain.statement(&transaction.body);
    match (&transaction.body.action, &transaction.authorization) {
        (
            Action::PutTerms(_) | Action::CertifyKey(_),
            Authorization::Machine { key, signature },
        ) => {
            if key.did() != sender {
                return Err(TransactionError::NotTheSendersKey);
            }
            if !key.has_signed(&statement, signature) {
                return Err(TransactionError::MachineSignature);
            }
        }
        (Action::Commit(_), Authorization::SessionKey { key, signature }) => {
            let height = context.height;
            let record = state.get(keys::SessionKey {
                node: sender,
                number: *key,
            })?;
            let record = record.filter(|record| record.covers(height));
            let record = record.ok_or(TransactionError::KeyNotInForce { key: *key, height })?;
            record
                .key
                .verify(&statement, signature, context.rules.scheme_at(height))?;
        }
        _ => return Err(TransactionError::WrongKindOfKey),
    }
    Ok(TransactionId(statement.digest()))
}
