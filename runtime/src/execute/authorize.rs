//! Whether a transaction is its sender's.

use tenzro_primitives::{Did, DidKind, RootSignature, Statement};

use super::{Context, MoneyError, Overlay, TransactionError, roots};
use crate::{
    Action, Authorization, TermsBreach, Transaction, TransactionId,
    state::{SignerError, State, keys},
};

pub(super) fn authorize(
    context: &Context,
    state: &mut Overlay<'_, impl State>,
    transaction: &Transaction,
) -> Result<TransactionId, TransactionError> {
    let sender = transaction.body.sender;
    let statement = context.chain.statement(&transaction.body);
    match (&transaction.body.action, &transaction.authorization) {
        (
            Action::Pay(_)
            | Action::OpenEscrow(_)
            | Action::TakeTask { .. }
            | Action::ReleaseEscrow { .. }
            | Action::ReleaseEscrowOpening(_)
            | Action::RefundEscrow { .. },
            Authorization::Root(signature),
        ) if sender.kind() == DidKind::Agent => {
            authorize_agent(context, state, sender, &statement, signature)?
        }
        // A node's identity may be bound to hardware, and must not hand its powers to a passkey or another key.
        (
            Action::CertifyKey(_)
            | Action::EndKey { .. }
            | Action::RetireNode
            | Action::JoinPool { .. }
            | Action::IntroducePeer(_),
            Authorization::Root(signature),
        ) if !matches!(signature, RootSignature::Machine { key, .. } if key.did() == sender) => {
            return Err(TransactionError::WrongKindOfKey);
        }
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
                roots::check_kind(context, passkey)?;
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
        (
            Action::Propose(_) | Action::Vote { .. } | Action::IntroducePeer(_),
            Authorization::Validator { signature },
        ) => {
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

fn authorize_agent(
    context: &Context,
    state: &impl State,
    agent: Did,
    statement: &Statement,
    signature: &RootSignature,
) -> Result<(), TransactionError> {
    let terms = state
        .current_terms(agent)?
        .ok_or(MoneyError::UnknownAgent(agent))?
        .terms;
    if !matches!(signature, RootSignature::Machine { key, .. } if terms.keys.contains(key)) {
        return Err(SignerError::NotItsKey(agent).into());
    }
    signature.check(statement).map_err(SignerError::from)?;
    match state.halt(&terms)? {
        Some(halt) => Err(MoneyError::Halted(halt).into()),
        None if terms.has_expired(context.time) => {
            Err(MoneyError::Terms(TermsBreach::Expired).into())
        }
        None => Ok(()),
    }
}
