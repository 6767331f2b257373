//! What a block does by itself: it refunds the escrows that have expired, and returns the payments that nobody came for.

use super::{Context, Overlay, TransactionError, escrows, strangers};
use crate::state::{Agenda, Due, Errand, EscrowStatus, State, StateError, keys};

/// Of each kind of work. What is left makes the next block due.
const MAX_A_BLOCK: usize = 256;

pub(super) fn work(
    context: &Context,
    state: &mut Overlay<'_, impl State>,
) -> Result<(), StateError> {
    if !context.guards_money() {
        return Ok(());
    }
    schedule_escrows(state)?;
    for _ in 0..MAX_A_BLOCK {
        let Some(errand) = take_due(context, state)? else {
            break;
        };
        let mut trial = Overlay::new(state);
        let outcome = match errand {
            Errand::RefundEscrow(escrow_id) => escrows::refund(context, &mut trial, escrow_id),
            Errand::ReturnPayment(payment_id) => {
                strangers::return_payment(context, &mut trial, payment_id)
            }
        };
        match outcome {
            Ok(()) => state.extend(trial.into_changes()),
            Err(TransactionError::State(error)) => return Err(error),
            // It was settled meanwhile.
            Err(_) => {}
        }
    }
    Ok(())
}

pub(super) fn schedule(state: &mut Overlay<'_, impl State>, due: Due) -> Result<(), StateError> {
    let agenda = state.get(keys::Agenda {})?.unwrap_or_default();
    let mut index = agenda.dues;
    while let Some(above) = index.checked_sub(1).map(|before| before / 2) {
        let parent = state.require(keys::Due { index: above })?;
        if parent <= due {
            break;
        }
        state.put(keys::Due { index }, parent);
        index = above;
    }
    state.put(keys::Due { index }, due);
    state.put(
        keys::Agenda {},
        Agenda {
            dues: agenda.dues + 1,
            ..agenda
        },
    );
    Ok(())
}

/// It goes by the list of all escrows, and so finds those from before protocol version 2 too.
fn schedule_escrows(state: &mut Overlay<'_, impl State>) -> Result<(), StateError> {
    let first = state.get(keys::Agenda {})?.unwrap_or_default().escrows_seen;
    for index in (first..state.get(keys::Escrows {})?.unwrap_or_default()).take(MAX_A_BLOCK) {
        let escrow_id = state.require(keys::EscrowAt { index })?;
        let escrow = state.require(keys::Escrow { escrow_id })?;
        if escrow.status == EscrowStatus::Open {
            schedule(
                state,
                Due {
                    after: escrow.claim_by,
                    errand: Errand::RefundEscrow(escrow_id),
                },
            )?;
        }
        let agenda = state.get(keys::Agenda {})?.unwrap_or_default();
        state.put(
            keys::Agenda {},
            Agenda {
                escrows_seen: index + 1,
                ..agenda
            },
        );
    }
    Ok(())
}

fn take_due(
    context: &Context,
    state: &mut Overlay<'_, impl State>,
) -> Result<Option<Errand>, StateError> {
    let agenda = state.get(keys::Agenda {})?.unwrap_or_default();
    let Some(size) = agenda.dues.checked_sub(1) else {
        return Ok(None);
    };
    let first = state.require(keys::Due { index: 0 })?;
    if context.time <= first.after {
        return Ok(None);
    }
    let last = state.require(keys::Due { index: size })?;
    let mut index = 0;
    while let Some((child, below)) =
        earlier_child(state, index, size)?.filter(|(child, _)| *child < last)
    {
        state.put(keys::Due { index }, child);
        index = below;
    }
    state.put(keys::Due { index }, last);
    state.put(
        keys::Agenda {},
        Agenda {
            dues: size,
            ..agenda
        },
    );
    Ok(Some(first.errand))
}

fn earlier_child(
    state: &impl State,
    parent: u64,
    size: u64,
) -> Result<Option<(Due, u64)>, StateError> {
    let children = (2 * parent + 1..size)
        .take(2)
        .map(|index| Ok((state.require(keys::Due { index })?, index)));
    Ok(children
        .collect::<Result<Vec<_>, StateError>>()?
        .into_iter()
        .min())
}
