//! A client whose id is the URL of its metadata.

use std::{
    num::NonZeroU32,
    sync::Arc,
    time::{Duration, Instant},
};

use governor::Quota;
use http::request::Parts;
use quick_cache::sync::Cache;
use reqwest::Url;

use super::{
    Redirect,
    client::{Client, Metadata, Origin, Proof},
};
use crate::{
    RateLimit, Sender, SignInError,
    outside::{
        fetch,
        key_set::{KeySet, Source},
    },
};

const MAX_URL_BYTES: usize = 256;
const MAX_REMEMBERED: usize = 256;
const KEPT_FOR: Duration = Duration::from_secs(600);
/// While its host is down, a client's last document counts for this long.
const MAX_OUTAGE: Duration = Duration::from_secs(24 * 3600);
const FETCHES_A_MINUTE: NonZeroU32 = NonZeroU32::MIN.saturating_add(29);

pub(super) struct Documents {
    internal_hosts: Vec<String>,
    known: Cache<String, (Instant, Arc<Client>)>,
    fetches: RateLimit<Sender>,
}

impl Documents {
    pub(super) fn new(internal_hosts: Vec<String>) -> Self {
        Self {
            internal_hosts,
            known: Cache::new(MAX_REMEMBERED),
            fetches: RateLimit::new(Quota::per_minute(FETCHES_A_MINUTE)),
        }
    }

    pub(super) async fn client_at(
        &self,
        id: &str,
        request: &Parts,
    ) -> Result<Arc<Client>, SignInError> {
        let known = |age: Duration| {
            self.known
                .get(id)
                .filter(|(got, _)| got.elapsed() < age)
                .map(|(_, client)| client)
        };
        if let Some(client) = known(KEPT_FOR) {
            return Ok(client);
        }
        match self.fetch(id, request).await.map(Arc::new) {
            Ok(client) => {
                self.known
                    .insert(id.into(), (Instant::now(), client.clone()));
                Ok(client)
            }
            Err(error) => known(MAX_OUTAGE).filter(|_| error.may_pass()).ok_or(error),
        }
    }

    async fn fetch(&self, id: &str, request: &Parts) -> Result<Client, SignInError> {
        let is_plain = |url: &Url| {
            url.as_str() == id
                && url.path() != "/"
                && url.fragment().is_none()
                && url.authority().find('@').is_none()
        };
        let url = Url::parse(id)
            .ok()
            .filter(|url| id.len() <= MAX_URL_BYTES && is_plain(url));
        let url = url.ok_or(SignInError::Document(
            "its URL has to be in normal form, with a path, and of at most 256 bytes",
        ))?;
        if !self.fetches.admits(&Sender::stranger(request)) {
            return Err(SignInError::Unavailable(
                "your address has had too many metadata documents fetched; wait a minute".into(),
            ));
        }
        let answer = fetch::get_from_stranger(&url, &self.internal_hosts).await.map_err(|error| match error {
            SignInError::Unavailable(cause) => SignInError::Unavailable(format!("{cause}. If the node cannot reach the internet, its operator can set client_documents = false")),
            other => other,
        })?;
        if answer.status.is_redirection() || [404, 410].contains(&answer.status.as_u16()) {
            return Err(SignInError::Document(
                "it is not at its URL, and the node follows no redirect",
            ));
        }
        self.client_of(&url, answer.json()?)
    }

    fn client_of(&self, url: &Url, metadata: Metadata) -> Result<Client, SignInError> {
        if metadata.client_id.as_deref() != Some(url.as_str()) {
            return Err(SignInError::Document("its client_id is not its own URL"));
        }
        let name = metadata
            .name()
            .ok_or(SignInError::Document("it has no client_name"))?;
        let uris = metadata
            .redirect_uris
            .ok_or(SignInError::Document("it has no redirect_uris"))?;
        let keys_url = metadata.jwks_uri.and_then(|uri| Url::parse(&uri).ok());
        let keys = metadata
            .jwks
            .map(Source::Given)
            .or(keys_url.map(|url| Source::Stranger(url, self.internal_hosts.clone())));
        let proof = match (metadata.token_endpoint_auth_method.as_deref(), keys) {
            (None | Some("none"), _) => Proof::None,
            (Some("private_key_jwt"), Some(keys)) => Proof::Keys(KeySet::new(keys)),
            _ => {
                return Err(SignInError::Document(
                    "its token_endpoint_auth_method has to be none, or private_key_jwt with keys",
                ));
            }
        };
        Ok(Client {
            id: url.to_string(),
            name,
            origin: Origin::Document(url.authority().into()),
            redirects: uris.iter().flat_map(|uri| Redirect::of(uri)).collect(),
            proof,
        })
    }
}
