//! Why the chain refuses a transaction, or one line of a commit.

use serde::{Deserialize, Serialize};
use tenzro_audit::{KeyNumber, MAX_COMMIT_LINES};
use tenzro_primitives::{Amount, Did, Height, SignatureError};

use crate::{MAX_TRANSACTION_BYTES, TermsError, state::StateError};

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
    #[error("the key is not the one that the sender's DID derives from")]
    NotTheSendersKey,
    #[error("the signature does not hold; was it made for another chain?")]
    MachineSignature,
    #[error(transparent)]
    Signature(#[from] SignatureError),
    #[error("session key {key} is not certified for height {height}")]
    KeyNotInForce { key: KeyNumber, height: Height },
    #[error("the fee is {fee}, and the sender has {balance}")]
    Fee { fee: Amount, balance: Amount },
    #[error(transparent)]
    Terms(#[from] TermsError),
    #[error("only an agent's root may set its Terms")]
    NotTheRoot,
    #[error("the next version of the Terms of {agent} is {expected}, not {found}")]
    TermsVersion {
        agent: Did,
        expected: u32,
        found: u32,
    },
    #[error("the Terms of one agent may name at most {0} nodes over all their versions")]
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
    #[error(transparent)]
    State(#[from] StateError),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum LineRefusal {
    #[error("the session is another node's")]
    AnotherNode,
    #[error("no version of the agent's Terms names this node")]
    NotNamed,
    #[error("the generation before this one was never opened")]
    SkipsGeneration,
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
