//! Why the chain refuses to move money.

use tenzro_primitives::{Amount, Did, Digest, Timestamp};

use super::{accounts::MAX_AGENT_BYTES_A_DAY, payments::MAX_REFERENCE_BYTES};
use crate::{Mismatch, OfferError, TermsBreach, state::Halt};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum MoneyError {
    #[error("the sender has {0}, which is less than the amount")]
    Funds(Amount),
    #[error("an amount is more than nothing")]
    Nothing,
    #[error("a reference has at most {MAX_REFERENCE_BYTES} bytes")]
    LongReference,
    #[error("the sender has used this number already, for {0}")]
    NumberUsed(Digest),
    #[error("the chain knows no agent {0}")]
    UnknownAgent(Did),
    #[error("the money would go to {0}, which is revoked")]
    RevokedPayee(Did),
    #[error("{0} is not the sender, or one of its agents or devices")]
    NotYours(Did),
    #[error(transparent)]
    Halted(Halt),
    #[error(transparent)]
    Terms(TermsBreach),
    #[error(
        "the agent's Terms allow no spending, not even on fees; give them \"spending\", or send this as its root"
    )]
    MayNotSpend,
    #[error("the agent's Terms allow {0} a payment")]
    PerPayment(Amount),
    #[error("the agent's Terms allow only {0} more within 24 hours")]
    PerDay(Amount),
    #[error(
        "the fee is {fee}, and the agent's Terms allow only {left} more within 24 hours; fees count towards \"per_day\""
    )]
    FeePerDay { fee: Amount, left: Amount },
    #[error(
        "{0} is a node or a validator, which could never spend the money; pay its operator's root, which `tenzro account` prints"
    )]
    NotARoot(Did),
    #[error("{0} is not revoked")]
    NotRevoked(Did),
    #[error(
        "the heir {0} has signed nothing on this chain; pay it a little, and run `tenzro account --claim` as it"
    )]
    UnknownHeir(Did),
    #[error("this root has nothing to claim")]
    NothingToClaim,
    #[error("this needs protocol version 2, which the validators have not decided yet")]
    NeedsVersion2,
    #[error("an agent sends at most {MAX_AGENT_BYTES_A_DAY} bytes of transactions within 24 hours")]
    Traffic,
    #[error(transparent)]
    Offer(OfferError),
    #[error("the chain has no such escrow")]
    UnknownEscrow,
    #[error("the escrow is released or refunded already")]
    Closed,
    #[error("the escrow has expired")]
    Expired,
    #[error("the escrow can still be claimed through {0}")]
    StillClaimable(Timestamp),
    #[error("the escrow is not a task")]
    NotATask,
    #[error(
        "the worker is not an agent or a device that could meet the condition; name one as the worker"
    )]
    UnfitWorker,
    #[error("the task is taken until {0}")]
    Held(Timestamp),
    #[error("the task was taken meanwhile; look at it again")]
    TakenMeanwhile,
    #[error("nobody has taken the task")]
    NotTaken,
    #[error("the evidence does not hold: {0}")]
    Unverified(String),
    #[error("the evidence is not what the escrow asks for: {0}")]
    Mismatch(Mismatch),
    #[error("this payer has paid for that evidence already, in escrow {0}")]
    PaidAlready(Digest),
}
