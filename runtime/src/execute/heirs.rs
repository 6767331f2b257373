//! The money of a root that is revoked, and so can sign nothing.

use parity_scale_codec::Encode;
use tenzro_primitives::{Amount, Did, Digest};

use super::{
    Context, MoneyError, Overlay, TransactionError, accounts,
    payments::{self, Settlement},
};
use crate::state::{State, keys};

/// A slip here could not be mended by the root, so the heir has to be one that has shown its key.
pub(super) fn appoint(
    context: &Context,
    state: &mut Overlay<'_, impl State>,
    root: Did,
    heir: Did,
) -> Result<(), TransactionError> {
    context.require_version_2()?;
    if state.root(root)?.revoked.is_none() {
        return Err(MoneyError::NotRevoked(root).into());
    }
    let heir = accounts::living_holder(context, state, heir)?;
    if state.get(keys::Account { owner: heir })?.is_none()
        || state.get(keys::Stranger { root: heir })? == Some(true)
    {
        return Err(MoneyError::UnknownHeir(heir).into());
    }
    state.put(keys::Heir { root }, heir);
    Ok(())
}

/// Moves the balance to the heir that is appointed.
pub(super) fn pass_on(
    context: &Context,
    state: &mut Overlay<'_, impl State>,
    root: Did,
) -> Result<(), TransactionError> {
    let heir = state.require(keys::Heir { root })?;
    let amount = state
        .get(keys::Account { owner: root })?
        .unwrap_or_default()
        .balance;
    if amount == Amount(0) {
        return Ok(());
    }
    accounts::take(state, root, amount, |balance| {
        MoneyError::Funds(balance).into()
    })?;
    accounts::credit(state, heir, amount)?;
    let made = state
        .get(keys::Lists { subject: root })?
        .map_or(0, |lists| lists.payments);
    let settlement = Settlement {
        payment_id: payments::derived_id(context, Digest::of(&(root, made).encode())),
        payer: root,
        payee: heir,
        amount,
        reference: "the balance of a revoked root",
        evidence: None,
    };
    Ok(payments::list(context, state, settlement)?)
}
