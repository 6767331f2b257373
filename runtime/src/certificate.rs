//! From the genesis anchor to a certified block.

use parity_scale_codec::{Decode, Encode};
use serde::{Deserialize, Serialize};
use tenzro_genesis::{Anchor, Committee};
use tenzro_primitives::{ChainIdentity, Digest, Height, Signature, SignatureError, Tagged};

use crate::Header;

/// What a validator signs. It has no timestamp, so a certificate needs only the signatures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Vote {
    pub kind: VoteKind,
    pub height: Height,
    pub round: u32,
    /// A header's hash, or nothing for a vote against.
    pub block: Option<Digest>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub enum VoteKind {
    Prevote,
    Precommit,
}

/// Precommits for one block. Nodes can hold different ones for it, so state never hashes one.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Certificate {
    pub round: u32,
    /// In the committee's order.
    pub signers: Vec<Signer>,
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Signer {
    /// A place in the committee.
    pub member: u32,
    pub signature: Signature,
}

/// The last block of one committee, which names the next.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Handover {
    pub header: Header,
    pub certificate: Certificate,
    pub next_committee: Committee,
}

/// Shows that a block is final. It grows with the committee changes, not with the chain's height.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ChainProof {
    pub genesis_committee: Committee,
    pub handovers: Vec<Handover>,
    pub header: Header,
    pub certificate: Certificate,
}

/// A header whose [`ChainProof`] held. Nothing else makes one.
#[derive(Clone, Copy)]
pub struct Certified<'a> {
    header: &'a Header,
    committee: &'a Committee,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CertificateError {
    #[error("the first committee is not the anchor's")]
    GenesisCommittee,
    #[error(
        "block {height} is certified by committee {found}, but committee {expected} is in office"
    )]
    WrongCommittee {
        height: Height,
        found: u32,
        expected: u32,
    },
    #[error("block {height} does not hand over to the committee that is given with it")]
    Handover { height: Height },
    #[error("block {height} is no later than the hand-over before it")]
    Order { height: Height },
    #[error("block {height}: signer {member} is repeated or out of order")]
    RepeatedSigner { height: Height, member: u32 },
    #[error("block {height}: the committee has no member {member}")]
    UnknownSigner { height: Height, member: u32 },
    #[error("block {height}, signer {member}: {cause}")]
    Signature {
        height: Height,
        member: u32,
        cause: SignatureError,
    },
    #[error("block {height} has {signed} of {total} votes, and needs more than two thirds")]
    TooFew {
        height: Height,
        signed: u64,
        total: u64,
    },
}

impl Tagged for Vote {
    const TAG: &'static str = "tenzro/vote/1";
}

impl ChainProof {
    pub fn verify(&self, anchor: &Anchor) -> Result<Certified<'_>, CertificateError> {
        let chain = anchor.chain();
        let mut committee = &self.genesis_committee;
        if committee.root() != anchor.genesis_committee_root {
            return Err(CertificateError::GenesisCommittee);
        }
        let mut after = Height::GENESIS;
        for Handover {
            header,
            certificate,
            next_committee,
        } in &self.handovers
        {
            certificate.verify(&chain, header, committee, after)?;
            let is_next = committee.number.checked_add(1) == Some(next_committee.number);
            if !is_next || next_committee.root() != header.next_committee_root {
                return Err(CertificateError::Handover {
                    height: header.height,
                });
            }
            (committee, after) = (next_committee, header.height);
        }
        self.certificate
            .verify(&chain, &self.header, committee, after)?;
        Ok(Certified {
            header: &self.header,
            committee,
        })
    }
}

impl<'a> Certified<'a> {
    pub fn header(&self) -> &'a Header {
        self.header
    }

    /// The committee that certified the header.
    pub fn committee(&self) -> &'a Committee {
        self.committee
    }
}

impl Certificate {
    fn verify(
        &self,
        chain: &ChainIdentity,
        header: &Header,
        committee: &Committee,
        after: Height,
    ) -> Result<(), CertificateError> {
        let height = header.height;
        if header.committee_number != committee.number {
            return Err(CertificateError::WrongCommittee {
                height,
                found: header.committee_number,
                expected: committee.number,
            });
        }
        if height <= after {
            return Err(CertificateError::Order { height });
        }
        let vote = Vote {
            kind: VoteKind::Precommit,
            height,
            round: self.round,
            block: Some(header.hash(chain)),
        };
        let statement = chain.statement(&vote);
        let mut signed = 0;
        let mut previous = None;
        for Signer { member, signature } in &self.signers {
            let member = *member;
            if previous.replace(member) >= Some(member) {
                return Err(CertificateError::RepeatedSigner { height, member });
            }
            let signer = committee
                .members
                .get(member as usize)
                .ok_or(CertificateError::UnknownSigner { height, member })?;
            signer
                .key
                .verify(&statement, signature, committee.scheme)
                .map_err(|cause| CertificateError::Signature {
                    height,
                    member,
                    cause,
                })?;
            signed += u64::from(signer.power);
        }
        if !committee.is_quorum(signed) {
            return Err(CertificateError::TooFew {
                height,
                signed,
                total: committee.total_power(),
            });
        }
        Ok(())
    }
}
