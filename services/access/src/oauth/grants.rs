//! The token endpoint, and RFC 7009 revocation.

use std::sync::Arc;

use axum::{
    Form, Json,
    extract::{State, rejection::FormRejection},
    response::{IntoResponse, Response},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use http::{
    header::{AUTHORIZATION, CACHE_CONTROL},
    request::Parts,
};
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use tenzro_primitives::Did;
use tenzro_requests::IssuedToken;

use super::{
    agents::wanted_by,
    assertions::Assertions,
    clients::{Client, Clients},
    sign_ins::{Presented, SignIns},
};
use crate::{
    AccessError, SignInError,
    dpop::Proofs,
    issuer::{Issuer, Order},
    outside::jwt::Jwt,
    resource::Resource,
    revocation::Revocations,
    setup::Setup,
};

pub(super) const CLIENT_CREDENTIALS: &str = "client_credentials";
pub(super) const CODE: &str = "authorization_code";
pub(super) const REFRESH: &str = "refresh_token";
pub(super) const JWT_BEARER: &str = "urn:ietf:params:oauth:grant-type:jwt-bearer";
pub(super) const TOKEN_EXCHANGE: &str = "urn:ietf:params:oauth:grant-type:token-exchange";
const TOKEN_TYPE_PREFIX: &str = "urn:ietf:params:oauth:token-type:";
const ACCESS_TOKEN_TYPE: &str = "urn:ietf:params:oauth:token-type:access_token";

pub(super) struct Grants {
    pub(super) setup: Arc<Setup>,
    pub(super) issuer: Arc<Issuer>,
    pub(super) proofs: Arc<Proofs>,
    pub(super) revocations: Arc<Revocations>,
    pub(super) clients: Arc<Clients>,
    pub(super) sign_ins: Arc<SignIns>,
    pub(super) assertions: Assertions,
}

#[derive(Deserialize)]
pub(super) struct TokenForm {
    grant_type: String,
    client_id: Option<String>,
    client_secret: Option<String>,
    client_assertion: Option<String>,
    resource: Option<String>,
    scope: Option<String>,
    code: Option<String>,
    code_verifier: Option<String>,
    redirect_uri: Option<String>,
    refresh_token: Option<String>,
    assertion: Option<String>,
    subject_token: Option<String>,
    subject_token_type: Option<String>,
    actor_token: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct RevocationForm {
    token: String,
}

#[derive(Serialize)]
struct Answer {
    access_token: String,
    token_type: &'static str,
    expires_in: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    refresh_token: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    issued_token_type: Option<&'static str>,
}

pub(super) async fn token(
    State(grants): State<Arc<Grants>>,
    request: Parts,
    form: Result<Form<TokenForm>, FormRejection>,
) -> Result<Response, SignInError> {
    let Form(mut form) = form?;
    if let Some((client, secret)) = basic_credentials(&request) {
        form.client_id = Some(client);
        form.client_secret = Some(secret);
    }
    // A hang-up must not end it halfway.
    let answer = tokio::spawn(async move { grants.serve(&form, &request).await }).await;
    let answer = answer.map_err(|_| SignInError::Unavailable("the node is stopping".into()))??;
    Ok(([(CACHE_CONTROL, "no-store")], Json(answer)).into_response())
}

pub(super) async fn revoke(
    State(grants): State<Arc<Grants>>,
    form: Result<Form<RevocationForm>, FormRejection>,
) -> Result<(), SignInError> {
    let Form(form) = form?;
    grants.sign_ins.revoke(&form.token).await?;
    Ok(grants.revocations.revoke_held(&form.token).await?)
}

impl Grants {
    async fn serve(&self, form: &TokenForm, request: &Parts) -> Result<Answer, SignInError> {
        let base_url = self.setup.base_url(request);
        let resource = form
            .resource
            .as_ref()
            .map(|url| Resource::of(url, &base_url).ok_or(SignInError::Resource))
            .transpose()?;
        let has_provider = self.setup.sign_in.oidc.is_some();
        let order = match form.grant_type.as_str() {
            // Such a token is the agent's own, and serves at every route.
            CLIENT_CREDENTIALS => self.by_agents_credentials(form, request)?,
            CODE | REFRESH if has_provider => {
                return self.by_sign_in(form, resource, request).await;
            }
            JWT_BEARER if has_provider => self
                .by_identity_grant(form, request)
                .await?
                .narrowed(resource)?,
            TOKEN_EXCHANGE => self.by_exchange(form, request).await?.narrowed(resource)?,
            _ => return Err(SignInError::UnsupportedGrant),
        };
        let bound_to = self.proofs.proven_key(request, None)?;
        let is_bound = bound_to.is_some();
        let token = self.issuer.issue(Order { bound_to, ..order }).await?;
        let issued_token_type = (form.grant_type == TOKEN_EXCHANGE).then_some(ACCESS_TOKEN_TYPE);
        Ok(Answer {
            issued_token_type,
            ..Answer::of(token, is_bound)
        })
    }

    fn by_agents_credentials(
        &self,
        form: &TokenForm,
        request: &Parts,
    ) -> Result<Order, SignInError> {
        let (id, assertion) = form.client()?;
        let agent: Did = id.parse().map_err(|_| AccessError::Invalid)?;
        match assertion {
            Some(jwt) => self.assertions.of_agent(jwt, agent, request),
            None => Ok(self
                .issuer
                .order_by_secret(agent, form.client_secret.as_deref().unwrap_or_default())?),
        }
    }

    async fn by_sign_in(
        &self,
        form: &TokenForm,
        resource: Option<Resource>,
        request: &Parts,
    ) -> Result<Answer, SignInError> {
        let (voucher, verifier_and_redirect) = match form.grant_type.as_str() {
            CODE => (
                required(&form.code, "code")?,
                Some((
                    required(&form.code_verifier, "code_verifier")?.into(),
                    form.redirect_uri.clone(),
                )),
            ),
            _ => (required(&form.refresh_token, "refresh_token")?, None),
        };
        self.sign_ins.check_issued_to(voucher, &form.client()?.0)?;
        let client = self.proven_client(form, request).await?;
        let proven_key = self.proofs.proven_key(request, None)?;
        let is_bound = proven_key.is_some();
        let presented = Presented {
            voucher: voucher.into(),
            verifier_and_redirect,

            client_label: client.label(),
            resource,
            proven_key,
            base_url: self.setup.base_url(request),
        };
        let (token, refresh_token) = self.sign_ins.redeem(presented).await?;
        Ok(Answer {
            refresh_token: Some(refresh_token),
            ..Answer::of(token, is_bound)
        })
    }

    async fn by_identity_grant(
        &self,
        form: &TokenForm,
        request: &Parts,
    ) -> Result<Order, SignInError> {
        // The grant comes first, so that strangers get no further.
        let grant = self
            .assertions
            .check_identity_grant(
                required(&form.assertion, "assertion")?,
                &form.client()?.0,
                request,
            )
            .await?;
        let client = self.proven_client(form, request).await?;
        self.assertions
            .of_identity_grant(grant, &client, wanted_by(form.scope.as_deref()), request)
    }

    async fn by_exchange(&self, form: &TokenForm, request: &Parts) -> Result<Order, SignInError> {
        let kind = required(&form.subject_token_type, "subject_token_type")?
            .strip_prefix(TOKEN_TYPE_PREFIX);
        if !matches!(kind, Some("jwt" | "id_token" | "access_token")) || form.actor_token.is_some()
        {
            return Err(SignInError::Request(format!(
                "the subject_token_type is {TOKEN_TYPE_PREFIX}jwt, and there is no actor_token"
            )));
        }
        let wanted = wanted_by(form.scope.as_deref()).or(wanted_by(form.client_id.as_deref()));
        self.assertions
            .of_workload(
                required(&form.subject_token, "subject_token")?,
                wanted.as_deref(),
                request,
            )
            .await
    }

    async fn proven_client(
        &self,
        form: &TokenForm,
        request: &Parts,
    ) -> Result<Arc<Client>, SignInError> {
        let (id, assertion) = form.client()?;
        let client = self.clients.find(&id, request).await?;
        match assertion {
            Some(jwt) => self.assertions.check_client(jwt, &client, request).await?,
            None => client.check_secret(form.client_secret.as_deref())?,
        }
        Ok(client)
    }
}

impl TokenForm {
    /// With an assertion, the id may be left out.
    fn client(&self) -> Result<(String, Option<Jwt<'_>>), SignInError> {
        let assertion = self
            .client_assertion
            .as_deref()
            .map(Jwt::parse)
            .transpose()
            .map_err(SignInError::ClientAssertion)?;
        let id = self
            .client_id
            .as_deref()
            .or(assertion.as_ref().map(Jwt::claimed_issuer));
        Ok((id.ok_or(SignInError::ClientProof)?.into(), assertion))
    }
}

impl Order {
    fn narrowed(self, asked: Option<Resource>) -> Result<Self, SignInError> {
        Ok(Self {
            resource: self.resource.narrowed(asked).ok_or(SignInError::Resource)?,
            ..self
        })
    }
}

impl Answer {
    fn of(token: IssuedToken, is_bound: bool) -> Self {
        Self {
            access_token: token.access_token,
            token_type: if is_bound { "DPoP" } else { "Bearer" },
            expires_in: token.expires_in,
            refresh_token: None,
            issued_token_type: None,
        }
    }
}

fn required<'a>(value: &'a Option<String>, name: &str) -> Result<&'a str, SignInError> {
    value
        .as_deref()
        .ok_or_else(|| SignInError::Request(format!("this grant needs {name}")))
}

/// An agent's id is a DID, whose colons not every client escapes. A secret has none.
fn basic_credentials(request: &Parts) -> Option<(String, String)> {
    let (scheme, encoded) = request
        .headers
        .get(AUTHORIZATION)?
        .to_str()
        .ok()?
        .split_once(' ')?;
    let pair = String::from_utf8(
        BASE64_STANDARD
            .decode(encoded)
            .ok()
            .filter(|_| scheme.eq_ignore_ascii_case("basic"))?,
    )
    .ok()?;
    let (client, secret) = pair.rsplit_once(':')?;
    Some((
        percent_decode_str(client).decode_utf8().ok()?.into(),
        percent_decode_str(secret).decode_utf8().ok()?.into(),
    ))
}
