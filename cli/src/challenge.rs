//! A validator's test of a node's TPM.

use anyhow::{Context, Result, ensure};
use tenzro_identity::Challenge;
use tenzro_primitives::Digest;
use tenzro_runtime::TpmEvidence;

/// Shows the challenger, and nobody else, that the attestation key sits in the endorsed TPM.
pub async fn challenge(
    evidence: &TpmEvidence,
    ask: impl AsyncFnOnce(&Challenge) -> Result<Digest>,
) -> Result<()> {
    let (challenge, expected) = Challenge::new(evidence)?;
    let answer = ask(&challenge)
        .await
        .context("the node did not answer the challenge to its TPM")?;
    ensure!(
        answer == expected,
        "the node's TPM gave a wrong answer to the challenge"
    );
    Ok(())
}
