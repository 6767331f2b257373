//! Issues tokens, each only once its entry is on disk. The ways to one by OAuth are in `oauth`.

use std::sync::Arc;

use tenzro_audit::{Event, TokenAction, TokenBasis};
use tenzro_primitives::{Did, Digest, RootSignature, Timestamp};
use tenzro_requests::{IssuedToken, SignedTokenRequest, TokenRequest};
use tenzro_runtime::state::State;

use crate::questions::UsedRequest;
use crate::{
    AccessError,
    behalf::Behalf,
    logs::Logs,
    mandates::Mandates,
    notices::Notices,
    recent::{REQUEST_WINDOW, Recent},
    resource::Resource,
    setup::{Setup, random_digest},
    tenancy::Tenancy,
    token::{Claims, Tokens},
};

const MAX_TOKEN_LIFE_S: u64 = 7 * 24 * 3600;
const MAX_SECRET_LIFE_S: u64 = 366 * 24 * 3600;
/// Of a token that an agent gets by itself, and can get again.
const UNATTENDED_LIFE_S: u64 = 15 * 60;

pub(crate) struct Order {
    pub(crate) agent: Did,
    pub(crate) basis: TokenBasis,
    pub(crate) life_s: u64,
    pub(crate) is_client_secret: bool,
    /// The thumbprint of a DPoP key.
    pub(crate) bound_to: Option<String>,
    pub(crate) passkey: Option<Digest>,
    /// The id of the client secret or the sign-in with which it ends.
    pub(crate) parent: Option<Digest>,
    pub(crate) behalf: Option<Behalf>,
    pub(crate) resource: Resource,
}

impl Order {
    pub(crate) fn new(agent: Did, basis: TokenBasis) -> Self {
        Self {
            agent,
            basis,
            life_s: UNATTENDED_LIFE_S,
            is_client_secret: false,
            bound_to: None,
            passkey: None,
            parent: None,
            behalf: None,
            resource: Resource::default(),
        }
    }
}

pub struct Issuer {
    setup: Arc<Setup>,
    tenancy: Arc<Tenancy>,
    logs: Arc<Logs>,
    notices: Arc<Notices>,
    mandates: Arc<Mandates>,
    tokens: Arc<Tokens>,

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
        })
    }

    /// What one of the agent's keys signs to get a token. The node keeps nothing: the nonce shows that it is the node's.
    pub fn challenge(&self, agent_did: Did) -> Result<TokenRequest, AccessError> {
        let time = self.setup.now();
        let nonce = self.challenge_nonce(agent_did, time, random_digest()?)?;
        Ok(TokenRequest {
            agent_did,
            node: self.setup.name(),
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
        if !self.setup.is_called(request.node) {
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
        let used = UsedRequest {
            time: request.time,
            digest: statement.digest(),
        };
        self.use_request(&used)?;
        if let Some(pool) = &self.setup.pool
            && pool
                .members
                .answers(&used)
                .await
                .iter()
                .any(|(_, was_new)| !was_new)
        {
            return Err(AccessError::Replayed);
        }
        let passkey = match signature {
            RootSignature::Passkey { passkey, .. } => Some(passkey.id()),
            RootSignature::Machine { .. } => None,
        };
        self.issue(Order {
            passkey,
            life_s: request.expires_in,
            is_client_secret: request.client_secret,
            ..Order::new(request.agent_did, basis)
        })
        .await
    }

    pub(crate) fn use_request(&self, used: &UsedRequest) -> Result<(), AccessError> {
        self.requests
            .use_once(used.time, used.digest, self.setup.now())
    }

    /// For OAuth's client credentials grant.
    pub(crate) fn order_by_secret(&self, client: Did, secret: &str) -> Result<Order, AccessError> {
        let claims = self.tokens.live_claims(secret)?;
        if !claims.client_secret || claims.sub != client {
            return Err(AccessError::Invalid);
        }
        Ok(Order {
            passkey: claims.passkey,
            parent: Some(claims.jti),
            ..Order::new(client, TokenBasis::ClientSecret(claims.jti))
        })
    }

    pub(crate) async fn issue(&self, order: Order) -> Result<IssuedToken, AccessError> {
        let Order {
            agent,
            basis,
            life_s,
            is_client_secret,
            bound_to,
            passkey,
            parent,
            behalf,
            resource,
        } = order;
        let mandate = self.mandates.on_behalf(agent, behalf.as_ref())?;
        let store = &self.setup.store;
        let root = mandate.terms().root_did;
        self.tenancy.check_root(root)?;
        mandate.check_active()?;
        let rotations = store.latest_state().root(root)?.keys.len();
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
        let exp = self.setup.now().as_millis().div_ceil(1000) + life_s;
        let issued = TokenAction::Issued {
            token_id,
            is_client_secret,
            basis,
            is_bound: bound_to.is_some(),
            expires_at: Timestamp::from_millis(exp * 1000),
        };
        self.logs
            .record_with(agent, Event::TokenAction(issued), mandate.particulars())
            .await?;
        self.notices.announce_expiry(agent, local)?;
        let claims = Claims {
            sub: agent,
            root,
            aud: self.setup.name(),
            exp,
            jti: token_id,
            generation: local.token_generation,
            client_secret: is_client_secret,
            passkey,
            rotations,
            jkt: bound_to,
            secret: parent,
            behalf,
            resource,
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
