//! One client, however the node has come to know it.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value;
use tenzro_primitives::{Digest, printable};

use super::Redirect;
use crate::{
    SignInError,
    outside::{key_set::KeySet, settings},
};

const MAX_NAME_LETTERS: usize = 64;

pub(in crate::oauth) struct Client {
    pub(in crate::oauth) id: String,
    /// Unless it is listed, this is its own word.
    pub(in crate::oauth) name: String,
    pub(in crate::oauth) origin: Origin,
    pub(in crate::oauth) proof: Proof,
    pub(super) redirects: Vec<Redirect>,
}

pub(in crate::oauth) enum Origin {
    Listed,
    /// With the document's host.
    Document(String),
    SelfRegistered,
}

/// How it shows at the token endpoint that it is this client.
pub(in crate::oauth) enum Proof {
    /// A public client has only PKCE.
    None,
    Secret(String),
    SecretFile(PathBuf),
    Keys(KeySet),
}

/// What a client says of itself, in its document or its registration.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(in crate::oauth) struct Metadata {
    pub(super) client_id: Option<String>,
    pub(super) client_name: Option<String>,
    pub(super) redirect_uris: Option<Vec<String>>,
    pub(super) token_endpoint_auth_method: Option<String>,
    pub(super) jwks: Option<Value>,
    pub(super) jwks_uri: Option<String>,
}

impl Client {
    /// It stands for the id, which can be long, in tickets and tokens.
    pub(in crate::oauth) fn key(&self) -> Digest {
        Digest::of(self.id.as_bytes())
    }

    /// What entries call it. A client that registers itself cannot pass for another.
    pub(in crate::oauth) fn label(&self) -> String {
        match self.origin {
            Origin::Listed | Origin::Document(_) => self.id.clone(),
            Origin::SelfRegistered => format!("self-registered: {}", self.name),
        }
    }

    pub(in crate::oauth) fn check_redirect(&self, uri: &str) -> Result<(), SignInError> {
        let is_registered = self.redirects.contains(&Redirect::of(uri)?);
        is_registered
            .then_some(())
            .ok_or(SignInError::Redirect("the client has not registered it"))
    }

    /// For a request without an assertion.
    pub(in crate::oauth) fn check_secret(&self, given: Option<&str>) -> Result<(), SignInError> {
        let secret = match &self.proof {
            Proof::None => return Ok(()),
            Proof::Secret(secret) => secret.clone(),
            Proof::SecretFile(path) => settings::read(path)?,
            Proof::Keys(_) => return Err(SignInError::ClientProof),
        };
        // Comparing digests takes the same time however much of a guess is right.
        let is_right = given.is_some_and(|given| {
            !given.is_empty() && Digest::of(given.as_bytes()) == Digest::of(secret.as_bytes())
        });
        is_right.then_some(()).ok_or(SignInError::ClientProof)
    }
}

impl Metadata {
    pub(super) fn name(&self) -> Option<String> {
        let name: String = printable(self.client_name.as_deref()?.trim())
            .chars()
            .take(MAX_NAME_LETTERS)
            .collect();
        Some(name).filter(|name| !name.is_empty())
    }
}
