//! Finds out from its credentials who a request is from.

use std::{sync::Arc, time::Duration};

use http::{header::AUTHORIZATION, request::Parts};
use tenzro_primitives::RootSignature;
use tenzro_requests::Pass;
use tenzro_runtime::state::State;

use crate::{
    api_keys::{API_KEY_PREFIX, ApiKeys},
    console::{ConsoleSessions, SESSION_PREFIX},
    dpop::Proofs,
    error::AccessError,
    mandate::Standing,
    mandates::Mandates,
    sender::Sender,
    setup::Setup,
    tenancy::Tenancy,
    token::Tokens,
    visitor::{Caller, Tenant, Visitor},
};

/// Where Anthropic's clients put their key.
const API_KEY_HEADER: &str = "x-api-key";
const MAX_PASS_LIFE: Duration = Duration::from_secs(3600);

pub struct Authenticator {
    setup: Arc<Setup>,
    tenancy: Arc<Tenancy>,
    mandates: Arc<Mandates>,
    tokens: Arc<Tokens>,
    proofs: Arc<Proofs>,
    api_keys: Arc<ApiKeys>,
    console: Arc<ConsoleSessions>,
}

impl Authenticator {
    pub(crate) fn new(
        setup: &Arc<Setup>,
        tenancy: &Arc<Tenancy>,
        mandates: &Arc<Mandates>,
        tokens: &Arc<Tokens>,
        proofs: &Arc<Proofs>,
        api_keys: &Arc<ApiKeys>,
        console: &Arc<ConsoleSessions>,
    ) -> Arc<Self> {
        Arc::new(Self {
            setup: setup.clone(),
            tenancy: tenancy.clone(),
            mandates: mandates.clone(),
            tokens: tokens.clone(),
            proofs: proofs.clone(),
            api_keys: api_keys.clone(),
            console: console.clone(),
        })
    }

    /// A DPoP proof holds only once, so whoever asks first leaves the answer in the request's extensions.
    pub fn identify(&self, request: &Parts) -> Visitor {
        if let Some(visitor) = request.extensions.get::<Visitor>() {
            return visitor.clone();
        }
        let Some(header) = request.headers.get(AUTHORIZATION) else {
            let token = request
                .headers
                .get(API_KEY_HEADER)
                .filter(|_| request.uri.path().starts_with("/llm/"));
            let token = token
                .and_then(|token| token.to_str().ok())
                .ok_or(AccessError::Anonymous);
            return token
                .and_then(|token| self.check_token(token.trim(), request, false))
                .unwrap_or_else(Visitor::Unknown);
        };
        let (scheme, credential) = header
            .to_str()
            .ok()
            .and_then(|value| value.split_once(' '))
            .unwrap_or_default();
        let credential = credential.trim();
        let visitor = match (
            scheme.to_ascii_lowercase().as_str(),
            Pass::parse(credential),
        ) {
            ("bearer", _) if credential.starts_with(API_KEY_PREFIX) => {
                self.api_keys.check(credential)
            }
            ("bearer", _) if credential.starts_with(SESSION_PREFIX) => {
                self.console.check(credential)
            }
            ("bearer", Some((pass, signature))) => self.check_pass(&pass, &signature),
            ("bearer", None) => self.check_token(credential, request, false),
            ("dpop", _) => self.check_token(credential, request, true),
            _ => Err(AccessError::Invalid),
        };
        visitor.unwrap_or_else(Visitor::Unknown)
    }

    /// Anyone can make up a root and its pass, so only one that is served counts as known.
    pub fn sender(&self, visitor: &Visitor, request: &Parts) -> Sender {
        match visitor {
            Visitor::Agent(caller) => Sender::Known(caller.seat().did()),
            Visitor::Holder(root, _) | Visitor::Tenant(Tenant { root, .. })
                if self.tenancy.check_root(*root).is_ok() =>
            {
                Sender::Known(*root)
            }
            _ => Sender::stranger(request),
        }
    }

    /// For what outlasts its request. It fails once the agent is halted or its token revoked.
    /// Only a person's token has to be unexpired too, since that is how long their provider has vouched for them.
    pub fn standing(&self, caller: &Caller) -> Result<Standing, AccessError> {
        self.tokens.check_unrevoked(&caller.0)?;
        if caller.person().is_some() {
            self.tokens.check_unexpired(&caller.0)?;
        }
        let mandate = self.mandates.of(caller)?;
        mandate.check_active()?;
        Ok(mandate.standing())
    }

    fn check_token(
        &self,
        token: &str,
        request: &Parts,
        has_proof: bool,
    ) -> Result<Visitor, AccessError> {
        let claims = self.tokens.live_claims(token)?;
        if claims.client_secret {
            return Err(AccessError::Invalid);
        }
        if !claims.resource.covers(request.uri.path()) {
            return Err(AccessError::OtherResource);
        }
        let proven = has_proof
            .then(|| self.proofs.proven_key(request, Some(token)))
            .transpose()?
            .flatten();
        if claims.jkt.is_some() && claims.jkt != proven {
            return Err(AccessError::Proof(
                "the token is bound to a key, and comes without a proof by that key",
            ));
        }
        Ok(Visitor::Agent(Caller(
            claims,
            request.extensions.get().copied(),
        )))
    }

    fn check_pass(&self, pass: &Pass, signature: &RootSignature) -> Result<Visitor, AccessError> {
        let now = self.setup.now();
        let state = self.setup.store.latest_state();
        if !self.setup.is_called(pass.node) || pass.expires_at.since(now) > MAX_PASS_LIFE {
            return Err(AccessError::Invalid);
        }
        state.root(pass.holder)?.check(
            pass.holder,
            &self.setup.store.chain().statement(pass),
            signature,
            state.height(),
        )?;
        (now < pass.expires_at)
            .then_some(Visitor::Holder(pass.holder, pass.right))
            .ok_or(AccessError::Expired)
    }
}
