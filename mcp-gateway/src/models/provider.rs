//! One provider of models: where it is, its key, and which headers pass in each direction.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use axum::http::{self, HeaderMap, HeaderValue, Method, header, request::Parts};
use reqwest::Url;
use tenzro_audit::UpstreamOutline;

use super::api::{ANTHROPIC_VERSION, Dialect, Failure};
use crate::{
    config::outline,
    wire::{
        allowance::Allowance,
        error::UpstreamError,
        pool::{self, Pool, Request},
        web,
    },
};

/// Room for the largest batch of embeddings, in Base64.
const MAX_REPLY_BYTES: usize = 64 << 20;
/// The starts of the names of those that go to the provider. None of them picks an account.
const FORWARDED: [&str; 11] = [
    "anthropic-beta",
    ANTHROPIC_VERSION,
    "openai-beta",
    "user-agent",
    "x-app",
    "x-stainless-",
    "x-claude-code-",
    "x-codex-",
    "session",
    "originator",
    "trace",
];
/// All of a query that goes with a request for the list of models, which has no entry.
const PAGING: [&str; 7] = [
    "after",
    "after_id",
    "before_id",
    "limit",
    "beta",
    "api-version",
    "client_version",
];
const MAX_PAGING_BYTES: usize = 256;
/// Of the provider's: those of one connection, and those that tell of the operator's account.
const WITHHELD: [&str; 13] = [
    "connection",
    "keep-alive",
    "transfer-encoding",
    "content-length",
    "content-encoding",
    "set-cookie",
    "www-authenticate",
    "alt-svc",
    "strict-transport-security",
    "access-control-",
    "openai-organization",
    "openai-project",
    "anthropic-organization",
];

pub struct Provider {
    url: Url,
    key_file: Option<PathBuf>,
    pool: Arc<Pool>,
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ProviderError(String);

impl Provider {
    pub fn new(url: Url, key_file: Option<PathBuf>) -> Result<Self, ProviderError> {
        key_file
            .as_deref()
            .map(read_key)
            .transpose()
            .map_err(ProviderError)?;
        Ok(Self {
            pool: Pool::to(&url).map_err(|error| ProviderError(error.to_string()))?,
            url,
            key_file,
        })
    }

    pub(crate) fn outline(&self) -> UpstreamOutline {
        outline::of_url("llm", &self.url, &HeaderMap::new())
    }

    /// It has neither a body nor the key yet.
    pub(super) fn request(
        &self,
        method: Method,
        rest: &str,
        head: &Parts,
    ) -> Result<Outbound, Failure> {
        let mut url = self.url.clone();
        url.set_path(&format!("{}/{rest}", self.url.path().trim_end_matches('/')));
        let is_recorded = method != Method::GET;
        let callers_query = passing_query(head, is_recorded)?;
        let query = [self.url.query(), callers_query.as_deref()]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join("&");
        url.set_query(Some(query.as_str()).filter(|query| !query.is_empty()));

        let mut request = self.pool.request(method, pool::uri_of(&url)?);
        let forwarded = head.headers.iter().filter(|(name, _)| {
            FORWARDED
                .iter()
                .any(|start| name.as_str().starts_with(start))
        });
        let forwarded: HeaderMap = forwarded
            .filter(|(name, _)| is_recorded || *name == ANTHROPIC_VERSION)
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect();
        pool::set_all(&mut request, &forwarded);
        request.headers_mut().insert(
            header::CONTENT_TYPE,
            HeaderValue::from_static("application/json"),
        );
        let route = head
            .uri
            .query()
            .map_or(rest.into(), |query| format!("{rest}?{query}"));
        Ok(Outbound {
            request,
            forwarded,
            route,
            dialect: Dialect::of(&head.headers, rest),
            cause: crate::wire::trace::cause(&Default::default(), &head.headers),
        })
    }

