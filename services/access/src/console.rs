//! Who is signed in to the console. Sessions and links are in memory only, by their digests, and end with the node.

mod table;

use std::sync::Arc;

use indexmap::IndexMap;
use parity_scale_codec::{Decode, Encode};
pub use table::ConsoleSession;
use table::Table;
use tenzro_primitives::{Assertion, Did, Digest, Passkey, RootSignature, Tagged, Timestamp};
use tenzro_runtime::state::{State, keys};
use tenzro_store::Vouched;

use crate::{
    AccessError, SignInError, Tenant, Visitor,
    outside::provider::{Provider, ProviderToken},
    recent::{REQUEST_WINDOW, Recent},
    setup::{Setup, random_digest},
    staff::Staff,
    tenancy::Tenancy,
};

pub const SESSION_PREFIX: &str = "tzc_";
const LINK_PREFIX: &str = "tzl_";

/// What a passkey signs to sign in. The node keeps nothing until it has.
#[derive(Encode, Decode)]
pub struct SignIn {
    node: Did,
    time: Timestamp,
    nonce: Digest,
}

#[derive(serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum SignedIn {
    Token(String),
    /// The passkey speaks for each of these. Any root can list anyone's passkey, so the person has to say which is meant.
    #[serde(rename = "choose")]
    Choice(Vec<Did>),
}

pub struct ConsoleSessions {
    setup: Arc<Setup>,
    tenancy: Arc<Tenancy>,

    /// What was used before this is forgotten, so no request from before it is served.
    started: Timestamp,
    requests: Recent,
    sessions: Table,
    provider: Option<Arc<Provider>>,
}

impl ConsoleSessions {
    pub(crate) fn new(
        setup: &Arc<Setup>,
        tenancy: &Arc<Tenancy>,

        provider: &Option<Arc<Provider>>,
    ) -> Arc<Self> {
        Arc::new(Self {
            started: setup.now(),
            requests: Recent::new(REQUEST_WINDOW),
            sessions: Table::default(),
            provider: provider.clone(),
            setup: setup.clone(),
            tenancy: tenancy.clone(),
        })
    }

    pub fn begin_sign_in(&self) -> Result<SignIn, AccessError> {
        Ok(SignIn {
            node: self.setup.node,
            time: self.setup.now(),
            nonce: random_digest()?,
        })
    }

    /// The RSA passkeys on chain that have this credential id.
    pub fn rsa_passkeys(&self, credential_id: &[u8]) -> Result<Vec<Passkey>, AccessError> {
        let state = self.setup.store.latest_state();
        let mut found = Vec::new();
        for root in self.setup.store.passkeys.roots(Digest::of(credential_id))? {
            let held = state
                .root(root?)?
                .passkeys
                .into_iter()
                .map(|held| held.passkey);
            found.extend(
                held.filter(|passkey| {
                    passkey.key.is_rsa() && passkey.credential_id == credential_id
                }),
            );
        }
        found.sort_by_cached_key(Passkey::id);
        found.dedup();
        Ok(found)
    }

    /// An assertion does not carry its key, so `candidates` are the passkeys that it could be from.
    /// If `current` is the token of a session of staff, that session gets the passkey to sign with.
    pub fn sign_in(
        &self,
        request: &SignIn,
        candidates: Vec<Passkey>,
        assertion: &Assertion,
        meant: Option<Did>,
        current: &str,
    ) -> Result<SignedIn, AccessError> {
        let store = &self.setup.store;
        let mut found = IndexMap::new();
        let state = store.latest_state();
        let statement = store.chain().statement(request);
        if request.node != self.setup.node || request.time < self.started {
            return Err(AccessError::Stale);
        }
        for passkey in candidates {
            let signature = RootSignature::Passkey {
                passkey: passkey.clone(),
                assertion: assertion.clone(),
            };
            for root in store
                .passkeys
                .roots(passkey.id())?
                .chain([Ok(passkey.did())])
            {
                let root = root?;
                if meant.is_none_or(|meant| meant == root)
                    && state
                        .root(root)?
                        .check(root, &statement, &signature, state.height())
                        .is_ok()
                    && self.has_business(root)?
                {
                    found.insert(root, passkey.clone());
                }
            }
        }
        if found.len() > 1 {
            return Ok(SignedIn::Choice(found.into_keys().collect()));
        }
        let (root, passkey) = found.pop().ok_or(AccessError::UnknownPasskey)?;
        self.requests
            .use_once(request.time, statement.digest(), self.setup.now())?;
        if self
            .session(current)
            .is_ok_and(|session| session.staff.is_some())
        {
            self.sessions.edit(current, |session| {
                (session.signer, session.passkey) = (Some(root), Some(passkey))
            });
            return Ok(SignedIn::Token(current.into()));
        }
        let now = self.setup.now();
        self.sessions
            .add(
                SESSION_PREFIX,
                ConsoleSession::of_root(root, Some(passkey), now),
                now,
            )
            .map(SignedIn::Token)
    }

