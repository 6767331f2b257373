//! The calls that each agent was allowed in the last hour, on this node or in its pool.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use tenzro_audit::RefusalReason;
use tenzro_primitives::{Did, Timestamp};

use crate::{AccessError, Mandate, mandate::Refusal, setup::Setup};
use tenzro_store::Budget;

const HOUR: Duration = Duration::from_secs(3600);

pub(crate) struct HourlyCalls {
    setup: Arc<Setup>,
    calls: Mutex<HashMap<Did, VecDeque<Timestamp>>>,
    sharing: Mutex<()>,
}

impl HourlyCalls {
    pub(crate) fn new(setup: &Arc<Setup>) -> Self {
        Self {
            calls: Mutex::default(),
            sharing: Mutex::default(),
            setup: setup.clone(),
        }
    }

    /// Whether the agent has a call left this hour. With `take`, that call is counted.
    pub(crate) fn take_turn(
        &self,
        mandate: &Mandate,
        take: bool,
    ) -> Result<Result<(), Refusal>, AccessError> {
        let agent = mandate.agent;
        let since = mandate.time.minus(HOUR);
        let Some(limit) = mandate.terms().calls_per_hour else {
            self.calls.lock().remove(&agent);
            return Ok(Ok(()));
        };
        let is_known = self.calls.lock().contains_key(&agent);
        let logged = if is_known {
            VecDeque::new()
        } else {
            tokio::task::block_in_place(|| self.logged_calls(agent, since))?
        };
        let elsewhere = self.counted_elsewhere(mandate)?;
        let mut rates = self.calls.lock();
        let calls = rates.entry(agent).or_insert(logged);
        while calls.pop_front_if(|time| *time <= since).is_some() {}
        if calls.len() as u64 + elsewhere >= limit.into() {
            let cause = format!("the agent's Terms allow {limit} calls an hour");
            return Ok(Err(Refusal::new(
                RefusalReason::Terms,
                "calls_per_hour",
                cause,
            )
            .remedied("Try again later.")));
        }
        calls.extend(take.then_some(mandate.time));
        Ok(Ok(()))
    }

    /// In a pool, the other members know of a call that was counted before it runs.
    pub(crate) async fn share_turn(&self, mandate: &Mandate) -> Result<(), AccessError> {
        let Some(pool) = self
            .setup
            .pool
            .as_ref()
            .filter(|_| mandate.terms().calls_per_hour.is_some())
        else {
            return Ok(());
        };
        tokio::task::block_in_place(|| {
            let _sharing = self.sharing.lock();
            self.setup.store.roster.add_use(
                Budget::CallsPerHour,
                mandate.agent,
                self.setup.node,
                mandate.time,
                1,
            )
        })?;
        pool.hub.spread().await;
        Ok(())
    }

    fn counted_elsewhere(&self, mandate: &Mandate) -> Result<u64, AccessError> {
        if self.setup.pool.is_none() {
            return Ok(0);
        }
        Ok(self.setup.store.roster.used(
            Budget::CallsPerHour,
            mandate.agent,
            mandate.time,
            |member| member != self.setup.node,
        )?)
    }

    /// The count comes from the log, so neither a restart nor a restore resets it.
    fn logged_calls(
        &self,
        agent: Did,
        since: Timestamp,
    ) -> Result<VecDeque<Timestamp>, AccessError> {
        let store = &self.setup.store;
        let mut times = Vec::new();
        let mut sessions = store.lineage.sessions_here(agent, self.setup.node)?;
        // Those of a member that was closed out here are counted with the rest of the pool.
        sessions.retain(|session| session.node == self.setup.node);
        for session in sessions {
            let session = session.id();
            let mut next = store.log.last_entry(session)?;
            while let Some(entry) = next
                .map(|signed| signed.entry)
                .filter(|entry| entry.time > since)
            {
                times.extend(
                    entry
                        .event
                        .call()
                        .filter(|call| {
                            call.outcome.is_allowed() && call.tool != tenzro_runtime::A2A_RESULT
                        })
                        .map(|call| call.decided_at),
                );
                next = entry
                    .seq
                    .checked_sub(1)
                    .map(|seq| store.log.entry(session, seq))
                    .transpose()?
                    .flatten();
            }
        }
        times.sort();
        Ok(times.into())
    }
    pub(crate) fn give_back(&self, agent: Did) {
        self.calls
            .lock()
            .get_mut(&agent)
            .and_then(VecDeque::pop_back);
    }
}
