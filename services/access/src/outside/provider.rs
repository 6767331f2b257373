//! The company's OpenID provider, of which the node is one client.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use http::{StatusCode, header::CONTENT_TYPE};
use parity_scale_codec::{Decode, Encode};
use parking_lot::Mutex;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Url;
use serde::Deserialize;
use serde_json::{Map, Value};
use tenzro_primitives::{Digest, Tagged, Timestamp};
use tenzro_store::Vouched;

use super::{
    discovery::Discovery,
    error::SignInError,
    fetch::{self, Fetched},
    jwt::{Checked, Expected, Jwt, JwtError},
    key_set::{KeySet, Source},
    settings::{self, Oidc},
};

/// How long the provider's word on a person counts. Then the node asks again.
pub(crate) const VOUCHED_FOR: Duration = Duration::from_secs(600);
pub(crate) const REFRESH_SCOPE: &str = "offline_access";
const DISCOVERY_KEPT_FOR: Duration = Duration::from_secs(3600);
/// It has a parameter of its own in place of that scope.
const GOOGLE: &str = "https://accounts.google.com";
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

pub(crate) struct Provider {
    pub(crate) settings: Oidc,
    pub(crate) keys: KeySet,
    discovery: Mutex<Option<(Instant, Arc<Discovery>)>>,
}

/// One trip of a browser to the provider.
#[derive(Clone, Copy, Encode, Decode)]
pub(crate) struct Trip {
    pub(crate) nonce: Digest,
    pub(crate) verifier: Digest,
    /// Some providers give a refresh token only then. Others turn such a request away unless an administrator makes it.
    pub(crate) asks_for_consent: bool,
}

/// What the node asks the provider about a person with, later on.
#[derive(Clone, Encode, Decode)]
pub(crate) enum ProviderToken {
    Refresh(String),
    /// The sign-in ends when this expires.
    Access(String),
}

#[derive(Deserialize)]
struct Issued {
    access_token: String,
    refresh_token: Option<String>,
    id_token: Option<String>,
}

impl Tagged for ProviderToken {
    const TAG: &'static str = "tenzro/provider-token/1";
}

impl Provider {
    pub(crate) fn new(settings: &Oidc) -> Self {
        Self {
            keys: KeySet::new(Source::Issuer(settings.issuer.clone())),
            discovery: Mutex::default(),
            settings: settings.clone(),
        }
    }

    pub(crate) async fn authorization_url(
        &self,
        callback: &str,
        state: &str,
        trip: &Trip,
    ) -> Result<Url, SignInError> {
        let discovery = self.discovery().await?;
        let mut scopes = vec!["openid"];
        match &self.settings.scopes {
            Some(given) => scopes.extend(
                given
                    .iter()
                    .map(String::as_str)
                    .filter(|scope| *scope != "openid"),
            ),
            None => scopes.extend(
                ["email", REFRESH_SCOPE, "groups"]
                    .into_iter()
                    .filter(|scope| *scope == "email" || discovery.has_scope(scope)),
            ),
        }
        let url = Url::parse(&discovery.authorization_endpoint)
            .ok()
            .filter(fetch::is_secure);
        let mut url = url.ok_or_else(|| {
            SignInError::Unavailable(
                "the identity provider names no https authorization_endpoint".into(),
            )
        })?;
        url.query_pairs_mut()
            .append_pair("response_type", "code")
            .append_pair("client_id", &self.settings.client_id)
            .append_pair("redirect_uri", callback)
            .append_pair("scope", &scopes.join(" "))
            .append_pair("state", state)
            .append_pair("nonce", &trip.nonce.to_string())
            .append_pair("code_challenge", &challenge_of(&trip.verifier.to_string()))
            .append_pair("code_challenge_method", "S256")
            .extend_pairs(trip.asks_for_consent.then_some(("prompt", "consent")))
            .extend_pairs((self.settings.issuer == GOOGLE).then_some(("access_type", "offline")));
        Ok(url)
    }

    pub(crate) async fn offers_refresh_tokens(&self) -> Result<bool, SignInError> {
        let is_asked_for = self
            .settings
            .scopes
            .as_ref()
            .is_none_or(|scopes| scopes.iter().any(|scope| scope == REFRESH_SCOPE));
        Ok(self.settings.issuer == GOOGLE
            || (is_asked_for && self.discovery().await?.has_scope(REFRESH_SCOPE)))
    }

