//! The console's sessions and one-time links, by the digests of their secrets.

use std::{sync::Arc, time::Duration};

use indexmap::IndexMap;
use parking_lot::Mutex;
use tenzro_primitives::{Did, Digest, Passkey, Timestamp};

use crate::{AccessError, Role, Staff, setup::random_digest};

const LIFE: Duration = Duration::from_secs(12 * 3600);
/// Past these the oldest end.
const MAX_OF_ALL: usize = 16_384;
const MAX_OF_ONE: usize = 64;

#[derive(Clone)]
pub struct ConsoleSession {
    /// Whose agents it shows.
    pub root: Did,
    /// Whom its passkeys speak for. Staff have no signer until they have shown a passkey.
    pub signer: Option<Did>,
    /// The one that was shown, if any.
    pub passkey: Option<Passkey>,
    /// For one that a root's link began: how often the root had replaced its key file by then.
    pub(super) rotations: Option<usize>,
    pub staff: Option<Arc<Staff>>,
    /// Only staff have one.
    pub role: Option<Role>,
    began: Timestamp,
}

#[derive(Default)]
pub(super) struct Table(Mutex<IndexMap<Digest, ConsoleSession>>);

impl ConsoleSession {
    pub(super) fn of_root(root: Did, passkey: Option<Passkey>, now: Timestamp) -> Self {
        Self {
            root,
            signer: Some(root),
            passkey,
            rotations: None,
            staff: None,
            role: None,
            began: now,
        }
    }

    pub(super) fn of_staff(root: Did, staff: Staff, now: Timestamp) -> Self {
        Self {
            signer: None,
            staff: Some(staff.into()),
            ..Self::of_root(root, None, now)
        }
    }

    fn has_holder_of(&self, other: &Self) -> bool {
        match (&self.staff, &other.staff) {
            (Some(one), Some(other)) => one.person == other.person,
            (None, None) => self.root == other.root,
            _ => false,
        }
    }
}

impl Table {
    /// Returns its secret. Its time starts now.
    pub(super) fn add(
        &self,
        prefix: &str,
        session: ConsoleSession,
        now: Timestamp,
    ) -> Result<String, AccessError> {
        let secret = format!("{prefix}{}", random_digest()?);
        let mut sessions = self.0.lock();
        let own = sessions
            .values()
            .enumerate()
            .rev()
            .filter(|(_, other)| other.has_holder_of(&session));
        let surplus = own.map(|(index, _)| index).nth(MAX_OF_ONE - 1);
        if let Some(index) = surplus.or((sessions.len() >= MAX_OF_ALL).then_some(0)) {
            sessions.shift_remove_index(index);
        }
        sessions.insert(
            Digest::of(secret.as_bytes()),
            ConsoleSession {
                began: now,
                ..session
            },
        );
        Ok(secret)
    }

    pub(super) fn get(&self, prefix: &str, secret: &str, now: Timestamp) -> Option<ConsoleSession> {
        let session = self.0.lock().get(&Digest::of(secret.as_bytes())).cloned();
        session.filter(|session| secret.starts_with(prefix) && now.since(session.began) < LIFE)
    }

    pub(super) fn edit(&self, secret: &str, edit: impl FnOnce(&mut ConsoleSession)) {
        if let Some(session) = self.0.lock().get_mut(&Digest::of(secret.as_bytes())) {
            edit(session);
        }
    }

    /// Says whether it was there.
    pub(super) fn remove(&self, secret: &str) -> bool {
        self.0
            .lock()
            .shift_remove(&Digest::of(secret.as_bytes()))
            .is_some()
    }
}
