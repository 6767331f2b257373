//! The genesis document, and the anchor that stands for it.

mod committee;
mod document;
mod rules;
mod tpm_root;

pub use committee::{Committee, CommitteeError, MAX_MEMBERS, Member};
pub use document::{Allocation, Anchor, DEV_CHAIN_ID, Genesis, GenesisError, GenesisNode};
pub use rules::{PROTOCOL_VERSION, Quotas, Rules, RulesError};
pub use tpm_root::{MAX_TPM_ROOTS, TpmRoot};
