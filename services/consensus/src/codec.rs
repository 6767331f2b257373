//! The engine's messages as bytes: a version byte, then the SCALE of a plain form of each.

mod network;
#[cfg(test)]
mod tests;

use bytes::Bytes;
use malachite::app::types::{
    ProposedValue, SignedConsensusMsg,
    codec::Codec,
    core::{PolkaCertificate, PolkaSignature, SignedMessage, SignedVote, Validity},
};
use parity_scale_codec::{Decode, DecodeAll, Encode, Error};
use tenzro_primitives::{Digest, Signature};

use crate::context::{Address, BlockHeight, Proposal, Tenzro, Vote};

const VERSION: u8 = 1;

#[derive(Clone, Copy)]
pub(crate) struct Scale;

/// A type of the engine, with a form of it that SCALE can take.
pub(crate) trait Wire: Sized {
    type Form: Encode + Decode;

    fn to_form(&self) -> Self::Form;
    fn from_form(form: Self::Form) -> Result<Self, Error>;
}

impl<T: Wire> Codec<T> for Scale {
    type Error = Error;

    fn decode(&self, bytes: Bytes) -> Result<T, Error> {
        match bytes.split_first() {
            Some((&VERSION, mut rest)) => T::from_form(T::Form::decode_all(&mut rest)?),
            _ => Err("the message has an unknown version".into()),
        }
    }

    fn encode(&self, message: &T) -> Result<Bytes, Error> {
        Ok((VERSION, message.to_form()).encode().into())
    }
}

impl Wire for SignedVote<Tenzro> {
    type Form = (tenzro_runtime::Vote, Address, Signature);

    fn to_form(&self) -> Self::Form {
        (
            self.message.signed_part(),
            self.message.voter,
            self.signature.clone(),
        )
    }

    fn from_form((vote, voter, signature): Self::Form) -> Result<Self, Error> {
        Ok(Self::new(Vote::cast_by(vote, voter), signature))
    }
}

#[derive(Encode, Decode)]
pub(crate) enum ConsensusForm {
    Vote(<SignedVote<Tenzro> as Wire>::Form),
    Proposal(Proposal, Signature),
}

impl Wire for SignedConsensusMsg<Tenzro> {
    type Form = ConsensusForm;

    fn to_form(&self) -> ConsensusForm {
        match self {
            Self::Vote(vote) => ConsensusForm::Vote(vote.to_form()),
            Self::Proposal(signed) => {
                ConsensusForm::Proposal(signed.message.clone(), signed.signature.clone())
            }
        }
    }

    fn from_form(form: ConsensusForm) -> Result<Self, Error> {
        match form {
            ConsensusForm::Vote(vote) => Wire::from_form(vote).map(Self::Vote),
            ConsensusForm::Proposal(Proposal { round: None, .. }, _) => {
                Err("a proposal has a round".into())
            }
            ConsensusForm::Proposal(proposal, signature) => {
                Ok(Self::Proposal(SignedMessage::new(proposal, signature)))
            }
        }
    }
}

impl Wire for ProposedValue<Tenzro> {
    type Form = (Proposal, bool);

    fn to_form(&self) -> Self::Form {
        let proposal = Proposal {
            height: self.height,
            round: self.round.as_u32(),
            block: self.value,
            valid_round: self.valid_round.as_u32(),
            proposer: self.proposer,
        };
        (proposal, self.validity.is_valid())
    }

    fn from_form((proposal, valid): Self::Form) -> Result<Self, Error> {
        Ok(proposed_value(&proposal, Validity::from_bool(valid)))
    }
}

impl Wire for PolkaCertificate<Tenzro> {
    type Form = (BlockHeight, u32, Digest, Vec<(Address, Signature)>);

    fn to_form(&self) -> Self::Form {
        let signatures = self
            .polka_signatures
            .iter()
            .map(|vote| (vote.address, vote.signature.clone()));
        (
            self.height,
            self.round.as_u32().unwrap_or(0),
            self.value_id,
            signatures.collect(),
        )
    }

    fn from_form((height, round, value_id, signatures): Self::Form) -> Result<Self, Error> {
        let polka_signatures = signatures
            .into_iter()
            .map(|(address, signature)| PolkaSignature { address, signature });
        Ok(Self {
            height,
            round: round.into(),
            value_id,
            polka_signatures: polka_signatures.collect(),
        })
    }
}

pub(crate) fn proposed_value(proposal: &Proposal, validity: Validity) -> ProposedValue<Tenzro> {
    ProposedValue {
        height: proposal.height,
        round: proposal.round.into(),
        valid_round: proposal.valid_round.into(),
        proposer: proposal.proposer,
        value: proposal.block,
        validity,
    }
}
