//! What roots, agents and operators sign when they ask something of one node. None of it goes on chain.

use parity_scale_codec::{Decode, DecodeAll, Encode};
use serde::{Deserialize, Serialize};
use tenzro_primitives::{Did, Digest, RootSignature, Tagged, Timestamp};

const PASS_PREFIX: &str = "pass_";

#[derive(Clone, Debug, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TokenRequest {
    pub agent_did: Did,
    pub node: Did,
    /// It asks for an OAuth client secret, and not for an access token.
    pub client_secret: bool,
    /// In seconds.
    pub expires_in: u64,
    /// By the node's clock.
    pub time: Timestamp,
    pub nonce: Digest,
}

/// A request that the agent's root signed, or a challenge that one of the agent's own keys signed.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SignedTokenRequest {
    pub request: TokenRequest,
    pub signature: RootSignature,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct IssuedToken {
    pub access_token: String,
    /// In seconds.
    pub expires_in: u64,
    /// What the log and a revocation call it.
    pub token_id: Digest,
}

/// What a root, an approver or an operator signs to say who they are, to one node and for a short while.
#[derive(Encode, Decode)]
pub struct Pass {
    pub holder: Did,
    pub node: Did,
    pub right: Right,
    pub expires_at: Timestamp,
}

#[derive(Clone, Copy, PartialEq, Eq, Encode, Decode)]
pub enum Right {
    Read,
    Operate,
}

impl Tagged for TokenRequest {
    const TAG: &'static str = "tenzro/token-request/1";
}

impl Tagged for Pass {
    const TAG: &'static str = "tenzro/pass/1";
}

impl Pass {
    /// The pass as it goes after `Bearer`.
    pub fn with_signature(&self, signature: &RootSignature) -> String {
        format!(
            "{PASS_PREFIX}{}",
            const_hex::encode((self, signature).encode())
        )
    }

    /// It checks nothing.
    pub fn parse(text: &str) -> Option<(Self, RootSignature)> {
        DecodeAll::decode_all(
            &mut const_hex::decode(text.strip_prefix(PASS_PREFIX)?)
                .ok()?
                .as_slice(),
        )
        .ok()
    }
}
