//! This chain's types, as Malachite wants to see them.
//!
//! The value that is agreed on is a block's hash. The block itself travels apart from the votes.

use std::{fmt, sync::Arc};

use malachite::app::types::core::{self, NilOrVal, Round, SignedExtension, VoteType};
use parity_scale_codec::{Decode, DecodeAll, Encode};
use tenzro_genesis::Committee;
use tenzro_primitives::{Digest, Height, PublicKey, Scheme, Signature, Tagged};
use tenzro_runtime::VoteKind;

use crate::gossip::Gossip;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Tenzro;

/// The digest of a validator's public key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Encode, Decode)]
pub(crate) struct Address(Digest);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode)]
pub(crate) struct BlockHeight(pub(crate) Height);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Encode, Decode)]
pub(crate) struct BlockHash(pub(crate) Digest);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Vote {
    pub(crate) kind: VoteType,
    pub(crate) height: BlockHeight,
    pub(crate) round: Round,
    pub(crate) block: NilOrVal<Digest>,
    pub(crate) voter: Address,
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub(crate) struct Proposal {
    pub(crate) height: BlockHeight,
    pub(crate) round: Option<u32>,
    pub(crate) block: BlockHash,
    pub(crate) valid_round: Option<u32>,
    pub(crate) proposer: Address,
}

/// A key with the scheme of its committee, so that the engine cannot check a vote by another.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub(crate) struct VotingKey {
    pub(crate) key: PublicKey,
    pub(crate) scheme: Scheme,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Validator {
    pub(crate) address: Address,
    pub(crate) key: VotingKey,
    power: u64,
}

/// In the committee's order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Validators(pub(crate) Arc<[Validator]>);

impl Address {
    pub(crate) fn of(key: &PublicKey) -> Self {
        Self(key.chainless_digest())
    }
}

impl Vote {
    /// What the voter signs, which is what a certificate is checked against.
    pub(crate) fn signed_part(&self) -> tenzro_runtime::Vote {
        tenzro_runtime::Vote {
            kind: match self.kind {
                VoteType::Prevote => VoteKind::Prevote,
                VoteType::Precommit => VoteKind::Precommit,
            },
            height: self.height.0,
            round: self.round.as_u32().unwrap_or(u32::MAX),
            block: match self.block {
                NilOrVal::Nil => None,
                NilOrVal::Val(hash) => Some(hash),
            },
        }
    }

    pub(crate) fn cast_by(vote: tenzro_runtime::Vote, voter: Address) -> Self {
        Self {
            kind: match vote.kind {
                VoteKind::Prevote => VoteType::Prevote,
                VoteKind::Precommit => VoteType::Precommit,
            },
            height: BlockHeight(vote.height),
            round: vote.round.into(),
            block: vote.block.map_or(NilOrVal::Nil, NilOrVal::Val),
            voter,
        }
    }
}

impl Tagged for Proposal {
    const TAG: &'static str = "tenzro/proposal/1";
}

impl From<&Committee> for Validators {
    fn from(committee: &Committee) -> Self {
        let validators = committee.members.iter().map(|member| Validator {
            address: Address::of(&member.key),
            key: VotingKey {
                key: member.key.clone(),
                scheme: committee.scheme,
            },
            power: member.power.into(),
        });
        Self(validators.collect())
    }
}

impl Validators {
    /// Members take turns. A committee is never empty.
    pub(crate) fn proposer(&self, height: Height, round: Round) -> &Validator {
        let turn = height.0.wrapping_add(round.as_u32().unwrap_or(0).into());
        &self.0[(turn % self.0.len() as u64) as usize]
    }
}

impl core::Context for Tenzro {
    type Address = Address;
    type Height = BlockHeight;
    type ProposalPart = Gossip;
    type Proposal = Proposal;
    type Validator = Validator;
    type ValidatorSet = Validators;
    type Timeouts = core::LinearTimeouts;
    type Value = BlockHash;
    type Vote = Vote;
    type Extension = ();
    type SigningScheme = Self;

