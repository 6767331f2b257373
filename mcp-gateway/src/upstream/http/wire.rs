//! The requests of one session, with its headers and its token.

use std::sync::OnceLock;

use reqwest::{
    Client, Method, RequestBuilder, Response, StatusCode, Url,
    header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderValue},
};
use tokio::time::timeout;

use crate::{
    Login,
    config::Endpoint,
    protocol::revision::{
        Era, METHOD_HEADER, NAME_HEADER, SESSION_HEADER, STATELESS_VERSION, VERSION_HEADER,
        encode_header, header_name,
    },
    upstream::{request::Outgoing, site::Site},
    wire::{error::UpstreamError, quoting::Secrets, trace, web, web::SHORT_TIMEOUT},
};

pub(super) struct Wire {
    client: Client,
    pub(super) endpoint: Endpoint,
    /// A configured header comes first.
    pub(super) login: Option<Login>,
    /// What `initialize` agreed on.
    pub(super) version: OnceLock<&'static str>,
    pub(super) session: OnceLock<HeaderValue>,
    /// Where a server of HTTP+SSE takes this session's messages.
    pub(super) legacy_url: OnceLock<Url>,
}

impl Wire {
    pub(super) fn new(endpoint: &Endpoint, site: &Site) -> Result<Self, UpstreamError> {
        Ok(Self {
            client: site
                .client
                .get_or_init(|| web::client(&endpoint.url))
                .clone()?,
            login: site
                .login
                .clone()
                .filter(|_| !endpoint.headers.contains_key(AUTHORIZATION)),
            endpoint: endpoint.clone(),
            version: OnceLock::new(),
            session: OnceLock::new(),
            legacy_url: OnceLock::new(),
        })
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
        let mut post = self.post(text).headers(trace::of_params(&request.params));
        if era == Era::Stateless {
            post = post
                .header(VERSION_HEADER, STATELESS_VERSION)
                .header(METHOD_HEADER, request.method)
                .headers(request.headers.clone());
            if let Some(name) = header_name(request.method, &request.params) {
                post = post.header(NAME_HEADER, encode_header(&name));
            }
        }
        Ok(with_token(post, token).send().await?)
    }

    /// Only for what starts no work, since it is sent again after a 401.
    pub(super) async fn send_harmless(
        &self,
        request: RequestBuilder,
    ) -> Result<Response, UpstreamError> {
        let again = request.try_clone();
        let token = self.token();
        let response = with_token(request, token.as_deref()).send().await?;
        if response.status() == StatusCode::UNAUTHORIZED
            && let (Some(request), Some(login)) = (again, &self.login)
            && let Some(token) = login.renew(token).await
        {
            return Ok(request.bearer_auth(token).send().await?);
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
            request = request.header("last-event-id", id);
        }
        self.send_harmless(request).await
    }

    pub(super) async fn tell(&self, text: String) {
        _ = timeout(SHORT_TIMEOUT, self.send_harmless(self.post(text))).await;
    }

    fn post(&self, text: String) -> RequestBuilder {
        self.request(Method::POST)
            .header(CONTENT_TYPE, "application/json")
            .body(text)
    }

    pub(super) fn request(&self, method: Method) -> RequestBuilder {
        let accepted = if method == Method::GET {
            "text/event-stream"
        } else {
            "application/json, text/event-stream"
        };
        let url = self.legacy_url.get().unwrap_or(&self.endpoint.url);
        let mut request = self
            .client
            .request(method, url.clone())
            .header(ACCEPT, accepted)
            .headers(self.endpoint.headers.clone());
        if let Some(version) = self.version.get() {
            request = request.header(VERSION_HEADER, *version);
        }
        if let Some(session) = self.session.get() {
            request = request.header(SESSION_HEADER, session);
        }
        request
    }
}

fn with_token(request: RequestBuilder, token: Option<&str>) -> RequestBuilder {
    match token {
        Some(token) => request.bearer_auth(token),
        None => request,
    }
}
