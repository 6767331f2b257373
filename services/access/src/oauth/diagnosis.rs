//! Tries the settings for signing in, for `tenzro doctor`.

use super::{authorize::CALLBACK_PATH, clients::Redirect};
use crate::{
    SignInError, SignInSettings,
    outside::{
        key_set::{KeySet, Source},
        provider::Provider,
        settings::{self, ListedClient, Oidc, WorkloadIssuer},
    },
};

/// What a provider that works offers.
pub struct ProviderReport {
    /// The provider has to have it as the client's redirect URI.
    pub callback: String,
    pub has_refresh_tokens: bool,
}

impl Oidc {
    /// It asks for the provider's metadata and keys, and has it check the client's secret.
    pub async fn try_out(&self, base_url: &str) -> Result<ProviderReport, SignInError> {
        let provider = Provider::new(self);
        let callback = format!("{}{CALLBACK_PATH}", base_url.trim_end_matches('/'));
        provider.keys.load().await?;
        provider.try_credentials(&callback).await?;
        Ok(ProviderReport {
            callback,
            has_refresh_tokens: provider.offers_refresh_tokens().await?,
        })
    }
}

impl WorkloadIssuer {
    pub async fn try_out(&self) -> Result<(), SignInError> {
        self.keys().load().await.map(drop)
    }
}

impl ListedClient {
    pub async fn try_out(&self) -> Result<(), SignInError> {
        match &self.jwks_file {
            Some(path) => KeySet::new(Source::File(path.clone()))
                .load()
                .await
                .map(drop),
            None => Ok(()),
        }
    }
}

impl SignInSettings {
    /// What can be told without asking anybody, so that a node starts while its provider is down.
    pub fn check(&self) -> Result<(), SignInError> {
        let discovered = self
            .workload_issuers
            .iter()
            .filter(|platform| platform.jwks_file.is_none())
            .map(|platform| &platform.issuer);
        for issuer in discovered.chain(self.oidc.iter().map(|oidc| &oidc.issuer)) {
            if !issuer
                .parse()
                .is_ok_and(|url| crate::outside::fetch::is_secure(&url))
            {
                return Err(SignInError::Request(format!(
                    "the issuer {issuer:?} is not an https URL"
                )));
            }
        }
        let redirects = self
            .oidc
            .iter()
            .flat_map(|oidc| &oidc.clients)
            .flat_map(|client| &client.redirect_uris);
        redirects
            .map(|uri| Redirect::of(uri))
            .try_for_each(|redirect| redirect.map(drop))?;
        self.secret_files()
            .iter()
            .chain(&self.key_files())
            .try_for_each(|path| settings::read(path).map(drop))
    }
}
