//! What the chain is: transactions, state, blocks, the state transition, and the checks that hold
//! evidence against state.
//!
//! All of it is deterministic. There is no clock, float, hash-map order or network here.

mod block;
mod certificate;
pub mod check;
mod claim;
mod device;
mod enrolment;
mod escrow;
mod execute;
mod governance;
pub mod state;
mod terms;
mod transaction;

pub use block::{Block, Header, MAX_BLOCK_BYTES};
pub use certificate::{
    Certificate, CertificateError, Certified, ChainProof, Handover, Signer, Vote, VoteKind,
};
pub use device::{DeviceClaim, DeviceRequest, Reading};
pub use enrolment::{Claim, Enrolment, EnrolmentError, TpmEvidence, TpmFault, check_tpm_root};
pub use escrow::{CallCondition, Condition, Mismatch, Offer, OfferError, Payee, ReadingCondition};
pub use execute::{
    AcceptedCommit, Applied, CLAIM_TIME, ChangeError, Effects, Execution, LineRefusal, MoneyError,
    TransactionError, genesis_effects,
};
pub use governance::{Change, Proposal, Setting};
pub use tenzro_finality::{FinalityError, FinalityProgram};
pub use terms::{
    A2A_MESSAGE, A2A_RESULT, CLIENT_UPSTREAM, COMPLETION_PREFIX, MODEL_PREFIX, NODE_UPSTREAM,
    PROMPT_PREFIX, Pin, READ_RESOURCE, ROOTS, SUBSCRIPTION, Spending, Terms, TermsBreach,
    TermsError, Workload, governing_tool, is_reserved_tool,
};
pub use transaction::{
    Action, Authorization, Body, HaltKind, KeyCertificate, MAX_TRANSACTION_BYTES, Membership,
    OpeningClaim, Payment, Transaction, TransactionId,
};
