//! The calls that each agent was allowed in the last hour, on this node.

use std::{
    collections::{HashMap, VecDeque},
    time::Duration,
};

use parking_lot::Mutex;
use tenzro_audit::RefusalReason;
use tenzro_primitives::{Did, Timestamp};

use crate::{Access, AccessError, Mandate, mandate::Refusal};

const HOUR: Duration = Duration::from_secs(3600);

#[derive(Default)]
pub(crate) struct Rates(Mutex<HashMap<Did, VecDeque<Timestamp>>>);

impl Rates {
    pub(crate) fn give_back(&self, agent: Did) {
        self.0.lock().get_mut(&agent).and_then(VecDeque::pop_back);
    }
}

impl Access {
    /// Whether the agent has a call left this hour. With `take`, that call is counted.
    pub(crate) fn take_turn(
        &self,
        mandate: &Mandate,
        take: bool,
    ) -> Result<Result<(), Refusal>, AccessError> {
        let agent = mandate.agent;
        let since = mandate.time.minus(HOUR);
        let Some(limit) = mandate.terms().calls_per_hour else {
            self.rates.0.lock().remove(&agent);
            return Ok(Ok(()));
        };
        let is_known = self.rates.0.lock().contains_key(&agent);
        let logged = if is_known {
            VecDeque::new()
        } else {
            tokio::task::block_in_place(|| self.logged_calls(agent, since))?
        };
        let mut rates = self.rates.0.lock();
        let calls = rates.entry(agent).or_insert(logged);
        while calls.pop_front_if(|time| *time <= since).is_some() {}
        if calls.len() >= limit as usize {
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

    /// The count comes from the log, so a restart does not reset it.
    fn logged_calls(
        &self,
        agent: Did,
        since: Timestamp,
    ) -> Result<VecDeque<Timestamp>, AccessError> {
        let store = &self.setup.store;
        let session = self.setup.recorder.session(agent).id();
        let mut times = Vec::new();
        let mut next = store.last_entry(session)?;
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
                .map(|seq| store.entry(session, seq))
                .transpose()?
                .flatten();
        }
        times.sort();
        Ok(times.into())
    }
}
