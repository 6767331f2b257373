//! Gets JSON from another server, within limits. It follows no redirect.

use std::{
    net::{IpAddr, SocketAddr},
    sync::{LazyLock, OnceLock},
    time::Duration,
};

use http::StatusCode;
use ipnet::IpNet;
use reqwest::{Client, ClientBuilder, RequestBuilder, Url, redirect::Policy};
use serde::de::DeserializeOwned;
use tenzro_primitives::is_this_machine;

use super::error::SignInError;

const PATIENCE: Duration = Duration::from_secs(10);
const MAX_BYTES: usize = 1 << 20;
/// Of a URL that a stranger has chosen.
const STRANGERS_PATIENCE: Duration = Duration::from_secs(5);
const MAX_STRANGERS_BYTES: usize = 32 << 10;

/// The special-purpose blocks of RFC 6890. Those of IPv6 include the ones that carry an IPv4 address.
const NOT_PUBLIC: [&str; 21] = [
    "0.0.0.0/8",
    "10.0.0.0/8",
    "100.64.0.0/10",
    "127.0.0.0/8",
    "169.254.0.0/16",
    "172.16.0.0/12",
    "192.0.0.0/24",
    "192.0.2.0/24",
    "192.88.99.0/24",
    "192.168.0.0/16",
    "198.18.0.0/15",
    "198.51.100.0/24",
    "203.0.113.0/24",
    "224.0.0.0/3",
    "::/3",
    "2001::/23",
    "2001:db8::/32",
    "2002::/16",
    "3fff::/20",
    "4000::/2",
    "8000::/1",
];

pub(crate) struct Fetched {
    pub(crate) status: StatusCode,
    host: String,
    body: Vec<u8>,
}

/// HTTPS, or this machine.
pub(crate) fn is_secure(url: &Url) -> bool {
    url.scheme() == "https"
        || (url.scheme() == "http" && url.host_str().is_some_and(is_this_machine))
}

/// For a URL that the operator has set, or that such a server names.
pub(crate) async fn send(
    url: &str,
    request: impl FnOnce(&Client, Url) -> RequestBuilder,
) -> Result<Fetched, SignInError> {
    static CLIENTS: [OnceLock<Result<Client, SignInError>>; 2] = [const { OnceLock::new() }; 2];
    let url = Url::parse(url).ok().filter(is_secure);
    let url = url.ok_or_else(|| {
        SignInError::Unavailable("an issuer and its endpoints need https URLs".into())
    })?;
    let is_local = url.host_str().is_some_and(is_this_machine);
    let client = CLIENTS[usize::from(is_local)]
        .get_or_init(|| build(builder(&url).timeout(PATIENCE)))
        .clone()?;
    read(request(&client, url.clone()), &url, MAX_BYTES).await
}

pub(crate) async fn get(url: &str) -> Result<Fetched, SignInError> {
    send(url, Client::get).await
}

/// For a URL that anyone can have the node ask. `internal` has the hosts that need no public address.
pub(crate) async fn get_from_stranger(
    url: &Url,
    internal: &[String],
) -> Result<Fetched, SignInError> {
    let host = url
        .host_str()
        .filter(|_| url.scheme() == "https")
        .ok_or(SignInError::Document("its URL is not https"))?;
    let addresses = resolve(host, url.port_or_known_default().unwrap_or_default()).await?;
    let is_allowed = internal
        .iter()
        .any(|listed| listed.eq_ignore_ascii_case(host));
    if !is_allowed && !addresses.iter().all(|address| is_public(address.ip())) {
        return Err(SignInError::Document(
            "its URL points into a private network, such as the node's own",
        ));
    }
    // The name must not lead elsewhere when it is resolved again.
    let client = build(
        builder(url)
            .timeout(STRANGERS_PATIENCE)
            .resolve_to_addrs(host, &addresses),
    )?;
    read(client.get(url.clone()), url, MAX_STRANGERS_BYTES).await
}

impl Fetched {
    /// Whatever the status.
    pub(crate) fn body<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_slice(&self.body).ok()
    }

    pub(crate) fn json<T: DeserializeOwned>(&self) -> Result<T, SignInError> {
        if self.status != StatusCode::OK {
            return Err(unavailable(
                &self.host,
                format!("it answers with HTTP {}", self.status),
            ));
        }
        self.body()
            .ok_or_else(|| unavailable(&self.host, "its answer is not the JSON that was expected"))
    }
}

async fn resolve(host: &str, port: u16) -> Result<Vec<SocketAddr>, SignInError> {
    let lookup = tokio::net::lookup_host((host.trim_matches(['[', ']']), port));
    match tokio::time::timeout(STRANGERS_PATIENCE, lookup).await {
        Ok(Ok(addresses)) => Ok(addresses.collect()),
        _ => Err(unavailable(host, "its name is not found")),
    }
}

fn is_public(address: IpAddr) -> bool {
    static BLOCKS: LazyLock<Vec<IpNet>> =
        LazyLock::new(|| NOT_PUBLIC.iter().flat_map(|block| block.parse()).collect());
    !BLOCKS
        .iter()
        .any(|block| block.contains(&address.to_canonical()))
}

fn builder(url: &Url) -> ClientBuilder {
    let builder = Client::builder()
        .user_agent(concat!("tenzro/", env!("CARGO_PKG_VERSION")))
        .redirect(Policy::none())
        // A code or a refresh token works once, so no request may go over a connection that the server is about to close.
        .pool_max_idle_per_host(0);
    if url.host_str().is_some_and(is_this_machine) {
        builder.no_proxy()
    } else {
        builder
    }
}

fn build(builder: ClientBuilder) -> Result<Client, SignInError> {
    builder
        .build()
        .map_err(|error| SignInError::Unavailable(deepest_cause(&error)))
}

async fn read(
    request: RequestBuilder,
    url: &Url,
    max_bytes: usize,
) -> Result<Fetched, SignInError> {
    let host = url.host_str().unwrap_or_default();
    let failed = |error: reqwest::Error| unavailable(host, deepest_cause(&error.without_url()));
    let mut response = request
        .header(http::header::ACCEPT, "application/json")
        .send()
        .await
        .map_err(failed)?;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(failed)? {
        body.extend(chunk);
        if body.len() > max_bytes {
            return Err(unavailable(
                host,
                format!("its answer has over {} KiB", max_bytes >> 10),
            ));
        }
    }
    Ok(Fetched {
        status: response.status(),
        host: host.into(),
        body,
    })
}

fn unavailable(host: &str, cause: impl std::fmt::Display) -> SignInError {
    SignInError::Unavailable(format!(
        "the node gets no usable answer from {host}: {cause}"
    ))
}

fn deepest_cause(error: &dyn std::error::Error) -> String {
    let causes = std::iter::successors(Some(error), |cause| (*cause).source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::{IpNet, NOT_PUBLIC, is_public};

    #[test]
    fn no_spelling_of_a_private_address_is_public() {
        assert!(
            NOT_PUBLIC
                .iter()
                .all(|block| block.parse::<IpNet>().is_ok())
        );
        let private = "0.0.0.0 10.1.2.3 127.0.0.2 169.254.1.1 172.31.0.1 192.168.0.1 100.64.0.1 255.255.255.255 :: ::1 fd00::1 fe80::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1::";
        assert!(
            !private
                .split(' ')
                .any(|address| is_public(address.parse().unwrap()))
        );
        assert!(
            ["172.32.0.1", "2400::1", "::ffff:11.0.0.1"]
                .iter()
                .all(|address| is_public(address.parse().unwrap()))
        );
    }
}
