//! The record of governance.

use parity_scale_codec::{Decode, Encode};
use serde::{Deserialize, Serialize};
use tenzro_genesis::Committee;
use tenzro_primitives::{Did, Height, Timestamp};

use crate::Proposal;

#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Governance {
    /// How many there have been.
    pub proposals: u32,
    /// The numbers of those that are open, in order.
    pub open: Vec<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProposalRecord {
    pub proposal: Proposal,
    pub proposer: Did,
    /// It lapses if it is not approved by then.
    pub expires_at: Timestamp,
    pub ballots: Vec<Ballot>,
    pub status: ProposalStatus,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ballot {
    pub validator: Did,
    pub approve: bool,
    pub height: Height,
}

/// Each ending has the block in which it came.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProposalStatus {
    Open,
    Applied(Height),
    /// So many voted against it that it could not be approved.
    Rejected(Height),
    /// It was not approved in time.
    Lapsed(Height),
    /// It was approved, and no longer fitted the state.
    Void(Height),
}

impl ProposalRecord {
    /// Only the votes of those who are in office count.
    pub fn voters<'a>(
        &'a self,
        committee: &'a Committee,
        approve: bool,
    ) -> impl Iterator<Item = (Did, u32)> + 'a {
        let ballots = self
            .ballots
            .iter()
            .filter(move |ballot| ballot.approve == approve);
        ballots.filter_map(|ballot| {
            Some((ballot.validator, committee.member(ballot.validator)?.power))
        })
    }

    pub fn power(&self, committee: &Committee, approve: bool) -> u64 {
        self.voters(committee, approve)
            .map(|(_, power)| u64::from(power))
            .sum()
    }

    pub fn is_approved(&self, committee: &Committee) -> bool {
        committee.is_quorum(self.power(committee, true))
    }
}
