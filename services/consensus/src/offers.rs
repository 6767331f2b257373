//! The blocks that are on offer for the next height, and whether this node can vote for them.
//!
//! A valid one is on disk before the engine hears of it, so that a restart finds what it voted on.

use std::sync::Arc;

use malachite::app::types::{ProposedValue, core::Validity};
use parity_scale_codec::{Decode, Encode};
use tenzro_primitives::{Digest, Signature, Tagged};
use tenzro_runtime::{
    Block, Transaction,
    state::{State, keys},
};

use crate::ledger::Executed;
use crate::{
    BlockError, ConsensusError, Setup,
    codec::proposed_value,
    context::{Address, BlockHash, BlockHeight, Proposal, Tenzro, Validators},
    signing::{Prevotes, VoteSigner},
};
use parking_lot::Mutex;
use std::collections::VecDeque;

/// An honest proposer makes one. The second is kept since the others may decide on it.
const MAX_PER_ROUND: usize = 2;
const MAX_EARLY_PER_PROPOSER: usize = 2;
const MAX_EXECUTIONS_KEPT: usize = 4;

/// A proposal with its block.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub(crate) struct Candidate {
    pub(crate) proposal: Proposal,
    pub(crate) block: Block,
}

/// A candidate as its proposer sends it out.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub(crate) struct BlockOffer {
    candidate: Candidate,
    signature: Signature,
}

#[derive(Encode)]
struct Offered<'a>(&'a Proposal);

pub(crate) struct Offers {
    setup: Arc<Setup>,
    prevotes: Arc<Prevotes>,
    /// The engine's round at the next height.
    round: u32,
    /// For a height or a round that this node has not reached.
    early: Vec<Arc<BlockOffer>>,
    /// Those for the next height that failed their execution, so that a proposer cannot have it run without end.
    refused: Vec<Proposal>,
    /// What the latest valid blocks give, by their hashes, so that none is executed again when it is decided.
    executed: Mutex<VecDeque<(Digest, Executed)>>,
}

impl Tagged for Offered<'_> {
    const TAG: &'static str = "tenzro/offer/1";
}

impl Offers {
    pub(crate) fn new(setup: Arc<Setup>, prevotes: Arc<Prevotes>) -> Self {
        Self {
            setup,
            prevotes,
            round: 0,
            early: Vec::new(),
            refused: Vec::new(),
            executed: Mutex::default(),
        }
    }

    /// The verdict on an offer, if it is a proposer's and its time has come.
    pub(crate) fn receive(
        &mut self,
        offer: Arc<BlockOffer>,
    ) -> Result<Option<ProposedValue<Tenzro>>, ConsensusError> {
        let Candidate { proposal, block } = &offer.candidate;
        let next = self.next_height();
        let refused_in_round = self
            .refused
            .iter()
            .filter(|refused| (refused.height, refused.round) == (proposal.height, proposal.round))
            .count();
        if proposal.height < next
            || refused_in_round >= MAX_PER_ROUND
            || self.refused.contains(proposal)
        {
            return Ok(None);
        }
        let validators = self.validators()?;
        let Some(round) = proposal
            .round
            .filter(|_| self.is_authentic(&offer, &validators))
        else {
            return Ok(None);
        };
        if proposal.height > next || round > self.round.saturating_add(1) {
            self.keep_for_later(offer);
            return Ok(None);
        }
        let proposer = validators.proposer(next.0, round.into());
        if (proposer.address, proposer.key.scheme) != (proposal.proposer, offer.signature.scheme())
        {
            return Ok(None);
        }
        let held = self.held()?;
        if held.iter().any(|held| held.proposal == *proposal) {
            return Ok(Some(proposed_value(proposal, Validity::Valid)));
        }
        if held
            .iter()
            .filter(|held| held.proposal.round == proposal.round)
            .count()
            >= MAX_PER_ROUND
        {
            return Ok(None);
        }
        // A block that was in time once can be offered again after a halt. More than a third of the
        // prevotes shows that an honest validator found it so; the proposer's word would not.
        let was_timely = held
            .iter()
            .any(|held| held.proposal.block == proposal.block)
            || self.prevotes.back(proposal, &validators);
        let timely = if was_timely {
            Ok(())
        } else {
            self.check_clock(block)
        };
        let is_executed = timely.is_ok();
        let value = self.judge(&offer.candidate, timely)?;
        if is_executed && !value.validity.is_valid() {
            self.refused.push(proposal.clone());
        }
        Ok(Some(value))
    }

