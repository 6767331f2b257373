//! Fees and the free quotas.

use tenzro_genesis::Quotas;
use tenzro_primitives::{Amount, Did};

use super::{
    Context, Overlay, TransactionError,
    accounts::{self, Expense},
};
use crate::{
    Action, Body, HaltKind,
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
    let owner = body.sender;
    let counter = counter(&body.action, &account(state, body.sender)?);
    if let Some(counter) = counter
        && take_from_quota(context, state, owner, counter, bytes)?
    {
        return Ok(true);
    }
    let fee = Amount(context.rules.fee_per_byte.0.saturating_mul(bytes as u128));
    accounts::note_outlay(
        context,
        state,
        owner,
        Expense::Fee {
            fee,
            bytes: bytes as u64,
        },
    )?;
    accounts::debit(state, owner, fee, |balance| match counter {
        Some(_) => TransactionError::OverQuota(fee),
        None => TransactionError::Fee { fee, balance },
    })?;
    state.put(
        keys::Fees {},
        Amount(state.require(keys::Fees {})?.0 + fee.0),
    );
    Ok(false)
}

fn account(state: &impl State, owner: Did) -> Result<Account, StateError> {
    Ok(state.get(keys::Account { owner })?.unwrap_or_default())
}

/// No stranger has a quota: only a registered node or a validator gets this far with their actions,
/// and each free act of a root undoes one that it paid for, or answers a payment to it.
fn counter(action: &Action, sender: &Account) -> Option<Counter> {
    match action {
        Action::Commit(_) => Some(|quotas| &mut quotas.commits),
        Action::CertifyKey(_)
        | Action::EndKey { .. }
        | Action::RetireNode
        | Action::JoinPool { .. }
        | Action::IntroducePeer(_) => Some(|quotas| &mut quotas.keys),
        Action::Propose(_) | Action::Vote { .. } => Some(|quotas| &mut quotas.votes),
        Action::Halt {
            kind: HaltKind::Quarantine | HaltKind::Revoke,
            ..
        }
        | Action::DropPasskey(_)
        | Action::Claim
        | Action::RevokeDevice(_) => Some(|quotas| &mut quotas.halts),
        Action::RevokeRoot | Action::RevokeRootFor(_) if sender.agents > 0 => {
            Some(|quotas| &mut quotas.halts)
        }
        Action::PutTerms(_)
        | Action::Pay(_)
        | Action::OpenEscrow(_)
        | Action::TakeTask { .. }
        | Action::ReleaseEscrow { .. }
        | Action::ReleaseEscrowOpening(_)
        | Action::RefundEscrow { .. }
        | Action::RegisterDevice(_)
        | Action::Halt { .. }
        | Action::RevokeRoot
        | Action::RevokeRootFor(_)
        | Action::RotateKey(_)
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
    let mut used = usage.map(|usage| usage.used).unwrap_or_default();
    let mut allowed = context.rules.free_per_minute;
    if *counter(&mut used) >= *counter(&mut allowed) {
        return Ok(false);
    }
    // The last one may overdraw, so that a small quota still lets a large commit through.
    *counter(&mut used) =
        counter(&mut used).saturating_add(bytes.div_ceil(QUOTA_UNIT_BYTES) as u32);
    state.put(keys::Usage { sender }, Usage { minute, used });
    Ok(true)
}
