//! Why a node turns a request away. A call that it refuses is no error: that gets an entry.

use tenzro_primitives::{CanonicalError, Did};
use tenzro_recorder::RecorderError;
use tenzro_runtime::state::{SignerError, StateError};
use tenzro_store::StoreError;

#[derive(Clone, Debug, thiserror::Error)]
pub enum AccessError {
    #[error(
        "payload_recipients takes public keys as `age-keygen` prints them, either all post-quantum or none"
    )]
    Recipient,
    #[error(
        "this is not open to all; send a token or a pass as `Authorization: Bearer`, or run `tenzro` with the --data-dir that has your root"
    )]
    Anonymous,
    #[error("the token, key or pass is not valid for this on this node")]
    Invalid,
    #[error("the token or pass has expired; get a new one")]
    Expired,
    #[error("the token or key is revoked")]
    Revoked,
    #[error(
        "the token is for another endpoint of this node, by the `resource` that it was asked for with"
    )]
    OtherResource,
    #[error("the operator has stopped this person on this node")]
    PersonStopped,
    #[error(
        "nobody with this e-mail address or subject has signed in here; `tenzro people list` shows who has. To stop someone else, write subject:SUBJECT"
    )]
    UnknownPerson,
    #[error("several people have this e-mail address; name one by their subject: {0}")]
    SeveralPeople(String),
    #[error("your role in the console does not allow this")]
    Role,
    #[error("the DPoP proof does not hold: {0}")]
    Proof(&'static str),
    #[error(transparent)]
    Signer(#[from] SignerError),
    #[error(
        "this node does not serve the agents of {0}; its operator can add that to `roots` in node.toml"
    )]
    ForeignRoot(Did),
    #[error("these records are only for the agent, its root and the node's operators")]
    NotConcerned,
    #[error("this is only for the agent's root and the node's operators")]
    NotAnOverseer,
    #[error("this is only for the node's operators")]
    NotAnOperator,
    #[error("the agent's Terms do not let {0} approve")]
    NotAnApprover(Did),
    #[error(
        "the request is not signed by the agent's root, nor a challenge of this node signed by one of the agent's keys"
    )]
    NotTheRoot,
    #[error("{0}")]
    OutsideTerms(String),
    #[error("the chain knows no agent {0}")]
    UnknownAgent(Did),
    #[error("this node holds no such call, or it is over a day old")]
    UnknownHold,
    #[error(
        "this node has issued no token or client secret with this id to {0}, so nothing is revoked; `tenzro agent audit log` shows the ids"
    )]
    UnknownToken(Did),
    #[error(
        "no Terms of {0} have named this node, so it has no tokens here; ask a node that serves it, with --rpc"
    )]
    NeverServed(Did),
    #[error(
        "the sender has written its share of the node's disk for now; wait, or have the operator make room"
    )]
    DiskShareUsed,
    #[error(
        "the node was restored from a backup, and cannot tell whether the agent was revoked after that. If it was not, its root runs `tenzro agent resume {0}`"
    )]
    Unconfirmed(Did),
    #[error("this root has no such API key on this node")]
    UnknownApiKey,
    #[error(
        "this passkey belongs to no root that this node serves, and no call waits for its approval"
    )]
    UnknownPasskey,
    #[error("this link has been used, or has ended; `tenzro access console-link` prints another")]
    UsedLink,
    #[error("you are signed out; sign in again")]
    SignedOut,
    #[error("{0} is under a legal hold")]
    LegalHold(Did),
    #[error("the call has been granted or denied already")]
    RuledAlready,
    #[error("{0}")]
    BadRequest(&'static str),
    #[error("the request is too old, or from before the node started; make it again")]
    Stale,
    #[error("this request has been served already")]
    Replayed,
    #[error("too many requests came in the last minutes")]
    Busy,
    #[error("the node's token key is unusable")]
    Secret,
    #[error("the node cannot record: {0}")]
    Recorder(#[from] RecorderError),
    #[error(
        "this is done, but it would not outlast the loss of this machine yet: {0}. The node keeps trying"
    )]
    NotReplicated(String),
    #[error(
        "the member {0} of the pool does not answer, and this needs all of them. Start it, or close it out with `tenzro pool close-out`"
    )]
    MemberAbsent(Did),
    /// What another member of the pool has answered.
    #[error("{0}")]
    Elsewhere(String),
    #[error("{0}")]
    Storage(String),
}

impl From<StoreError> for AccessError {
    fn from(error: StoreError) -> Self {
        Self::Storage(error.to_string())
    }
}

impl From<StateError> for AccessError {
    fn from(error: StateError) -> Self {
        Self::Storage(error.to_string())
    }
}

impl From<CanonicalError> for AccessError {
    fn from(_: CanonicalError) -> Self {
        Self::BadRequest("the JSON has a repeated member, or is nested too deeply")
    }
}
