//! The requests of one session, with its headers and its token.

use std::sync::{Arc, OnceLock};

use axum::http::{
    HeaderMap, HeaderValue, Method, StatusCode, Uri,
    header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, COOKIE, SET_COOKIE},
};
use tokio::time::timeout;

use crate::{
    Login,
    config::Endpoint,
    protocol::revision::{
        Era, METHOD_HEADER, NAME_HEADER, SESSION_HEADER, STATELESS_VERSION, VERSION_HEADER,
        encode_header, header_name,
    },
    upstream::{request::Outgoing, switchboard::Switchboard},
    wire::{
        error::UpstreamError,
        pool,
        pool::{Pool, Request},
        quoting::Secrets,
        trace,
        web::{Response, SHORT_TIMEOUT},
    },
};

pub(super) struct Wire {
    pool: Arc<Pool>,
    uri: Uri,
    pub(super) endpoint: Endpoint,
    /// A configured header comes first.
    pub(super) login: Option<Login>,
    /// What `initialize` agreed on.
    pub(super) version: OnceLock<&'static str>,
    pub(super) session: OnceLock<HeaderValue>,
    /// Those that came with the session.
    cookies: OnceLock<HeaderValue>,
    /// Where a server of HTTP+SSE takes this session's messages.
    pub(super) legacy_url: OnceLock<Uri>,
}

impl Wire {
    pub(super) fn new(endpoint: &Endpoint, board: &Switchboard) -> Result<Self, UpstreamError> {
        Ok(Self {
            pool: board
                .site
                .pool
                .get_or_init(|| Pool::to(&endpoint.url))
                .clone()?,
            uri: pool::uri_of(&endpoint.url)?,
            login: board
                .login()
                .cloned()
                .filter(|_| !endpoint.headers.contains_key(AUTHORIZATION)),
            endpoint: endpoint.clone(),
            version: OnceLock::new(),
            session: OnceLock::new(),
            cookies: OnceLock::new(),
            legacy_url: OnceLock::new(),
        })
    }

    /// A balancer finds the replica that has the session by its cookie.
    pub(super) fn keep_cookies(&self, headers: &HeaderMap) {
        let given = headers.get_all(SET_COOKIE).iter();
        let set = given.filter_map(|cookie| cookie.to_str().ok()?.split(';').next());
        let configured = self
            .endpoint
            .headers
            .get(COOKIE)
            .and_then(|cookies| cookies.to_str().ok());
        let all: Vec<&str> = configured.into_iter().chain(set).collect();
        if let Ok(cookies) = HeaderValue::try_from(all.join("; "))
            && !all.is_empty()
        {
            _ = self.cookies.set(cookies);
        }
    }

    pub(super) fn is_legacy(&self) -> bool {
        self.legacy_url.get().is_some()
    }

    pub(super) fn has_session(&self) -> bool {
        self.session.get().is_some() || self.is_legacy()
    }

    pub(super) fn token(&self) -> Option<String> {
        self.login.as_ref()?.recent_token()
    }

    pub(super) fn secrets(&self, token: Option<&str>) -> Secrets {
        Secrets::of(&self.endpoint, token)
    }

    pub(super) async fn send(
        &self,
        outgoing: Outgoing<'_>,
        token: Option<&str>,
    ) -> Result<Response, UpstreamError> {
        let Outgoing {
            era, request, text, ..
        } = outgoing;
        let mut post = self.post(text);
        pool::set_all(&mut post, &trace::of_params(&request.params));
        if era == Era::Stateless {
            set(&mut post, VERSION_HEADER, STATELESS_VERSION)?;
            set(&mut post, METHOD_HEADER, request.method)?;
            pool::set_all(&mut post, &request.headers);
            if let Some(name) = header_name(request.method, &request.params) {
                set(&mut post, NAME_HEADER, &encode_header(&name))?;
            }
        }
        self.pool.send(with_token(post, token)?).await
    }

    /// Only for what starts no work, since it is sent again after a 401.
    pub(super) async fn send_harmless(&self, request: Request) -> Result<Response, UpstreamError> {
        let token = self.token();
        let response = self
            .pool
            .send(with_token(request.clone(), token.as_deref())?)
            .await?;
        if response.status() == StatusCode::UNAUTHORIZED
            && let Some(login) = &self.login
            && let Some(token) = login.renew(token).await
        {
            return self.pool.send(with_token(request, Some(&token))?).await;
        }
        Ok(response)
    }

    /// Asks for the stream that had this event last, or else for the one that belongs to no request.
    pub(super) async fn open_stream(
        &self,
        last_event: Option<&str>,
    ) -> Result<Response, UpstreamError> {
        let mut request = self.request(Method::GET);
        if let Some(id) = last_event {
            set(&mut request, "last-event-id", id)?;
        }
        self.send_harmless(request).await
    }

    pub(super) async fn tell(&self, text: String) {
        _ = timeout(SHORT_TIMEOUT, self.send_harmless(self.post(text))).await;
    }

    fn post(&self, text: String) -> Request {
        let mut request = self.request(Method::POST);
        request
            .headers_mut()
            .insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        *request.body_mut() = text.into();
        request
    }

    pub(super) fn request(&self, method: Method) -> Request {
        let accepted = if method == Method::GET {
            "text/event-stream"
        } else {
            "application/json, text/event-stream"
        };
        let uri = self.legacy_url.get().unwrap_or(&self.uri);
        let mut request = self.pool.request(method, uri.clone());
        request
            .headers_mut()
            .insert(ACCEPT, HeaderValue::from_static(accepted));
        pool::set_all(&mut request, &self.endpoint.headers);
        if let Some(version) = self.version.get() {
            request
                .headers_mut()
                .insert(VERSION_HEADER, HeaderValue::from_static(version));
        }
        if let Some(cookies) = self.cookies.get() {
            request.headers_mut().insert(COOKIE, cookies.clone());
        }
        if let Some(session) = self.session.get() {
            request
                .headers_mut()
                .insert(SESSION_HEADER, session.clone());
        }
        request
    }
}

fn with_token(mut request: Request, token: Option<&str>) -> Result<Request, UpstreamError> {
    if let Some(token) = token {
        set(&mut request, "authorization", &format!("Bearer {token}"))?;
    }
    Ok(request)
}

fn set(request: &mut Request, name: &'static str, value: &str) -> Result<(), UpstreamError> {
    let unfit = |_| UpstreamError::NotSent(format!("its {name} cannot be sent in a header"));
    request
        .headers_mut()
        .insert(name, value.try_into().map_err(unfit)?);
    Ok(())
}
