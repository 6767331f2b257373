//! Kept connections to one origin, for the requests that carry calls.

use std::{sync::Arc, time::Duration};

use axum::{
    body::Body,
    http::{self, HeaderMap, HeaderValue, StatusCode, Uri, header},
};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::{
        legacy::{Client, connect::HttpConnector},
        proxy::matcher::Matcher,
    },
    rt::{TokioExecutor, TokioTimer},
};
use percent_encoding::percent_decode_str;
use reqwest::Url;
use rustls_platform_verifier::BuilderVerifierExt;
use tenzro_primitives::is_this_machine;
use tokio_rustls::rustls::{self, ClientConfig, RootCertStore};
use tower::ServiceExt;
use tower_http::decompression::Decompression;

use super::{
    error::UpstreamError,
    web::{self, MAX_REDIRECTS, Response, SHORT_TIMEOUT},
};

/// How soon a connection is probed that a quiet call waits on. Firewalls drop one that stays silent.
const KEEPALIVE: Duration = Duration::from_secs(15);
const KEEPALIVE_PROBES: u32 = 3;

pub(crate) type Request = http::Request<Bytes>;

pub(crate) struct Pool {
    way: Way,
    /// What each request has, unless it says otherwise.
    defaults: HeaderMap,
}

enum Way {
    Direct(Box<Client<HttpsConnector<HttpConnector>, Body>>),
    /// The environment names a proxy for this origin.
    Proxied(reqwest::Client),
}

impl Pool {
    pub(crate) fn to(url: &Url) -> Result<Arc<Self>, UpstreamError> {
        let is_local = url.host_str().is_some_and(is_this_machine);
        let way = match Matcher::from_system().intercept(&uri_of(url)?) {
            Some(_) if !is_local => Way::Proxied(web::client(url)?),
            _ => Way::Direct(Box::new(direct_client(url)?)),
        };
        let mut defaults = web::default_headers();
        defaults.extend(credentials_in(url).map(|basic| (header::AUTHORIZATION, basic)));
        Ok(Arc::new(Self { way, defaults }))
    }

    /// A request with the default headers.
    pub(crate) fn request(&self, method: http::Method, uri: Uri) -> Request {
        let mut request = Request::default();
        *request.method_mut() = method;
        *request.uri_mut() = uri;
        request.headers_mut().reserve(16);
        set_all(&mut request, &self.defaults);
        request
    }

    /// It is sent again only after a redirect which says that it has not been acted on.
    pub(crate) async fn send(&self, mut request: Request) -> Result<Response, UpstreamError> {
        for _ in 0..MAX_REDIRECTS {
            let response = self.send_once(request.clone()).await?;
            match place_within_origin(request.uri(), &response) {
                Some(place) => *request.uri_mut() = place,
                None => return Ok(response),
            }
        }
        self.send_once(request).await
    }

    async fn send_once(&self, request: Request) -> Result<Response, UpstreamError> {
        match &self.way {
            Way::Direct(client) => {
                let sent = Decompression::new(&**client)
                    .oneshot(request.map(Body::from))
                    .await;
                Ok(sent
                    .map_err(|error| web::failure(error.is_connect(), &error))?
                    .map(Body::new))
            }
            Way::Proxied(client) => {
                let sent = Box::pin(client.execute(request.try_into()?)).await;
                Ok(web::response_of(sent?))
            }
        }
    }
}

/// They replace those of the same names.
pub(crate) fn set_all(request: &mut Request, headers: &HeaderMap) {
    if !headers.is_empty() {
        request.headers_mut().extend(headers.clone());
    }
}

/// Without credentials, which travel in a header.
pub(crate) fn uri_of(url: &Url) -> Result<Uri, UpstreamError> {
    let mut url = url.clone();
    _ = url.set_username("");
    _ = url.set_password(None);
    url.as_str()
        .parse()
        .map_err(|error| web::failure(true, &error))
}

fn credentials_in(url: &Url) -> Option<HeaderValue> {
    if url.username().is_empty() && url.password().is_none() {
        return None;
    }
    let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    let pair: Vec<u8> = percent_decode_str(&pair).collect();
    format!("Basic {}", BASE64_STANDARD.encode(pair))
        .try_into()
        .ok()
}

/// Only 307 and 308 say that the request has not been acted on, and the credentials stay with their origin.
fn place_within_origin(asked: &Uri, response: &Response) -> Option<Uri> {
    if ![
        StatusCode::TEMPORARY_REDIRECT,
        StatusCode::PERMANENT_REDIRECT,
    ]
    .contains(&response.status())
    {
        return None;
    }
    let asked = Url::parse(&asked.to_string()).ok()?;
    let place = asked
        .join(response.headers().get(header::LOCATION)?.to_str().ok()?)
        .ok()?;
    uri_of(&place)
        .ok()
        .filter(|_| place.origin() == asked.origin())
}

/// The library repeats only a request of which it has written nothing.
fn direct_client(url: &Url) -> Result<Client<HttpsConnector<HttpConnector>, Body>, UpstreamError> {
    let mut sockets = HttpConnector::new();
    sockets.enforce_http(false);
    sockets.set_nodelay(true);
    sockets.set_connect_timeout(Some(SHORT_TIMEOUT));
    sockets.set_keepalive(Some(KEEPALIVE));
    sockets.set_keepalive_interval(Some(KEEPALIVE));
    sockets.set_keepalive_retries(Some(KEEPALIVE_PROBES));
    let tls = tls_for(url).map_err(|error| web::failure(true, &error))?;
    let connector = HttpsConnectorBuilder::new()
        .with_tls_config(tls)
        .https_or_http()
        .enable_http1()
        .wrap_connector(sockets);
    Ok(Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .build(connector))
}

/// A machine with no certificates installed can still reach plain HTTP.
fn tls_for(url: &Url) -> Result<ClientConfig, rustls::Error> {
    let provider = rustls::crypto::aws_lc_rs::default_provider();
    let builder = ClientConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()?;
    let builder = match url.scheme() {
        "https" => builder.with_platform_verifier()?,
        _ => builder.with_root_certificates(RootCertStore::empty()),
    };
    Ok(builder.with_no_client_auth())
}
