//! Who is signed in to the console. Sessions and links are in memory only, by their digests, and end with the node.

use std::{sync::Arc, time::Duration};

use indexmap::IndexMap;
use parity_scale_codec::{Decode, Encode};
use parking_lot::Mutex;
use tenzro_primitives::{Assertion, Did, Digest, Passkey, RootSignature, Tagged, Timestamp};
use tenzro_runtime::state::{State, keys};

use crate::{
    AccessError, Tenant, Visitor,
    approvals::Approvals,
    recent::{REQUEST_WINDOW, Recent},
    setup::{Setup, random_digest},
    tenancy::Tenancy,
};

pub(crate) const SESSION_PREFIX: &str = "tzc_";
const LINK_PREFIX: &str = "tzl_";
const LIFE: Duration = Duration::from_secs(12 * 3600);
/// Past these the oldest end.
const MAX_OF_ALL: usize = 16_384;
const MAX_OF_A_ROOT: usize = 64;

/// What a passkey signs to sign in. The node keeps nothing until it has.
#[derive(Encode, Decode)]
pub struct SignIn {
    node: Did,
    time: Timestamp,
    nonce: Digest,
}

#[derive(Clone)]
pub struct ConsoleSession {
    pub root: Did,
    /// Absent if it came by a link.
    pub passkey: Option<Passkey>,
    began: Timestamp,
}

#[derive(serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum SignedIn {
    Token(String),
    /// The passkey speaks for each of these. Any root can list anyone's passkey, so the person has to say which is meant.
    #[serde(rename = "choose")]
    Choice(Vec<Did>),
}

#[derive(Default)]
pub(crate) struct Sessions(IndexMap<Digest, ConsoleSession>);

pub struct ConsoleSessions {
    setup: Arc<Setup>,
    tenancy: Arc<Tenancy>,
    approvals: Arc<Approvals>,
    /// What was used before this is forgotten, so no request from before it is served.
    started: Timestamp,
    requests: Recent,
    sessions: Mutex<Sessions>,
}

impl ConsoleSessions {
    pub(crate) fn new(
        setup: &Arc<Setup>,
        tenancy: &Arc<Tenancy>,
        approvals: &Arc<Approvals>,
    ) -> Arc<Self> {
        Arc::new(Self {
            started: setup.now(),
            requests: Recent::new(REQUEST_WINDOW),
            sessions: Mutex::default(),
            setup: setup.clone(),
            tenancy: tenancy.clone(),
            approvals: approvals.clone(),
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
    pub fn sign_in(
        &self,
        request: &SignIn,
        candidates: Vec<Passkey>,
        assertion: &Assertion,
        meant: Option<Did>,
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
        self.remember(SESSION_PREFIX, root, Some(passkey))
            .map(SignedIn::Token)
    }

    /// Where a browser signs in as this root, once, without a passkey. It can then read, and sign nothing.
    pub fn link(&self, root: Did) -> Result<String, AccessError> {
        self.tenancy.check_root(root)?;
        Ok(format!(
            "/console#link={}",
            self.remember(LINK_PREFIX, root, None)?
        ))
    }

    pub fn follow_link(&self, link: &str) -> Result<String, AccessError> {
        let taken = link.starts_with(LINK_PREFIX).then(|| {
            self.sessions
                .lock()
                .0
                .shift_remove(&Digest::of(link.as_bytes()))
        });
        let link = taken
            .flatten()
            .filter(|link| self.setup.now().since(link.began) < LIFE)
            .ok_or(AccessError::UsedLink)?;
        self.remember(SESSION_PREFIX, link.root, None)
    }

    /// It ends with its passkey, and with its root.
    pub fn session(&self, token: &str) -> Result<ConsoleSession, AccessError> {
        let known = token.starts_with(SESSION_PREFIX).then(|| {
            self.sessions
                .lock()
                .0
                .get(&Digest::of(token.as_bytes()))
                .cloned()
        });
        let session = known
            .flatten()
            .filter(|session| self.setup.now().since(session.began) < LIFE)
            .ok_or(AccessError::SignedOut)?;
        let record = self.setup.store.latest_state().root(session.root)?;
        let is_dropped = record
            .passkeys
            .iter()
            .any(|held| held.dropped.is_some() && Some(&held.passkey) == session.passkey.as_ref());
        if is_dropped || record.revoked.is_some() {
            Err(AccessError::SignedOut)
        } else {
            Ok(session)
        }
    }

    pub fn sign_out(&self, token: &str) {
        self.sessions
            .lock()
            .0
            .shift_remove(&Digest::of(token.as_bytes()));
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
        Ok(is_tenant || !self.approvals.held_calls(root)?.is_empty())
    }

    fn remember(
        &self,
        prefix: &str,
        root: Did,
        passkey: Option<Passkey>,
    ) -> Result<String, AccessError> {
        let secret = format!("{prefix}{}", random_digest()?);
        let mut sessions = self.sessions.lock();
        let surplus_of_root = sessions
            .0
            .values()
            .enumerate()
            .rev()
            .filter(|(_, session)| session.root == root)
            .nth(MAX_OF_A_ROOT - 1);
        if let Some(index) = surplus_of_root
            .map(|(index, _)| index)
            .or((sessions.0.len() >= MAX_OF_ALL).then_some(0))
        {
            sessions.0.shift_remove_index(index);
        }
        sessions.0.insert(
            Digest::of(secret.as_bytes()),
            ConsoleSession {
                root,
                passkey,
                began: self.setup.now(),
            },
        );
        Ok(secret)
    }
}

impl Tagged for SignIn {
    const TAG: &'static str = "tenzro/console-sign-in/1";
}
