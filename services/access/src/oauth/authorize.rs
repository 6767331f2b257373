//! A sign-in in the browser, up to the trip to the provider.
//!
//! The node is one client of the provider for all MCP clients, and the provider may ask a person nothing. So the node asks for
//! consent itself, each time, before it sends them there.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use axum::{
    Form,
    extract::{
        Query, State,
        rejection::{FormRejection, QueryRejection},
    },
    response::{IntoResponse, Redirect, Response},
};
use http::request::Parts;
use maud::html;
use reqwest::Url;
use serde::Deserialize;

use super::{
    agents::{Agents, wanted_by},
    bad_codes::BadCodes,
    clients::{Client, Clients, Origin, target_of},
    page::{Problem, page},
    sign_ins::SignIns,
    tickets::{Authorization, BrowserId, Errand, Step, Tickets},
};
use crate::{
    SignInError,
    console::ConsoleSessions,
    outside::provider::{Provider, Trip},
    resource::Resource,
    setup::{Setup, random_digest},
};

pub(super) const CALLBACK_PATH: &str = "/oauth/callback";
/// They travel to the provider and back, in a URL.
const MAX_STATE_BYTES: usize = 1024;
const MAX_SCOPE_BYTES: usize = 512;
const CHALLENGE_BYTES: usize = 43;

pub(super) struct Browser {
    pub(super) setup: Arc<Setup>,
    pub(super) tickets: Arc<Tickets>,
    pub(super) provider: Option<Arc<Provider>>,
    pub(super) console: Arc<ConsoleSessions>,
    pub(super) agents: Arc<Agents>,
    pub(super) clients: Arc<Clients>,
    pub(super) sign_ins: Arc<SignIns>,
    /// The provider has given a refresh token only when it was asked to get consent.
    pub(super) needs_consent: AtomicBool,
    pub(super) bad_codes: BadCodes,
}

