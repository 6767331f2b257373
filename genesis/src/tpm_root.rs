//! The makers of TPMs that a chain trusts.

use parity_scale_codec::{Decode, Encode};
use serde::{Deserialize, Serialize};
use tenzro_primitives::Digest;

pub const MAX_TPM_ROOTS: usize = 256;

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TpmRoot {
    /// The DER of an authority that signs endorsement certificates.
    #[serde(with = "const_hex::serde::no_prefix")]
    pub certificate: Vec<u8>,
    /// Its TPMs are software, as in a virtual machine.
    pub emulated: bool,
}

impl TpmRoot {
    /// The certificate's SHA-256 fingerprint.
    pub fn fingerprint(&self) -> Digest {
        Digest::of(&self.certificate)
    }
}
