//! The ways to a token. A token is handed out only once its entry is on disk.

use std::sync::Arc;

use http::request::Parts;
use tenzro_audit::{Event, TokenAction, TokenBasis};
use tenzro_primitives::{Did, Digest, RootSignature, Timestamp};
use tenzro_requests::{IssuedToken, SignedTokenRequest, TokenRequest};
use tenzro_runtime::state::State;

use crate::{
    AccessError,
    dpop::Proofs,
    logs::Logs,
    mandates::Mandates,
    notices::Notices,
    recent::{REQUEST_WINDOW, Recent},
    setup::{Setup, random_digest},
    tenancy::Tenancy,
    token::{Claims, Tokens},
};

const MAX_TOKEN_LIFE_S: u64 = 7 * 24 * 3600;
const MAX_SECRET_LIFE_S: u64 = 366 * 24 * 3600;
/// Of a token that an agent gets by itself, and can get again.
const UNATTENDED_LIFE_S: u64 = 15 * 60;

struct Order {
    agent: Did,
    basis: TokenBasis,
    life_s: u64,
    is_client_secret: bool,
    bound_to: Option<String>,
    passkey: Option<Digest>,
}

pub struct Issuer {
    pub(crate) setup: Arc<Setup>,
    tenancy: Arc<Tenancy>,
    logs: Arc<Logs>,
    notices: Arc<Notices>,
    mandates: Arc<Mandates>,
    tokens: Arc<Tokens>,
    proofs: Arc<Proofs>,
    /// What was used before this is forgotten, so no request from before it is served.
    started: Timestamp,
    requests: Recent,
}

impl Issuer {
    pub(crate) fn new(
        setup: &Arc<Setup>,
        tenancy: &Arc<Tenancy>,
        logs: &Arc<Logs>,
        notices: &Arc<Notices>,
        mandates: &Arc<Mandates>,
        tokens: &Arc<Tokens>,
        proofs: &Arc<Proofs>,
    ) -> Arc<Self> {
        Arc::new(Self {
            started: setup.now(),
            requests: Recent::new(REQUEST_WINDOW),
            setup: setup.clone(),
            tenancy: tenancy.clone(),
            logs: logs.clone(),
            notices: notices.clone(),
            mandates: mandates.clone(),
            tokens: tokens.clone(),
            proofs: proofs.clone(),
        })
    }

    /// What one of the agent's keys signs to get a token. The node keeps nothing: the nonce shows that it is the node's.
    pub fn challenge(&self, agent_did: Did) -> Result<TokenRequest, AccessError> {
        let time = self.setup.now();
        let nonce = self.challenge_nonce(agent_did, time, random_digest()?)?;
        Ok(TokenRequest {
            agent_did,
            node: self.setup.node,
            client_secret: false,
            expires_in: UNATTENDED_LIFE_S,
            time,
            nonce,
        })
    }

    pub async fn serve_token_request(
        &self,
        SignedTokenRequest { request, signature }: &SignedTokenRequest,
    ) -> Result<IssuedToken, AccessError> {
        let terms = self.tenancy.terms(request.agent_did)?;
        let state = self.setup.store.latest_state();
        let statement = self.setup.store.chain().statement(request);
        let basis = match signature {
            RootSignature::Machine { key, signature } if terms.keys.contains(key) => {
                (key.has_signed(&statement, signature) && self.is_challenge(request)?)
                    .then_some(TokenBasis::AgentKey)
            }
            _ => state
                .root(terms.root_did)?
                .check(terms.root_did, &statement, signature, state.height())
                .ok()
                .map(|()| TokenBasis::Root),
        };
        let basis = basis.ok_or(AccessError::NotTheRoot)?;
        if request.node != self.setup.node {
            return Err(AccessError::BadRequest("the request is for another node"));
        }
        if !(1..=if request.client_secret {
            MAX_SECRET_LIFE_S
        } else {
            MAX_TOKEN_LIFE_S
        })
            .contains(&request.expires_in)
        {
            return Err(AccessError::BadRequest(
                "a token lives from one second to seven days, and a client secret up to a year",
            ));
        }
        if request.time < self.started {
            return Err(AccessError::Stale);
        }
        self.requests
            .use_once(request.time, statement.digest(), self.setup.now())?;
        let passkey = match signature {
            RootSignature::Passkey { passkey, .. } => Some(passkey.id()),
            RootSignature::Machine { .. } => None,
        };
        self.issue(Order {
            passkey,
            agent: request.agent_did,
            basis,
            life_s: request.expires_in,
            is_client_secret: request.client_secret,
            bound_to: None,
        })
        .await
    }

    /// OAuth's client credentials grant. Also returns whether the token is bound to the request's DPoP key.
    pub async fn serve_client(
        &self,
        request: &Parts,
        client: Did,
        secret: &str,
    ) -> Result<(IssuedToken, bool), AccessError> {
        let claims = self.tokens.live_claims(secret)?;
        if !claims.client_secret || claims.sub != client {
            return Err(AccessError::Invalid);
        }
        let bound_to = self.proofs.proven_key(request, None)?;
        let is_bound = bound_to.is_some();
        let order = Order {
            passkey: claims.passkey,
            agent: client,
            basis: TokenBasis::ClientSecret(claims.jti),
            life_s: UNATTENDED_LIFE_S,
            is_client_secret: false,
            bound_to,
        };
        Ok((self.issue(order).await?, is_bound))
    }

    async fn issue(
        &self,
        Order {
            agent,
            basis,
            life_s,
            is_client_secret,
            bound_to,
            passkey,
        }: Order,
    ) -> Result<IssuedToken, AccessError> {
        let mandate = self.mandates.of_agent(agent)?;
        let store = &self.setup.store;
        let root = mandate.terms().root_did;
        self.tenancy.check_root(root)?;
        mandate.check_active()?;
        if basis == TokenBasis::Root {
            store.lineage.confirm(agent)?;
        }
        self.tenancy.check_confirmed(agent)?;
        let local = match store.agents.get(agent)? {
            Some(local) => local,
            None => store.agents.edit(agent, |_| {})?,
        };
        self.logs.use_disk(agent, 0)?;
        let token_id = self.tokens.token_id(agent, random_digest()?)?;
        let secret = match basis {
            TokenBasis::ClientSecret(id) => Some(id),
            _ => None,
        };
        let exp = self.setup.now().as_millis().div_ceil(1000) + life_s;
        let issued = TokenAction::Issued {
            token_id,
            is_client_secret,
            basis,
            is_bound: bound_to.is_some(),
            expires_at: Timestamp::from_millis(exp * 1000),
        };
        self.logs.record(agent, Event::TokenAction(issued)).await?;
        self.notices.announce_expiry(agent, local)?;
        let claims = Claims {
            sub: agent,
            root,
            aud: self.setup.node,
            exp,
            jti: token_id,
            generation: local.token_generation,
            client_secret: is_client_secret,
            passkey,
            jkt: bound_to,
            secret,
        };
        Ok(IssuedToken {
            access_token: self.tokens.keys.sign(&claims)?,
            expires_in: life_s,
            token_id,
        })
    }

    fn challenge_nonce(
        &self,
        agent: Did,
        time: Timestamp,
        salt: Digest,
    ) -> Result<Digest, AccessError> {
        self.tokens.keys.seal(("challenge", agent, time), salt)
    }

    fn is_challenge(&self, request: &TokenRequest) -> Result<bool, AccessError> {
        let expected = self.challenge_nonce(request.agent_did, request.time, request.nonce)?;
        Ok(request.nonce == expected
            && !request.client_secret
            && request.expires_in <= UNATTENDED_LIFE_S)
    }
}
