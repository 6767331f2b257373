//! Access tokens and client secrets: JWTs that one node issues, and that only it accepts.

use std::sync::Arc;

use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation};
use serde::{Deserialize, Serialize};
use tenzro_primitives::{Did, Digest};
use tenzro_runtime::state::State;
use tenzro_store::Memo;

use crate::{
    AccessError,
    behalf::{Behalf, SignedInPerson},
    resource::Resource,
    setup::Setup,
    tenancy::Tenancy,
};

const MAX_TOKENS_REMEMBERED: usize = 32_768;

pub(crate) struct Keys {
    encoding: EncodingKey,
    decoding: DecodingKey,
    validation: Validation,
    /// By the token's digest. Only its signature is taken as checked: its expiry and revocation count each time.
    signed: Memo<Digest, Arc<Claims>>,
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
    /// How often its root had replaced its key file. Unless it goes back to a passkey or to an outside sign-in, it ends with the next time.
    #[serde(default)]
    pub(crate) rotations: usize,
    /// The thumbprint of the DPoP key that it is bound to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) jkt: Option<String>,
    /// The id of the client secret, or of the person's sign-in, that it was got with. It ends when that is revoked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) secret: Option<Digest>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) behalf: Option<Behalf>,
    #[serde(default, skip_serializing_if = "Resource::is_whole_node")]
    pub(crate) resource: Resource,
}

pub(crate) struct Tokens {
    setup: Arc<Setup>,
    tenancy: Arc<Tenancy>,

    pub(crate) keys: Keys,
}

impl Tokens {
    pub(crate) fn new(
        setup: &Arc<Setup>,
        tenancy: &Arc<Tenancy>,
    ) -> Result<Arc<Self>, AccessError> {
        Ok(Arc::new(Self {
            keys: Keys::new(setup.name(), &setup.secret)?,
            setup: setup.clone(),
            tenancy: tenancy.clone(),
        }))
    }

    /// The id itself shows whose token it is, also once its entry is pruned or lost.
    pub(crate) fn token_id(&self, agent: Did, salt: Digest) -> Result<Digest, AccessError> {
        self.keys.seal(("token", agent), salt)
    }

    pub(crate) fn check_unrevoked(&self, claims: &Claims) -> Result<(), AccessError> {
        let store = &self.setup.store;
        if claims.generation
            != store
                .agents
                .get(claims.sub)?
                .unwrap_or_default()
                .token_generation
        {
            return Err(AccessError::Revoked);
        }
        for id in [claims.jti].into_iter().chain(claims.secret) {
            if store.agents.is_token_revoked(claims.sub, id)? {
                return Err(AccessError::Revoked);
            }
        }
        match claims.person() {
            Some(person) if store.people.vouched(person.id, person.vouched)?.is_none() => {
                Err(AccessError::Revoked)
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn check_unexpired(&self, claims: &Claims) -> Result<(), AccessError> {
        (self.setup.now().as_millis() / 1000 < claims.exp)
            .then_some(())
            .ok_or(AccessError::Expired)
    }

    /// The claims of a token or a client secret that is good now.
    pub(crate) fn live_claims(&self, token: &str) -> Result<Arc<Claims>, AccessError> {
        let claims = self.keys.claims(token)?;
        self.check_unexpired(&claims)?;
        self.check_unrevoked(&claims)?;
        if claims.has_lost_its_key(&self.setup.store.latest_state().root(claims.root)?) {
            return Err(AccessError::Revoked);
        }
        self.tenancy.check_root(claims.root).map(|()| claims)
    }
}

impl Claims {
    fn has_lost_its_key(&self, root: &tenzro_runtime::state::Root) -> bool {
        match self.passkey {
            Some(id) => root
                .passkeys
                .iter()
                .any(|held| held.dropped.is_some() && held.passkey.id() == id),
            None => self.behalf.is_none() && self.rotations != root.keys.len(),
        }
    }

    pub(crate) fn person(&self) -> Option<&SignedInPerson> {
        match &self.behalf {
            Some(Behalf::Person(person)) => Some(person),
            _ => None,
        }
    }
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

    fn claims(&self, token: &str) -> Result<Arc<Claims>, AccessError> {
        self.signed.get_or_make(Digest::of(token.as_bytes()), || {
            let decoded = jsonwebtoken::decode(token, &self.decoding, &self.validation);
            Ok(Arc::new(decoded.map_err(|_| AccessError::Invalid)?.claims))
        })
    }

    /// Half is the salt, and half what only this node can work out from it and from `purpose`.
    pub(crate) fn seal(
        &self,
        purpose: impl Serialize,
        salt: Digest,
    ) -> Result<Digest, AccessError> {
        let mut sealed = *salt.as_bytes();
        let seal = Digest::of(self.sign(&(purpose, &sealed[..16]))?.as_bytes());
        sealed[16..].copy_from_slice(&seal.as_bytes()[..16]);
        Ok(Digest::from_bytes(sealed))
    }

    pub(crate) fn sign(&self, claims: &impl Serialize) -> Result<String, AccessError> {
        jsonwebtoken::encode(&Header::new(Algorithm::HS256), claims, &self.encoding)
            .map_err(|_| AccessError::Secret)
    }
}
