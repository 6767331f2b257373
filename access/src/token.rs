//! Access tokens: JWTs that one node issues at a root's signed request, and that only it accepts.

use std::{collections::BTreeSet, time::Duration};

use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation};
use parity_scale_codec::Encode;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tenzro_primitives::{
    ChainIdentity, Did, Digest, MachineKey, MachineSignature, Tagged, Timestamp,
};
use tenzro_runtime::state::{State, StateError};

const MAX_LIFE_S: u64 = 7 * 24 * 3600;
/// How far a request's time may be from the node's.
const REQUEST_WINDOW: Duration = Duration::from_secs(120);
const MAX_RECENT_REQUESTS: usize = 100_000;

pub struct Tokens {
    pub(crate) chain: ChainIdentity,
    pub(crate) node: Did,
    /// The roots whose agents this node serves. Anyone on the chain can name a node in Terms, and must not get its tools by that.
    roots: Option<Vec<Did>>,
    encoding: EncodingKey,
    decoding: DecodingKey,
    validation: Validation,
    /// Requests that were served and are still in their window, so that a copy gets no token.
    recent: Mutex<BTreeSet<(Timestamp, Digest)>>,
}

/// An agent whose token held. Only [`Tokens::authenticate`] makes one.
#[derive(Clone, Copy, Debug)]
pub struct Caller(Did);

#[derive(Clone, Debug, Encode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TokenRequest {
    pub agent_did: Did,
    pub node: Did,
    /// In seconds.
    pub expires_in: u64,
    pub time: Timestamp,
    pub nonce: Digest,
}

/// A request with the signature of the agent's root.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SignedTokenRequest {
    pub request: TokenRequest,
    pub key: MachineKey,
    pub signature: MachineSignature,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct IssuedToken {
    pub access_token: String,
    /// In seconds.
    pub expires_in: u64,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum TokenError {
    #[error("the node's token key is unusable")]
    Secret,
    #[error("the access token is not one of this node's")]
    Invalid,
    #[error("the access token has expired; get a new one with `tenzro agent token`")]
    Expired,
    #[error("the chain knows no agent {0}")]
    UnknownAgent(Did),
    #[error("the request is not signed by the agent's root")]
    NotTheRoot,
    #[error("the request or the agent's Terms do not name this node")]
    AnotherNode,
    #[error(
        "this node does not serve the agents of {0}; its operator can add that to `roots` in node.toml"
    )]
    ForeignRoot(Did),
    #[error("a token lives from one second to seven days")]
    Life,
    #[error("the request's time is more than two minutes from the node's; check both clocks")]
    Stale,
    #[error("this request has been served already")]
    Replayed,
    #[error("too many tokens were issued in the last minutes")]
    Busy,
    #[error(transparent)]
    State(#[from] StateError),
}

#[derive(Serialize, Deserialize)]
struct Claims {
    sub: Did,
    root: Did,
    aud: Did,
    exp: u64,
    jti: Digest,
}

impl Tagged for TokenRequest {
    const TAG: &'static str = "tenzro/token-request/1";
}

impl Caller {
    pub fn agent(&self) -> Did {
        self.0
    }
}

impl Tokens {
    /// Without `roots` it serves any root's agents.
    pub fn new(
        chain: ChainIdentity,
        node: Did,
        secret: &[u8],
        roots: Option<Vec<Did>>,
    ) -> Result<Self, TokenError> {
        let mut validation = Validation::new(Algorithm::HS256);
        validation.set_audience(&[node]);
        // `authenticate` does it, by the clock that is passed in.
        validation.validate_exp = false;
        Ok(Self {
            chain,
            node,
            roots,
            encoding: EncodingKey::from_secret(secret).map_err(|_| TokenError::Secret)?,
            decoding: DecodingKey::from_secret(secret).map_err(|_| TokenError::Secret)?,
            validation,
            recent: Mutex::default(),
        })
    }

    pub fn issue(
        &self,
        state: &impl State,
        signed: &SignedTokenRequest,
        now: Timestamp,
    ) -> Result<IssuedToken, TokenError> {
        let SignedTokenRequest {
            request,
            key,
            signature,
        } = signed;
        let agent = request.agent_did;
        let terms = state
            .current_terms(agent)?
            .ok_or(TokenError::UnknownAgent(agent))?
            .terms;
        let statement = self.chain.statement(request);
        if key.did() != terms.root_did || !key.has_signed(&statement, signature) {
            return Err(TokenError::NotTheRoot);
        }
        if request.node != self.node || !terms.nodes.contains(&self.node) {
            return Err(TokenError::AnotherNode);
        }
        self.check_root(terms.root_did)?;
        if !(1..=MAX_LIFE_S).contains(&request.expires_in) {
            return Err(TokenError::Life);
        }
        self.use_once(request.time, statement.digest(), now)?;
        let exp = now.as_millis().div_ceil(1000) + request.expires_in;
        let claims = Claims {
            sub: agent,
            root: terms.root_did,
            aud: self.node,
            exp,
            jti: statement.digest(),
        };
        let access_token =
            jsonwebtoken::encode(&Header::new(Algorithm::HS256), &claims, &self.encoding);
        Ok(IssuedToken {
            access_token: access_token.map_err(|_| TokenError::Invalid)?,
            expires_in: request.expires_in,
        })
    }

    pub fn authenticate(&self, token: &str, now: Timestamp) -> Result<Caller, TokenError> {
        let decoded = jsonwebtoken::decode::<Claims>(token, &self.decoding, &self.validation);
        let claims = decoded.map_err(|_| TokenError::Invalid)?.claims;
        if now.as_millis() / 1000 >= claims.exp {
            return Err(TokenError::Expired);
        }
        self.check_root(claims.root).map(|()| Caller(claims.sub))
    }

    fn check_root(&self, root: Did) -> Result<(), TokenError> {
        self.roots
            .as_ref()
            .is_none_or(|roots| roots.contains(&root))
            .then_some(())
            .ok_or(TokenError::ForeignRoot(root))
    }

    fn use_once(&self, time: Timestamp, id: Digest, now: Timestamp) -> Result<(), TokenError> {
        if time.distance(now) > REQUEST_WINDOW {
            return Err(TokenError::Stale);
        }
        let mut recent = self.recent.lock();
        while recent
            .first()
            .is_some_and(|(time, _)| now.since(*time) > REQUEST_WINDOW)
        {
            recent.pop_first();
        }
        if recent.len() >= MAX_RECENT_REQUESTS {
            return Err(TokenError::Busy);
        }
        recent
            .insert((time, id))
            .then_some(())
            .ok_or(TokenError::Replayed)
    }
}
