//! Access tokens and client secrets: JWTs that one node issues, and that only it accepts.

use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation};
use serde::{Deserialize, Serialize};
use tenzro_primitives::{Did, Digest};
use tenzro_runtime::state::State;
use tenzro_store::Memo;

use crate::{Access, AccessError};

const MAX_TOKENS_REMEMBERED: usize = 32_768;

pub(crate) struct Keys {
    encoding: EncodingKey,
    decoding: DecodingKey,
    validation: Validation,
    /// By the token's digest. Only its signature is taken as checked: its expiry and revocation count each time.
    signed: Memo<Digest, Claims>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Claims {
    pub(crate) sub: Did,
    pub(crate) root: Did,
    pub(crate) aud: Did,
    pub(crate) exp: u64,
    pub(crate) jti: Digest,
    pub(crate) generation: u32,
    pub(crate) client_secret: bool,
    /// The id of the passkey that it goes back to. It ends when that is dropped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) passkey: Option<Digest>,
    /// The thumbprint of the DPoP key that it is bound to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) jkt: Option<String>,
}

impl Keys {
    pub(crate) fn new(node: Did, secret: &[u8]) -> Result<Self, AccessError> {
        let mut validation = Validation::new(Algorithm::HS256);
        validation.set_audience(&[node]);
        // That is done by the clock that is passed in.
        validation.validate_exp = false;
        Ok(Self {
            encoding: EncodingKey::from_secret(secret).map_err(|_| AccessError::Secret)?,
            decoding: DecodingKey::from_secret(secret).map_err(|_| AccessError::Secret)?,
            validation,
            signed: Memo::new(MAX_TOKENS_REMEMBERED),
        })
    }

    fn claims(&self, token: &str) -> Result<Claims, AccessError> {
        self.signed.get_or_make(Digest::of(token.as_bytes()), || {
            let decoded = jsonwebtoken::decode(token, &self.decoding, &self.validation);
            Ok(decoded.map_err(|_| AccessError::Invalid)?.claims)
        })
    }

    pub(crate) fn sign(&self, claims: &impl Serialize) -> Result<String, AccessError> {
        jsonwebtoken::encode(&Header::new(Algorithm::HS256), claims, &self.encoding)
            .map_err(|_| AccessError::Secret)
    }
}

impl Access {
    pub(crate) fn check_unrevoked(
        &self,
        agent: Did,
        token_id: Digest,
        generation: u32,
    ) -> Result<(), AccessError> {
        let store = &self.setup.store;
        let is_current = generation
            == store
                .local_agent(agent)?
                .unwrap_or_default()
                .token_generation;
        (is_current && !store.is_token_revoked(agent, token_id)?)
            .then_some(())
            .ok_or(AccessError::Revoked)
    }

    /// The claims of a token or a client secret that is good now.
    pub(crate) fn live_claims(&self, token: &str) -> Result<Claims, AccessError> {
        let claims = self.keys.claims(token)?;
        if self.now().as_millis() / 1000 >= claims.exp {
            return Err(AccessError::Expired);
        }
        self.check_unrevoked(claims.sub, claims.jti, claims.generation)?;
        if let Some(id) = claims.passkey
            && self
                .setup
                .store
                .latest_state()
                .root(claims.root)?
                .passkeys
                .iter()
                .any(|held| held.dropped.is_some() && held.passkey.id() == id)
        {
            return Err(AccessError::Revoked);
        }
        self.check_root(claims.root).map(|()| claims)
    }

    /// Whether the node serves this root's agents.
    pub fn check_root(&self, root: Did) -> Result<(), AccessError> {
        self.setup
            .roots
            .as_ref()
            .is_none_or(|roots| roots.contains(&root))
            .then_some(())
            .ok_or(AccessError::ForeignRoot(root))
    }
}
