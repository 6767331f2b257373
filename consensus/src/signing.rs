//! Signs and checks the engine's messages by the same rule as a pack's certificate.

use std::sync::Arc;

use async_trait::async_trait;
use malachite::app::types::core::{SignedMessage, ValidatorProof, VoteExtensionScope};
use malachite_signing::{Error, Signer, VerificationResult, Verifier};
use tenzro_primitives::{ChainIdentity, Height, SecretKey, Signature, Tagged};
use tenzro_runtime::state::{State, keys};
use tenzro_store::Store;

use crate::context::{Proposal, Tenzro, Vote, VotingKey};

pub(crate) struct VoteSigner {
    pub(crate) store: Arc<Store>,
    pub(crate) key: SecretKey,
}

pub(crate) struct VoteVerifier(pub(crate) ChainIdentity);

impl VoteSigner {
    /// Signs as the committee of block `height` does.
    fn sign(&self, height: Height, message: &impl Tagged) -> Result<Signature, Error> {
        let parent = self.store.state_at(Height(height.0.saturating_sub(1)));
        let scheme = parent
            .require(keys::Committee {})
            .map_err(Error::from_source)?
            .scheme;
        Ok(self
            .key
            .sign(&self.store.chain().statement(message), scheme))
    }
}

impl VoteVerifier {
    fn check(
        &self,
        message: &impl Tagged,
        signature: &Signature,
        key: &VotingKey,
    ) -> VerificationResult {
        VerificationResult::from_bool(
            key.key
                .verify(&self.0.statement(message), signature, key.scheme)
                .is_ok(),
        )
    }
}

#[async_trait]
impl Signer<Tenzro> for VoteSigner {
    async fn sign_vote(&self, vote: Vote) -> Result<SignedMessage<Tenzro, Vote>, Error> {
        let signature = self.sign(vote.height.0, &vote.signed_part())?;
        Ok(SignedMessage::new(vote, signature))
    }

    async fn sign_proposal(
        &self,
        proposal: Proposal,
    ) -> Result<SignedMessage<Tenzro, Proposal>, Error> {
        let signature = self.sign(proposal.height.0, &proposal)?;
        Ok(SignedMessage::new(proposal, signature))
    }

    async fn sign_vote_extension(
        &self,
        _: VoteExtensionScope<Tenzro>,
        (): (),
    ) -> Result<SignedMessage<Tenzro, ()>, Error> {
        Err(Error::from_source("this chain has no vote extensions"))
    }

    /// The engine caps such a proof at 1 KB, which a hybrid one cannot meet.
    async fn sign_validator_proof(
        &self,
        _: Vec<u8>,
        _: Vec<u8>,
    ) -> Result<ValidatorProof<Tenzro>, Error> {
        Err(Error::from_source("this chain has no validator proofs"))
    }
}

#[async_trait]
impl Verifier<Tenzro> for VoteVerifier {
    async fn verify_signed_vote(
        &self,
        vote: &Vote,
        signature: &Signature,
        key: &VotingKey,
    ) -> Result<VerificationResult, Error> {
        Ok(self.check(&vote.signed_part(), signature, key))
    }

    async fn verify_signed_proposal(
        &self,
        proposal: &Proposal,
        signature: &Signature,
        key: &VotingKey,
    ) -> Result<VerificationResult, Error> {
        Ok(self.check(proposal, signature, key))
    }

    async fn verify_signed_vote_extension(
        &self,
        _: &VoteExtensionScope<Tenzro>,
        (): &(),
        _: &Signature,
        _: &VotingKey,
    ) -> Result<VerificationResult, Error> {
        Ok(VerificationResult::Invalid)
    }

    async fn verify_validator_proof(
        &self,
        _: &ValidatorProof<Tenzro>,
    ) -> Result<VerificationResult, Error> {
        Ok(VerificationResult::Invalid)
    }
}
