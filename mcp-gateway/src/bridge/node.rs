//! The bridge's requests to its node, with a token that renews itself.

use std::io;

use async_trait::async_trait;
use parking_lot::Mutex;
use reqwest::{
    Client, Method, RequestBuilder, StatusCode, Url,
    header::{ACCEPT, CONTENT_TYPE, HeaderValue},
};
use tenzro_primitives::Json;

use crate::{
    protocol::{
        revision::{
            METHOD_HEADER, NAME_HEADER, SESSION_HEADER, VERSION_HEADER, VERSION_KEY, encode_header,
            header_name,
        },
        visit::new_session,
    },
    wire::{error::UpstreamError, object::Object, web, web::Response},
};

#[async_trait]
pub trait TokenSource: Send + Sync {
    /// The error is a message for the user.
    async fn new_token(&self) -> Result<String, String>;
}

pub(super) struct Node {
    http: Client,
    url: Url,
    source: Box<dyn TokenSource>,
    token: tokio::sync::Mutex<Option<String>>,
    /// A stateless client needs one too, for the node to match a cancellation to its request.
    session: Mutex<HeaderValue>,
}

impl Node {
    pub(super) fn new(http: Client, url: Url, source: Box<dyn TokenSource>) -> io::Result<Self> {
        let session = new_session(Object::default())
            .ok_or_else(|| io::Error::other("the system gives no random bytes"))?;
        Ok(Self {
            http,
            url,
            source,
            token: None.into(),
            session: session.into(),
        })
    }

    /// A request, or a notification if it has no id.
    pub(super) async fn post(
        &self,
        id: Option<&Json>,
        method: &str,
        params: &Object,
    ) -> Result<Response, String> {
        let mut message = Object::default()
            .with("jsonrpc", &"2.0")
            .with("method", &method)
            .with("params", params);
        message.extend(id.map(|id| ("id".into(), id.to_owned())));
        let mut request = self
            .request(Method::POST)
            .body(Json::of(&message).to_string());
        if let Some(version) = params
            .object("_meta")
            .and_then(|meta| meta.read::<String>(VERSION_KEY))
        {
            request = request
                .header(VERSION_HEADER, version)
                .header(METHOD_HEADER, method);
            request = header_name(method, params)
                .into_iter()
                .fold(request, |request, name| {
                    request.header(NAME_HEADER, encode_header(&name))
                });
        }
        let response = self.send(request).await?;
        if let Some(session) = response.headers().get(SESSION_HEADER) {
            *self.session.lock() = session.clone();
        }
        Ok(response)
    }

    pub(super) async fn answer(&self, text: String) -> Result<Response, String> {
        self.send(self.request(Method::POST).body(text)).await
    }

    pub(super) async fn listen(&self) -> Result<Response, String> {
        self.send(self.request(Method::GET)).await
    }

    fn request(&self, method: Method) -> RequestBuilder {
        let request = self
            .http
            .request(method, self.url.clone())
            .header(SESSION_HEADER, self.session.lock().clone());
        request
            .header(CONTENT_TYPE, "application/json")
            .header(ACCEPT, "application/json, text/event-stream")
    }

    /// A request that meets 401 has not run, so it is safe to send again.
    async fn send(&self, request: RequestBuilder) -> Result<Response, String> {
        let again = request.try_clone();
        let token = self.token(None).await?;
        let response = request.bearer_auth(&token).send().await.map_err(lost)?;
        let response = match again.filter(|_| response.status() == StatusCode::UNAUTHORIZED) {
            Some(request) => request
                .bearer_auth(self.token(Some(&token)).await?)
                .send()
                .await
                .map_err(lost)?,
            None => response,
        };
        Ok(web::response_of(response))
    }

    async fn token(&self, refused: Option<&str>) -> Result<String, String> {
        let mut token = self.token.lock().await;
        match token
            .clone()
            .filter(|token| Some(token.as_str()) != refused)
        {
            Some(good) => Ok(good),
            None => Ok(token.insert(self.source.new_token().await?).clone()),
        }
    }
}

pub(super) fn unread(error: UpstreamError) -> String {
    format!("no answer from the node, and a call may have run: {error}")
}

fn lost(error: reqwest::Error) -> String {
    let fate = if error.is_connect() {
        "nothing was sent"
    } else {
        "a call may have run"
    };
    format!(
        "no answer from the node, and {fate}: {}",
        error.without_url()
    )
}
