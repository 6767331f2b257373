//! Who is calling, and whether they may. Every surface asks here, and what is decided here is recorded here.

mod announcements;
mod api_keys;
mod approvals;
mod asks;
mod authenticator;
mod behalf;
mod console;
mod decision;
mod disk;
mod dpop;
mod error;
mod held_arguments;
mod hourly_calls;
mod inventory;
mod issuer;
mod keeping;
mod logs;
mod mandate;
mod mandates;
mod notice;
mod notices;
mod oauth;
mod outside;
mod people;
mod permissions;
mod pins;
mod policy;
mod pooled_approvals;
mod questions;
mod rate_limit;
mod recent;
mod repeats;
mod reports;
mod resource;
mod retention;
mod revocation;
mod sealer;
mod sender;
mod setup;
mod shares;
mod staff;
mod tenancy;
mod token;
mod token_budget;
mod turns;
mod visitor;

use std::sync::Arc;

pub use approvals::Approvals;
pub use asks::{Asked, Asks, Cause, Expected, Link, MAX_RUN_BYTES};
pub use authenticator::Authenticator;
use axum::Router;
pub use behalf::SignedInPerson;
pub use console::{ConsoleSession, SESSION_PREFIX, SignIn, SignedIn};
pub use decision::{Decision, ModelReply, OpenCall, Verdict};
pub use error::AccessError;
pub use inventory::{Inventory, Offered, Slip, Stock};
pub use keeping::{MAX_KEPT_BYTES, check_recipients};
pub use logs::MAX_PURPOSE_BYTES;
pub use mandate::{Call, Definition, Mandate, Standing};
pub use notice::Notice;
pub use oauth::{
    diagnosis::ProviderReport,
    page::{Problem, closing_page},
    tickets::{BrowserId, CONNECTING_PATH, Connection, TICKET_LIFE, Tickets},
};
pub use outside::{
    error::SignInError,
    jwt::JwtError,
    settings::{ListedClient, Oidc, Role, Roles, SignInSettings, WorkloadIssuer},
};
pub use people::{GROUP_PREFIX, HIDDEN_PREFIX, People};
pub use policy::{Doubt, Policy, PolicyError};
pub use pooled_approvals::Repeat;
pub use rate_limit::RateLimit;
pub use sender::{Address, Sender};
pub use setup::Setup;
pub use shares::{Share, Shares};
pub use staff::Staff;
pub use tenzro_store::PersonId;
pub use token_budget::estimate_tokens;
pub use turns::Turns;
pub use visitor::{Caller, Seat, Tenant, Visitor};

use crate::{
    announcements::Announcements, api_keys::ApiKeys, console::ConsoleSessions, decision::Decider,
    dpop::Proofs, issuer::Issuer, logs::Logs, mandates::Mandates, notices::Notices,
    oauth::sign_ins::SignIns, outside::provider::Provider, permissions::Permissions, pins::Pins,
    reports::Reports, retention::Retention, revocation::Revocations, sender::Unread,
    tenancy::Tenancy, token::Tokens,
};

/// The parts of this crate, each with its own state. Each uses only those above it.
pub struct Access {
    pub setup: Arc<Setup>,
    pub unread: Unread,
    pub tenancy: Arc<Tenancy>,
    pub people: Arc<People>,
    pub tickets: Arc<Tickets>,
    provider: Option<Arc<Provider>>,
    proofs: Arc<Proofs>,
    pub permissions: Arc<Permissions>,
    pub logs: Arc<Logs>,
    pub notices: Arc<Notices>,
    pub announcements: Arc<Announcements>,
    pub mandates: Arc<Mandates>,
    pub reports: Arc<Reports>,
    pub revocations: Arc<Revocations>,
    pub issuer: Arc<Issuer>,
    pub sign_ins: Arc<SignIns>,
    pub api_keys: Arc<ApiKeys>,
    pub approvals: Arc<Approvals>,
    pub console: Arc<ConsoleSessions>,
    pub retention: Arc<Retention>,
    pub pins: Arc<Pins>,
    pub decider: Arc<Decider>,
    pub authenticator: Arc<Authenticator>,
}

impl Access {
    pub fn new(setup: Setup) -> Result<Arc<Self>, AccessError> {
        let setup = Arc::new(setup);
        let tenancy = Tenancy::new(&setup);
        let people = People::new(&setup);
        let tickets = Tickets::new(&setup, &people);
        let provider = setup.sign_in.oidc.as_ref().map(Provider::new).map(Arc::new);
        let permissions = Permissions::new(&setup, &tenancy);
        let notices = Notices::new(&setup, &tenancy);
        let logs = Logs::new(&setup, &tenancy, &notices);
        let announcements = Announcements::new(&setup, &tenancy, &logs);
        let mandates = Mandates::new(&setup, &tenancy, &logs, &announcements, &people);
        let reports = Reports::new(&logs, &mandates);
        let tokens = Tokens::new(&setup, &tenancy)?;
        let revocations = Revocations::new(&setup, &tenancy, &logs, &tokens);
        let proofs = Proofs::new(&setup);
        let issuer = Issuer::new(&setup, &tenancy, &logs, &notices, &mandates, &tokens);
        let sign_ins = SignIns::new(&setup, &people, &tokens, &issuer, &provider);
        let api_keys = ApiKeys::new(&setup, &logs);
        let approvals = Approvals::new(&setup, &tenancy, &logs);
        let console = ConsoleSessions::new(&setup, &tenancy, &provider);
        let retention = Retention::new(&setup, &tenancy, &logs);
        let pins = Pins::new(&setup, &logs, &notices);
        let decider = Decider::new(
            &setup,
            &logs,
            &notices,
            &announcements,
            &mandates,
            &approvals,
            &pins,
        );
        let authenticator = Authenticator::new(
            &setup, &tenancy, &mandates, &tokens, &proofs, &api_keys, &console,
        );
        Ok(Arc::new(Self {
            setup,
            unread: Unread::default(),
            tenancy,
            people,
            tickets,
            provider,
            proofs,
            permissions,
            logs,
            notices,
            announcements,
            mandates,
            reports,
            revocations,
            issuer,
            sign_ins,
            api_keys,
            approvals,
            console,
            retention,
            pins,
            decider,
            authenticator,
        }))
    }

    /// What the other members of a pool ask of this one.
    pub fn pool_router(&self) -> Router {
        self.setup
            .pool
            .as_ref()
            .map(|pool| questions::router(self, &pool.members))
            .unwrap_or_default()
    }

    /// All of OAuth: its metadata, the sign-in in a browser, tokens and revocations.
    pub fn oauth_router(&self) -> Router {
        oauth::router(self)
    }
}
