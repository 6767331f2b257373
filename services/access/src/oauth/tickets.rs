//! What a browser carries from one step of a sign-in to the next. A ticket is sealed, and works only in the browser that got it.

use std::{num::NonZeroU32, sync::Arc, time::Duration};

use axum::response::{IntoResponse, Response};
use governor::Quota;
use http::{
    header::{COOKIE, SET_COOKIE},
    request::Parts,
};
use parity_scale_codec::{Decode, Encode};
use tenzro_primitives::{Did, Digest, Tagged, Timestamp};
use tenzro_store::PersonId;

use crate::{
    AccessError, Caller, RateLimit, Sender, SignInError,
    outside::provider::{ProviderToken, Trip},
    people::People,
    resource::Resource,
    setup::{Setup, random_digest},
};

pub(super) const CONNECT_PATH: &str = "/oauth/connect";
/// The gateway serves it, and goes on to the server's own sign-in.
pub const CONNECTING_PATH: &str = "/oauth/connecting";
pub const TICKET_LIFE: Duration = Duration::from_secs(15 * 60);
/// Once the provider has vouched, its word must not grow old.
const IDENTIFIED_LIFE: Duration = Duration::from_secs(5 * 60);
const STEPS_A_SECOND: NonZeroU32 = NonZeroU32::MIN.saturating_add(99);

pub struct Tickets {
    setup: Arc<Setup>,
    people: Arc<People>,
    steps: RateLimit<Sender>,
}

/// The random value in a browser's cookie.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Encode, Decode)]
pub struct BrowserId(Digest);

#[derive(Encode, Decode)]
struct Ticket {
    browser: BrowserId,
    expires_at: Timestamp,
    step: Step,
}

#[derive(Encode, Decode)]
pub(super) enum Step {
    Consent(Authorization),
    AtProvider(Errand, Trip),
    /// Of one among several agents.
    Choice(Authorization, Identified),
    /// The browser is that of the person whose link it was.
    Connecting(Connection),
}

/// What a person goes to the provider for.
#[derive(Clone, Encode, Decode)]
pub(super) enum Errand {
    Client(Authorization),
    Console,
    Connect(Connection),
}

/// What a client has asked for, once the request is checked.
#[derive(Clone, Encode, Decode)]
pub(super) struct Authorization {
    pub(super) client: Digest,
    pub(super) redirect: String,
    pub(super) state: Option<String>,
    pub(super) challenge: String,
    pub(super) resource: Resource,
    pub(super) wanted_agent: Option<String>,
}

#[derive(Encode, Decode)]
pub(super) struct Identified {
    pub(super) person: PersonId,
    pub(super) vouched: Digest,
    pub(super) time: Timestamp,
    pub(super) token: ProviderToken,
}

/// A person is to connect their own account at a server.
#[derive(Clone, Encode, Decode)]
pub struct Connection {
    pub person: PersonId,
    pub agent: Did,
    pub server: String,
}

impl Tagged for Ticket {
    const TAG: &'static str = "tenzro/browser-ticket/1";
}

impl Tagged for Connection {
    const TAG: &'static str = "tenzro/connect-link/1";
}

impl Tickets {
    pub(crate) fn new(setup: &Arc<Setup>, people: &Arc<People>) -> Arc<Self> {
        Arc::new(Self {
            setup: setup.clone(),
            people: people.clone(),
            steps: RateLimit::new(Quota::per_second(STEPS_A_SECOND)),
        })
    }

    /// It is no secret: whoever opens it has to sign in as the caller's person first. `None` if the caller is no person.
    pub fn connect_link(&self, caller: &Caller, server: &str) -> Option<String> {
        let person = caller.person()?;
        let link = self
            .people
            .passing
            .seal(&Connection {
                person: person.id,
                agent: caller.agent(),
                server: server.into(),
            })
            .ok()?;
        Some(format!("{}{CONNECT_PATH}?link={link}", person.base_url))
    }

    /// For a browser that comes to [`CONNECTING_PATH`].
    pub fn connection(
        &self,
        ticket: &str,
        request: &Parts,
    ) -> Result<(BrowserId, Connection), SignInError> {
        match self.open(ticket, request)? {
            (browser, Step::Connecting(connection)) => Ok((browser, connection)),
            _ => Err(SignInError::Ticket),
        }
    }

    pub fn browser(&self, request: &Parts) -> Option<BrowserId> {
        let name = self.cookie_name(request);
        let lines = request
            .headers
            .get_all(COOKIE)
            .iter()
            .flat_map(|line| line.to_str());
        let mut cookies = lines
            .flat_map(|line| line.split(';'))
            .filter_map(|cookie| cookie.trim().split_once('='));
        cookies
            .find(|(given, _)| *given == name)?
            .1
            .parse()
            .ok()
            .map(BrowserId)
    }

    pub(super) fn open_link(&self, link: &str) -> Result<Connection, SignInError> {
        let connection = self.people.passing.open(link);
        connection.ok_or_else(|| {
            SignInError::Request(
                "this link is cut short or changed; ask your application for it again".into(),
            )
        })
    }

    /// For a first step. A browser that has an id keeps it, so that sign-ins in two tabs both work.
    pub(super) fn begin(&self, request: &Parts) -> Result<BrowserId, SignInError> {
        self.count_step(request)?;
        Ok(self
            .browser(request)
            .map_or_else(|| random_digest().map(BrowserId), Ok)?)
    }

    /// Another site can make a browser follow a link with this cookie, but not post a form with it.
    pub(super) fn with_cookie(
        &self,
        browser: BrowserId,
        request: &Parts,
        response: impl IntoResponse,
    ) -> Response {
        let name = self.cookie_name(request);
        let secure = if name.starts_with("__Host-") {
            "; Secure"
        } else {
            ""
        };
        (
            [(
                SET_COOKIE,
                format!(
                    "{name}={}; Path=/; HttpOnly; SameSite=Lax{secure}",
                    browser.0
                ),
            )],
            response,
        )
            .into_response()
    }

    pub(super) fn seal(&self, browser: BrowserId, step: Step) -> Result<String, AccessError> {
        let life = match step {
            Step::Consent(_) | Step::AtProvider(..) => TICKET_LIFE,
            Step::Choice(..) | Step::Connecting(_) => IDENTIFIED_LIFE,
        };
        self.people.passing.seal(&Ticket {
            browser,
            expires_at: self.setup.now().plus(life),
            step,
        })
    }

    pub(super) fn open(
        &self,
        text: &str,
        request: &Parts,
    ) -> Result<(BrowserId, Step), SignInError> {
        self.count_step(request)?;
        let holds = |ticket: &Ticket| {
            Some(ticket.browser) == self.browser(request) && self.setup.now() < ticket.expires_at
        };
        let ticket = self
            .people
            .passing
            .open(text)
            .filter(holds)
            .ok_or(SignInError::Ticket)?;
        Ok((ticket.browser, ticket.step))
    }

    /// A step can have the node ask the provider, which has limits of its own.
    fn count_step(&self, request: &Parts) -> Result<(), SignInError> {
        let is_admitted = self.steps.admits(&Sender::stranger(request));
        is_admitted.then_some(()).ok_or_else(|| {
            SignInError::Unavailable("too many sign-ins come from your address; try again".into())
        })
    }

    /// With the prefix, no other host of the same domain can set it.
    fn cookie_name(&self, request: &Parts) -> &'static str {
        if self.setup.base_url(request).starts_with("https:") {
            "__Host-tenzro-browser"
        } else {
            "tenzro-browser"
        }
    }
}