    /// Trades the code that the browser has brought back.
    pub(crate) async fn redeem(
        &self,
        code: &str,
        callback: &str,
        trip: &Trip,
        now: Timestamp,
    ) -> Result<(Vouched, ProviderToken), SignInError> {
        let verifier = trip.verifier.to_string();
        let issued = self
            .ask_for_tokens(&[
                ("grant_type", "authorization_code"),
                ("code", code),
                ("redirect_uri", callback),
                ("code_verifier", &verifier),
            ])
            .await?;
        let identity = self
            .check_id_token(issued.id_token.as_deref().unwrap_or_default(), now)
            .await?;
        if identity.text("nonce") != Some(&trip.nonce.to_string()) {
            return Err(SignInError::IdToken(JwtError::Claim("nonce")));
        }
        let vouched = self
            .completed(
                identity.subject,
                identity.claims,
                &issued.access_token,
                true,
            )
            .await?;
        Ok((
            vouched,
            issued.refresh_token.map_or(
                ProviderToken::Access(issued.access_token),
                ProviderToken::Refresh,
            ),
        ))
    }

    /// Asks whether the person still has their account. Keep `token` afterwards, also if this fails.
    pub(crate) async fn recheck(
        &self,
        known: &Vouched,
        token: &mut ProviderToken,
        now: Timestamp,
    ) -> Result<Vouched, SignInError> {
        let refresh_token = match token {
            ProviderToken::Refresh(refresh_token) => refresh_token,
            ProviderToken::Access(access_token) => {
                return self.completed_again(known, Map::new(), access_token).await;
            }
        };
        let issued = self
            .ask_for_tokens(&[
                ("grant_type", "refresh_token"),
                ("refresh_token", refresh_token),
            ])
            .await?;
        if let Some(next) = issued.refresh_token {
            *refresh_token = next;
        }
        let claims = match issued.id_token {
            Some(id_token) => self.check_id_token(&id_token, now).await?.claims,
            None => Map::new(),
        };
        self.completed_again(known, claims, &issued.access_token)
            .await
    }

    /// Without a new ID token, groups that only the first one had are neither confirmed nor denied.
    async fn completed_again(
        &self,
        known: &Vouched,
        claims: Map<String, Value>,
        access_token: &str,
    ) -> Result<Vouched, SignInError> {
        let had_none = known.are_groups_known && known.groups.is_empty();
        let absent_means_none = had_none || !claims.is_empty();
        self.completed(
            known.person.subject.clone(),
            claims,
            access_token,
            absent_means_none,
        )
        .await
    }

    /// Sends a code that cannot be right. A provider that takes the client's credentials then blames the code.
    pub(crate) async fn try_credentials(&self, callback: &str) -> Result<(), SignInError> {
        let verifier = Digest::ZERO.to_string();
        let form = [
            ("grant_type", "authorization_code"),
            ("code", "none"),
            ("redirect_uri", callback),
            ("code_verifier", &verifier),
        ];
        match self.ask_for_tokens(&form).await {
            Err(error) if error.may_pass() => Err(error),
            _ => Ok(()),
        }
    }

    async fn discovery(&self) -> Result<Arc<Discovery>, SignInError> {
        let known = self.discovery.lock().clone();
        if let Some((_, discovery)) = known.filter(|(got, _)| got.elapsed() < DISCOVERY_KEPT_FOR) {
            return Ok(discovery);
        }
        let discovery = Arc::new(Discovery::of(&self.settings.issuer).await?);
        *self.discovery.lock() = Some((Instant::now(), discovery.clone()));
        Ok(discovery)
    }

