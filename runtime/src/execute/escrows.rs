//! Opens, takes, releases and refunds escrows.

use tenzro_primitives::{Amount, Did, DidKind, Digest};

use super::{
    Context, MoneyError, Overlay, TransactionError, accounts, payments, payments::Settlement,
};
use crate::{
    Condition, Mismatch, Offer, Payee,
    check::{Item, ItemAnswer, answer_item},
    state::{EscrowRecord, EscrowStatus, Paid, State, Taking, keys},
    transaction::OpeningClaim,
};

pub(super) fn open(
    context: &Context,
    state: &mut Overlay<'_, impl State>,
    payer: Did,
    offer: &Offer,
) -> Result<(), TransactionError> {
    let escrow_id = offer.id(&context.chain, payer);
    if state.get(keys::Escrow { escrow_id })?.is_some() {
        return Err(MoneyError::NumberUsed(escrow_id).into());
    }
    offer.validate(context.time).map_err(MoneyError::Offer)?;
    if let Payee::Named(payee) = offer.payee {
        accounts::living_holder(context, state, payee)?;
    }
    payments::withdraw(context, state, payer, offer.amount, &offer.reference)?;
    // One epoch for the last call to be committed, and one for the claim.
    let claim_by = offer
        .expires_at
        .plus(2 * context.rules.epoch() + context.rules.clock_skew());
    let index = state.get(keys::Escrows {})?.unwrap_or_default();
    state.put(keys::Escrows {}, index + 1);
    state.put(keys::EscrowAt { index }, escrow_id);
    state.put(
        keys::Escrow { escrow_id },
        EscrowRecord {
            escrow_id,
            payer,
            offer: offer.clone(),
            opened: context.moment(),
            claim_by,
            taken: None,
            status: EscrowStatus::Open,
        },
    );
    Ok(())
}

pub(super) fn take(
    context: &Context,
    state: &mut Overlay<'_, impl State>,
    sender: Did,
    escrow_id: Digest,
    worker: Did,
    count: u32,
) -> Result<(), TransactionError> {
    let escrow = open_escrow(state, escrow_id)?;
    let Payee::Taker { hold_ms } = escrow.offer.payee else {
        return Err(MoneyError::NotATask.into());
    };
    let could_deliver = match &escrow.offer.condition {
        Condition::ToolCall(call) => {
            worker.kind() == DidKind::Agent && call.agent.is_none_or(|agent| agent == worker)
        }
        Condition::Reading(reading) => {
            state.get(keys::Device { device: worker })?.is_some()
                && reading.device.is_none_or(|device| device == worker)
        }
        Condition::FinalityProof { .. } => false,
    };
    if worker != sender && accounts::holder(state, worker)? != sender {
        return Err(MoneyError::NotYours(worker).into());
    } else if !could_deliver {
        return Err(MoneyError::UnfitWorker.into());
    } else if context.time > escrow.offer.expires_at {
        return Err(MoneyError::Expired.into());
    } else if let Some(taking) = escrow
        .taken
        .filter(|taking| context.time <= taking.held_until)
    {
        return Err(MoneyError::Held(taking.held_until).into());
    } else if count != escrow.taken.map_or(0, |taking| taking.count) {
        return Err(MoneyError::TakenMeanwhile.into());
    }
    let held_until = context.time.plus_millis(hold_ms).min(escrow.claim_by);
    state.put(
        keys::Escrow { escrow_id },
        EscrowRecord {
            taken: Some(Taking {
                worker,
                held_until,
                count: count + 1,
            }),
            ..escrow
        },
    );
    Ok(())
}

pub(super) fn release_opening(
    context: &Context,
    state: &mut Overlay<'_, impl State>,
    sender: Did,
    claim: &OpeningClaim,
) -> Result<(), TransactionError> {
    context.require_version_2()?;
    let condition = open_escrow(state, claim.escrow_id)?.offer.condition;
    let item = claim.opened(&condition).map_err(MoneyError::Mismatch)?;
    release(context, state, sender, claim.escrow_id, &item)
}

