//! An OAuth login to an HTTP server: the operator's, or one person's own.
//!
//! It is kept under the server's URL. So a token never goes to another URL, whatever becomes of the server's name.

mod vault;
mod web;

use std::{
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use async_trait::async_trait;
use reqwest::Url;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationMetadata, AuthorizationRequest,
    AuthorizationSession, CredentialStore, OAuthClientConfig, StoredCredentials,
};
use serde::{Deserialize, Serialize};
use tenzro_access::{People, PersonId};
use tenzro_primitives::Digest;
use vault::Vault;

const VERSION: u32 = 1;
const CLIENT_NAME: &str = "Tenzro Evidence";
const REFRESH_SCOPE: &str = "offline_access";
const REFRESH_TIMEOUT: Duration = Duration::from_secs(30);
/// A server that refuses every token must not have the node ask for new ones all the time.
const PAUSE: Duration = Duration::from_secs(5);
const KEPT_FOR: Duration = Duration::from_secs(1);

/// What the file had, and when.
type Reading = (Instant, Option<String>);

#[derive(Clone)]
pub struct Login {
    url: Url,
    vault: Vault,
    /// The server has refused its token, and no other could be had.
    is_refused: Arc<AtomicBool>,
    recent: Arc<parking_lot::Mutex<Option<Reading>>>,
    /// Held while refreshing, with when that last failed.
    failed: Arc<tokio::sync::Mutex<Option<Instant>>>,
}

/// How the node is to introduce itself to the authorization server.
#[derive(Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct LoginOptions {
    /// Without it, the node registers itself.
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    /// Without any, those that the server asks for.
    pub scopes: Vec<String>,
}

/// A login that waits for a browser.
pub struct PendingLogin(AuthorizationSession);

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct LoginError(String);

#[derive(Serialize, Deserialize)]
struct File {
    version: u32,
    client_secret: Option<String>,
    credentials: StoredCredentials,
}

struct Keeper {
    login: Login,
    client_secret: Option<String>,
}

impl Login {
    pub fn new(directory: &Path, url: &Url) -> Self {
        Self::in_vault(url, Vault::File(Self::file_in(directory, url)))
    }

    /// Where the operator's login is.
    pub fn file_in(directory: &Path, url: &Url) -> PathBuf {
        directory.join(format!(
            "upstream-{:.32}.json",
            Digest::of(url.as_str().as_bytes()).to_string()
        ))
    }

    pub(crate) fn of_person(people: Arc<People>, person: PersonId, url: &Url) -> Self {
        Self::in_vault(
            url,
            Vault::Person {
                people,
                person,
                server: Digest::of(url.as_str().as_bytes()),
            },
        )
    }

    fn in_vault(url: &Url, vault: Vault) -> Self {
        Self {
            url: url.clone(),
            vault,
            is_refused: Arc::default(),
            recent: Arc::default(),
            failed: Arc::default(),
        }
    }

    /// Whether it has a token that the server has not finally refused.
    pub(crate) fn seems_usable(&self) -> bool {
        self.recent_token().is_some() && !self.is_refused.load(Ordering::Relaxed)
    }

    pub async fn begin(
        &self,
        redirect_uri: &str,
        options: LoginOptions,
    ) -> Result<PendingLogin, LoginError> {
        let mut manager = web::manager(&self.url).await?;
        let found = manager.resolve_metadata().await?;
        let remedy = if found.source.is_discovered() {
            "the operator has to register a client there, and give the node its id"
        } else {
            "the server publishes no OAuth metadata, and may want no login, or a header"
        };
        let scopes = scopes_to_ask(&mut manager, found.metadata, options.scopes);
        // The session could register too, but would not hand over a secret that the server issues.
        let client = match options.client_id {
            Some(id) => (id, options.client_secret),
            None => {
                let registered = manager
                    .register_client(
                        CLIENT_NAME,
                        redirect_uri,
                        &scopes.iter().map(String::as_str).collect::<Vec<_>>(),
                    )
                    .await;
                registered
                    .map(|client| (client.client_id, client.client_secret))
                    .map_err(|error| LoginError(format!("{error}; {remedy}")))?
            }
        };
        let mut request = AuthorizationRequest::new(redirect_uri)
            .with_scopes(scopes)
            .with_preregistered_client(client.0);
        request.client_secret = client.1.clone();
        manager.set_credential_store(Keeper {
            login: self.clone(),
            client_secret: client.1,
        });
        Ok(PendingLogin(
            AuthorizationSession::new(manager, request)
                .await
                .map_err(|(_, error)| error)?,
        ))
    }

