//! Payments to a root that the chain has never heard of.
//!
//! A new root is funded that way, and a mistyped DID looks the same. So the money is the payee's at once, and goes back
//! if the payee has signed nothing after [`CLAIM_TIME`]. It cannot have spent any without signing.

use std::time::Duration;

use tenzro_primitives::{Did, Digest};

use super::{
    Context, MoneyError, Overlay, TransactionError, accounts, agenda,
    payments::{self, Settlement},
};
use crate::state::{Due, Errand, State, StateError, keys};

pub const CLAIM_TIME: Duration = Duration::from_secs(30 * 24 * 3600);

/// Before the money arrives.
pub(super) fn note_payment(
    context: &Context,
    state: &mut Overlay<'_, impl State>,
    root: Did,
    payment_id: Digest,
) -> Result<(), StateError> {
    let is_known = state.get(keys::Account { owner: root })?.is_some()
        || state.get(keys::Root { root })?.is_some();
    if context.guards_money() && state.get(keys::Stranger { root })?.unwrap_or(!is_known) {
        state.put(keys::Stranger { root }, true);
        agenda::schedule(
            state,
            Due {
                after: context.time.plus(CLAIM_TIME),
                errand: Errand::ReturnPayment(payment_id),
            },
        )?;
    }
    Ok(())
}

/// Returns whether the sender was a stranger until now.
pub(super) fn note_signature(
    state: &mut Overlay<'_, impl State>,
    root: Did,
) -> Result<bool, StateError> {
    let was_stranger = state.get(keys::Stranger { root })? == Some(true);
    if was_stranger {
        state.put(keys::Stranger { root }, false);
    }
    Ok(was_stranger)
}

/// It is a payment too, so that the payee's list shows it.
pub(super) fn return_payment(
    context: &Context,
    state: &mut Overlay<'_, impl State>,
    payment_id: Digest,
) -> Result<(), TransactionError> {
    let place = state.require(keys::Payment { payment_id })?;
    let payment = state.require(keys::SubjectPayment {
        subject: place.payer,
        index: place.index,
    })?;
    if state.get(keys::Stranger {
        root: payment.payee,
    })? != Some(true)
    {
        return Ok(());
    }
    accounts::take(state, payment.payee, payment.amount, |balance| {
        MoneyError::Funds(balance).into()
    })?;
    accounts::give_back(state, payment.payer, payment.amount)?;
    let settlement = Settlement {
        payment_id: payments::derived_id(context, payment_id),
        payer: payment.payee,
        payee: payment.payer,
        amount: payment.amount,
        reference: &format!("unclaimed: {payment_id}"),
        evidence: None,
    };
    Ok(payments::list(context, state, settlement)?)
}
