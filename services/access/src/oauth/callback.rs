//! A sign-in in the browser, from when the provider has sent the person back.

use std::sync::{Arc, atomic::Ordering};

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
use serde::Deserialize;
use tenzro_primitives::{Did, printable};
use tenzro_store::PersonId;

use super::{
    authorize::{Browser, CALLBACK_PATH, failure},
    page::{Problem, page},
    tickets::{Authorization, BrowserId, CONNECTING_PATH, Errand, Identified, Step},
};
use crate::{
    AccessError, Mandate, SignInError,
    behalf::{Behalf, SignedInPerson},
    outside::{
        jwt::JwtError,
        provider::{ProviderToken, Trip},
    },
    sender::Sender,
};

#[derive(Deserialize)]
pub(super) struct Answer {
    state: String,
    code: Option<String>,
    iss: Option<String>,
    error: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Chosen {
    ticket: String,
    agent: Did,
}

pub(super) async fn come_back(
    State(browser): State<Arc<Browser>>,
    request: Parts,
    answer: Result<Query<Answer>, QueryRejection>,
) -> Result<Response, Problem> {
    let Query(answer) = answer?;
    let (id, Step::AtProvider(errand, trip)) = browser.tickets.open(&answer.state, &request)?
    else {
        return Err(SignInError::Ticket.into());
    };
    let outcome = browser
        .run_errand(id, errand.clone(), &trip, answer, &request)
        .await;
    outcome.map_err(|error| match errand {
        Errand::Client(asked) => {
            let code = if error.may_pass() {
                error.code()
            } else {
                "access_denied"
            };
            let way_back =
                asked.way_back(&browser.setup.base_url(&request), &failure(code, &error));
            Problem::with_way_back(error, way_back)
        }
        Errand::Console | Errand::Connect(_) => error.into(),
    })
}

pub(super) async fn choose(
    State(browser): State<Arc<Browser>>,
    request: Parts,
    form: Result<Form<Chosen>, FormRejection>,
) -> Result<Response, Problem> {
    let Form(chosen) = form?;
    let (id, Step::Choice(asked, who)) = browser.tickets.open(&chosen.ticket, &request)? else {
        return Err(SignInError::Ticket.into());
    };
    let asked = Authorization {
        wanted_agent: Some(chosen.agent.to_string()),
        ..asked
    };
    Ok(browser.to_client(id, asked, who, true, &request)?)
}

impl Browser {
    async fn run_errand(
        &self,
        id: BrowserId,
        errand: Errand,
        trip: &Trip,
        answer: Answer,
        request: &Parts,
    ) -> Result<Response, SignInError> {
        let provider = self.provider()?;
        let base_url = self.setup.base_url(request);
        if answer
            .iss
            .is_some_and(|issuer| issuer != provider.settings.issuer)
        {
            return Err(SignInError::IdToken(JwtError::Issuer));
        }
        let code = answer.code.ok_or_else(|| {
            SignInError::Denied(format!(
                "the identity provider answers with {:.64}",
                answer.error.unwrap_or_default()
            ))
        })?;
        let time = self.setup.now();
        let sender = Sender::stranger(request);
        self.bad_codes.check(sender)?;
        let redeemed = provider
            .redeem(&code, &format!("{base_url}{CALLBACK_PATH}"), trip, time)
            .await;
        let (vouched, token) = redeemed.inspect_err(|_| self.bad_codes.note(sender))?;
        match (&token, trip.asks_for_consent) {
            (ProviderToken::Access(_), false)
                if errand.lasts() && provider.offers_refresh_tokens().await? =>
            {
                return self.to_provider(id, errand, true, request).await;
            }
            (ProviderToken::Refresh(_), true) => self.needs_consent.store(true, Ordering::Relaxed),
            _ => {}
        }
        let person = PersonId::of(&vouched.person);
        if self.setup.store.people.is_stopped(person)? {
            return Err(SignInError::Denied(AccessError::PersonStopped.to_string()));
        }
        let who = Identified {
            person,
            vouched: self.setup.store.people.note(&vouched, time)?,
            time,
            token,
        };
        let path = match errand {
            Errand::Client(asked) => return self.to_client(id, asked, who, false, request),
            Errand::Console => self.console.staff_link(vouched, who.token)?,
            Errand::Connect(connection) if connection.person == person => {
                format!(
                    "{CONNECTING_PATH}?ticket={}",
                    self.tickets.seal(id, Step::Connecting(connection))?
                )
            }
            Errand::Connect(_) => {
                return Err(SignInError::Denied(
                    "this link was made for another person; ask your own application for one"
                        .into(),
                ));
            }
        };
        Ok(Redirect::to(&(base_url + &path)).into_response())
    }

    /// With a code, unless the person has to choose an agent first.
    fn to_client(
        &self,
        id: BrowserId,
        asked: Authorization,
        who: Identified,
        has_chosen: bool,
        request: &Parts,
    ) -> Result<Response, SignInError> {
        let base_url = self.setup.base_url(request);
        let person = SignedInPerson {
            id: who.person,
            vouched: who.vouched,
            base_url: base_url.clone(),
            client: String::new(),
        };
        match &self
            .agents
            .open_to(&Behalf::Person(person), asked.wanted_agent.as_deref())?[..]
        {
            // Any tenant can name anyone, and would read their calls. So only an operator's agent is taken without a word.
            [only] if has_chosen || self.setup.operators.contains(&only.terms().root_did) => {
                let code = self.sign_ins.begin(&asked, &who, only.agent)?;
                Ok(Redirect::to(&asked.way_back(&base_url, &[("code", code)])).into_response())
            }
            several => Ok(choice_page(
                several,
                &self.tickets.seal(id, Step::Choice(asked, who))?,
            )),
        }
    }
}

fn choice_page(agents: &[Mandate], ticket: &str) -> Response {
    page(
        "Which agent is this for?",
        html! {
            p { "An agent has its own tools and limits. Its owner can see the record of your calls." }
            form method="post" action="agent" {
                input type="hidden" name="ticket" value=(ticket);
                @for mandate in agents {
                    button type="submit" name="agent" value=(mandate.agent) {
                        bdi { (printable(&mandate.terms().name)) }
                        small { "Owned by " (format!("{:.27}…", mandate.terms().root_did.to_string())) }
                    }
                }
            }
        },
    )
}
