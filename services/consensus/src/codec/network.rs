//! The messages that only peers exchange.

use malachite::app::{
    consensus::LivenessMsg,
    streaming::StreamMessage,
    types::{
        PeerId,
        codec::{Codec, HasEncodedLen},
        core::{
            ExtendedCommitCertificate, ExtendedCommitSignature, PolkaCertificate, RoundCertificate,
            RoundCertificateType, RoundSignature, SignedVote, ValidatorProof,
        },
    },
};
use malachite_sync::{RawDecidedValue, Request, Response, Status, ValueRequest, ValueResponse};
use parity_scale_codec::{Decode, Encode, Error};
use tenzro_primitives::{Digest, Signature};

use super::{Scale, Wire};
use crate::{
    context::{Address, BlockHeight, Tenzro, Vote},
    gossip::Gossip,
};

type VoteForm = <SignedVote<Tenzro> as Wire>::Form;

#[derive(Encode, Decode)]
pub(crate) enum LivenessForm {
    Vote(VoteForm),
    Polka(<PolkaCertificate<Tenzro> as Wire>::Form),
    Round {
        height: BlockHeight,
        round: u32,
        skips: bool,
        votes: Vec<VoteForm>,
    },
}

#[derive(Encode, Decode)]
pub(crate) struct DecidedForm {
    block: Vec<u8>,
    height: BlockHeight,
    round: u32,
    hash: Digest,
    signatures: Vec<(Address, Signature)>,
}

impl Wire for Gossip {
    type Form = Self;

    fn to_form(&self) -> Self {
        self.clone()
    }

    fn from_form(form: Self) -> Result<Self, Error> {
        Ok(form)
    }
}

impl Wire for StreamMessage<Gossip> {
    type Form = Option<Gossip>;

    fn to_form(&self) -> Self::Form {
        self.content.as_data().cloned()
    }

    fn from_form(form: Self::Form) -> Result<Self, Error> {
        form.map(Gossip::into_part)
            .ok_or_else(|| "a part is empty".into())
    }
}

impl Wire for LivenessMsg<Tenzro> {
    type Form = LivenessForm;

    fn to_form(&self) -> LivenessForm {
        match self {
            Self::Vote(vote) => LivenessForm::Vote(vote.to_form()),
            Self::PolkaCertificate(polka) => LivenessForm::Polka(polka.to_form()),
            Self::SkipRoundCertificate(RoundCertificate {
                height,
                round,
                cert_type,
                round_signatures,
            }) => {
                let votes = round_signatures.iter().map(|signed| {
                    let vote = Vote {
                        kind: signed.vote_type,
                        height: *height,
                        round: *round,
                        block: signed.value_id,
                        voter: signed.address,
                    };
                    (vote.signed_part(), signed.address, signed.signature.clone())
                });
                let skips = *cert_type == RoundCertificateType::Skip;
                LivenessForm::Round {
                    height: *height,
                    round: round.as_u32().unwrap_or(0),
                    skips,
                    votes: votes.collect(),
                }
            }
        }
    }

    fn from_form(form: LivenessForm) -> Result<Self, Error> {
        match form {
            LivenessForm::Vote(vote) => Wire::from_form(vote).map(Self::Vote),
            LivenessForm::Polka(polka) => Wire::from_form(polka).map(Self::PolkaCertificate),
            LivenessForm::Round {
                height,
                round,
                skips,
                votes,
            } => {
                let signatures = votes.into_iter().map(|(vote, voter, signature)| {
                    let vote = Vote::cast_by(vote, voter);
                    RoundSignature::new(vote.kind, vote.block, voter, signature)
                });
                let cert_type = if skips {
                    RoundCertificateType::Skip
                } else {
                    RoundCertificateType::Precommit
                };
                Ok(Self::SkipRoundCertificate(RoundCertificate {
                    height,
                    round: round.into(),
                    cert_type,
                    round_signatures: signatures.collect(),
                }))
            }
        }
    }
}

impl Wire for ValidatorProof<Tenzro> {
    type Form = ();

    fn to_form(&self) {}

    fn from_form((): ()) -> Result<Self, Error> {
        Err("this chain has no validator proofs".into())
    }
}

impl Wire for Status<Tenzro> {
    type Form = (Vec<u8>, BlockHeight, BlockHeight);

    fn to_form(&self) -> Self::Form {
        (
            self.peer_id.to_bytes(),
            self.tip_height,
            self.history_min_height,
        )
    }

    fn from_form((peer, tip_height, history_min_height): Self::Form) -> Result<Self, Error> {
        Ok(Self {
            peer_id: PeerId::from_bytes(&peer).map_err(|_| "this is not a peer's id")?,
            tip_height,
            history_min_height,
        })
    }
}

impl Wire for Request<Tenzro> {
    type Form = (BlockHeight, BlockHeight);

    fn to_form(&self) -> Self::Form {
        let Self::ValueRequest(request) = self;
        request.range.clone().into_inner()
    }

    fn from_form((first, last): Self::Form) -> Result<Self, Error> {
        Ok(Self::ValueRequest(ValueRequest::new(first..=last)))
    }
}

impl Wire for Response<Tenzro> {
    type Form = (BlockHeight, Vec<DecidedForm>);

    fn to_form(&self) -> Self::Form {
        let Self::ValueResponse(response) = self;
        let values = response.values.iter().map(
            |RawDecidedValue {
                 value_bytes,
                 certificate,
             }| DecidedForm {
                block: value_bytes.to_vec(),
                height: certificate.height,
                round: certificate.round.as_u32().unwrap_or(0),
                hash: certificate.value_id,
                signatures: certificate
                    .commit_signatures
                    .iter()
                    .map(|vote| (vote.address, vote.signature.clone()))
                    .collect(),
            },
        );
        (response.start_height, values.collect())
    }

    fn from_form((first, values): Self::Form) -> Result<Self, Error> {
        let values = values.into_iter().map(
            |DecidedForm {
                 block,
                 height,
                 round,
                 hash,
                 signatures,
             }| {
                let signatures = signatures.into_iter().map(|(address, signature)| {
                    ExtendedCommitSignature::new(address, signature, None)
                });
                let certificate = ExtendedCommitCertificate {
                    height,
                    round: round.into(),
                    value_id: hash,
                    commit_signatures: signatures.collect(),
                };
                RawDecidedValue::new(block.into(), certificate)
            },
        );
        Ok(Self::ValueResponse(ValueResponse::new(
            first,
            values.collect(),
        )))
    }
}

impl HasEncodedLen<Response<Tenzro>> for Scale {
    fn encoded_len(&self, response: &Response<Tenzro>) -> Result<usize, Error> {
        Codec::encode(self, response).map(|bytes| bytes.len())
    }
}