    /// It is sent once. The key is read each time, so that a new one needs no restart.
    pub(super) async fn send(
        &self,
        Outbound {
            mut request,
            dialect,
            ..
        }: Outbound,
    ) -> Result<(web::Response, String), UpstreamError> {
        let key = self
            .key_file
            .as_deref()
            .map(read_key)
            .transpose()
            .map_err(|cause| {
                tracing::warn!("a provider's key cannot be read: {cause}");
                UpstreamError::NotSent("the node cannot read its key; tell the operator".into())
            })?;
        let header = key.as_ref().map(|key| match dialect {
            Dialect::Anthropic => (header::HeaderName::from_static("x-api-key"), key.clone()),
            Dialect::OpenAi => (header::AUTHORIZATION, format!("Bearer {key}")),
        });
        request.headers_mut().extend(
            header.and_then(|(name, value)| Some((name, HeaderValue::try_from(value).ok()?))),
        );

        let mut reply = self.pool.send(request).await?;
        let passing = reply.headers().iter().filter(|(name, _)| {
            !WITHHELD
                .iter()
                .any(|start| name.as_str().starts_with(start))
        });
        *reply.headers_mut() = passing
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect();
        Ok((reply, key.unwrap_or_default()))
    }
}

/// A request on its way to the provider.
pub(super) struct Outbound {
    pub(super) request: Request,
    /// Those of its headers that are the caller's.
    pub(super) forwarded: HeaderMap,
    /// The caller's path and query.
    pub(super) route: String,
    pub(super) dialect: Dialect,
    pub(super) cause: tenzro_access::Cause,
}

fn passing_query(head: &Parts, is_recorded: bool) -> Result<Option<String>, Failure> {
    let Some(query) = head.uri.query() else {
        return Ok(None);
    };
    let axum::extract::Query::<Vec<(String, String)>>(pairs) =
        axum::extract::Query::try_from_uri(&head.uri)
            .map_err(|error| Failure::new(http::StatusCode::BAD_REQUEST, error))?;
    let mut names = pairs.iter().map(|(name, _)| name);
    let problem = if is_recorded {
        // Some proxies would run that model in place of the body's, on which the node decides.
        names
            .any(|name| name.eq_ignore_ascii_case("model"))
            .then_some("name the model in the body, and not in the query")
    } else {
        let only_pages =
            query.len() <= MAX_PAGING_BYTES && names.all(|name| PAGING.contains(&name.as_str()));
        (!only_pages).then_some("the query of the list of models can only page through it")
    };
    match problem {
        Some(problem) => Err(Failure::new(http::StatusCode::BAD_REQUEST, problem)),
        None => Ok(Some(query.into())),
    }
}

/// Some providers quote the key in an error.
pub(super) async fn read_whole(
    reply: web::Response,
    key: &str,
    allowance: &Allowance,
) -> Result<http::Response<Vec<u8>>, UpstreamError> {
    let mut whole = http::Response::new(Vec::new());
    *whole.status_mut() = match reply.status() {
        // It tells a client, and a member of a pool, to send the request again.
        http::StatusCode::MISDIRECTED_REQUEST => http::StatusCode::BAD_GATEWAY,
        status => status,
    };
    *whole.headers_mut() = reply.headers().clone();
    *whole.body_mut() = web::body(reply, MAX_REPLY_BYTES, Some(allowance)).await?;
    if !whole.status().is_success() && !key.is_empty() {
        *whole.body_mut() = String::from_utf8_lossy(whole.body())
            .replace(key, "…")
            .into();
    }
    Ok(whole)
}

fn read_key(path: &Path) -> Result<String, String> {
    let bytes = tenzro_identity::read_private(path).map_err(|error| error.to_string())?;
    let key = String::from_utf8_lossy(&bytes)
        .trim_start_matches('\u{feff}')
        .trim()
        .to_owned();
    let is_key = !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_graphic());
    is_key
        .then_some(key)
        .ok_or_else(|| format!("{} must hold the key alone, on one line", path.display()))
}
