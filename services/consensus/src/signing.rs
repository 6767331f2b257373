//! Signs and checks the engine's messages by the same rule as a pack's certificate.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

use async_trait::async_trait;
use malachite::app::types::core::{
    NilOrVal, SignedMessage, Validator, ValidatorProof, ValidatorSet, VoteExtensionScope, VoteType,
};
use malachite_signing::{Error, Signer, VerificationResult, Verifier};
use parking_lot::Mutex;
use tenzro_primitives::{ChainIdentity, Digest, Height, Signature, Tagged};
use tenzro_runtime::state::{State, StateError, keys};

use crate::{
    Setup,
    context::{Address, BlockHeight, Proposal, Tenzro, Validators, Vote, VotingKey},
};

const PREVOTES_KEPT: usize = 16;

pub(crate) struct VoteSigner(pub(crate) Arc<Setup>);

pub(crate) struct VoteVerifier {
    pub(crate) chain: ChainIdentity,
    pub(crate) prevotes: Arc<Prevotes>,
}

/// The blocks that each validator has lately been seen to prevote for.
#[derive(Default)]
pub(crate) struct Prevotes(Mutex<BTreeMap<Address, VecDeque<(BlockHeight, Digest)>>>);

impl VoteSigner {
    /// Signs as the committee of block `height` does.
    pub(crate) fn sign(
        &self,
        height: Height,
        message: &impl Tagged,
    ) -> Result<Signature, StateError> {
        let Setup {
            store,
            validator_key,
            ..
        } = &*self.0;
        let scheme = store
            .states
            .at(Height(height.0.saturating_sub(1)))
            .require(keys::Committee {})?
            .scheme;
        Ok(validator_key.sign(&store.chain().statement(message), scheme))
    }
}

impl Prevotes {
    /// Whether more than a third of the power has prevoted for the proposal's block.
    pub(crate) fn back(&self, proposal: &Proposal, validators: &Validators) -> bool {
        let seen = self.0.lock();
        let block = (proposal.height, proposal.block.0);
        let backers = validators.0.iter().filter(|validator| {
            seen.get(&validator.address)
                .is_some_and(|blocks| blocks.contains(&block))
        });
        backers.map(Validator::voting_power).sum::<u64>() * 3 > validators.total_voting_power()
    }

    fn note(&self, vote: &Vote) {
        if let (VoteType::Prevote, NilOrVal::Val(hash)) = (vote.kind, vote.block) {
            let mut seen = self.0.lock();
            let blocks = seen.entry(vote.voter).or_default();
            blocks.retain(|block| *block != (vote.height, hash));
            blocks.push_front((vote.height, hash));
            blocks.truncate(PREVOTES_KEPT);
        }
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
                .verify(&self.chain.statement(message), signature, key.scheme)
                .is_ok(),
        )
    }
}

#[async_trait]
impl Signer<Tenzro> for VoteSigner {
    async fn sign_vote(&self, vote: Vote) -> Result<SignedMessage<Tenzro, Vote>, Error> {
        let signature = self
            .sign(vote.height.0, &vote.signed_part())
            .map_err(Error::from_source)?;
        Ok(SignedMessage::new(vote, signature))
    }

    async fn sign_proposal(
        &self,
        proposal: Proposal,
    ) -> Result<SignedMessage<Tenzro, Proposal>, Error> {
        let signature = self
            .sign(proposal.height.0, &proposal)
            .map_err(Error::from_source)?;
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
        let result = self.check(&vote.signed_part(), signature, key);
        if result.is_valid() {
            self.prevotes.note(vote);
        }
        Ok(result)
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