    /// The verdict on a block that has its certificate already, so that its time is not held against the clock.
    pub(crate) fn receive_decided(
        &self,
        candidate: &Candidate,
    ) -> Result<ProposedValue<Tenzro>, ConsensusError> {
        self.judge(candidate, Ok(()))
    }

    /// What this node knows for a round that is starting.
    pub(crate) fn start_round(
        &mut self,
        round: u32,
    ) -> Result<Vec<ProposedValue<Tenzro>>, ConsensusError> {
        self.round = round;
        let held = self
            .held()?
            .into_iter()
            .filter(|held| held.proposal.round <= Some(round));
        let mut values: Vec<_> = held
            .map(|held| proposed_value(&held.proposal, Validity::Valid))
            .collect();
        for offer in std::mem::take(&mut self.early) {
            values.extend(self.receive(offer)?);
        }
        Ok(values)
    }

    /// Returns whether a block is on offer for the height that follows already.
    pub(crate) fn end_height(&mut self) -> bool {
        self.round = 0;
        self.refused.clear();
        self.executed.lock().clear();
        self.early
            .iter()
            .any(|offer| offer.candidate.proposal.height == self.next_height())
    }

    /// The same height and round always get the same block, also after a restart.
    pub(crate) fn own(
        &self,
        round: u32,
        transactions: &[Arc<Transaction>],
    ) -> Result<BlockOffer, ConsensusError> {
        let is_own = |held: &Candidate| {
            (held.proposal.round, held.proposal.proposer) == (Some(round), self.address())
        };
        match self.held()?.into_iter().find(is_own) {
            Some(candidate) => self.sign(candidate),
            None => {
                let (block, executed) = self.setup.ledger().make(transactions)?;
                self.keep_execution(&block, executed);
                self.offer(block, round, None)
            }
        }
    }

    pub(crate) fn offer(
        &self,
        block: Block,
        round: u32,
        valid_round: Option<u32>,
    ) -> Result<BlockOffer, ConsensusError> {
        let hash = BlockHash(block.header.hash(&self.setup.store.chain()));
        let proposal = Proposal {
            height: self.next_height(),
            round: Some(round),
            block: hash,
            valid_round,
            proposer: self.address(),
        };
        let candidate = Candidate { proposal, block };
        self.hold(&candidate)?;
        self.sign(candidate)
    }

    pub(crate) fn block(&self, hash: Digest) -> Result<Option<Block>, ConsensusError> {
        Ok(self
            .held()?
            .into_iter()
            .find(|held| held.proposal.block.0 == hash)
            .map(|held| held.block))
    }

    /// It takes what was kept of the block, if there is that.
    pub(crate) fn execute(&self, block: &Block) -> Result<Executed, BlockError> {
        let hash = block.header.hash(&self.setup.store.chain());
        let mut kept = self.executed.lock();
        let place = kept.iter().position(|(known, _)| *known == hash);
        match place.and_then(|place| kept.remove(place)) {
            Some((_, executed)) => Ok(executed),
            None => self.setup.ledger().execute(block),
        }
    }

    fn keep_execution(&self, block: &Block, executed: Executed) {
        let mut kept = self.executed.lock();
        kept.push_front((block.header.hash(&self.setup.store.chain()), executed));
        kept.truncate(MAX_EXECUTIONS_KEPT);
    }

