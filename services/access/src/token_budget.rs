//! The tokens that each agent's model calls have used in the last day, on this node or in its pool.

use std::sync::Arc;

use parking_lot::Mutex;
use tenzro_audit::RefusalReason;
use tenzro_primitives::{Did, Timestamp};
use tenzro_store::Budget;

use crate::{AccessError, Mandate, Setup, mandate::Refusal};

const BYTES_A_TOKEN: usize = 4;

pub(crate) struct TokenBudget {
    setup: Arc<Setup>,
    counting: Mutex<()>,
}

/// What a call counts as until its provider has said more. It stays counted if the node crashes.
pub(crate) struct Deposit {
    agent: Did,
    time: Timestamp,
    tokens: u64,
}

/// For text of which no provider has given a count.
pub fn estimate_tokens(bytes: usize) -> u64 {
    bytes.div_ceil(BYTES_A_TOKEN) as u64
}

impl TokenBudget {
    pub(crate) fn new(setup: &Arc<Setup>) -> Self {
        Self {
            setup: setup.clone(),
            counting: Mutex::default(),
        }
    }

    pub(crate) fn check(&self, mandate: &Mandate) -> Result<Result<(), Refusal>, AccessError> {
        let Some(limit) = mandate.terms().tokens_per_day else {
            return Ok(Ok(()));
        };
        let used = self.setup.store.roster.used(
            Budget::TokensPerDay,
            mandate.agent,
            mandate.time,
            |_| true,
        )?;
        let cause = format!("the agent's Terms allow {limit} tokens a day, and it has used {used}");
        let refusal = Refusal::new(RefusalReason::Terms, "tokens_per_day", cause)
            .remedied("Try again later.");
        Ok((used < limit).then_some(()).ok_or(refusal))
    }

    pub(crate) fn deposit(
        &self,
        mandate: &Mandate,
        request_bytes: usize,
    ) -> Result<Option<Deposit>, AccessError> {
        if mandate.terms().tokens_per_day.is_none() {
            return Ok(None);
        }
        let deposit = Deposit {
            agent: mandate.agent,
            time: mandate.time,
            tokens: estimate_tokens(request_bytes),
        };
        self.add(&deposit, deposit.tokens.cast_signed())?;
        Ok(Some(deposit))
    }

    pub(crate) async fn settle(&self, deposit: Deposit, tokens: u64) -> Result<(), AccessError> {
        self.add(
            &deposit,
            tokens.cast_signed() - deposit.tokens.cast_signed(),
        )?;
        if let Some(pool) = &self.setup.pool {
            pool.hub.spread().await;
        }
        Ok(())
    }

    fn add(&self, deposit: &Deposit, tokens: i64) -> Result<(), AccessError> {
        tokio::task::block_in_place(|| {
            let _counting = self.counting.lock();
            Ok(self.setup.store.roster.add_use(
                Budget::TokensPerDay,
                deposit.agent,
                self.setup.node,
                deposit.time,
                tokens,
            )?)
        })
    }
}
