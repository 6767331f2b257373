//! Why the chain refuses a transaction, or one line of a commit.

use serde::{Deserialize, Serialize};
use tenzro_audit::{KeyNumber, MAX_COMMIT_LINES};
use tenzro_genesis::{CommitteeError, MAX_TPM_ROOTS, RulesError};
use tenzro_primitives::{Amount, Did, Height, IdentityLevel, SignatureError};

use crate::{
    EnrolmentError, FinalityError, MAX_TRANSACTION_BYTES, MoneyError, TermsError, TpmFault,
    state::{SignerError, StateError},
};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TransactionError {
    #[error("the transaction has {bytes} bytes, and the limit is {MAX_TRANSACTION_BYTES}")]
    TooLarge { bytes: usize },
    #[error("the block has no room for the transaction")]
    BlockFull,
    #[error("the transaction has expired; check this machine's clock and sign it again")]
    Expired,
    #[error("this kind of key cannot authorize this action")]
    WrongKindOfKey,
    #[error(transparent)]
    Signer(#[from] SignerError),
    #[error(transparent)]
    Signature(#[from] SignatureError),
    #[error("session key {key} is not certified for height {height}")]
    KeyNotInForce { key: KeyNumber, height: Height },
    #[error("the fee is {fee}, and the sender has {balance}")]
    Fee { fee: Amount, balance: Amount },
    #[error(transparent)]
    Terms(#[from] TermsError),
    #[error("only an agent's root may set its Terms or halt it")]
    NotTheRoot,
    #[error("the transaction holds no Terms")]
    NoTerms,
    #[error("{0} is revoked, for good; give the new agent another name")]
    AgentRevoked(Did),
    #[error("the agent's next halt is {expected}, not {found}; send it again")]
    HaltNumber { expected: u32, found: u32 },
    #[error("the agent is so already, or is revoked. A root lifts only its own quarantine")]
    HaltWithoutEffect,
    #[error("a root adds a well-formed passkey that it never had, and at most {0} in all")]
    NewPasskey(usize),
    #[error("the root has had this key before, or has replaced its key {0} times")]
    NewKey(usize),
    #[error("the root has no such passkey, or it is its last")]
    DropPasskey,
    #[error("the next version of the Terms of {agent} is {expected}, not {found}")]
    TermsVersion {
        agent: Did,
        expected: u32,
        found: u32,
    },
    #[error("the Terms of one root's agents may name at most {0} nodes over all their versions")]
    TooManyNodes(usize),
    #[error("{0} is not a registered node")]
    UnknownNode(Did),
    #[error("the node's next session key is {expected}, not {found}")]
    KeyNumber {
        expected: KeyNumber,
        found: KeyNumber,
    },
    #[error("the session key is not an Ed25519 and ML-DSA-65 key")]
    MalformedKey,
    #[error("a session key is certified for 1 to {span} blocks that are not all past")]
    KeyRange { span: u64 },
    #[error("the node's next commit is {expected}, not {found}")]
    CommitNumber { expected: u64, found: u64 },
    #[error("a commit holds at most {MAX_COMMIT_LINES} lines")]
    TooManyLines,
    #[error("a commit cannot lower the node's closed-through time")]
    Reopens,
    #[error("the commit names a time too far ahead of the block's; check the node's clock")]
    AheadOfTheChain,
    #[error(
        "the sender has used this minute's free quota, and cannot pay a fee of {0}; try again in a minute"
    )]
    OverQuota(Amount),
    #[error(transparent)]
    Money(#[from] MoneyError),
    #[error("the device has not signed this request, for this owner and this chain")]
    DeviceConsent,
    #[error("{0} is registered already; a revoked device needs a new key")]
    DeviceRegistered(Did),
    #[error("the sender owns no such device, or has revoked it already")]
    NoDeviceToRevoke,
    #[error("the chain knows no {0}; its first member has to run before Terms name it")]
    UnknownPool(Did),
    #[error("{0} belongs to other nodes, which have another replica; choose another name")]
    ForeignPool(Did),
    #[error("a node joins a pool once, and a pool has at most {0} members over its life")]
    Membership(usize),
    #[error("a node introduces only itself, no key twice, and a chain has at most {0} peers")]
    Introduction(usize),
    #[error("the node has retired")]
    Retired,
    #[error("{0} identities may not record on this chain")]
    Barred(IdentityLevel),
    #[error("the node has no session key {0}, or that key has ended already")]
    NoKeyToEnd(KeyNumber),
    #[error("a compromise cannot begin after the block that declares it")]
    FutureCompromise,
    #[error("{0} is not in the committee")]
    NotInCommittee(Did),
    #[error("the next proposal is {expected}, not {found}; propose it again")]
    ProposalNumber { expected: u32, found: u32 },
    #[error("the height at which it applies must be {0} or later")]
    PastHeight(Height),
    #[error("a validator has at most {0} open proposals")]
    TooManyProposals(usize),
    #[error("a proposal has at most {0} bytes")]
    LargeProposal(usize),
    #[error("proposal {0} is not open")]
    NotOpen(u32),
    #[error("this validator has voted on proposal {0} already")]
    VotedAlready(u32),
    #[error(transparent)]
    Change(ChangeError),
    #[error(transparent)]
    State(#[from] StateError),
}

/// Why a change cannot be made to the state as it stands.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ChangeError {
    #[error("it would change nothing")]
    NoEffect,
    #[error("{0}")]
    Heir(String),
    #[error("{0} is not in the committee")]
    NotAMember(Did),
    #[error(transparent)]
    Committee(#[from] CommitteeError),
    #[error(transparent)]
    Rules(#[from] RulesError),
    #[error("the protocol version only rises, and it is {0}")]
    Downgrade(u32),
    #[error("at least one level of identity must be allowed to record")]
    NoLevels,
    #[error("a chain trusts at most {MAX_TPM_ROOTS} TPM roots")]
    TooManyRoots,
    #[error(transparent)]
    TpmRoot(#[from] TpmFault),
    #[error("no seal could hold under this program: {0}")]
    FinalityProgram(#[from] FinalityError),

    #[error(transparent)]
    Enrolment(#[from] EnrolmentError),
    #[error("{0} identities may not record on this chain")]
    Barred(IdentityLevel),
    #[error("{0} is enrolled already")]
    Enrolled(Did),
    #[error("the chain knows no agent {0}")]
    UnknownAgent(Did),
    #[error("{0} is not a registered node")]
    UnknownNode(Did),
    #[error("a compromise cannot begin after the block that declares it")]
    FutureCompromise,
    #[error(transparent)]
    State(#[from] StateError),
}

impl From<ChangeError> for TransactionError {
    fn from(error: ChangeError) -> Self {
        match error {
            ChangeError::State(error) => Self::State(error),
            other => Self::Change(other),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum LineRefusal {
    #[error("the session is another node's")]
    AnotherNode,
    #[error("no version of the agent's Terms names this node")]
    NotNamed,
    #[error("the line starts before the agent's Terms first named this node")]
    BeforeNamed,
    #[error("the node has opened as many sessions for this agent as it may")]
    TooManyGenerations,

    #[error("the line does not start where the session's committed head ends")]
    NotNext,
    #[error("the line has no entries")]
    Empty,
    #[error("the line does not extend the session's committed root")]
    DoesNotExtend,
    #[error("the line starts at or before the node's closed-through time")]
    BackDated,
    #[error("the line's times go back")]
    TimeGoesBack,
}