/// Anyone may bring the evidence, and is never paid for that.
pub(super) fn release(
    context: &Context,
    state: &mut Overlay<'_, impl State>,
    sender: Did,
    escrow_id: Digest,
    item: &Item,
) -> Result<(), TransactionError> {
    let escrow = open_escrow(state, escrow_id)?;
    if context.time > escrow.claim_by {
        return Err(MoneyError::Expired.into());
    }
    if matches!(item, Item::Audit(item) if item.entry.entry.context.is_some()) {
        context.require_version_2()?;
    }
    let (evidence, facts) = match answer_item(&context.chain, state, context.time, item)? {
        ItemAnswer {
            verified_on_chain: true,
            digest: Some(digest),
            facts: Some(facts),
            ..
        } => (digest, facts),
        ItemAnswer { reason, .. } => {
            return Err(MoneyError::Unverified(reason.unwrap_or_default()).into());
        }
    };
    let prover = escrow
        .offer
        .is_met_by(
            &facts,
            escrow.opened,
            context.time.plus(context.rules.clock_skew()),
        )
        .map_err(MoneyError::Mismatch)?;
    let payee = match (escrow.offer.payee, escrow.taken, prover) {
        (Payee::Named(payee), ..) | (Payee::Prover, _, Some(payee)) => payee,
        (Payee::Taker { .. }, Some(Taking { worker, .. }), _) if prover == Some(worker) => worker,
        (Payee::Taker { .. }, None, _) => return Err(MoneyError::NotTaken.into()),
        _ => return Err(MoneyError::Mismatch(Mismatch::Other("worker")).into()),
    };
    let amount = use_up(state, &escrow, evidence, sender, payee, prover)?;
    payments::settle(
        context,
        state,
        Settlement {
            payment_id: escrow_id,
            payer: escrow.payer,
            payee,
            amount,
            reference: &escrow.offer.reference,
            evidence: Some(evidence),
        },
    )?;
    state.put(
        keys::Escrow { escrow_id },
        EscrowRecord {
            status: EscrowStatus::Released {
                payee,
                evidence,
                at: context.moment(),
            },
            ..escrow
        },
    );
    Ok(())
}

/// Notes that the evidence is paid for, and gives what the payee is still owed. The rest goes back to the payer.
///
/// A payer could spend a worker's evidence on a second escrow, of one unit or to itself, and have the real one refunded. So a payment
/// counts only against its own payee, and one that somebody else claimed counts only for its amount.
fn use_up(
    state: &mut Overlay<'_, impl State>,
    escrow: &EscrowRecord,
    evidence: Digest,
    sender: Did,
    payee: Did,
    prover: Option<Did>,
) -> Result<Amount, TransactionError> {
    let payer = accounts::holder(state, escrow.payer)?;
    let amount = escrow.offer.amount;
    let key_of = |party| {
        accounts::holder(state, party).map(|payee| keys::Paid {
            payer,
            payee,
            evidence,
        })
    };
    let key = key_of(payee)?;
    let of_prover = state.get(key_of(prover.unwrap_or(payee))?)?;
    let earlier = state.get(key)?;
    let is_final = accounts::holder(state, sender)? == key.payee;
    if let Some(paid) = earlier
        .filter(|paid| paid.is_final || paid.amount >= amount)
        .or(of_prover.filter(|paid| paid.is_final))
    {
        return Err(MoneyError::PaidAlready(paid.escrow_id).into());
    }
    let before = earlier.map_or(Amount(0), |paid| paid.amount);
    accounts::give_back(state, escrow.payer, before)?;
    state.put(
        key,
        Paid {
            escrow_id: escrow.escrow_id,
            amount,
            is_final,
        },
    );
    Ok(Amount(amount.0 - before.0))
}

pub(super) fn refund(
    context: &Context,
    state: &mut Overlay<'_, impl State>,
    escrow_id: Digest,
) -> Result<(), TransactionError> {
    let escrow = open_escrow(state, escrow_id)?;
    if context.time <= escrow.claim_by {
        return Err(MoneyError::StillClaimable(escrow.claim_by).into());
    }
    accounts::give_back(state, escrow.payer, escrow.offer.amount)?;
    state.put(
        keys::Escrow { escrow_id },
        EscrowRecord {
            status: EscrowStatus::Refunded {
                at: context.moment(),
            },
            ..escrow
        },
    );
    Ok(())
}

fn open_escrow(state: &impl State, escrow_id: Digest) -> Result<EscrowRecord, TransactionError> {
    let escrow = state
        .get(keys::Escrow { escrow_id })?
        .ok_or(MoneyError::UnknownEscrow)?;
    match escrow.status {
        EscrowStatus::Open => Ok(escrow),
        _ => Err(MoneyError::Closed.into()),
    }
}