#[derive(Deserialize)]
pub(super) struct Asked {
    client_id: String,
    redirect_uri: String,
    response_type: Option<String>,
    code_challenge: Option<String>,
    code_challenge_method: Option<String>,
    state: Option<String>,
    resource: Option<String>,
    scope: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Consent {
    ticket: String,
    deny: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Link {
    link: String,
}

pub(super) async fn ask(
    State(browser): State<Arc<Browser>>,
    request: Parts,
    asked: Result<Query<Asked>, QueryRejection>,
) -> Result<Response, Problem> {
    browser.provider()?;
    let Query(asked) = asked?;
    let id = browser.tickets.begin(&request)?;
    let client = browser.clients.find(&asked.client_id, &request).await?;
    client.check_redirect(&asked.redirect_uri)?;
    let base_url = browser.setup.base_url(&request);
    let authorization = asked.checked(&client, &base_url).map_err(|error| {
        // Anyone can register any redirect, so only the person's own click leads there.
        let way_back = way_back(
            &asked.redirect_uri,
            asked.state.as_deref(),
            &base_url,
            &failure(error.code(), &error),
        );
        Problem::with_way_back(error, way_back)
    })?;
    let ticket = browser.tickets.seal(id, Step::Consent(authorization))?;
    Ok(browser.tickets.with_cookie(
        id,
        &request,
        consent_page(&client, &asked.redirect_uri, &ticket),
    ))
}

pub(super) async fn consent(
    State(browser): State<Arc<Browser>>,
    request: Parts,
    form: Result<Form<Consent>, FormRejection>,
) -> Result<Response, Problem> {
    let Form(consent) = form?;
    let (id, Step::Consent(authorization)) = browser.tickets.open(&consent.ticket, &request)?
    else {
        return Err(SignInError::Ticket.into());
    };
    if consent.deny.is_some() {
        let answer = failure("access_denied", &"the person did not allow it");
        return Ok(Redirect::to(
            &authorization.way_back(&browser.setup.base_url(&request), &answer),
        )
        .into_response());
    }
    Ok(browser
        .to_provider(id, Errand::Client(authorization), false, &request)
        .await?)
}

pub(super) async fn console(
    State(browser): State<Arc<Browser>>,
    request: Parts,
) -> Result<Response, Problem> {
    Ok(browser
        .to_provider(
            browser.tickets.begin(&request)?,
            Errand::Console,
            false,
            &request,
        )
        .await?)
}

pub(super) async fn connect(
    State(browser): State<Arc<Browser>>,
    request: Parts,
    link: Result<Query<Link>, QueryRejection>,
) -> Result<Response, Problem> {
    let errand = Errand::Connect(browser.tickets.open_link(&link?.link)?);
    Ok(browser
        .to_provider(browser.tickets.begin(&request)?, errand, false, &request)
        .await?)
}

impl Browser {
    pub(super) fn provider(&self) -> Result<&Provider, SignInError> {
        self.provider.as_deref().ok_or(SignInError::NoProvider)
    }

    pub(super) async fn to_provider(
        &self,
        id: BrowserId,
        errand: Errand,
        is_second_try: bool,
        request: &Parts,
    ) -> Result<Response, SignInError> {
        let asks_for_consent =
            errand.lasts() && (is_second_try || self.needs_consent.load(Ordering::Relaxed));
        let trip = Trip {
            nonce: random_digest()?,
            verifier: random_digest()?,
            asks_for_consent,
        };
        let state = self.tickets.seal(id, Step::AtProvider(errand, trip))?;
        let callback = self.setup.base_url(request) + CALLBACK_PATH;
        let url = self
            .provider()?
            .authorization_url(&callback, &state, &trip)
            .await?;
        Ok(self
            .tickets
            .with_cookie(id, request, Redirect::to(url.as_str())))
    }
}

impl Errand {
    /// Whether the node will have to ask the provider again.
    pub(super) fn lasts(&self) -> bool {
        !matches!(self, Self::Connect(_))
    }
}

impl Asked {
    fn checked(&self, client: &Client, base_url: &str) -> Result<Authorization, SignInError> {
        if self.response_type.as_deref() != Some("code") {
            return Err(SignInError::UnsupportedResponse);
        }
        let challenge = self.code_challenge.clone().filter(|challenge| {
            challenge.len() == CHALLENGE_BYTES
                && self.code_challenge_method.as_deref() == Some("S256")
        });
        let challenge = challenge.ok_or_else(|| {
            SignInError::Request("the client has to use PKCE, with the method S256".into())
        })?;
        if self.state.as_ref().map(String::len) > Some(MAX_STATE_BYTES)
            || self.scope.as_ref().map(String::len) > Some(MAX_SCOPE_BYTES)
        {
            return Err(SignInError::Request(format!(
                "a state has at most {MAX_STATE_BYTES} bytes, and a scope {MAX_SCOPE_BYTES}"
            )));
        }
        let resource = self
            .resource
            .as_ref()
            .map_or(Some(Resource::default()), |url| Resource::of(url, base_url));
        Ok(Authorization {
            client: client.key(),
            redirect: self.redirect_uri.clone(),
            state: self.state.clone(),
            challenge,
            resource: resource.ok_or(SignInError::Resource)?,
            wanted_agent: wanted_by(self.scope.as_deref()),
        })
    }
}

impl Authorization {
    pub(super) fn way_back(&self, base_url: &str, answer: &[(&str, String)]) -> String {
        way_back(&self.redirect, self.state.as_deref(), base_url, answer)
    }
}

pub(super) fn failure(code: &str, cause: &impl ToString) -> [(&'static str, String); 2] {
    [
        ("error", code.into()),
        ("error_description", cause.to_string()),
    ]
}

/// It names the issuer, as in RFC 9207.
fn way_back(
    redirect: &str,
    state: Option<&str>,
    base_url: &str,
    answer: &[(&str, String)],
) -> String {
    let answer = answer.iter().map(|(name, value)| (*name, value.as_str()));
    let query = answer
        .chain(state.map(|state| ("state", state)))
        .chain([("iss", base_url)]);
    Url::parse_with_params(redirect, query)
        .map(String::from)
        .unwrap_or_default()
}

fn consent_page(client: &Client, redirect: &str, ticket: &str) -> Response {
    let origin = match &client.origin {
        Origin::Listed => "This node's operator has registered it".into(),
        Origin::Document(host) => format!("It is published by {host}"),
        Origin::SelfRegistered => "Nobody has checked that name".to_owned(),
    };
    let target = Url::parse(redirect)
        .map(|url| target_of(&url))
        .unwrap_or_default();
    page(
        "Let this application use tools as you?",
        html! {
            dl {
                dt { "Application" } dd { bdi { (client.name) } br; small { (origin) "." } }
                dt { "Access goes to" } dd { (target) }
            }
            p { "Allow it only if you have just started this yourself. Next you sign in with your company account. "
                "Each call that the application makes is recorded under your name." }
            form method="post" action="consent" {
                input type="hidden" name="ticket" value=(ticket);
                button.primary type="submit" { "Allow" }
                button type="submit" name="deny" value="yes" { "Deny" }
            }
        },
    )
}
