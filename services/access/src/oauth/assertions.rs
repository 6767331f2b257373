//! The JWTs that get a token without a browser: a workload's, a provider's grant, and a client's or an agent's own.

use std::{sync::Arc, time::Duration};

use http::request::Parts;
use jsonwebtoken::DecodingKey;
use serde_json::Value;
use tenzro_audit::TokenBasis;
use tenzro_primitives::{Did, Digest, MachineKey, Timestamp};
use tenzro_runtime::Workload;
use tenzro_store::PersonId;

use super::{
    agents::{Agents, wanted_by},
    clients::{Client, Proof},
};
use crate::{
    Access, SignInError,
    behalf::{Behalf, SignedInPerson},
    issuer::Order,
    outside::{
        jwt::{Checked, Expected, Jwt, JwtError, texts},
        key_set::{KeySet, Source},
        provider::{Provider, VOUCHED_FOR},
        settings::WorkloadIssuer,
    },
    recent::{REQUEST_WINDOW, Recent},
    resource::Resource,
    setup::Setup,
    tenancy::Tenancy,
};

const ID_JAG: &str = "oauth-id-jag+jwt";
/// With the token's own life, it stays within a quarter of an hour.
const MAX_GRANT_AGE: Duration = Duration::from_secs(300);

pub(super) struct Assertions {
    setup: Arc<Setup>,
    tenancy: Arc<Tenancy>,
    agents: Arc<Agents>,
    provider: Option<Arc<Provider>>,
    platforms: Vec<(String, KeySet)>,
    /// What was used before this is forgotten. An `iat` is in whole seconds.
    started_s: u64,
    used: Recent,
}

impl WorkloadIssuer {
    pub(super) fn keys(&self) -> KeySet {
        KeySet::new(
            self.jwks_file
                .clone()
                .map_or_else(|| Source::Issuer(self.issuer.clone()), Source::File),
        )
    }
}

impl Assertions {
    pub(super) fn new(access: &Access, agents: Arc<Agents>) -> Self {
        let platforms = access.setup.sign_in.workload_issuers.iter();
        Self {
            platforms: platforms
                .map(|platform| (platform.issuer.clone(), platform.keys()))
                .collect(),
            started_s: access.setup.now().as_millis() / 1000,
            used: Recent::new(REQUEST_WINDOW),
            setup: access.setup.clone(),
            tenancy: access.tenancy.clone(),
            provider: access.provider.clone(),
            agents,
        }
    }

    /// RFC 8693. A platform's token may be shown again, since Kubernetes keeps one for an hour.
    pub(super) async fn of_workload(
        &self,
        text: &str,
        wanted: Option<&str>,
        request: &Parts,
    ) -> Result<Order, SignInError> {
        let jwt = Jwt::parse(text).map_err(SignInError::SubjectToken)?;
        let platform = self
            .platforms
            .iter()
            .find(|(issuer, _)| issuer == jwt.claimed_issuer());
        let (issuer, keys) = platform.ok_or(SignInError::SubjectToken(JwtError::Issuer))?;
        let keys = keys.keys_for(&jwt).await?;
        let checked = self
            .check(jwt, &keys, issuer, request)
            .map_err(SignInError::SubjectToken)?;
        let behalf = Behalf::Workload(Workload {
            issuer: issuer.clone(),
            subject: checked.subject,
        });
        let order = Order::new(self.agents.only_one(&behalf, wanted)?, TokenBasis::Workload);
        let life_s = checked
            .expires_at
            .since(self.setup.now())
            .as_secs()
            .min(order.life_s);
        Ok(Order {
            life_s,
            behalf: Some(behalf),
            ..order
        })
    }

    /// MCP's enterprise-managed authorization: the provider has issued this grant to the client, for this node.
    pub(super) fn of_identity_grant(
        &self,
        mut grant: Checked,
        client: &Client,
        wanted: Option<String>,
        request: &Parts,
    ) -> Result<Order, SignInError> {
        let provider = self.provider.as_ref().ok_or(SignInError::NoProvider)?;
        let base_url = self.setup.base_url(request);
        let resource = match grant.claims.get("resource") {
            Some(named) => texts(Some(named))
                .find_map(|url| Resource::of(url, &base_url))
                .ok_or(SignInError::Resource)?,
            None => Resource::default(),
        };
        let wanted = wanted_by(grant.text("scope")).or(wanted);
        // This grant has no claim for it. Its address comes from the company's own directory.
        grant
            .claims
            .entry("email_verified")
            .or_insert(Value::Bool(true));
        let vouched = provider
            .settings
            .vouched(grant.subject, &grant.claims, false)?;
        let behalf = Behalf::Person(SignedInPerson {
            id: PersonId::of(&vouched.person),
            vouched: self.setup.store.people.note(&vouched, self.setup.now())?,
            client: client.label(),
            base_url,
        });
        let agent = self.agents.only_one(&behalf, wanted.as_deref())?;
        Ok(Order {
            life_s: VOUCHED_FOR.as_secs(),
            behalf: Some(behalf),
            resource,
            ..Order::new(agent, TokenBasis::IdentityAssertion)
        })
    }

