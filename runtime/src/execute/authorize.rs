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
            Action::PutTerms(_)
            | Action::CertifyKey(_)
            | Action::EndKey { .. }
            | Action::RetireNode
            | Action::Pay(_),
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
