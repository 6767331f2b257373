//! Evidence packs and signed packages, and the verifier that needs nothing but the genesis anchor or the signer's key.
//!
//! This crate links no database, async runtime or network code, so that an auditor can read all of it.

mod anchor_file;
pub mod command;
mod disclosure;
pub mod files;
mod items;
mod matching;
mod pack;
mod package;
mod page;
mod payments;
mod profile;
mod read;
mod receipt;
mod report;
mod scope;
mod single_proof;
mod stamping;
mod subject;
mod table;
mod verify;

pub use anchor_file::AnchorFile;
pub use disclosure::{ClaimedDisclosure, DisclosedCall, Disclosure, Shown};
pub use items::audit_items;
pub use pack::{
    CHECKPOINT_FORMAT, Cosigned, EdgeRecord, FORMAT, Head, LineRecord, MAX_COSIGNED, Record,
    VERSION,
};
pub use package::{
    MAX_PACKAGE_RECORDS, Package, PackageCover, PackageError, PackageReport, PackageRequest,
    PackageScope, Sha256Name, package_hash, verify_package,
};
pub use payments::Payments;
pub use profile::{ClaimedProfile, Profile, profile};
pub use read::{
    MAX_RECORD_BYTES, ReadError, head as read_head, log as read_log, state as read_state,
};
pub use receipt::{KeptCall, KeptReply, Receipt, ReceiptError};
pub use report::{
    Check, CheckName, Disowned, Finding, FindingKind, Missing, Report, Status, Verdict,
};
pub use scope::{Period, Scope, ScopeError, Target};
pub use single_proof::SingleProof;
pub use stamping::Stamping;
pub use subject::{Subject, Subjects};
pub use verify::{
    Checkpoint, Claim, ReceiptStatus, Request, Standing, Voucher, Vouching, check_receipts, verify,
};
