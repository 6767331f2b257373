//! Payments, and the list of them that each payer has.

use tenzro_primitives::{Amount, Did, Digest};

use super::{Context, MoneyError, Overlay, TransactionError, accounts};
use crate::{
    Payment,
    state::{PaymentPlace, PaymentRecord, State, keys},
};

pub(super) const MAX_REFERENCE_BYTES: usize = 256;

/// Money that has left its payer.
pub(super) struct Settlement<'a> {
    pub(super) payment_id: Digest,
    pub(super) payer: Did,
    pub(super) payee: Did,
    pub(super) amount: Amount,
    pub(super) reference: &'a str,
    pub(super) evidence: Option<Digest>,
}

pub(super) fn pay(
    context: &Context,
    state: &mut Overlay<'_, impl State>,
    payer: Did,
    payment: &Payment,
) -> Result<(), TransactionError> {
    let (
        payment_id,
        Payment {
            to: payee,
            amount,
            reference,
            ..
        },
    ) = (payment.id(&context.chain, payer), payment);
    if state.get(keys::Payment { payment_id })?.is_some() {
        return Err(MoneyError::NumberUsed(payment_id).into());
    }
    withdraw(context, state, payer, *amount, reference)?;
    settle(
        context,
        state,
        Settlement {
            payment_id,
            payer,
            payee: *payee,
            amount: *amount,
            reference,
            evidence: None,
        },
    )
}

pub(super) fn withdraw(
    context: &Context,
    state: &mut Overlay<'_, impl State>,
    payer: Did,
    amount: Amount,
    reference: &str,
) -> Result<(), TransactionError> {
    if amount == Amount(0) {
        return Err(MoneyError::Nothing.into());
    } else if reference.len() > MAX_REFERENCE_BYTES {
        return Err(MoneyError::LongReference.into());
    }
    accounts::note_outlay(context, state, payer, amount, 0)?;
    accounts::debit(state, payer, amount, |balance| {
        MoneyError::Funds(balance).into()
    })
}

pub(super) fn settle(
    context: &Context,
    state: &mut Overlay<'_, impl State>,
    settlement: Settlement<'_>,
) -> Result<(), TransactionError> {
    let Settlement {
        payment_id,
        payer,
        payee,
        amount,
        reference,
        evidence,
    } = settlement;
    accounts::credit(state, accounts::living_holder(state, payee)?, amount)?;
    let (subject, mut lists) = (
        payer,
        state
            .get(keys::Lists { subject: payer })?
            .unwrap_or_default(),
    );
    let index = lists.payments;
    let previous = match index.checked_sub(1) {
        Some(index) => context
            .chain
            .statement(&state.require(keys::SubjectPayment { subject, index })?)
            .digest(),
        None => Digest::ZERO,
    };
    lists.payments += 1;
    state.put(keys::Lists { subject }, lists);
    state.put(keys::Payment { payment_id }, PaymentPlace { payer, index });
    state.put(
        keys::SubjectPayment { subject, index },
        PaymentRecord {
            payment_id,
            payer,
            payee,
            amount,
            reference: reference.into(),
            evidence,
            previous,
            height: context.height,
            time: context.time,
        },
    );
    Ok(())
}
