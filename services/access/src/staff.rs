//! Someone who has signed in to the console at the identity provider, and has a role there by their groups.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tenzro_audit::Person;
use tenzro_primitives::Timestamp;
use tenzro_store::{PersonId, Vouched};

use crate::{
    AccessError, Role,
    outside::provider::{Provider, ProviderToken, VOUCHED_FOR},
    setup::Setup,
};

/// Half of the time for which the provider's word counts, so that a short outage signs nobody out.
const RENEW_AFTER: Duration = Duration::from_secs(VOUCHED_FOR.as_secs() / 2);

/// After a failure, so that a provider that hangs does not hold up every request.
const PAUSE: Duration = Duration::from_secs(30);

pub struct Staff {
    pub person: Person,
    /// With when the provider vouched for it.
    role: Mutex<(Option<Role>, Timestamp)>,
    /// Held while the provider is asked.
    renewal: tokio::sync::Mutex<Renewal>,
}

struct Renewal {
    vouched: Vouched,
    token: ProviderToken,
    failed_at: Option<Instant>,
}

impl Staff {
    /// `None` if none of their groups has a role.
    pub(crate) fn new(
        provider: &Provider,
        vouched: Vouched,
        token: ProviderToken,
        now: Timestamp,
    ) -> Option<Self> {
        let role = provider.settings.roles.highest_of(&vouched.groups)?;
        Some(Self {
            person: vouched.person.clone(),
            role: Mutex::new((Some(role), now)),
            renewal: Renewal {
                vouched,
                token,
                failed_at: None,
            }
            .into(),
        })
    }

    pub(crate) fn role(&self, setup: &Setup) -> Result<Role, AccessError> {
        let (role, vouched_at) = *self.role.lock();
        let holds = setup.now().since(vouched_at) < VOUCHED_FOR
            && !setup.store.people.is_stopped(PersonId::of(&self.person))?;
        role.filter(|_| holds).ok_or(AccessError::SignedOut)
    }

    /// It must run to its end, or the provider's next token is lost.
    pub(crate) async fn renew_if_due(&self, provider: &Provider, now: Timestamp) {
        let Renewal {
            vouched,
            token,
            failed_at,
        } = &mut *self.renewal.lock().await;
        if !self.is_due(now) || failed_at.is_some_and(|time| time.elapsed() < PAUSE) {
            return;
        }
        match provider.recheck(vouched, token, now).await {
            Ok(latest) => {
                *self.role.lock() = (provider.settings.roles.highest_of(&latest.groups), now);
                *vouched = latest;
            }
            Err(error) if error.may_pass() => {
                tracing::warn!(%error, "a sign-in to the console cannot be renewed");
                *failed_at = Some(Instant::now());
            }
            Err(_) => *self.role.lock() = (None, now),
        }
    }

    pub(crate) fn is_due(&self, now: Timestamp) -> bool {
        now.since(self.role.lock().1) >= RENEW_AFTER
    }
}
