//! Signed requests to change state.
//!
//! There are no nonces. Each action names its place in a sequence of its own (a Terms version, a
//! key number, a commit number) or can hold only once (a vote, a payment's id). So none applies twice,
//! and a sender's unrelated transactions do not queue behind each other.

use std::fmt;

use parity_scale_codec::{Decode, Encode};
use serde::{Deserialize, Serialize};
use tenzro_audit::{Commit, KeyNumber, Salt};
use tenzro_primitives::{
    Amount, ChainIdentity, Did, Digest, Height, MachineKey, Passkey, PublicKey, RootSignature,
    Signature, Tagged, Timestamp,
};

use crate::{DeviceRequest, Offer, Proposal, Terms, check::Item, state::Peer};

pub const MAX_TRANSACTION_BYTES: usize = 1 << 20;

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Transaction {
    pub body: Body,
    pub authorization: Authorization,
}

/// The signed part of a transaction.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Body {
    pub sender: Did,
    /// No block later than this may hold it.
    pub valid_until: Timestamp,
    pub action: Action,
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub enum Action {
    /// By a root: the first or the next version of some of its agents' Terms, all or none.
    PutTerms(Vec<Terms>),
    /// By a node's identity key.
    CertifyKey(KeyCertificate),
    /// By one of a node's session keys.
    Commit(Commit),
    /// By a node's identity key: a session key signs nothing after this block.
    EndKey {
        number: KeyNumber,
        /// The key is not just retired. It may have signed for a thief in what was committed from this height on.
        compromised_since: Option<Height>,
    },
    /// By a node's identity key: the node commits nothing more, for good.
    RetireNode,
    /// By a root, or by an agent within its limits, as are the actions on escrows.
    Pay(Payment),
    /// By a validator. It counts as that validator's approval.
    Propose(Box<Proposal>),
    /// By a validator, once a proposal.
    Vote {
        proposal: u32,
        approve: bool,
    },
    /// By the agent's root. `number` is how many halts the agent has had.
    Halt {
        agent: Did,
        number: u32,
        kind: HaltKind,
    },
    /// By a root: it signs nothing more, and all its agents are revoked.
    RevokeRoot,
    /// By a root. A machine's keeps its own key beside its passkeys.
    AddPasskey(Passkey),
    /// By a root, with the passkey's id.
    DropPasskey(Digest),
    OpenEscrow(Box<Offer>),
    /// By the worker, or its root or owner. `count` is how often the task has been taken.
    TakeTask {
        escrow_id: Digest,
        worker: Did,
        count: u32,
    },
    ReleaseEscrow {
        escrow_id: Digest,
        evidence: Item,
    },
    RefundEscrow {
        escrow_id: Digest,
    },
    /// By the device's owner.
    RegisterDevice(Box<DeviceRequest>),
    /// By its owner. No reading of it verifies any more, since a thief can give one any date.
    RevokeDevice(Did),
    /// As [`Self::RevokeRoot`], and its balance and all that comes back to it go to this root.
    RevokeRootFor(Did),
    /// By a root that has signed nothing yet, to keep what it has been paid. Anything else that it signs does so too.
    Claim,
    /// As [`Self::ReleaseEscrow`], for an entry that hides a digest which the condition names.
    ReleaseEscrowOpening(OpeningClaim),
    /// By a node's identity key. The pool's own key vouches for it, and the first to do so owns the name.
    JoinPool {
        pool: Did,
        voucher: RootSignature,
    },
    /// By a node's identity key for itself, or by a validator for another: the key by which its peers know it.
    IntroducePeer(Peer),
    /// By a machine root: this key speaks for it from now on, in place of the one before.
    RotateKey(MachineKey),
}

/// The digests are the condition's own, so the salts reveal nothing that the payer has not published.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct OpeningClaim {
    pub escrow_id: Digest,
    pub evidence: Item,
    pub arguments_salt: Option<Salt>,
    pub result_salt: Option<Salt>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub enum HaltKind {
    Quarantine,
    LiftQuarantine,
    Revoke,
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Payment {
    /// One that the sender has given no other payment. Sending it again with the same one cannot pay twice.
    pub number: u64,
    pub to: Did,
    pub amount: Amount,
    /// The sender's own, such as an invoice's number.
    pub reference: String,
}

/// What a pool's key signs to take a node in.
#[derive(Encode)]
pub struct Membership {
    pub pool: Did,
    pub node: Did,
}

impl Tagged for Membership {
    const TAG: &'static str = "tenzro/pool-membership/1";
}

#[derive(Encode)]
struct PaymentName(Did, u64);

impl Tagged for PaymentName {
    const TAG: &'static str = "tenzro/payment-id/1";
}

impl Payment {
    pub fn id(&self, chain: &ChainIdentity, payer: Did) -> Digest {
        chain.statement(&PaymentName(payer, self.number)).digest()
    }
}

/// Lets a session key sign for its node over a range of heights.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct KeyCertificate {
    pub number: KeyNumber,
    pub key: PublicKey,
    pub from: Height,
    pub until: Height,
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub enum Authorization {
    /// The key that the sender's DID derives from, a passkey that it has added, or a key in an agent's Terms.
    Root(RootSignature),
    /// A key that the sending node certified. Commits use it, so they need no hardware.
    SessionKey {
        key: KeyNumber,
        signature: Signature,
    },
    /// The key with which the sender sits in the committee.
    Validator { signature: Signature },
}

/// The digest of a transaction's body. It leaves out the signature, which ECDSA lets anyone alter.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode, Serialize, Deserialize,
)]
pub struct TransactionId(pub Digest);

impl Tagged for Body {
    const TAG: &'static str = "tenzro/transaction/1";
}

impl Transaction {
    pub fn id(&self, chain: &ChainIdentity) -> TransactionId {
        TransactionId(chain.statement(&self.body).digest())
    }
}

impl fmt::Display for TransactionId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}