    fn select_proposer<'a>(
        &self,
        validators: &'a Validators,
        height: BlockHeight,
        round: Round,
    ) -> &'a Validator {
        validators.proposer(height.0, round)
    }

    fn new_proposal(
        &self,
        height: BlockHeight,
        round: Round,
        block: BlockHash,
        valid_round: Round,
        proposer: Address,
    ) -> Proposal {
        Proposal {
            height,
            round: round.as_u32(),
            block,
            valid_round: valid_round.as_u32(),
            proposer,
        }
    }

    fn new_prevote(
        &self,
        height: BlockHeight,
        round: Round,
        block: NilOrVal<Digest>,
        voter: Address,
    ) -> Vote {
        Vote {
            kind: VoteType::Prevote,
            height,
            round,
            block,
            voter,
        }
    }

    fn new_precommit(
        &self,
        height: BlockHeight,
        round: Round,
        block: NilOrVal<Digest>,
        voter: Address,
    ) -> Vote {
        Vote {
            kind: VoteType::Precommit,
            height,
            round,
            block,
            voter,
        }
    }
}

impl core::SigningScheme for Tenzro {
    type DecodingError = parity_scale_codec::Error;
    type Signature = Signature;
    type PublicKey = VotingKey;
    type PrivateKey = ();

    fn decode_signature(mut bytes: &[u8]) -> Result<Signature, Self::DecodingError> {
        Signature::decode_all(&mut bytes)
    }

    fn encode_signature(signature: &Signature) -> Vec<u8> {
        signature.encode()
    }

    fn decode_public_key(mut bytes: &[u8]) -> Result<VotingKey, Self::DecodingError> {
        VotingKey::decode_all(&mut bytes)
    }

    fn encode_public_key(key: &VotingKey) -> Vec<u8> {
        key.encode()
    }
}

impl core::Address for Address {}

impl core::Height for BlockHeight {
    const ZERO: Self = Self(Height::GENESIS);
    const INITIAL: Self = Self(Height::GENESIS.next());

    fn increment_by(&self, blocks: u64) -> Self {
        Self(self.0.plus(blocks))
    }

    fn decrement_by(&self, blocks: u64) -> Option<Self> {
        self.as_u64().checked_sub(blocks).map(Height).map(Self)
    }

    fn as_u64(&self) -> u64 {
        self.0.0
    }
}

impl core::Value for BlockHash {
    type Id = Digest;

    fn id(&self) -> Digest {
        self.0
    }
}

/// This chain has no vote extensions.
impl core::Vote<Tenzro> for Vote {
    fn height(&self) -> BlockHeight {
        self.height
    }

    fn round(&self) -> Round {
        self.round
    }

    fn value(&self) -> &NilOrVal<Digest> {
        &self.block
    }

    fn take_value(self) -> NilOrVal<Digest> {
        self.block
    }

    fn vote_type(&self) -> VoteType {
        self.kind
    }

    fn validator_address(&self) -> &Address {
        &self.voter
    }

    fn extension(&self) -> Option<&SignedExtension<Tenzro>> {
        None
    }

    fn take_extension(&mut self) -> Option<SignedExtension<Tenzro>> {
        None
    }

    fn extend(self, _: SignedExtension<Tenzro>) -> Self {
        self
    }
}

impl core::Proposal<Tenzro> for Proposal {
    fn height(&self) -> BlockHeight {
        self.height
    }

    fn round(&self) -> Round {
        self.round.into()
    }

    fn value(&self) -> &BlockHash {
        &self.block
    }

    fn take_value(self) -> BlockHash {
        self.block
    }

    fn pol_round(&self) -> Round {
        self.valid_round.into()
    }

    fn validator_address(&self) -> &Address {
        &self.proposer
    }
}

impl core::Validator<Tenzro> for Validator {
    fn address(&self) -> &Address {
        &self.address
    }

    fn public_key(&self) -> &VotingKey {
        &self.key
    }

    fn voting_power(&self) -> u64 {
        self.power
    }
}

impl core::ValidatorSet<Tenzro> for Validators {
    fn count(&self) -> usize {
        self.0.len()
    }

    fn total_voting_power(&self) -> u64 {
        self.0.iter().map(|validator| validator.power).sum()
    }

    fn get_by_address(&self, address: &Address) -> Option<&Validator> {
        self.0
            .iter()
            .find(|validator| validator.address == *address)
    }

    fn get_by_index(&self, index: usize) -> Option<&Validator> {
        self.0.get(index)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl fmt::Display for BlockHeight {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}