    /// `private_key_jwt`, by one of the keys in an agent's Terms.
    pub(super) fn of_agent(
        &self,
        jwt: Jwt<'_>,
        agent: Did,
        request: &Parts,
    ) -> Result<Order, SignInError> {
        let terms = self.tenancy.terms(agent)?;
        let keys: Vec<_> = terms
            .keys
            .iter()
            .map(|MachineKey::P256(point)| DecodingKey::from_ec_der(point))
            .collect();
        self.check_own_assertion(jwt, &keys, &agent.to_string(), request)
            .map_err(SignInError::ClientAssertion)?;
        Ok(Order::new(agent, TokenBasis::AgentKey))
    }

    /// `private_key_jwt`, by a client that people sign in with.
    pub(super) async fn check_client(
        &self,
        jwt: Jwt<'_>,
        client: &Client,
        request: &Parts,
    ) -> Result<(), SignInError> {
        let Proof::Keys(keys) = &client.proof else {
            return Err(SignInError::ClientProof);
        };
        let keys = keys.keys_for(&jwt).await?;
        self.check_own_assertion(jwt, &keys, &client.id, request)
            .map_err(SignInError::ClientAssertion)
    }

    pub(super) async fn check_identity_grant(
        &self,
        text: &str,
        client: &str,
        request: &Parts,
    ) -> Result<Checked, SignInError> {
        let provider = self.provider.as_ref().ok_or(SignInError::NoProvider)?;
        let jwt = Jwt::parse(text).map_err(SignInError::Assertion)?;
        if jwt
            .header
            .typ
            .as_deref()
            .map(|kind| kind.trim_start_matches("application/"))
            != Some(ID_JAG)
        {
            return Err(SignInError::Assertion(JwtError::Claim("typ")));
        }
        let keys = provider.keys.keys_for(&jwt).await?;
        let grant = self
            .check(jwt, &keys, &provider.settings.issuer, request)
            .map_err(SignInError::Assertion)?;
        let flaw = match grant.issued_at {
            _ if grant.text("client_id") != Some(client) => JwtError::Claim("client_id"),
            None => JwtError::Claim("iat"),
            Some(time) if self.setup.now().since(time) > MAX_GRANT_AGE => JwtError::Expired,
            Some(_) => return Ok(grant),
        };
        Err(SignInError::Assertion(flaw))
    }

    fn check_own_assertion(
        &self,
        jwt: Jwt<'_>,
        keys: &[DecodingKey],
        client: &str,
        request: &Parts,
    ) -> Result<(), JwtError> {
        let checked = self.check(jwt, keys, client, request)?;
        if checked.subject != client {
            return Err(JwtError::Claim("sub"));
        }
        let id = checked.text("jti").ok_or(JwtError::Claim("jti"))?;
        let time: Timestamp = checked.issued_at.ok_or(JwtError::Claim("iat"))?;
        let is_new = time.as_millis() / 1000 >= self.started_s
            && self
                .used
                .use_once(
                    time,
                    Digest::of(format!("{client} {id}").as_bytes()),
                    self.setup.now(),
                )
                .is_ok();
        is_new.then_some(()).ok_or(JwtError::Replayed)
    }

    fn check(
        &self,
        jwt: Jwt<'_>,
        keys: &[DecodingKey],
        issuer: &str,
        request: &Parts,
    ) -> Result<Checked, JwtError> {
        let is_audience = |name: &str| {
            self.setup
                .is_own_name(name.strip_suffix("/oauth/token").unwrap_or(name), request)
        };
        let audience = format!("the node's public_url, or {}", self.setup.name());
        jwt.check(
            keys,
            &Expected {
                issuer,
                audience: &audience,
                is_audience: &is_audience,
                now: self.setup.now(),
            },
        )
    }
}
