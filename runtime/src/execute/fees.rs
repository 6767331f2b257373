//! Balances, fees and the free quotas.
//!
//! The genesis bounds the supply and money only moves, so no sum here can overflow.

use tenzro_genesis::Quotas;
use tenzro_primitives::{Amount, Did, DidKind};

use super::{Context, Overlay, TransactionError};
use crate::{
    Action, Body, HaltKind, Payment,
    state::{Account, State, StateError, Usage, keys},
};

/// A free transaction counts once for each of these that it begins.
const QUOTA_UNIT_BYTES: usize = 64 << 10;

type Counter = fn(&mut Quotas) -> &mut u32;

/// Takes the transaction out of its sender's quota and returns true, or else takes its fee.
pub(super) fn charge(
    context: &Context,
    state: &mut Overlay<'_, impl State>,
    body: &Body,
    bytes: usize,
) -> Result<bool, TransactionError> {
    let (owner, counter) = (
        body.sender,
        counter(&body.action, &account(state, body.sender)?),
    );
    if let Some(counter) = counter
        && take_from_quota(context, state, owner, counter, bytes)?
    {
        return Ok(true);
    }
    let fee = Amount(context.rules.fee_per_byte.0.saturating_mul(bytes as u128));
    let account = account(state, owner)?;
    let balance = account.balance.checked_sub(fee).ok_or(match counter {
        Some(_) => TransactionError::OverQuota(fee),
        None => TransactionError::Fee {
            fee,
            balance: account.balance,
        },
    })?;
    state.put(keys::Account { owner }, Account { balance, ..account });
    state.put(
        keys::Fees {},
        Amount(state.require(keys::Fees {})?.0 + fee.0),
    );
    Ok(false)
}

pub(super) fn pay(
    state: &mut Overlay<'_, impl State>,
    owner: Did,
    payment: &Payment,
) -> Result<(), TransactionError> {
    // An agent has no key, so it could never spend.
    if payment.amount == Amount(0) || payment.to.kind() == DidKind::Agent {
        return Err(TransactionError::Payee);
    }
    let payer = account(state, owner)?;
    if payment.number != payer.payments {
        return Err(TransactionError::PaymentNumber {
            expected: payer.payments,
            found: payment.number,
        });
    }
    let balance = payer
        .balance
        .checked_sub(payment.amount)
        .ok_or(TransactionError::Funds(payer.balance))?;
    state.put(
        keys::Account { owner },
        Account {
            balance,
            payments: payer.payments + 1,
            ..payer
        },
    );
    let payee = account(state, payment.to)?;
    state.put(
        keys::Account { owner: payment.to },
        Account {
            balance: Amount(payee.balance.0 + payment.amount.0),
            ..payee
        },
    );
    Ok(())
}

fn account(state: &impl State, owner: Did) -> Result<Account, StateError> {
    Ok(state.get(keys::Account { owner })?.unwrap_or_default())
}

/// No stranger has a quota: only a registered node or a validator gets this far with their actions,
/// and each free act of a root undoes one that it paid for.
fn counter(action: &Action, sender: &Account) -> Option<Counter> {
    match action {
        Action::Commit(_) => Some(|quotas| &mut quotas.commits),
        Action::CertifyKey(_) | Action::EndKey { .. } | Action::RetireNode => {
            Some(|quotas| &mut quotas.keys)
        }
        Action::Propose(_) | Action::Vote { .. } => Some(|quotas| &mut quotas.votes),
        Action::Halt {
            kind: HaltKind::Quarantine | HaltKind::Revoke,
            ..
        }
        | Action::DropPasskey(_) => Some(|quotas| &mut quotas.halts),
        Action::RevokeRoot if sender.agents > 0 => Some(|quotas| &mut quotas.halts),
        Action::PutTerms(_)
        | Action::Pay(_)
        | Action::Halt { .. }
        | Action::RevokeRoot
        | Action::AddPasskey(_) => None,
    }
}

fn take_from_quota(
    context: &Context,
    state: &mut Overlay<'_, impl State>,
    sender: Did,
    counter: Counter,
    bytes: usize,
) -> Result<bool, StateError> {
    let minute = context.time.as_millis() / 60_000;
    let usage = state
        .get(keys::Usage { sender })?
        .filter(|usage| usage.minute == minute);
    let (mut used, mut allowed) = (
        usage.map(|usage| usage.used).unwrap_or_default(),
        context.rules.free_per_minute,
    );
    if *counter(&mut used) >= *counter(&mut allowed) {
        return Ok(false);
    }
    // The last one may overdraw, so that a small quota still lets a large commit through.
    *counter(&mut used) =
        counter(&mut used).saturating_add(bytes.div_ceil(QUOTA_UNIT_BYTES) as u32);
    state.put(keys::Usage { sender }, Usage { minute, used });
    Ok(true)
}
