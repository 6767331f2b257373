//! Signing in, and who a request is from.

use std::sync::Arc;

use axum::{
    Json,
    extract::{FromRequestParts, State},
    http::{Uri, header::AUTHORIZATION, request::Parts},
    response::{IntoResponse, Response},
};
use serde::{Deserialize, Serialize};
use tenzro_access::{AccessError, Role, SignedIn, Staff};
use tenzro_genesis::Anchor;
use tenzro_primitives::{Amount, Assertion, Did, Digest, Passkey};
use tenzro_rpc::RpcError;
use tenzro_runtime::state::{State as _, StateError, keys};

use crate::{
    Answer, Console, Done, Shared, bad, forensics::unauthorized, from_hex, passkeys, to_hex,
};

/// Someone who is signed in: a tenant, only an approver, or staff.
pub(crate) struct Visitor {
    pub(crate) root: Did,
    pub(crate) site: Site,
    /// Whom their passkeys speak for. Staff have no signer until they have shown a passkey.
    pub(crate) signer: Option<Did>,
    /// The one that they have shown.
    pub(crate) passkey: Option<Passkey>,
    /// Both are only for someone who came by the identity provider.
    pub(crate) staff: Option<Arc<Staff>>,
    role: Option<Role>,
}

/// A person whose agents this node serves.
pub(crate) struct Tenant(pub(crate) Did);

/// The console's host name, which is the site of its passkeys.
pub(crate) struct Site(pub(crate) String);

#[derive(Deserialize)]
#[serde(untagged)]
pub(crate) enum Credentials {
    Link {
        link: String,
    },
    Passkey {
        ticket: String,
        #[serde(with = "const_hex::serde::no_prefix")]
        credential_id: Vec<u8>,
        assertion: Assertion,
        /// As the browser has kept it, if it made the passkey.
        #[serde(default, with = "const_hex::serde::no_prefix")]
        public_key: Vec<u8>,
        root_did: Option<Did>,
    },
}

#[derive(Serialize)]
pub(crate) struct Challenge {
    challenge: Digest,
    ticket: String,
}

#[derive(Serialize)]
pub(crate) struct Me {
    root_did: Did,
    is_served: bool,
    is_operator: bool,
    balance: Amount,
    credentials: Vec<String>,
    can_add_passkey: bool,
    node: Did,
    anchor: Anchor,
    is_dev: bool,
    staff: Option<StaffView>,
}

#[derive(Serialize)]
struct StaffView {
    name: String,
    role: Role,
    roots: Vec<Did>,
}

#[derive(Serialize)]
pub(crate) struct Ways {
    /// Where a sign-in at the identity provider begins, if the node has one.
    company: Option<String>,
}

#[derive(Deserialize)]
pub(crate) struct Switch {
    root_did: Did,
}

pub(crate) async fn ways(State(console): Shared, request: Parts) -> Json<Ways> {
    let setup = &console.access.setup;
    let has_roles = setup
        .sign_in
        .oidc
        .as_ref()
        .is_some_and(|oidc| !oidc.roles.is_empty());
    Json(Ways {
        company: has_roles.then(|| setup.base_url(&request) + "/oauth/console"),
    })
}

pub(crate) async fn switch_root(
    State(console): Shared,
    request: Parts,
    Json(switch): Json<Switch>,
) -> Answer<Done> {
    console
        .access
        .console
        .switch_root(token(&request), switch.root_did)?;
    Ok(Json(Done {}))
}

pub(crate) async fn challenge(State(console): Shared) -> Answer<Challenge> {
    let request = console.access.console.begin_sign_in()?;
    Ok(Json(Challenge {
        challenge: console.store.chain().statement(&request).digest(),
        ticket: to_hex(&request),
    }))
}

pub(crate) async fn begin(
    State(console): Shared,
    site: Site,
    head: Parts,
    Json(credentials): Json<Credentials>,
) -> Answer<SignedIn> {
    let signed_in = match credentials {
        Credentials::Link { link } => SignedIn::Token(console.access.console.follow_link(&link)?),
        Credentials::Passkey {
            ticket,
            credential_id,
            assertion,
            public_key,
            root_did,
        } => {
            let request = from_hex(&ticket).ok_or_else(|| bad("this is no ticket of this node"))?;
            tokio::task::block_in_place(|| {
                let mut candidates = passkeys::recover(&site, &credential_id, &assertion);
                candidates.extend(console.access.console.rsa_passkeys(&credential_id)?);
                candidates.extend(Passkey::of_public_key(
                    site.0.clone(),
                    credential_id,
                    &public_key,
                ));
                console.access.console.sign_in(
                    &request,
                    candidates,
                    &assertion,
                    root_did,
                    token(&head),
                )
            })?
        }
    };
    Ok(Json(signed_in))
}

