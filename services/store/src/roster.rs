//! What the members of a pool tell each other about themselves. Each row is written by one member.

use std::{sync::Arc, time::Duration};

use parity_scale_codec::Encode;
use tenzro_primitives::{Did, Timestamp};

use crate::{
    StoreError,
    column::Column,
    database::{Database, values},
};

#[derive(Encode)]
enum Kind {
    Url,
    ClosedOut,
    Used,
}

/// Something of which Terms allow an agent so much in a span of time.
#[derive(Clone, Copy, PartialEq, Eq, Encode)]
pub enum Budget {
    CallsPerHour,
    TokensPerDay,
}

/// A budget's span is counted in so many steps.
const STEPS: u64 = 60;

#[derive(Clone)]
pub struct Roster {
    pub(crate) database: Arc<Database>,
}

impl Budget {
    pub fn span(self) -> Duration {
        Duration::from_secs(match self {
            Self::CallsPerHour => 3600,
            Self::TokensPerDay => 24 * 3600,
        })
    }

    fn step_at(self, time: Timestamp) -> u64 {
        time.as_millis() / 1000 * STEPS / self.span().as_secs()
    }
}

impl Roster {
    pub fn url(&self, member: Did) -> Result<Option<String>, StoreError> {
        self.database
            .get(Column::Pool, &(Kind::Url, member).encode())
    }

    pub fn set_url(&self, member: Did, url: &str) -> Result<(), StoreError> {
        if self.url(member)?.as_deref() == Some(url) {
            return Ok(());
        }
        self.database
            .put_common(Column::Pool, &(Kind::Url, member).encode(), &url)
    }

    /// Whether another member has taken over all that this one held.
    pub fn is_closed_out(&self, member: Did) -> Result<bool, StoreError> {
        Ok(self
            .database
            .get::<()>(Column::Pool, &(Kind::ClosedOut, member).encode())?
            .is_some())
    }

    pub fn close_out(&self, member: Did) -> Result<(), StoreError> {
        self.database
            .put_common(Column::Pool, &(Kind::ClosedOut, member).encode(), &())
    }

    /// Adds to what the agent has used on this member. Two calls of it for one agent must not overlap.
    pub fn add_use(
        &self,
        budget: Budget,
        agent: Did,
        member: Did,
        time: Timestamp,
        amount: i64,
    ) -> Result<(), StoreError> {
        let step = budget.step_at(time);
        // A row is written over once its step has left the span.
        let key = (Kind::Used, budget, agent, member, step % (STEPS + 1)).encode();
        let row: Option<(Did, u64, u64)> = self.database.get(Column::Pool, &key)?;
        let before = row
            .filter(|(_, its_step, _)| *its_step == step)
            .map_or(0, |(.., used)| used);
        self.database.put_common(
            Column::Pool,
            &key,
            &(member, step, before.saturating_add_signed(amount)),
        )
    }

    /// On the members that `counts` picks. It can count a use for one step longer than the span.
    pub fn used(
        &self,
        budget: Budget,
        agent: Did,
        time: Timestamp,
        counts: impl Fn(Did) -> bool,
    ) -> Result<u64, StoreError> {
        let prefix = (Kind::Used, budget, agent).encode();
        let oldest = budget.step_at(time).saturating_sub(STEPS);
        let mut sum = 0_u64;
        for row in values(
            self.database
                .scan::<(Did, u64, u64)>(Column::Pool, &prefix, &prefix)?,
        ) {
            let (member, step, used) = row?;
            if step >= oldest && counts(member) {
                sum = sum.saturating_add(used);
            }
        }
        Ok(sum)
    }
}
