//! The programs that people sign in with: listed by the operator, described by a document of their own, or self-registered.

mod client;
mod document;
mod redirect;
mod registration;

use std::sync::Arc;

use axum::{
    Json,
    extract::{State, rejection::JsonRejection},
    response::{IntoResponse, Response},
};
use http::{StatusCode, header::CACHE_CONTROL, request::Parts};

pub(super) use client::{Client, Origin, Proof};
pub(super) use redirect::{Redirect, target_of};

use crate::{
    Access, SignInError,
    outside::key_set::{KeySet, Source},
    outside::settings::ListedClient,
    people::People,
    setup::Setup,
};

pub(super) struct Clients {
    setup: Arc<Setup>,
    people: Arc<People>,
    listed: Vec<Arc<Client>>,
    documents: document::Documents,
}

impl Clients {
    pub(super) fn new(access: &Access) -> Self {
        let oidc = access.setup.sign_in.oidc.as_ref();
        Self {
            listed: oidc
                .iter()
                .flat_map(|oidc| &oidc.clients)
                .map(listed)
                .collect(),
            documents: document::Documents::new(
                oidc.map(|oidc| oidc.internal_client_hosts.clone())
                    .unwrap_or_default(),
            ),
            setup: access.setup.clone(),
            people: access.people.clone(),
        }
    }

    pub(super) async fn find(&self, id: &str, request: &Parts) -> Result<Arc<Client>, SignInError> {
        let oidc = self
            .setup
            .sign_in
            .oidc
            .as_ref()
            .ok_or(SignInError::NoProvider)?;
        match self.listed.iter().find(|client| client.id == id) {
            Some(client) => Ok(client.clone()),
            None if id.contains("://") && oidc.takes_documents() => {
                self.documents.client_at(id, request).await
            }
            None => registration::client_of(&self.people.lasting, id)
                .map(Arc::new)
                .ok_or(SignInError::UnknownClient),
        }
    }
}

/// RFC 7591.
pub(super) async fn register(
    State(clients): State<Arc<Clients>>,
    body: Result<Json<client::Metadata>, JsonRejection>,
) -> Result<Response, SignInError> {
    clients
        .setup
        .sign_in
        .oidc
        .as_ref()
        .ok_or(SignInError::NoProvider)?;
    let Json(metadata) =
        body.map_err(|rejection| SignInError::Registration(rejection.body_text()))?;
    let registered =
        registration::register(&clients.people.lasting, metadata, clients.setup.now())?;
    Ok((
        StatusCode::CREATED,
        [(CACHE_CONTROL, "no-store")],
        Json(registered),
    )
        .into_response())
}

fn listed(settings: &ListedClient) -> Arc<Client> {
    let proof = match (&settings.jwks_file, &settings.client_secret_file) {
        (Some(keys), _) => Proof::Keys(KeySet::new(Source::File(keys.clone()))),
        (None, Some(secret)) => Proof::SecretFile(secret.clone()),
        (None, None) => Proof::None,
    };
    Arc::new(Client {
        id: settings.client_id.clone(),
        name: settings.client_id.clone(),
        origin: Origin::Listed,
        redirects: settings
            .redirect_uris
            .iter()
            .flat_map(|uri| Redirect::of(uri))
            .collect(),
        proof,
    })
}