    /// Where a browser signs in as this root, once, without a passkey. It can then read, and sign nothing.
    pub fn link(&self, root: Did) -> Result<String, AccessError> {
        self.tenancy.check_root(root)?;
        let mut session = ConsoleSession::of_root(root, None, self.setup.now());
        session.rotations = Some(self.setup.store.latest_state().root(root)?.keys.len());
        self.link_to(session)
    }

    /// The same for someone whom the provider has just vouched for.
    pub(crate) fn staff_link(
        &self,
        vouched: Vouched,
        token: ProviderToken,
    ) -> Result<String, SignInError> {
        let now = self.setup.now();
        let staff = self
            .provider
            .as_ref()
            .and_then(|provider| Staff::new(provider, vouched, token, now));
        let staff = staff.ok_or_else(|| SignInError::Denied("none of your groups has a role in this console; its operator sets them under [oidc.roles]".into()))?;
        let root = self
            .tenancy
            .served()?
            .into_iter()
            .next()
            .ok_or(AccessError::BadRequest("this node serves no root"))?;
        Ok(self.link_to(ConsoleSession::of_staff(root, staff, now))?)
    }

    pub fn follow_link(&self, link: &str) -> Result<String, AccessError> {
        let now = self.setup.now();
        let session = self
            .sessions
            .get(LINK_PREFIX, link, now)
            .filter(|_| self.sessions.remove(link));
        self.sessions
            .add(SESSION_PREFIX, session.ok_or(AccessError::UsedLink)?, now)
    }

    /// It ends with its passkey or key file, with its signer, and with its role.
    pub fn session(&self, token: &str) -> Result<ConsoleSession, AccessError> {
        let mut session = self
            .sessions
            .get(SESSION_PREFIX, token, self.setup.now())
            .ok_or(AccessError::SignedOut)?;
        session.role = session
            .staff
            .as_ref()
            .map(|staff| staff.role(&self.setup))
            .transpose()?;
        let Some(signer) = session.signer else {
            return Ok(session);
        };
        let record = self.setup.store.latest_state().root(signer)?;
        let is_dropped = record
            .passkeys
            .iter()
            .any(|held| held.dropped.is_some() && Some(&held.passkey) == session.passkey.as_ref());
        let is_replaced = session
            .rotations
            .is_some_and(|rotations| rotations != record.keys.len());
        if is_dropped || is_replaced || record.revoked.is_some() {
            Err(AccessError::SignedOut)
        } else {
            Ok(session)
        }
    }

    /// For staff, it asks the provider again if that is due.
    pub async fn renew(&self, token: &str) {
        let now = self.setup.now();
        let staff = self
            .sessions
            .get(SESSION_PREFIX, token, now)
            .and_then(|session| session.staff);
        if let Some((staff, provider)) = staff
            .filter(|staff| staff.is_due(now))
            .zip(self.provider.clone())
        {
            _ = tokio::spawn(async move { staff.renew_if_due(&provider, now).await }).await;
        }
    }

    /// Staff see each root that the node serves, one at a time.
    pub fn switch_root(&self, token: &str, root: Did) -> Result<(), AccessError> {
        self.session(token)?.staff.ok_or(AccessError::Role)?;
        self.tenancy.check_root(root)?;
        self.sessions.edit(token, |session| session.root = root);
        Ok(())
    }

    pub fn sign_out(&self, token: &str) {
        self.sessions.remove(token);
    }

    fn link_to(&self, session: ConsoleSession) -> Result<String, AccessError> {
        Ok(format!(
            "/console#link={}",
            self.sessions.add(LINK_PREFIX, session, self.setup.now())?
        ))
    }

    pub(crate) fn check(&self, token: &str) -> Result<Visitor, AccessError> {
        Ok(Visitor::Tenant(Tenant {
            root: self.session(token)?.root,
            api_key: None,
        }))
    }

    /// Each assertion fits a second key that nobody holds, so a root has to be known by something else.
    fn has_business(&self, root: Did) -> Result<bool, AccessError> {
        let is_tenant = match &self.setup.roots {
            Some(roots) => roots.contains(&root),
            None => self
                .setup
                .store
                .latest_state()
                .get(keys::Account { owner: root })?
                .is_some(),
        };
        Ok(is_tenant || self.tenancy.is_approver(root)?)
    }
}

impl Tagged for SignIn {
    const TAG: &'static str = "tenzro/console-sign-in/1";
}
