//! Balances. An agent or a device has none of its own: it uses its root's or its owner's.
//!
//! The genesis bounds the supply and money only moves, so no balance can overflow.

use tenzro_primitives::{Amount, Did, DidKind};

use super::{Context, MoneyError, Overlay, TransactionError};
use crate::state::{Account, Outlay, State, StateError, keys};

/// Bounds an agent's traffic also where fees are nothing.
pub(super) const MAX_AGENT_BYTES_A_DAY: u64 = 1 << 20;
const HOUR_MS: u64 = 3_600_000;
/// Past this many heirs of heirs, the money waits for the validators to name another.
const MAX_HEIRS: usize = 16;

/// What an agent costs its root.
pub(super) enum Expense {
    Payment(Amount),
    Fee { fee: Amount, bytes: u64 },
}

/// Whose balance it uses.
pub(super) fn holder(state: &impl State, party: Did) -> Result<Did, TransactionError> {
    Ok(match party.kind() {
        DidKind::Agent => {
            state
                .current_terms(party)?
                .ok_or(MoneyError::UnknownAgent(party))?
                .terms
                .root_did
        }
        _ => state
            .get(keys::Device { device: party })?
            .map_or(party, |device| device.owner),
    })
}

/// The same, unless the money would be lost there.
pub(super) fn living_holder(
    context: &Context,
    state: &impl State,
    payee: Did,
) -> Result<Did, TransactionError> {
    let holder = holder(state, payee)?;
    if state.root(holder)?.revoked.is_some() {
        return Err(MoneyError::RevokedPayee(holder).into());
    }
    if context.guards_money() && cannot_spend(state, holder)? {
        return Err(MoneyError::NotARoot(holder).into());
    }
    Ok(holder)
}

/// A node's key can be a root's too, which its agents show.
fn cannot_spend(state: &impl State, holder: Did) -> Result<bool, StateError> {
    let has_agents = state
        .get(keys::Account { owner: holder })?
        .is_some_and(|account| account.agents > 0);
    Ok(holder.kind() == DidKind::Validator
        || (!has_agents && state.get(keys::Node { node: holder })?.is_some()))
}

/// Money goes back to where it came from, or on to the heir of that.
pub(super) fn give_back(
    state: &mut Overlay<'_, impl State>,
    payer: Did,
    amount: Amount,
) -> Result<(), TransactionError> {
    let mut root = holder(state, payer)?;
    for _ in 0..MAX_HEIRS {
        match state.get(keys::Heir { root })? {
            Some(heir) => root = heir,
            None => break,
        }
    }
    credit(state, root, amount)
}

pub(super) fn credit(
    state: &mut Overlay<'_, impl State>,
    owner: Did,
    amount: Amount,
) -> Result<(), TransactionError> {
    let account = state.get(keys::Account { owner })?.unwrap_or_default();
    state.put(
        keys::Account { owner },
        Account {
            balance: Amount(account.balance.0 + amount.0),
            ..account
        },
    );
    Ok(())
}

/// `lack` makes the error of the balance that is too small.
pub(super) fn debit(
    state: &mut Overlay<'_, impl State>,
    sender: Did,
    amount: Amount,
    lack: impl FnOnce(Amount) -> TransactionError,
) -> Result<(), TransactionError> {
    take(state, holder(state, sender)?, amount, lack)
}

pub(super) fn take(
    state: &mut Overlay<'_, impl State>,
    owner: Did,
    amount: Amount,
    lack: impl FnOnce(Amount) -> TransactionError,
) -> Result<(), TransactionError> {
    let account = state.get(keys::Account { owner })?.unwrap_or_default();
    let balance = account
        .balance
        .checked_sub(amount)
        .ok_or_else(|| lack(account.balance))?;
    state.put(keys::Account { owner }, Account { balance, ..account });
    Ok(())
}

/// Holds an agent to its limits. Any other sender has none.
pub(super) fn note_outlay(
    context: &Context,
    state: &mut Overlay<'_, impl State>,
    agent: Did,
    expense: Expense,
) -> Result<(), TransactionError> {
    if agent.kind() != DidKind::Agent {
        return Ok(());
    }
    let limits = state
        .current_terms(agent)?
        .and_then(|record| record.terms.spending)
        .ok_or(MoneyError::MayNotSpend)?;
    let hour = context.time.as_millis() / HOUR_MS;
    let mut hours = state.get(keys::Spent { agent })?.unwrap_or_default();
    // With the hour that began before it, this covers any 24 hours.
    hours.retain(|outlay| outlay.hour + 24 >= hour);
    let left = hours.iter().fold(limits.per_day.0, |left, outlay| {
        left.saturating_sub(outlay.amount.0)
    });
    let (amount, bytes) = match expense {
        Expense::Payment(amount) if amount > limits.per_payment => {
            return Err(MoneyError::PerPayment(limits.per_payment).into());
        }
        Expense::Payment(amount) if amount.0 > left => {
            return Err(MoneyError::PerDay(Amount(left)).into());
        }
        Expense::Payment(amount) => (amount, 0),
        Expense::Fee { bytes, .. } if !context.guards_money() => (Amount(0), bytes),
        Expense::Fee { fee, .. } if fee.0 > left => {
            return Err(MoneyError::FeePerDay {
                fee,
                left: Amount(left),
            }
            .into());
        }
        Expense::Fee { fee, bytes } => (fee, bytes),
    };
    if hours.iter().map(|outlay| outlay.bytes).sum::<u64>() + bytes > MAX_AGENT_BYTES_A_DAY {
        return Err(MoneyError::Traffic.into());
    }
    let before = hours.pop_if(|last| last.hour == hour).unwrap_or_default();
    hours.push(Outlay {
        hour,
        amount: Amount(before.amount.0 + amount.0),
        bytes: before.bytes + bytes,
    });
    state.put(keys::Spent { agent }, hours);
    Ok(())
}
