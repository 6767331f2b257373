//! Who may read an agent's records and packs, and who may operate the node.

use std::time::Duration;

use parity_scale_codec::{Decode, DecodeAll, Encode};
use tenzro_primitives::{Did, MachineKey, MachineSignature, Tagged, Timestamp};
use tenzro_runtime::Terms;

use crate::Tokens;

const PASS_PREFIX: &str = "pass_";
const MAX_PASS_LIFE: Duration = Duration::from_secs(3600);

pub struct Doorkeeper {
    /// Anyone may read, as on a dev chain.
    pub has_open_records: bool,
    pub operators: Vec<Did>,
}

/// What a root or an operator signs to say who they are, to one node and for a short while.
#[derive(Encode, Decode)]
pub struct Pass {
    pub node: Did,
    pub right: Right,
    pub expires_at: Timestamp,
}

#[derive(Clone, Copy, PartialEq, Eq, Encode, Decode)]
pub enum Right {
    Read,
    Operate,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum PassRefusal {
    #[error(
        "this is not open to all; send a token or a pass as `Authorization: Bearer`, or run `tenzro` with the --data-dir that has your root key"
    )]
    Anonymous,
    #[error("the token or pass is not valid for this on this node, or has expired")]
    Invalid,
    #[error("these records are only for the agent, its root and the node's operators")]
    NotConcerned,
    #[error("this is only for the node's operators")]
    NotAnOperator,
}

impl Tagged for Pass {
    const TAG: &'static str = "tenzro/pass/1";
}

impl Pass {
    /// The pass as it goes after `Bearer`.
    pub fn with_signature(&self, key: &MachineKey, signature: &MachineSignature) -> String {
        format!(
            "{PASS_PREFIX}{}",
            const_hex::encode((self, key, signature).encode())
        )
    }
}

impl Doorkeeper {
    pub fn admit_reader(
        &self,
        tokens: &Tokens,
        bearer: Option<&str>,
        terms: &Terms,
        now: Timestamp,
    ) -> Result<(), PassRefusal> {
        if self.has_open_records {
            return Ok(());
        }
        let bearer = bearer.ok_or(PassRefusal::Anonymous)?;
        let agent = || {
            tokens
                .authenticate(bearer, now)
                .ok()
                .map(|caller| caller.agent())
        };
        let reader = holder(tokens, bearer, Right::Read, now)
            .or_else(agent)
            .ok_or(PassRefusal::Invalid)?;
        let is_concerned = reader == terms.agent_did()
            || reader == terms.root_did
            || self.operators.contains(&reader);
        is_concerned.then_some(()).ok_or(PassRefusal::NotConcerned)
    }

    pub fn admit_operator(
        &self,
        tokens: &Tokens,
        bearer: Option<&str>,
        now: Timestamp,
    ) -> Result<(), PassRefusal> {
        let holder = holder(
            tokens,
            bearer.ok_or(PassRefusal::Anonymous)?,
            Right::Operate,
            now,
        )
        .ok_or(PassRefusal::Invalid)?;
        self.operators
            .contains(&holder)
            .then_some(())
            .ok_or(PassRefusal::NotAnOperator)
    }
}

fn holder(tokens: &Tokens, bearer: &str, right: Right, now: Timestamp) -> Option<Did> {
    let bytes = const_hex::decode(bearer.strip_prefix(PASS_PREFIX)?).ok()?;
    let (pass, key, signature) =
        <(Pass, MachineKey, MachineSignature)>::decode_all(&mut bytes.as_slice()).ok()?;
    let is_current = now < pass.expires_at && pass.expires_at.since(now) <= MAX_PASS_LIFE;
    let is_valid = is_current
        && (pass.node, pass.right) == (tokens.node, right)
        && key.has_signed(&tokens.chain.statement(&pass), &signature);
    is_valid.then(|| key.did())
}
