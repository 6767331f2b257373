//! A person connects their own account at a server. They come here once the identity provider has shown that the link is theirs.

use std::{sync::Arc, time::Instant};

use axum::{
    Router,
    extract::{Query, State, rejection::QueryRejection},
    http::request::Parts,
    response::{IntoResponse, Redirect, Response},
    routing::get,
};
use indexmap::IndexMap;
use parking_lot::Mutex;
use reqwest::Url;
use serde::Deserialize;
use tenzro_access::{
    Access, BrowserId, CONNECTING_PATH, Connection, PersonId, Problem, Seat, SignInError,
    TICKET_LIFE, closing_page,
};

use crate::{LoginError, PendingLogin, Upstreams, shared::Shared};

const CALLBACK_PATH: &str = "/oauth/connected";
/// Past this many the oldest ends.
const MAX_UNDER_WAY: usize = 1024;

struct Connecting {
    access: Arc<Access>,
    upstreams: Arc<Upstreams>,
    /// Each person has one for each server.
    under_way: Mutex<IndexMap<(PersonId, String), UnderWay>>,
}

struct UnderWay {
    /// Otherwise a person could pass the server's page on, and get whoever signs in there.
    browser: BrowserId,
    state: String,
    began: Instant,
    connection: Connection,
    login: PendingLogin,
}

#[derive(Deserialize)]
struct Arrival {
    ticket: String,
}

#[derive(Deserialize)]
struct Answer {
    state: String,
    error: Option<String>,
}

pub(crate) fn router(shared: &Shared) -> Router {
    let connecting = Connecting {
        access: shared.access.clone(),
        upstreams: shared.upstreams.clone(),
        under_way: Mutex::default(),
    };
    Router::new()
        .route(CONNECTING_PATH, get(begin))
        .route(CALLBACK_PATH, get(finish))
        .with_state(Arc::new(connecting))
}

async fn begin(
    State(connecting): State<Arc<Connecting>>,
    request: Parts,
    arrival: Result<Query<Arrival>, QueryRejection>,
) -> Result<Response, Problem> {
    let (browser, connection) = connecting
        .access
        .tickets
        .connection(&arrival?.ticket, &request)?;
    let upstream = connecting.upstreams.upstream(&connection.server);
    let wanted = upstream.and_then(|upstream| {
        upstream
            .site
            .login_of(connection.person)
            .zip(upstream.site.server.personal_login.clone())
    });
    let (login, options) = wanted.ok_or_else(|| {
        SignInError::Request("this server no longer takes people's own accounts".into())
    })?;
    let callback = connecting.access.setup.base_url(&request) + CALLBACK_PATH;
    let login = login
        .begin(&callback, options)
        .await
        .map_err(|error| failure(&connection, &error))?;
    let response = Redirect::to(login.url()).into_response();
    let state = state_in(login.url()).unwrap_or_default();
    let mut under_way = connecting.under_way.lock();
    under_way.insert(
        (connection.person, connection.server.clone()),
        UnderWay {
            browser,
            state,
            began: Instant::now(),
            connection,
            login,
        },
    );
    if under_way.len() > MAX_UNDER_WAY {
        under_way.shift_remove_index(0);
    }
    Ok(response)
}

async fn finish(
    State(connecting): State<Arc<Connecting>>,
    request: Parts,
    answer: Result<Query<Answer>, QueryRejection>,
) -> Result<Response, Problem> {
    let Query(answer) = answer?;
    let UnderWay {
        connection, login, ..
    } = connecting
        .take(&answer.state, &request)
        .ok_or(SignInError::Ticket)?;
    let Connection {
        person,
        agent,
        server,
    } = &connection;
    if let Some(error) = answer.error {
        return Err(SignInError::Denied(format!("{server} answers with {error:.64}")).into());
    }
    let url = format!(
        "{}{CALLBACK_PATH}?{}",
        connecting.access.setup.base_url(&request),
        request.uri.query().unwrap_or_default()
    );
    login
        .finish(&url)
        .await
        .map_err(|error| failure(&connection, &error))?;
    if let Some(upstream) = connecting.upstreams.upstream(server) {
        upstream.site.tell_of_login(Seat::of(*agent, Some(*person)));
    }
    Ok(closing_page(
        "Your account is connected",
        &format!(
            "Your calls of {server} now use it. You can close this page, and go back to your application."
        ),
    ))
}

impl Connecting {
    fn take(&self, state: &str, request: &Parts) -> Option<UnderWay> {
        let browser = self.access.tickets.browser(request)?;
        let mut under_way = self.under_way.lock();
        under_way.retain(|_, one| one.began.elapsed() < TICKET_LIFE);
        let place = under_way
            .values()
            .position(|one| one.browser == browser && one.state == state)?;
        Some(under_way.shift_remove_index(place)?.1)
    }
}

fn state_in(url: &str) -> Option<String> {
    Some(
        Url::parse(url)
            .ok()?
            .query_pairs()
            .find(|(name, _)| name == "state")?
            .1
            .into(),
    )
}

/// The cause is about the operator's set-up, so it is not for every person to read.
fn failure(connection: &Connection, error: &LoginError) -> SignInError {
    tracing::warn!(upstream = connection.server, %error, "a person cannot connect their account");
    SignInError::Unavailable(format!(
        "the sign-in at {} has failed; the node's log tells its operator why",
        connection.server
    ))
}
