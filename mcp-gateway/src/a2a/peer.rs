//! An A2A agent behind the gateway. It gets its configured headers and never the caller's token.

use std::{sync::Arc, time::Duration};

use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use reqwest::{
    Client, Url,
    header::{ACCEPT, CONTENT_TYPE},
};
use tenzro_access::Definition;
use tokio::time::Instant;

use super::{
    CARD_PATH, Errand,
    card::{Card, MAX_INTERFACES},
    wire::{Fault, Method, VERSION_HEADER},
};
use crate::{
    MAX_MESSAGE_BYTES,
    config::Endpoint,
    message::{Message, Note, Reply, RpcError},
    object::Object,
    upstream::UpstreamError,
    web::{self, SHORT_TIMEOUT},
};

const CARD_LIFE: Duration = Duration::from_secs(60);
/// Anyone may ask for a card, and must not have the node hammer an agent that is down.
const FAILURE_LIFE: Duration = Duration::from_secs(1);
const MAX_CARD_BYTES: usize = 1 << 20;
const REPLY_TIMEOUT: Duration = Duration::from_secs(60);

type Fetched = Result<Arc<Card>, UpstreamError>;

pub(crate) struct Peer {
    pub(super) name: String,
    pub(crate) endpoint: Endpoint,
    client: Result<Client, UpstreamError>,
    /// With when it goes stale.
    card: tokio::sync::Mutex<Option<(Instant, Fetched)>>,
}

impl Peer {
    pub(crate) fn new(name: &str, endpoint: &Endpoint) -> Arc<Self> {
        Arc::new(Self {
            name: name.into(),
            endpoint: endpoint.clone(),
            client: web::client(&endpoint.url),
            card: None.into(),
        })
    }

    pub(super) async fn card(&self) -> Fetched {
        let mut kept = self.card.lock().await;
        if let Some((_, card)) = kept.as_ref().filter(|(stale, _)| Instant::now() < *stale) {
            return card.clone();
        }
        let card = self
            .fetch_card()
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
    pub(super) async fn exchange(
        &self,
        errand: &Errand,
        method: Method,
        mut params: Object,
    ) -> Result<BoxStream<'static, Reply>, UpstreamError> {
        let (card, version) = (self.card().await?, errand.version);
        let Some(interface) = card
            .interfaces
            .iter()
            .find(|interface| interface.version == version)
        else {
            return Ok(stream::iter([Err(RpcError::from(Fault::Version).object)]).boxed());
        };
        if let Some(tenant) = &interface.tenant {
            params.set("tenant", tenant);
        }
        // Only a message has an entry, so nothing else takes words of the caller's own along.
        let headers = match method {
            Method::Send | Method::Stream => errand.headers.clone(),
            _ => card.declared_among(&errand.headers),
        };
        let request = self
            .client
            .clone()?
            .post(self.at(&interface.path))
            .headers(headers)
            .headers(self.endpoint.headers.clone());
        let request = request
            .header(VERSION_HEADER, version.number())
            .header(CONTENT_TYPE, "application/json");
        let request = request.header(
            ACCEPT,
            if method.streams() {
                "text/event-stream"
            } else {
                "application/json"
            },
        );
        let response = request
            .body(Note::new(version.name_of(method), params).text(Some(1)))
            .send()
            .await?;
        if !web::is_stream(&response) {
            return Ok(
                stream::iter([web::reply(response, Some(&errand.allowance())).await?]).boxed(),
            );
        }
        let reply = |data: String| match Message::parse(data.as_bytes()) {
            Ok(Message::Response { reply, .. }) => Some(reply),
            _ => None,
        };
        Ok(
            web::events(response, MAX_MESSAGE_BYTES, Some(&errand.allowance()))
                .filter_map(move |event| std::future::ready(event.data.and_then(reply)))
                .boxed(),
        )
    }

    /// The one reply to a request that sends no message.
    pub(super) async fn ask(
        &self,
        errand: &Errand,
        method: Method,
        params: Object,
    ) -> Result<Reply, UpstreamError> {
        let reply = tokio::time::timeout(REPLY_TIMEOUT, async {
            Ok::<_, UpstreamError>(self.exchange(errand, method, params).await?.next().await)
        })
        .await;
        reply
            .unwrap_or(Ok(None))?
            .ok_or_else(|| UpstreamError::Lost("it gave no answer within a minute".into()))
    }

    /// The URL may be that of the card, of the agent, or of any endpoint of an agent that has its host to itself.
    async fn fetch_card(&self) -> Result<Card, UpstreamError> {
        let (url, mut status) = (&self.endpoint.url, reqwest::StatusCode::NOT_FOUND);
        let mut places = vec![
            self.at(&format!("{}/{CARD_PATH}", url.path().trim_end_matches('/'))),
            self.at(&format!("/{CARD_PATH}")),
        ];
        places.dedup();
        if url.path().ends_with(".json") {
            places = vec![url.clone()];
        }
        for place in places {
            let request = self
                .client
                .clone()?
                .get(place.clone())
                .headers(self.endpoint.headers.clone())
                .header(VERSION_HEADER, "1.0");
            let response = request.timeout(SHORT_TIMEOUT).send().await?;
            status = response.status();
            if status.is_success() {
                let card =
                    serde_json::from_slice(&web::body(response, MAX_CARD_BYTES, None).await?)
                        .ok()
                        .and_then(|card| Card::read(&card, &place));
                return card.ok_or_else(|| {
                    UpstreamError::NotSent(format!(
                        "its card names no JSON-RPC interface for A2A 1.0 or 0.3, or lists more than {MAX_INTERFACES} interfaces"
                    ))
                });
            }
        }
        Err(UpstreamError::NotSent(format!(
            "it answered HTTP {status} for its card"
        )))
    }

    fn at(&self, path: &str) -> Url {
        let (mut url, (path, query)) = (
            self.endpoint.url.clone(),
            path.split_once('?')
                .map_or((path, None), |(path, query)| (path, Some(query))),
        );
        url.set_path(path);
        url.set_query(query.or(self.endpoint.url.query()));
        url
    }
}
