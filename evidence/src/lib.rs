//! Evidence packs, and the verifier that needs nothing but the genesis anchor.
//!
//! This crate links no database, async runtime or network code, so that an auditor can read all of it.

pub mod command;
mod items;
mod pack;
mod read;
mod receipt;
mod report;
mod subject;
mod verify;

pub use items::audit_items;
pub use pack::{FORMAT, Head, LineRecord, Record, Scope, VERSION};
pub use read::ReadError;
pub use receipt::{KeptCall, KeptReply, Receipt, ReceiptError};
pub use report::{
    Check, CheckName, Disowned, Finding, FindingKind, Missing, Report, Status, Verdict,
};
pub use subject::Subject;
pub use verify::{Claim, ReceiptStatus, Request, Standing, check_receipts, verify};
