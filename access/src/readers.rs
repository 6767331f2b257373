//! Who may read an agent's records and packs: the agent, its root and the node's operators.

use std::time::Duration;

use parity_scale_codec::{Decode, DecodeAll, Encode};
use tenzro_primitives::{Did, MachineKey, MachineSignature, Tagged, Timestamp};
use tenzro_runtime::Terms;

use crate::Tokens;

const PASS_PREFIX: &str = "pass_";
const MAX_PASS_LIFE: Duration = Duration::from_secs(3600);

pub enum Readers {
    /// As on a dev chain.
    Anyone,
    Concerned {
        operators: Vec<Did>,
    },
}

/// What a root or an operator signs to say who they are, to one node and for a short while.
#[derive(Encode, Decode)]
pub struct ReadPass {
    pub node: Did,
    pub expires_at: Timestamp,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReadRefusal {
    #[error(
        "this node's records are private; send the agent's access token, or a pass of its root or of an operator, as `Authorization: Bearer`"
    )]
    Anonymous,
    #[error("the token or pass is not valid on this node, or has expired")]
    Invalid,
    #[error("these records are only for the agent, its root and the node's operators")]
    Stranger,
}

impl Tagged for ReadPass {
    const TAG: &'static str = "tenzro/read-pass/1";
}

impl ReadPass {
    /// The pass as it goes after `Bearer`.
    pub fn with_signature(&self, key: &MachineKey, signature: &MachineSignature) -> String {
        format!(
            "{PASS_PREFIX}{}",
            const_hex::encode((self, key, signature).encode())
        )
    }
}

impl Readers {
    pub fn admit(
        &self,
        tokens: &Tokens,
        bearer: Option<&str>,
        terms: &Terms,
        now: Timestamp,
    ) -> Result<(), ReadRefusal> {
        let Self::Concerned { operators } = self else {
            return Ok(());
        };
        let reader = identify(tokens, bearer.ok_or(ReadRefusal::Anonymous)?, now)
            .ok_or(ReadRefusal::Invalid)?;
        let is_concerned =
            reader == terms.agent_did() || reader == terms.root_did || operators.contains(&reader);
        is_concerned.then_some(()).ok_or(ReadRefusal::Stranger)
    }
}

fn identify(tokens: &Tokens, bearer: &str, now: Timestamp) -> Option<Did> {
    let Some(hex) = bearer.strip_prefix(PASS_PREFIX) else {
        return tokens
            .authenticate(bearer, now)
            .ok()
            .map(|caller| caller.agent());
    };
    let bytes = const_hex::decode(hex).ok()?;
    let (pass, key, signature) =
        <(ReadPass, MachineKey, MachineSignature)>::decode_all(&mut bytes.as_slice()).ok()?;
    let is_current = now < pass.expires_at && pass.expires_at.since(now) <= MAX_PASS_LIFE;
    (is_current
        && pass.node == tokens.node
        && key.has_signed(&tokens.chain.statement(&pass), &signature))
    .then(|| key.did())
}