pub(crate) async fn end(State(console): Shared, request: Parts) -> Answer<Done> {
    console.access.console.sign_out(token(&request));
    Ok(Json(Done {}))
}

pub(crate) async fn me(State(console): Shared, person: Visitor) -> Answer<Me> {
    let account = console
        .store
        .latest_state()
        .get(keys::Account { owner: person.root })?
        .unwrap_or_default();
    let credentials: Vec<_> = person
        .passkeys(&console)?
        .iter()
        .map(|passkey| const_hex::encode(&passkey.credential_id))
        .collect();
    let staff = person.staff.as_ref().zip(person.role).map(|(staff, role)| {
        let name = console
            .access
            .people
            .email_of(&staff.person)?
            .unwrap_or_else(|| staff.person.subject.clone());
        Ok::<_, AccessError>(StaffView {
            name,
            role,
            roots: console.access.tenancy.served()?,
        })
    });
    Ok(Json(Me {
        staff: staff.transpose()?,
        root_did: person.root,
        is_served: console.access.tenancy.check_root(person.root).is_ok(),
        is_operator: console.access.tenancy.is_operator(person.root),
        balance: account.balance,
        credentials,
        can_add_passkey: person.staff.is_none()
            && console
                .dev_root
                .as_ref()
                .is_some_and(|root| root.did() == person.root),
        node: console.node,
        anchor: console.store.anchor(),
        is_dev: console.dev_root.is_some(),
    }))
}

impl Visitor {
    /// A root's own session has no role, and is bounded by what the root may do.
    pub(crate) fn check_role(&self, least: Role) -> Result<(), AccessError> {
        self.role
            .is_none_or(|role| role >= least)
            .then_some(())
            .ok_or(AccessError::Role)
    }

    /// Those that work on this site. The chain learns of a root's first only when that signs a transaction.
    pub(crate) fn passkeys(&self, console: &Console) -> Result<Vec<Passkey>, StateError> {
        let state = console.store.latest_state();
        let Some(signer) = self.signer else {
            return Ok(Vec::new());
        };
        let record = state.root(signer)?;
        let unlisted = self.passkey.iter().filter(|_| record.passkeys.is_empty());
        Ok(record
            .passkeys_at(state.height())
            .chain(unlisted)
            .filter(|passkey| passkey.rp_id == self.site.0)
            .cloned()
            .collect())
    }
}

impl FromRequestParts<Arc<Console>> for Site {
    type Rejection = RpcError;

    async fn from_request_parts(
        request: &mut Parts,
        console: &Arc<Console>,
    ) -> Result<Self, RpcError> {
        let url = console.access.setup.base_url(request).parse::<Uri>().ok();
        url.and_then(|url| Some(Self(url.host()?.to_ascii_lowercase())))
            .ok_or_else(|| bad("the request names no host"))
    }
}

impl FromRequestParts<Arc<Console>> for Visitor {
    type Rejection = Response;

    async fn from_request_parts(
        request: &mut Parts,
        console: &Arc<Console>,
    ) -> Result<Self, Response> {
        console.access.console.renew(token(request)).await;
        let session =
            console
                .access
                .console
                .session(token(request))
                .map_err(|error| match error {
                    AccessError::SignedOut => unauthorized(error.into()),
                    other => RpcError::from(other).into_response(),
                })?;
        let site = Site::from_request_parts(request, console)
            .await
            .map_err(IntoResponse::into_response)?;
        Ok(Self {
            root: session.root,
            site,
            passkey: session.passkey,
            signer: session.signer,
            staff: session.staff,
            role: session.role,
        })
    }
}

impl FromRequestParts<Arc<Console>> for Tenant {
    type Rejection = Response;

    async fn from_request_parts(
        request: &mut Parts,
        console: &Arc<Console>,
    ) -> Result<Self, Response> {
        let root = Visitor::from_request_parts(request, console).await?.root;
        console
            .access
            .tenancy
            .check_root(root)
            .map(|()| Self(root))
            .map_err(|error| RpcError::from(error).into_response())
    }
}

fn token(request: &Parts) -> &str {
    request
        .headers
        .get(AUTHORIZATION)
        .and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "))
        .unwrap_or_default()
}
