//! Proposals, votes, and the count at the end of each block.
//!
//! A change needs more than two thirds of the power, as a block does.

use std::time::Duration;

use parity_scale_codec::Encode;
use tenzro_primitives::Did;

use super::{ChangeError, Context, Overlay, TransactionError, enact::enact};
use crate::{
    Proposal,
    state::{Ballot, ProposalRecord, ProposalStatus, State, StateError, keys},
};

const VOTING_TIME: Duration = Duration::from_secs(14 * 24 * 3600);
/// Every block looks at every open proposal.
const MAX_OPEN_PER_VALIDATOR: usize = 8;
/// State keeps it for good.
const MAX_PROPOSAL_BYTES: usize = 64 << 10;

pub(super) fn propose(
    context: &Context,
    state: &mut Overlay<'_, impl State>,
    proposer: Did,
    proposal: &Proposal,
) -> Result<(), TransactionError> {
    let mut governance = state.require(keys::Governance {})?;
    let number = proposal.number;
    if number != governance.proposals {
        return Err(TransactionError::ProposalNumber {
            expected: governance.proposals,
            found: number,
        });
    }
    if proposal.at.is_some_and(|at| at < context.height) {
        return Err(TransactionError::PastHeight(context.height));
    }
    if proposal.encoded_size() > MAX_PROPOSAL_BYTES {
        return Err(TransactionError::LargeProposal(MAX_PROPOSAL_BYTES));
    }
    let mut open = 0;
    for &number in &governance.open {
        open += usize::from(state.require(keys::Proposal { number })?.proposer == proposer);
    }
    if open >= MAX_OPEN_PER_VALIDATOR {
        return Err(TransactionError::TooManyProposals(MAX_OPEN_PER_VALIDATOR));
    }
    let record = ProposalRecord {
        proposal: proposal.clone(),
        proposer,
        expires_at: context.time.plus(VOTING_TIME),
        ballots: vec![Ballot {
            validator: proposer,
            approve: true,
            height: context.height,
        }],
        status: ProposalStatus::Open,
    };
    // A trial, so that nobody votes on what could not apply.
    enact(context, &mut Overlay::new(state), &record)?;
    governance.proposals += 1;
    governance.open.push(number);
    state.put(keys::Governance {}, governance);
    state.put(keys::Proposal { number }, record);
    Ok(())
}

pub(super) fn vote(
    context: &Context,
    state: &mut Overlay<'_, impl State>,
    validator: Did,
    number: u32,
    approve: bool,
) -> Result<(), TransactionError> {
    let record = state.get(keys::Proposal { number })?;
    let record = record.filter(|record| {
        record.status == ProposalStatus::Open && context.time <= record.expires_at
    });
    let mut record = record.ok_or(TransactionError::NotOpen(number))?;
    if record
        .ballots
        .iter()
        .any(|ballot| ballot.validator == validator)
    {
        return Err(TransactionError::VotedAlready(number));
    }
    record.ballots.push(Ballot {
        validator,
        approve,
        height: context.height,
    });
    state.put(keys::Proposal { number }, record);
    Ok(())
}

/// Ends the proposals whose time has come, oldest first.
pub(super) fn decide(
    context: &Context,
    state: &mut Overlay<'_, impl State>,
) -> Result<(), StateError> {
    let mut governance = state.require(keys::Governance {})?;
    for number in governance.open.clone() {
        let record = state.require(keys::Proposal { number })?;
        let status = outcome(context, state, &record)?;
        if status != ProposalStatus::Open {
            governance.open.retain(|open| *open != number);
            state.put(keys::Governance {}, governance.clone());
            state.put(
                keys::Proposal { number },
                ProposalRecord { status, ..record },
            );
        }
    }
    Ok(())
}

fn outcome(
    context: &Context,
    state: &mut Overlay<'_, impl State>,
    record: &ProposalRecord,
) -> Result<ProposalStatus, StateError> {
    let committee = &context.committee;
    let height = context.height;
    let at = record.proposal.at;
    if !record.is_approved(committee) {
        return Ok(
            if !committee.is_quorum(committee.total_power() - record.power(committee, false)) {
                ProposalStatus::Rejected(height)
            } else if at == Some(height) || context.time > record.expires_at {
                ProposalStatus::Lapsed(height)
            } else {
                ProposalStatus::Open
            },
        );
    }
    if at.is_some_and(|at| at > height) {
        return Ok(ProposalStatus::Open);
    }
    let mut trial = Overlay::new(state);
    match enact(context, &mut trial, record) {
        Ok(()) => {
            let changes = trial.into_changes();
            state.extend(changes);
            Ok(ProposalStatus::Applied(height))
        }
        Err(ChangeError::State(error)) => Err(error),
        Err(_) => Ok(ProposalStatus::Void(height)),
    }
}
