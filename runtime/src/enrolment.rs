//! A node's request to be registered, and the level of identity that it shows.

mod tpm;

use parity_scale_codec::{Decode, Encode};
use serde::{Deserialize, Serialize};
use tenzro_genesis::TpmRoot;
use tenzro_primitives::{
    ChainIdentity, IdentityLevel, MachineKey, MachineSignature, Statement, Tagged, Timestamp,
};

pub use tpm::{TpmEvidence, TpmFault, check_tpm_root};

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Enrolment {
    pub key: MachineKey,
    pub claim: Claim,
    /// By `key`, over [`Claim::statement`].
    pub signature: MachineSignature,
}

/// Where a node says that its key is.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Claim {
    Software,
    /// In hardware that cannot attest, such as a PKCS#11 token.
    Declared,
    Tpm(Box<TpmEvidence>),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EnrolmentError {
    #[error("the request is not signed by the node's key for this chain")]
    Signature,
    #[error(transparent)]
    Tpm(#[from] TpmFault),
}

#[derive(Encode)]
struct Signed<'a>(&'a MachineKey, &'a Claim);

impl Tagged for Signed<'_> {
    const TAG: &'static str = "tenzro/enrolment/1";
}

impl Claim {
    pub fn statement(&self, chain: &ChainIdentity, key: &MachineKey) -> Statement {
        chain.statement(&Signed(key, self))
    }
}

impl Enrolment {
    /// All that bytes alone can show. That the attestation key sits in the endorsed TPM takes a
    /// challenge, which convinces only the challenger.
    pub fn level(
        &self,
        chain: &ChainIdentity,
        roots: &[TpmRoot],
        time: Timestamp,
    ) -> Result<IdentityLevel, EnrolmentError> {
        if !self
            .key
            .has_signed(&self.claim.statement(chain, &self.key), &self.signature)
        {
            return Err(EnrolmentError::Signature);
        }
        Ok(match &self.claim {
            Claim::Software => IdentityLevel::Software,
            Claim::Declared => IdentityLevel::Declared,
            Claim::Tpm(evidence) => {
                evidence.level(&self.key, &chain.statement(&self.key), roots, time)?
            }
        })
    }
}
