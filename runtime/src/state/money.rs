//! Payments, escrows, and the devices that can earn them.

use parity_scale_codec::{Decode, Encode};
use serde::{Deserialize, Serialize};
use tenzro_primitives::{Amount, DeviceKey, Did, Digest, Height, IdentityLevel, Tagged, Timestamp};

use super::Moment;
use crate::Offer;

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PaymentRecord {
    pub payment_id: Digest,
    pub payer: Did,
    pub payee: Did,
    pub amount: Amount,
    pub reference: String,
    /// If it released an escrow: the digest of the evidence.
    #[serde(deserialize_with = "Option::deserialize")]
    pub evidence: Option<Digest>,
    /// The digest of the payer's payment before it, or zeros. So a checkpoint needs only the last.
    pub previous: Digest,
    pub height: Height,
    pub time: Timestamp,
}

/// Where a payment is in its payer's list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PaymentPlace {
    pub payer: Did,
    pub index: u64,
}

/// What an agent has spent in one hour of block time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Outlay {
    pub hour: u64,
    pub amount: Amount,
    /// Of its transactions, whose fees its root pays.
    pub bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EscrowRecord {
    pub escrow_id: Digest,
    pub payer: Did,
    pub offer: Offer,
    pub opened: Moment,
    /// Evidence counts through this time, and only after it can the money go back.
    pub claim_by: Timestamp,
    pub taken: Option<Taking>,
    pub status: EscrowStatus,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Taking {
    pub worker: Did,
    /// After this another may take the task. Until one does, the worker can still deliver.
    pub held_until: Timestamp,
    /// How often the task has been taken.
    pub count: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum EscrowStatus {
    Open,
    Released {
        payee: Did,
        evidence: Digest,
        at: Moment,
    },
    Refunded {
        at: Moment,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Paid {
    pub escrow_id: Digest,
    pub amount: Amount,
    /// The payee itself chose that escrow.
    pub is_final: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Device {
    pub key: DeviceKey,
    pub owner: Did,
    pub identity: IdentityLevel,
    pub registered: Moment,
    pub revoked: Option<Moment>,
}

/// How far the chain is with what it does by itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Agenda {
    /// The size of the heap.
    pub dues: u64,
    /// The escrows before this index have had their place in it.
    pub escrows_seen: u64,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Encode, Decode, Serialize, Deserialize,
)]
#[serde(deny_unknown_fields)]
pub struct Due {
    pub after: Timestamp,
    pub errand: Errand,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Encode, Decode, Serialize, Deserialize,
)]
#[serde(rename_all = "snake_case")]
pub enum Errand {
    /// If it is still open.
    RefundEscrow(Digest),
    /// If its payee is still a stranger.
    ReturnPayment(Digest),
}

impl Tagged for PaymentRecord {
    const TAG: &'static str = "tenzro/payment/1";
}
