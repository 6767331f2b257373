//! Payments, and the list of them that each payer has.

use parity_scale_codec::Encode;
use tenzro_primitives::{Amount, Did, Digest, Tagged};

use super::{
    Context, MoneyError, Overlay, TransactionError,
    accounts::{self, Expense},
    strangers,
};
use crate::{
    Payment,
    state::{PaymentPlace, PaymentRecord, State, StateError, keys},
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

#[derive(Encode)]
struct Cause(Digest);

impl Tagged for Cause {
    const TAG: &'static str = "tenzro/derived-payment-id/1";
}

pub(super) fn pay(
    context: &Context,
    state: &mut Overlay<'_, impl State>,
    payer: Did,
    payment: &Payment,
) -> Result<(), TransactionError> {
    let payment_id = payment.id(&context.chain, payer);
    let Payment {
        to: payee,
        amount,
        reference,
        ..
    } = payment;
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
    accounts::note_outlay(context, state, payer, Expense::Payment(amount))?;
    accounts::debit(state, payer, amount, |balance| {
        MoneyError::Funds(balance).into()
    })
}

pub(super) fn settle(
    context: &Context,
    state: &mut Overlay<'_, impl State>,
    settlement: Settlement<'_>,
) -> Result<(), TransactionError> {
    let holder = accounts::living_holder(context, state, settlement.payee)?;
    strangers::note_payment(context, state, holder, settlement.payment_id)?;
    accounts::credit(state, holder, settlement.amount)?;
    Ok(list(context, state, settlement)?)
}

/// Of a payment that the chain makes by itself. No sender can choose it.
pub(super) fn derived_id(context: &Context, cause: Digest) -> Digest {
    context.chain.statement(&Cause(cause)).digest()
}

/// Adds money that has arrived to its payer's list.
pub(super) fn list(
    context: &Context,
    state: &mut Overlay<'_, impl State>,
    settlement: Settlement<'_>,
) -> Result<(), StateError> {
    let Settlement {
        payment_id,
        payer,
        payee,
        amount,
        reference,
        evidence,
    } = settlement;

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