    async fn ask_for_tokens(&self, form: &[(&str, &str)]) -> Result<Issued, SignInError> {
        let discovery = self.discovery().await?;
        let id = self.settings.client_id.as_str();
        let secret = self
            .settings
            .client_secret_file
            .as_deref()
            .map(settings::read)
            .transpose()?;
        let methods = discovery.token_endpoint_auth_methods_supported.as_ref();
        let takes_basic = methods
            .is_none_or(|methods| methods.iter().any(|method| method == "client_secret_basic"));
        let in_header = secret.as_deref().filter(|_| takes_basic);
        let mut form = form.to_vec();
        if in_header.is_none() {
            form.push(("client_id", id));
            form.extend(secret.as_deref().map(|secret| ("client_secret", secret)));
        }
        let body = serde_urlencoded::to_string(form).unwrap_or_default();
        let answer = fetch::send(&discovery.token_endpoint, |client, url| {
            let request = client
                .post(url)
                .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
                .body(body);
            match in_header {
                Some(secret) => request.basic_auth(
                    utf8_percent_encode(id, RESERVED),
                    Some(utf8_percent_encode(secret, RESERVED)),
                ),
                None => request,
            }
        })
        .await?;
        refusal_in(&answer).map_or_else(|| answer.json(), Err)
    }

    async fn check_id_token(&self, text: &str, now: Timestamp) -> Result<Checked, SignInError> {
        let Oidc {
            issuer, client_id, ..
        } = &self.settings;
        let jwt = Jwt::parse(text).map_err(SignInError::IdToken)?;
        let discovery = self.discovery().await?;
        let listed = discovery.id_token_signing_alg_values_supported.as_ref();
        if listed.is_some_and(|names| {
            !names
                .iter()
                .any(|name| name.parse().ok() == Some(jwt.header.alg))
        }) {
            return Err(SignInError::IdToken(JwtError::Algorithm));
        }
        let keys = self.keys.keys_for(&jwt).await?;
        let expected = Expected {
            issuer,
            audience: client_id,
            is_audience: &|name| name == client_id,
            now,
        };
        let identity = jwt.check(&keys, &expected).map_err(SignInError::IdToken)?;
        if identity.text("azp").is_some_and(|party| party != client_id) {
            return Err(SignInError::IdToken(JwtError::Claim("azp")));
        }
        Ok(identity)
    }

    /// Some providers put the address and the groups into the ID token, and some only at their userinfo endpoint.
    async fn completed(
        &self,
        subject: String,
        mut claims: Map<String, Value>,
        access_token: &str,
        absent_means_none: bool,
    ) -> Result<Vouched, SignInError> {
        let is_whole = ["email", "email_verified", self.settings.groups_claim()]
            .iter()
            .all(|claim| claims.contains_key(*claim));
        let mut more = Map::new();
        if let Some(url) = self
            .discovery()
            .await?
            .userinfo_endpoint
            .as_ref()
            .filter(|_| !is_whole)
        {
            let answer =
                fetch::send(url, |client, url| client.get(url).bearer_auth(access_token)).await?;
            if [StatusCode::UNAUTHORIZED, StatusCode::FORBIDDEN].contains(&answer.status) {
                return Err(no_longer());
            }
            more = answer.json()?;
        }
        let sources = [&claims, &more]
            .into_iter()
            .filter(|source| !source.is_empty());
        let subjects: Vec<_> = sources
            .map(|source| source.get("sub").and_then(Value::as_str))
            .collect();
        if subjects.is_empty() || subjects.iter().any(|named| *named != Some(&subject)) {
            return Err(no_longer());
        }
        // That an address is verified is said of that address alone.
        if claims.contains_key("email") && claims.get("email") != more.get("email") {
            more.remove("email_verified");
        }
        for (name, value) in more {
            claims.entry(name).or_insert(value);
        }
        self.settings.vouched(subject, &claims, absent_means_none)
    }
}

/// Of PKCE's method S256.
pub(crate) fn challenge_of(verifier: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(Digest::of(verifier.as_bytes()).as_bytes())
}

/// Only a refusal of the person ends a sign-in. One of the node's own secret is the operator's to mend.
fn refusal_in(answer: &Fetched) -> Option<SignInError> {
    let body: Value = answer.body().filter(|_| answer.status.is_client_error())?;
    Some(match body["error"].as_str()? {
        "invalid_grant" | "access_denied" | "interaction_required" | "login_required" => {
            no_longer()
        }
        code => SignInError::Unavailable(format!(
            "the identity provider refuses the node with {code:.64}; its operator can run `tenzro doctor`"
        )),
    })
}

fn no_longer() -> SignInError {
    SignInError::Denied(
        "the identity provider does not vouch for this sign-in; sign in again".into(),
    )
}
