//! Checks that a RISC Zero program ran to its end and wrote a journal.

mod groth16;

use ark_bn254::Fr;
use ark_ff::PrimeField;
use parity_scale_codec::{Decode, Encode};
use serde::{Deserialize, Serialize};
use tenzro_primitives::Digest;

use groth16::{PROOF_BYTES, VerifyingKey};

pub const MAX_JOURNAL_BYTES: usize = 64 << 10;
const SELECTOR_BYTES: usize = 4;

/// The program whose receipts count, and the parameters of RISC Zero's verifier.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FinalityProgram {
    image_id: Digest,
    control_root: Digest,
    bn254_control_id_be: Digest,
    verifying_key: VerifyingKey,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FinalityError {
    #[error("a journal has at most {MAX_JOURNAL_BYTES} bytes")]
    LargeJournal,
    #[error("a seal has {PROOF_BYTES} bytes, after a selector of {SELECTOR_BYTES} or none")]
    SealLength,
    #[error("the seal's selector is that of another version of the verifier than the governed one")]
    Selector,
    #[error("a point is not canonical, or not in its group")]
    Point,
    #[error("the control id is not below the order of the group")]
    ControlId,
    #[error("the seal does not prove this journal for the governed program")]
    Unproven,
}

impl FinalityProgram {
    pub fn image_id(&self) -> Digest {
        self.image_id
    }

    /// Whether any seal could hold under it.
    pub fn validate(&self) -> Result<(), FinalityError> {
        self.control_id().and(self.verifying_key.validate())
    }

    /// What a seal proves: that the program exited with 0 and this journal, on no assumption. Anyone can
    /// turn one seal into another, so this is a proof's identity.
    pub fn claim(&self, journal: &[u8]) -> Digest {
        let halted = tagged("risc0.SystemState", &[Digest::ZERO], &[0; 4]);
        let output = tagged("risc0.Output", &[Digest::of(journal), Digest::ZERO], &[]);
        tagged(
            "risc0.ReceiptClaim",
            &[Digest::ZERO, self.image_id, halted, output],
            &[0; 8],
        )
    }

    pub fn verify(&self, journal: &[u8], seal: &[u8]) -> Result<(), FinalityError> {
        if journal.len() > MAX_JOURNAL_BYTES {
            return Err(FinalityError::LargeJournal);
        }
        let (selector, proof) = seal
            .split_last_chunk()
            .filter(|(selector, _)| [0, SELECTOR_BYTES].contains(&selector.len()))
            .ok_or(FinalityError::SealLength)?;
        if !self.parameters_digest().as_bytes().starts_with(selector) {
            return Err(FinalityError::Selector);
        }
        let [root_low, root_high] = halves(self.control_root);
        let [claim_low, claim_high] = halves(self.claim(journal));
        self.verifying_key.verify(
            proof,
            [
                root_low,
                root_high,
                claim_low,
                claim_high,
                self.control_id()?,
            ],
        )
    }

    fn control_id(&self) -> Result<Fr, FinalityError> {
        groth16::canonical(self.bn254_control_id_be.as_bytes()).ok_or(FinalityError::ControlId)
    }

    fn parameters_digest(&self) -> Digest {
        let mut control_id = *self.bn254_control_id_be.as_bytes();
        control_id.reverse();
        tagged(
            "risc0.Groth16ReceiptVerifierParameters",
            &[
                self.control_root,
                Digest::from_bytes(control_id),
                self.verifying_key.digest(),
            ],
            &[],
        )
    }
}

/// How RISC Zero hashes a structure.
fn tagged(tag: &str, children: &[Digest], data: &[u8]) -> Digest {
    let mut bytes = Digest::of(tag.as_bytes()).as_bytes().to_vec();
    bytes.extend(children.iter().flat_map(Digest::as_bytes).chain(data));
    bytes.extend((children.len() as u16).to_le_bytes());
    Digest::of(&bytes)
}

fn halves(digest: Digest) -> [Fr; 2] {
    let (low, high) = digest.as_bytes().split_at(16);
    [low, high].map(Fr::from_le_bytes_mod_order)
}
