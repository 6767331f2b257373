//! The validators that certify blocks.

use parity_scale_codec::{Decode, Encode};
use serde::{Deserialize, Serialize};
use tenzro_primitives::{Did, Digest, PublicKey, Scheme, Tagged};

/// A hybrid certificate takes 3.4 KB a signer, and has to fit one message.
pub const MAX_MEMBERS: usize = 100;

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Committee {
    /// 0 at genesis, and one more with each change.
    pub number: u32,
    /// How its votes are signed. It is inside the root, so a leg cannot be argued away.
    pub scheme: Scheme,
    pub members: Vec<Member>,
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Member {
    pub key: PublicKey,
    pub power: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CommitteeError {
    #[error("a committee has 1 to {MAX_MEMBERS} members, not {0}")]
    Size(usize),
    #[error("member {0} has no voting power")]
    NoPower(usize),
    #[error("the key of member {0} is not an Ed25519 and ML-DSA-65 key")]
    MalformedKey(usize),
    #[error("member {0} has the key of an earlier member")]
    RepeatedKey(usize),
}

impl Tagged for Committee {
    const TAG: &'static str = "tenzro/committee/1";
}

impl Committee {
    pub fn root(&self) -> Digest {
        self.chainless_digest()
    }

    pub fn member(&self, validator: Did) -> Option<&Member> {
        self.members
            .iter()
            .find(|member| member.key.validator_did() == validator)
    }

    /// Whether this validator decides by itself.
    pub fn is_ruled_by(&self, validator: Did) -> bool {
        self.member(validator)
            .is_some_and(|member| self.is_quorum(member.power.into()))
    }

    pub fn total_power(&self) -> u64 {
        self.members
            .iter()
            .map(|member| u64::from(member.power))
            .sum()
    }

    /// Whether `power` is more than two thirds of the whole.
    pub fn is_quorum(&self, power: u64) -> bool {
        power * 3 > self.total_power() * 2
    }

    pub fn validate(&self) -> Result<(), CommitteeError> {
        if !(1..=MAX_MEMBERS).contains(&self.members.len()) {
            return Err(CommitteeError::Size(self.members.len()));
        }
        for (index, member) in self.members.iter().enumerate() {
            if member.power == 0 {
                return Err(CommitteeError::NoPower(index));
            }
            if !member.key.is_well_formed() {
                return Err(CommitteeError::MalformedKey(index));
            }
            if self.members[..index]
                .iter()
                .any(|earlier| earlier.key.shares_a_leg_with(&member.key))
            {
                return Err(CommitteeError::RepeatedKey(index));
            }
        }
        Ok(())
    }
}
