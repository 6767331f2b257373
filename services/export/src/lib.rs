//! Builds evidence from the store: packs, checkpoints, proofs of single entries and packages. It also checks evidence for
//! whoever asks, and the whole log against the chain.

mod background;
mod checker;
mod erasure;
mod error;
mod gaps;
mod integrity;
mod kept;
mod ledger;
mod lines;
mod merge;
mod pack;
mod pack_text;
mod package_signer;
mod policy_text;
mod proof;
mod records;
mod references;
mod retention;
mod schedule;
mod search;
mod throttle;
mod window;

pub use background::Background;
pub use checker::{Checker, Question};
pub use erasure::{Choice, Erasure};
pub use error::ExportError;
pub use gaps::gaps_under;
pub use integrity::{Break, Extent, Integrity, Log, check_integrity};
pub use kept::{check_packages, package_path};
pub use ledger::{ErasureLedger, LEDGER_FILE};
pub use merge::merge;
pub use pack::{Export, Shown, checkpoint};
pub use package_signer::PackageSigner;
pub use proof::{answer, audit_item};
pub use records::{Records, records};
pub use retention::{Prunable, check_age, prunable};
pub use schedule::LogChecks;
pub use search::{Search, approver_of};
pub use throttle::Throttle;
pub use window::Window;
