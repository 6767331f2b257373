//! An A2A agent behind the gateway. It gets its configured headers and never the caller's token.

use std::{sync::Arc, time::Duration};

use axum::http::{HeaderMap, HeaderValue};
use futures::{StreamExt, stream, stream::BoxStream};
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use tenzro_access::Definition;
use tokio::time::Instant;

use super::{
    card::Card,
    discovery,
    protocol::{Fault, Method, VERSION_HEADER, Version},
};
use crate::{
    config::Endpoint,
    wire::{
        allowance::Allowance,
        error::{ErrorReply, UpstreamError},
        message::{MAX_MESSAGE_BYTES, Message, Note, Reply},
        object::Object,
        pool,
        pool::Pool,
        quoting::Secrets,
        rejection::Rejection,
        web,
    },
};

pub(crate) const CARD_LIFE: Duration = Duration::from_secs(60);
/// Anyone may ask for a card, and must not have the node hammer an agent that is down.
const FAILURE_LIFE: Duration = Duration::from_secs(1);
const REPLY_TIMEOUT: Duration = Duration::from_secs(60);

type Fetched = Result<Arc<Card>, UpstreamError>;

pub(crate) struct Peer {
    pub(crate) name: String,
    pub(crate) endpoint: Endpoint,
    pool: Result<Arc<Pool>, UpstreamError>,
    /// With when it goes stale.
    card: tokio::sync::Mutex<Option<(Instant, Fetched)>>,
}

/// What goes upstream with each request on one caller's behalf.
#[derive(Clone)]
pub(crate) struct Behalf {
    pub(crate) version: Version,
    /// Those of the caller's headers that are passed on.
    pub(crate) headers: HeaderMap,
    pub(crate) allowance: Allowance,
}

impl Peer {
    pub(crate) fn new(name: &str, endpoint: &Endpoint) -> Arc<Self> {
        Arc::new(Self {
            name: name.into(),
            endpoint: endpoint.clone(),
            pool: Pool::to(&endpoint.url),
            card: None.into(),
        })
    }

    pub(crate) async fn card(&self) -> Fetched {
        let mut kept = self.card.lock().await;
        if let Some((_, card)) = kept.as_ref().filter(|(stale, _)| Instant::now() < *stale) {
            return card.clone();
        }
        let card = discovery::fetch_card(&self.endpoint)
            .await
            .map(Arc::new)
            .map_err(|error| UpstreamError::NotSent(error.to_string()));
        *kept = Some((
            Instant::now()
                + if card.is_ok() {
                    CARD_LIFE
                } else {
                    FAILURE_LIFE
                },
            card.clone(),
        ));
        card
    }

    /// Its skills, for the decision on a message.
    pub(crate) async fn definition(&self) -> Definition {
        self.card().await.map_or(Definition::Unknown, |card| {
            Definition::Skills(card.skills())
        })
    }

    /// The replies to one request. A stream that breaks just ends.
    pub(crate) async fn exchange(
        &self,
        behalf: &Behalf,
        method: Method,
        mut params: Object,
    ) -> Result<BoxStream<'static, Reply>, UpstreamError> {
        let card = self.card().await?;
        let version = behalf.version;
        let Some(interface) = card
            .interfaces
            .iter()
            .find(|interface| interface.version == version)
        else {
            return Ok(stream::iter([Err(ErrorReply::from(Fault::Version).object)]).boxed());
        };
        if let Some(tenant) = &interface.tenant {
            params.set("tenant", tenant);
        }
        // Only a message has an entry, so nothing else takes words of the caller's own along.
        let headers = match method {
            Method::Send | Method::Stream => behalf.headers.clone(),
            _ => card.declared_among(&behalf.headers),
        };
        let pool = self.pool.clone()?;
        let uri = pool::uri_of(&self.endpoint.with_path(&interface.path))?;
        let mut request = pool.request(axum::http::Method::POST, uri);
        pool::set_all(&mut request, &headers);
        pool::set_all(&mut request, &self.endpoint.headers);
        let accepted = if method.streams() {
            "text/event-stream"
        } else {
            "application/json"
        };
        let own = request.headers_mut();
        own.insert(VERSION_HEADER, HeaderValue::from_static(version.number()));
        own.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        own.insert(ACCEPT, HeaderValue::from_static(accepted));
        *request.body_mut() = Note::new(version.name_of(method), params)
            .text(Some(1))
            .into();
        let response = pool.send(request).await?;
        let allowance = &behalf.allowance;
        if web::is_stream(&response) {
            let texts =
                web::EventStream::new(response, MAX_MESSAGE_BYTES, Some(allowance)).into_texts();
            return Ok(texts
                .filter_map(|text| std::future::ready(reply_in(text.as_bytes())))
                .boxed());
        }
        let reply = if response.status().is_success() {
            let body = web::body(response, MAX_MESSAGE_BYTES, Some(allowance)).await?;
            reply_in(&body)
                .ok_or_else(|| UpstreamError::Lost("its answer is no JSON-RPC reply".into()))?
        } else {
            let rejection = Rejection::read(response, Some(allowance)).await;
            rejection.into_reply(&Secrets::of(&self.endpoint, None))?
        };
        Ok(stream::iter([reply]).boxed())
    }

    /// The one reply to a request that sends no message.
    pub(crate) async fn ask(
        &self,
        behalf: &Behalf,
        method: Method,
        params: Object,
    ) -> Result<Reply, UpstreamError> {
        let reply = tokio::time::timeout(REPLY_TIMEOUT, async {
            Ok::<_, UpstreamError>(self.exchange(behalf, method, params).await?.next().await)
        })
        .await;
        reply
            .unwrap_or(Ok(None))?
            .ok_or_else(|| UpstreamError::Lost("it gave no answer within a minute".into()))
    }
}

fn reply_in(bytes: &[u8]) -> Option<Reply> {
    match Message::of_server(bytes) {
        Ok(Message::Response { reply, .. }) => Some(reply),
        _ => None,
    }
}
