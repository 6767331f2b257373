//! Talks to one node over HTTP.

use std::{error::Error, time::Duration};

use reqwest::{Response, Url};
use serde::{Deserialize, Serialize};
use tenzro_genesis::Anchor;
use tenzro_primitives::{Timestamp, is_this_machine};
use tenzro_runtime::check::{Answer, AnswerProofError, Item};

use crate::{
    PACK_ROUTE, RpcError,
    methods::{ExportEvidencePack, Method, VerifyEvidence},
};

/// Longer than a node waits for a block, so that its own explanation arrives.
const SILENCE: Duration = Duration::from_secs(90);
const MAX_REPLY_BYTES: usize = 128 << 20;

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    url: Url,
    bearer: Option<String>,
}

/// A pack on its way from the node.
pub struct PackStream<'a> {
    client: &'a Client,
    response: Response,
}

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ClientError {
    #[error("a node's URL starts with http:// or https://, as in http://127.0.0.1:8545")]
    Url,
    #[error("no answer from the node at {origin}: {cause}. Is it running there?")]
    Unreachable { origin: String, cause: String },
    #[error("{origin} does not answer as a node does: {cause}")]
    Unexpected { origin: String, cause: String },
    #[error(transparent)]
    Node(#[from] RpcError),
    #[error("the node's answer is not the chain's: {0}")]
    Unproven(#[from] AnswerProofError),
}

#[derive(Serialize)]
struct Request<'a, P> {
    jsonrpc: &'static str,
    id: u32,
    method: &'static str,
    params: &'a P,
}

#[derive(Deserialize)]
struct Reply<T> {
    result: Option<T>,
    error: Option<RpcError>,
}

impl Client {
    pub fn new(url: &str) -> Result<Self, ClientError> {
        let url = Url::parse(url)
            .ok()
            .filter(|url| ["http", "https"].contains(&url.scheme()));
        let url = url.ok_or(ClientError::Url)?;
        let http = builder(&url)
            .read_timeout(SILENCE)
            .build()
            .map_err(|error| unreachable(&url, error))?;
        Ok(Self {
            http,
            url,
            bearer: None,
        })
    }

    /// Shows this with each request. A node with private records asks for it.
    pub fn with_bearer(self, credential: String) -> Self {
        Self {
            bearer: Some(credential),
            ..self
        }
    }

    /// The HTTP client for another of the node's routes, and that route's URL. It has no timeout, since a tool may be slow.
    pub fn route(&self, path: &str) -> Result<(reqwest::Client, Url), ClientError> {
        Ok((
            builder(&self.url)
                .build()
                .map_err(|error| unreachable(&self.url, error))?,
            self.url_of(path),
        ))
    }

    pub async fn call<M: Method>(&self, params: &M) -> Result<M::Output, ClientError> {
        let request = Request {
            jsonrpc: "2.0",
            id: 1,
            method: M::NAME,
            params,
        };
        self.read_reply::<M>(self.post(self.url.clone(), &request).await?)
            .await
    }

    /// `tenzro_verifyEvidence` without trust in the node: the answer follows from the anchor, at a block no older than `max_age`.
    pub async fn prove_evidence(
        &self,
        items: &[Item],
        anchor: &Anchor,
        max_age: Duration,
    ) -> Result<Answer, ClientError> {
        let texts = items
            .iter()
            .map(serde_json::value::to_raw_value)
            .collect::<Result<_, _>>()
            .map_err(|error| RpcError::new(RpcError::BAD_PARAMS, error))?;
        let answer = self
            .call(&VerifyEvidence {
                proof: Some(true),
                ..VerifyEvidence::new(texts)
            })
            .await?;
        let proof = answer
            .proof
            .ok_or_else(|| self.unexpected("it sent no proof".into()))?;
        Ok(proof.verify(
            anchor,
            items,
            Timestamp::from(std::time::SystemTime::now()).minus(max_age),
        )?)
    }

    /// A pack of any size.
    pub async fn stream_pack(
        &self,
        params: &ExportEvidencePack,
    ) -> Result<PackStream<'_>, ClientError> {
        Ok(PackStream {
            client: self,
            response: self.post_to(PACK_ROUTE, params).await?,
        })
    }

    /// For the routes that are no JSON-RPC. The reply is a success.
    pub async fn post_to(
        &self,
        route: &str,
        params: &impl Serialize,
    ) -> Result<Response, ClientError> {
        let response = self.post(self.url_of(route), params).await?;
        if response.status().is_success() {
            return Ok(response);
        }
        self.read_reply::<ExportEvidencePack>(response).await?;
        Err(self.unexpected("it sent a result with an error status".into()))
    }

    fn url_of(&self, path: &str) -> Url {
        let mut url = self.url.clone();
        url.set_path(&format!("{}{path}", self.url.path().trim_end_matches('/')));
        url
    }

    async fn post(&self, url: Url, body: &impl Serialize) -> Result<Response, ClientError> {
        let mut request = self.http.post(url).json(body);
        if let Some(bearer) = &self.bearer {
            request = request.bearer_auth(bearer);
        }
        request
            .send()
            .await
            .map_err(|error| unreachable(&self.url, error))
    }

    async fn read_reply<M: Method>(
        &self,
        mut response: Response,
    ) -> Result<M::Output, ClientError> {
        let status = response.status();
        let mut body = Vec::new();
        while let Some(chunk) = response
            .chunk()
            .await
            .map_err(|error| unreachable(&self.url, error))?
        {
            if body.len() + chunk.len() > MAX_REPLY_BYTES {
                return Err(
                    self.unexpected(format!("its reply has over {} MiB", MAX_REPLY_BYTES >> 20))
                );
            }
            body.extend(chunk);
        }
        match serde_json::from_slice(&body) {
            Ok(Reply {
                error: Some(error), ..
            }) => Err(error.into()),
            Ok(Reply {
                result: Some(result),
                ..
            }) => Ok(result),
            Err(error) if status.is_success() => Err(self.unexpected(error.to_string())),
            _ => Err(self.unexpected(format!("HTTP {status} without a result"))),
        }
    }

    fn unexpected(&self, cause: String) -> ClientError {
        ClientError::Unexpected {
            origin: self.url.origin().ascii_serialization(),
            cause,
        }
    }
}