    pub(crate) fn holds_any(&self) -> Result<bool, ConsensusError> {
        Ok(!self.held()?.is_empty())
    }

    pub(crate) fn address(&self) -> Address {
        Address::of(self.setup.validator_key.public())
    }

    pub(crate) fn next_height(&self) -> BlockHeight {
        BlockHeight(self.setup.store.tip().height.next())
    }

    pub(crate) fn validators(&self) -> Result<Validators, ConsensusError> {
        Ok(Validators::from(&self.setup.ledger().committee()?))
    }

    /// Anyone can pass an offer on, so its block must be the one that was signed for. Otherwise a
    /// stranger could have a good block refused.
    fn is_authentic(
        &self,
        BlockOffer {
            candidate,
            signature,
        }: &BlockOffer,
        validators: &Validators,
    ) -> bool {
        let chain = self.setup.store.chain();
        let Candidate { proposal, block } = candidate;
        let signer = validators
            .0
            .iter()
            .find(|validator| validator.address == proposal.proposer);
        signer.is_some_and(|signer| {
            signer
                .key
                .key
                .verify(
                    &chain.statement(&Offered(proposal)),
                    signature,
                    signature.scheme(),
                )
                .is_ok()
        }) && block.header.hash(&chain) == proposal.block.0
            && block.is_whole()
    }

    fn keep_for_later(&mut self, offer: Arc<BlockOffer>) {
        let proposer = offer.candidate.proposal.proposer;
        let (mut own, others): (Vec<_>, _) = self
            .early
            .drain(..)
            .partition(|early| early.candidate.proposal.proposer == proposer);
        own.retain(|early| early.candidate.proposal != offer.candidate.proposal);
        own.push(offer);
        own.sort_by_key(|early| {
            (
                early.candidate.proposal.height,
                early.candidate.proposal.round,
            )
        });
        self.early = others;
        self.early
            .extend(own.into_iter().rev().take(MAX_EARLY_PER_PROPOSER));
    }

    fn check_clock(&self, block: &Block) -> Result<(), BlockError> {
        let off_by = block.header.time.distance(self.setup.clock.now());
        let is_near = off_by
            <= self
                .setup
                .store
                .latest_state()
                .require(keys::Rules {})?
                .clock_skew();
        is_near.then_some(()).ok_or(BlockError::OffTheClock {
            seconds: off_by.as_secs(),
        })
    }

    fn judge(
        &self,
        candidate: &Candidate,
        timely: Result<(), BlockError>,
    ) -> Result<ProposedValue<Tenzro>, ConsensusError> {
        let Candidate { proposal, block } = candidate;
        let verdict = timely
            .and_then(|()| self.execute(block))
            .map(|executed| self.keep_execution(block, executed));
        match &verdict {
            Ok(_) => self.hold(candidate)?,
            Err(BlockError::State(error)) => return Err(error.clone().into()),
            Err(cause) => {
                tracing::warn!(height = %proposal.height, proposer = %proposal.proposer, "a block is refused: {cause}")
            }
        }
        Ok(proposed_value(
            proposal,
            Validity::from_bool(verdict.is_ok()),
        ))
    }

    fn sign(&self, candidate: Candidate) -> Result<BlockOffer, ConsensusError> {
        let signature = VoteSigner(self.setup.clone())
            .sign(candidate.proposal.height.0, &Offered(&candidate.proposal))?;
        Ok(BlockOffer {
            candidate,
            signature,
        })
    }

    fn hold(&self, candidate: &Candidate) -> Result<(), ConsensusError> {
        Ok(self.setup.store.votes.write_proposal(
            candidate.proposal.height.0,
            &candidate.proposal,
            candidate,
        )?)
    }

    fn held(&self) -> Result<Vec<Candidate>, ConsensusError> {
        Ok(self.setup.store.votes.proposals(self.next_height().0)?)
    }
}

impl BlockOffer {
    pub(crate) fn block_hash(&self) -> BlockHash {
        self.candidate.proposal.block
    }
}
