//! Answers `tenzro_verifyEvidence`, for JSON-RPC and for the gateway's open tool alike.

use std::{sync::Arc, time::Duration};

use serde::Deserialize;
use serde_json::value::RawValue;
use tenzro_access::{Access, Sender};
use tenzro_consensus::Chain;
use tenzro_primitives::{Clock, Height, Json};
use tenzro_runtime::{
    check::{Answer, Item, parse_items},
    state::State,
};
use tenzro_store::Store;

use crate::{background::Background, error::ExportError, proof, throttle::Throttle};

/// How old the block under a proof may be. Whoever gets the proof sees only that block.
const MAX_PROOF_AGE: Duration = Duration::from_secs(5);

/// As much as a JSON-RPC request may have.
const MAX_QUESTION_BYTES: usize = 4 << 20;

pub struct Checker {
    access: Arc<Access>,
    store: Arc<Store>,
    clock: Arc<dyn Clock>,
    chain: Arc<Chain>,
    pub throttle: Throttle,
    pub threads: Background,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Question {
    pub items: Vec<Box<RawValue>>,
    pub strict: Option<bool>,
    pub proof: Option<bool>,
}

impl Checker {
    pub fn new(access: Arc<Access>, chain: Arc<Chain>) -> Result<Arc<Self>, ExportError> {
        Ok(Arc::new(Self {
            store: access.setup.store.clone(),
            clock: access.setup.clock.clone(),
            access,
            chain,
            throttle: Throttle::default(),
            threads: Background::new("checks")?,
        }))
    }

    pub async fn answer(
        &self,
        sender: Sender,
        mut question: Question,
    ) -> Result<Answer, ExportError> {
        for item in question
            .items
            .iter_mut()
            .take(tenzro_runtime::check::MAX_ITEMS)
        {
            *item = crate::references::resolve(&self.access, sender, std::mem::take(item)).await?;
        }
        let items = parse_items(&question.items)
            .map_err(|error| ExportError::BadQuestion(error.to_string()))?;
        let with_proof = question.proof == Some(true);
        let place = self.throttle.admit(sender, &items)?;
        if self.has_terms_that_lapsed(&items)? || (with_proof && self.is_too_old_for_a_proof()) {
            self.chain.fresh_block().await?;
        }
        let store = self.store.clone();
        // The work keeps its place, also if its caller hangs up.
        let answer = self
            .threads
            .run(move || (proof::answer(&store, items, with_proof), place).0)
            .await??;
        let mut reasons = answer
            .items
            .iter()
            .enumerate()
            .filter_map(|(index, item)| Some((index, item.reason.as_ref()?)));
        match reasons.next().filter(|_| question.strict == Some(true)) {
            Some((index, reason)) => Err(ExportError::Unverified {
                index,
                reason: reason.to_string(),
            }),
            None => Ok(answer),
        }
    }

    /// The same for a question as JSON.
    pub async fn answer_text(
        &self,
        sender: Sender,
        question: &Json,
    ) -> Result<Answer, ExportError> {
        if question.get().len() > MAX_QUESTION_BYTES {
            return Err(ExportError::BadQuestion(format!(
                "the evidence has over {} MiB",
                MAX_QUESTION_BYTES >> 20
            )));
        }
        let question = serde_json::from_str(question.get())
            .map_err(|error| ExportError::BadQuestion(error.to_string()))?;
        self.answer(sender, question).await
    }

    /// An idle chain's time stands still, and answers go by the chain's time.
    fn has_terms_that_lapsed(&self, items: &[Item]) -> Result<bool, ExportError> {
        let tip = self.store.tip();
        let now = self.clock.now();
        let state = self.store.states.at(tip.height);
        for item in items {
            if let Item::Terms(item) = item
                && let Some(record) = state.current_terms(item.agent_did)?
                && record.terms.has_expired(now) != record.terms.has_expired(tip.time)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Nobody certifies genesis, and a halted chain's last block is the best there is.
    pub fn is_too_old_for_a_proof(&self) -> bool {
        let tip = self.store.tip();
        tip.height == Height::GENESIS
            || (self.clock.now().since(tip.time) > MAX_PROOF_AGE && !self.chain.is_halted())
    }
}