impl PackStream<'_> {
    /// About how many entries are coming.
    pub fn entries(&self) -> Option<u64> {
        self.response
            .headers()
            .get(crate::ENTRIES_HEADER)?
            .to_str()
            .ok()?
            .parse()
            .ok()
    }

    pub fn has_format_1(&self) -> bool {
        self.response
            .headers()
            .get(crate::FORMAT_1_HEADER)
            .is_some_and(|value| value == "true")
    }

    /// Why the node expects the pack to be incomplete.
    pub fn shortfall(&self) -> Option<String> {
        self.header(crate::INCOMPLETE_HEADER)
    }

    /// The names of those whose cosignatures it lacks.
    pub fn silent_witnesses(&self) -> Option<String> {
        self.header(crate::UNWITNESSED_HEADER)
    }

    fn header(&self, name: &str) -> Option<String> {
        let text = self.response.headers().get(name)?.to_str().ok()?;
        (!text.is_empty()).then(|| text.into())
    }

    /// `None` once the pack is whole. A pack that breaks off is an error.
    pub async fn next_chunk(&mut self) -> Result<Option<impl AsRef<[u8]> + use<>>, ClientError> {
        self.response
            .chunk()
            .await
            .map_err(|error| unreachable(&self.client.url, error))
    }
}

/// A proxy from the environment cannot reach this machine's loopback.
pub(crate) fn builder(url: &Url) -> reqwest::ClientBuilder {
    let builder = reqwest::Client::builder().connect_timeout(SILENCE / 9);
    match (url.host_str().is_some_and(is_this_machine), url.scheme()) {
        // Reading the system's certificates takes longer than all else that a hook does.
        (true, "http") => builder.no_proxy().tls_certs_only([]),
        (true, _) => builder.no_proxy(),
        (false, _) => builder,
    }
}

/// Names only the origin, since the rest of a URL may hold a key.
fn unreachable(url: &Url, error: reqwest::Error) -> ClientError {
    ClientError::Unreachable {
        origin: url.origin().ascii_serialization(),
        cause: deepest_cause(error),
    }
}

pub(crate) fn deepest_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |cause| (*cause).source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}
