//! An issuer's public keys, kept current.

use std::{
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use jsonwebtoken::{
    DecodingKey,
    jwk::{Jwk, PublicKeyUse},
};
use reqwest::Url;
use serde::Deserialize;
use serde_json::Value;

use super::{discovery::Discovery, error::SignInError, fetch, jwt::Jwt, settings};

/// A key that is withdrawn stops counting within this time.
const KEPT_FOR: Duration = Duration::from_secs(300);
/// Anyone can send an unknown `kid`.
const LEAST_PAUSE: Duration = Duration::from_secs(5);
/// While the issuer cannot be reached, its last keys count for this long.
const MAX_OUTAGE: Duration = Duration::from_secs(24 * 3600);
const MAX_KEYS: usize = 128;

pub(crate) enum Source {
    File(PathBuf),
    /// By discovery.
    Issuer(String),
    /// A client's document has them.
    Given(Value),
    /// It names their URL. The list has the hosts that need no public address.
    Stranger(Url, Vec<String>),
}

pub(crate) struct KeySet {
    source: Source,
    known: tokio::sync::Mutex<Option<Known>>,
}

struct Known {
    keys: Result<Arc<[Jwk]>, SignInError>,
    got: Instant,
    asked: Instant,
}

#[derive(Deserialize)]
struct Published {
    keys: Vec<Value>,
}

impl KeySet {
    pub(crate) fn new(source: Source) -> Self {
        Self {
            source,
            known: tokio::sync::Mutex::default(),
        }
    }

    /// Those that the JWT could be signed with.
    pub(crate) async fn keys_for(&self, jwt: &Jwt<'_>) -> Result<Vec<DecodingKey>, SignInError> {
        let mut known = self.known.lock().await;
        let current = match known.take() {
            Some(last) if !last.is_due(jwt) => last,
            last => self.renewed(last).await,
        };
        Ok(jwt.keys_among(&known.insert(current).keys.clone()?))
    }

    /// A key of a kind that the node does not know leaves the others usable.
    pub(crate) async fn load(&self) -> Result<Arc<[Jwk]>, SignInError> {
        let published: Option<Published> = match &self.source {
            Source::File(path) => serde_json::from_str(&settings::read(path)?).ok(),
            Source::Issuer(issuer) => Some(
                fetch::get(&Discovery::of(issuer).await?.jwks_uri)
                    .await?
                    .json()?,
            ),
            Source::Given(set) => Published::deserialize(set).ok(),
            Source::Stranger(url, internal) => {
                Some(fetch::get_from_stranger(url, internal).await?.json()?)
            }
        };
        let keys = published
            .into_iter()
            .flat_map(|set| set.keys)
            .flat_map(serde_json::from_value::<Jwk>);
        let keys: Arc<[Jwk]> = keys
            .filter(|key| key.common.public_key_use != Some(PublicKeyUse::Encryption))
            .take(MAX_KEYS)
            .collect();
        if keys.is_empty() {
            return Err(SignInError::Unavailable(
                "the issuer's keys are not a JWK set with a key for signatures".into(),
            ));
        }
        Ok(keys)
    }

    async fn renewed(&self, last: Option<Known>) -> Known {
        let keys = self.load().await;
        let now = Instant::now();
        match last {
            Some(last) if keys.is_err() && last.keys.is_ok() && last.got.elapsed() < MAX_OUTAGE => {
                Known { asked: now, ..last }
            }
            _ => Known {
                keys,
                got: now,
                asked: now,
            },
        }
    }
}

impl Known {
    fn is_due(&self, jwt: &Jwt<'_>) -> bool {
        let has_its_key = self
            .keys
            .as_ref()
            .is_ok_and(|keys| !jwt.keys_among(keys).is_empty());
        self.asked.elapsed() > if has_its_key { KEPT_FOR } else { LEAST_PAUSE }
    }
}