    /// A login or a logout counts within a second.
    pub(crate) fn recent_token(&self) -> Option<String> {
        let recent = self.recent.lock().clone();
        match recent.filter(|(read, _)| read.elapsed() < KEPT_FOR) {
            Some((_, token)) => token,
            None => self.token(),
        }
    }

    fn token(&self) -> Option<String> {
        let read = || {
            let response = serde_json::to_value(self.read()?.credentials.token_response?).ok()?;
            response["access_token"].as_str().map(String::from)
        };
        let mut recent = self.recent.lock();
        recent.insert((Instant::now(), read())).1.clone()
    }

    /// Another token than the one that the server has refused, if the request had one.
    pub(crate) async fn renew(&self, refused: Option<String>) -> Option<String> {
        let login = self.clone();
        // In a task of its own: a caller's hang-up must not lose a refresh token that serves only once.
        let renewal = tokio::spawn(async move {
            let mut failed = login.failed.lock().await;
            if Some(login.token()?) == refused && failed.is_none_or(|time| time.elapsed() > PAUSE) {
                let refreshed = tokio::time::timeout(REFRESH_TIMEOUT, login.refresh()).await;
                *failed = (!matches!(refreshed, Ok(Ok(())))).then(Instant::now);
            }
            login
                .token()
                .filter(|token| Some(token) != refused.as_ref())
        });
        let renewed = renewal.await.ok()?;
        self.is_refused.store(renewed.is_none(), Ordering::Relaxed);
        renewed
    }

    async fn refresh(&self) -> Result<(), AuthError> {
        let file = self.read().ok_or(AuthError::AuthorizationRequired)?;
        let mut manager = web::manager(&self.url).await?;
        manager.set_credential_store(Keeper {
            login: self.clone(),
            client_secret: file.client_secret.clone(),
        });
        manager.initialize_from_store().await?;
        if let Some(secret) = file.client_secret {
            manager.configure_client(
                OAuthClientConfig::new(file.credentials.client_id, self.url.as_str())
                    .with_client_secret(secret),
            )?;
        }
        manager.refresh_token().await.map(drop)
    }

    fn read(&self) -> Option<File> {
        serde_json::from_slice(&self.vault.read()?)
            .ok()
            .filter(|file: &File| file.version == VERSION)
    }
}

/// Those that the operator or the server itself names. Left to itself, the library asks for all that the authorization server knows.
fn scopes_to_ask(
    manager: &mut AuthorizationManager,
    mut metadata: AuthorizationMetadata,
    given: Vec<String>,
) -> Vec<String> {
    let known = metadata.scopes_supported.take().unwrap_or_default();
    manager.set_metadata(metadata);
    let mut scopes = if given.is_empty() {
        manager.select_scopes(None, &[])
    } else {
        given
    };
    // Alone, it would replace the scopes that the authorization server grants by default.
    let has_refresh = |scopes: &[String]| scopes.iter().any(|scope| scope == REFRESH_SCOPE);
    if !scopes.is_empty() && has_refresh(&known) && !has_refresh(&scopes) {
        scopes.push(REFRESH_SCOPE.into());
    }
    scopes
}

impl PendingLogin {
    pub fn url(&self) -> &str {
        self.0.get_authorization_url()
    }

    /// Takes the URL that the browser was sent back to, and keeps the login.
    pub async fn finish(&self, redirected_to: &str) -> Result<(), LoginError> {
        Ok(self.0.handle_callback_url(redirected_to).await.map(drop)?)
    }
}

#[async_trait]
impl CredentialStore for Keeper {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        Ok(self.login.read().map(|file| file.credentials))
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        let file = File {
            version: VERSION,
            client_secret: self.client_secret.clone(),
            credentials,
        };
        let bytes = serde_json::to_vec(&file).map_err(|error| error.to_string());
        bytes
            .and_then(|bytes| self.login.vault.write(bytes))
            .map_err(AuthError::CredentialStoreError)?;
        *self.login.recent.lock() = None;
        self.login.is_refused.store(false, Ordering::Relaxed);
        Ok(())
    }

    /// Only the operator ends a login. A server that names another issuer for a moment must not.
    async fn clear(&self) -> Result<(), AuthError> {
        Err(AuthError::AuthorizationRequired)
    }
}

impl From<AuthError> for LoginError {
    fn from(error: AuthError) -> Self {
        let cause =
            std::iter::successors(std::error::Error::source(&error), |cause| cause.source()).last();
        Self(cause.map_or_else(|| error.to_string(), |cause| format!("{error}: {cause}")))
    }
}
