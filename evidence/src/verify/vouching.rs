//! Who vouches for the history that a block belongs to. `docs/reference/cosignature-format.md` has the rules.

use serde::Serialize;
use tenzro_audit::tree::TreeHead;
use tenzro_genesis::Committee;
use tenzro_notes::{Quorum, SignedHead, WitnessPolicy, origin_of};
use tenzro_primitives::{ChainIdentity, Timestamp};
use tenzro_runtime::{
    ChainProof,
    state::{ProvenState, State, StateRoot, keys},
};

use super::{Checks, Stop, failed};
use crate::{CheckName, Cosigned, MAX_COSIGNED, Status, report::counted};

#[derive(Debug, Serialize)]
pub struct Vouching {
    pub by: Voucher,
    /// By the names that the auditor's policy gives them.
    pub witnesses: Vec<String>,
    pub no_later_than: Timestamp,
    /// The same in plain words.
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Voucher {
    Operator,
    Committee,
    Witnesses,
}

/// A block whose proof has held.
pub(super) struct Block<'a> {
    pub(super) chain: ChainIdentity,
    pub(super) proof: &'a ChainProof,
    pub(super) committee: &'a Committee,
    pub(super) root: StateRoot,
}

impl Block<'_> {
    pub(super) fn vouching(
        &self,
        cosigned: Vec<Cosigned>,
        policy: Option<&WitnessPolicy>,
        checks: &mut Checks,
    ) -> Result<Vouching, Stop> {
        if cosigned.len() > MAX_COSIGNED {
            return Err(too_many_heads());
        }
        let heads = cosigned
            .into_iter()
            .map(|cosigned| self.head_above(cosigned))
            .collect::<Result<Vec<_>, _>>()?;
        let Some(policy) = policy else {
            if !heads.is_empty() {
                checks.push(
                    CheckName::Witnesses,
                    Status::Info,
                    "it has cosignatures, which count only under a --witness-policy".into(),
                );
            }
            return Ok(self.own_word());
        };
        for head in &heads {
            if !policy
                .knows_log_of(head)
                .map_err(failed(CheckName::Witnesses))?
            {
                return Err(refused(
                    "no log key of the policy has signed the checkpoint",
                ));
            }
        }
        match policy.judge(&heads).map_err(failed(CheckName::Witnesses))? {
            Quorum::NotNeeded => Ok(self.own_word()),
            Quorum::Lacks { silent } => Err(refused(&format!(
                "the policy's quorum does not hold: there is no cosignature of {}",
                silent.join(", ")
            ))),
            Quorum::Holds { witnesses, since } => {
                checks.pass(
                    CheckName::Witnesses,
                    format!(
                        "the block and its ancestors are cosigned by {}",
                        counted(witnesses.len(), "witness", "witnesses")
                    ),
                );
                Ok(Vouching::of_witnesses(witnesses, since))
            }
        }
    }

    /// The head, if its tree begins with exactly this block's ancestors and then this block.
    fn head_above(
        &self,
        Cosigned {
            history,
            head,
            path,
        }: Cosigned,
    ) -> Result<SignedHead, Stop> {
        let state =
            ProvenState::new(self.root, vec![history]).map_err(failed(CheckName::Witnesses))?;
        let history = state
            .require(keys::History {})
            .map_err(failed(CheckName::Witnesses))?;
        let own = history.tree_of(&self.proof.header, &self.chain);
        let own = own.ok_or_else(|| refused("the block's history does not fit its height"))?;

        let signed: SignedHead = head.parse().map_err(failed(CheckName::Witnesses))?;
        if signed.head.origin != origin_of(self.chain.genesis_hash)
            || !signed.head.extension.is_empty()
        {
            return Err(refused(
                "the cosigned checkpoint is not of this chain's log",
            ));
        }
        let cosigned = TreeHead {
            size: signed.head.size,
            root: signed.head.root,
        };
        if !cosigned.extends(&own, &path) {
            return Err(refused(
                "the block is of another history than the one that was cosigned",
            ));
        }
        Ok(signed)
    }

    fn own_word(&self) -> Vouching {
        let time = self.proof.header.time;
        let earlier = self
            .proof
            .handovers
            .iter()
            .map(|handover| &handover.next_committee);
        let was_once_alone = earlier
            .chain([&self.proof.genesis_committee])
            .any(has_a_ruler);
        let (by, text) = if has_a_ruler(self.committee) {
            (
                Voucher::Operator,
                format!(
                    "The operator alone vouches for this history, and could sign another. By the operator's own clock it was fixed no later than {time}."
                ),
            )
        } else {
            let doubt = if was_once_alone {
                " One validator once decided alone, and could still sign another history from then on."
            } else {
                ""
            };
            (
                Voucher::Committee,
                format!(
                    "A committee of {} validators vouches for this history. By their clocks it was fixed no later than {time}.{doubt}",
                    self.committee.members.len()
                ),
            )
        };
        Vouching {
            by,
            witnesses: Vec::new(),
            no_later_than: time,
            text,
        }
    }
}

impl Vouching {
    fn of_witnesses(witnesses: Vec<String>, since: Timestamp) -> Self {
        let text = format!(
            "These witnesses vouch for this history: {}. By their clocks it was fixed no later than {since}.",
            witnesses.join(", ")
        );
        Self {
            by: Voucher::Witnesses,
            witnesses,
            no_later_than: since,
            text,
        }
    }
}

fn has_a_ruler(committee: &Committee) -> bool {
    committee
        .members
        .iter()
        .any(|member| committee.is_quorum(member.power.into()))
}

pub(super) fn too_many_heads() -> Stop {
    refused(&format!(
        "there are over {MAX_COSIGNED} cosigned checkpoints"
    ))
}

fn refused(detail: &str) -> Stop {
    Stop::Failed(CheckName::Witnesses, detail.into())
}
