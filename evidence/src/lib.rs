//! Evidence packs, and the verifier that needs nothing but the genesis anchor.
//!
//! This crate links no database, async runtime or network code, so that an auditor can read all of it.

pub mod command;
pub mod files;
mod items;
mod matching;
mod pack;
mod page;
mod payments;
mod profile;
mod read;
mod receipt;
mod report;
mod scope;
mod subject;
mod table;
mod verify;

pub use items::audit_items;
pub use pack::{CHECKPOINT_FORMAT, EdgeRecord, FORMAT, Head, LineRecord, Record, VERSION};
pub use payments::Payments;
pub use profile::{ClaimedProfile, Profile, profile};
pub use read::{MAX_HEAD_BYTES, ReadError, head as read_head, log as read_log};
pub use receipt::{KeptCall, KeptReply, Receipt, ReceiptError};
pub use report::{
    Check, CheckName, Disowned, Finding, FindingKind, Missing, Report, Status, Verdict,
};
pub use scope::{Period, Scope, ScopeError, Target};
pub use subject::{Subject, Subjects};
pub use verify::{Checkpoint, Claim, ReceiptStatus, Request, Standing, check_receipts, verify};
