//! What an issuer publishes of itself, by OpenID Connect Discovery.

use serde::Deserialize;

use super::{error::SignInError, fetch};

/// The platforms of workloads publish only the first two.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Discovery {
    issuer: String,
    pub(crate) jwks_uri: String,
    pub(crate) authorization_endpoint: String,
    pub(crate) token_endpoint: String,
    pub(crate) userinfo_endpoint: Option<String>,
    pub(crate) scopes_supported: Vec<String>,
    pub(crate) token_endpoint_auth_methods_supported: Option<Vec<String>>,
    pub(crate) id_token_signing_alg_values_supported: Option<Vec<String>>,
}

impl Discovery {
    pub(crate) async fn of(issuer: &str) -> Result<Self, SignInError> {
        let url = format!(
            "{}/.well-known/openid-configuration",
            issuer.trim_end_matches('/')
        );
        let found: Self = fetch::get(&url).await?.json()?;
        if found.issuer != issuer {
            return Err(SignInError::Unavailable(format!(
                "the issuer {issuer:?} calls itself {:?}, and node.toml has to have exactly that",
                found.issuer
            )));
        }
        Ok(found)
    }

    pub(crate) fn has_scope(&self, scope: &str) -> bool {
        self.scopes_supported.iter().any(|known| known == scope)
    }
}
