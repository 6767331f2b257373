//! Answers the engine: which height is next, what to propose, and what to do with a decision.

use std::{sync::Arc, time::Duration};

use malachite::{
    AppMsg, Channels,
    app::{
        engine::host::Next,
        types::{
            LocallyProposedValue,
            core::{CommitCertificate, HeightParams, LinearTimeouts, Round, Validity},
        },
    },
};
use tenzro_runtime::{Certificate, Signer};
use tenzro_store::{DecidedBlock, Store};
use tokio::task::block_in_place;

use crate::{
    ConsensusError, Ledger, Setup,
    codec::proposed_value,
    context::{Address, BlockHash, BlockHeight, Offer, Proposal, Tenzro, Validators},
    mempool::Mempool,
};

/// The engine has no switch for empty blocks. So a lone validator takes up to half of this long to
/// propose, unless a block is wanted sooner.
const LONE_TIMEOUT: Duration = Duration::from_secs(24 * 3600);

pub(crate) struct Host {
    store: Arc<Store>,
    ledger: Ledger,
    mempool: Arc<Mempool>,
    address: Address,
}

impl Host {
    pub(crate) fn new(setup: &Setup, ledger: Ledger, mempool: Arc<Mempool>) -> Self {
        Self {
            store: setup.store.clone(),
            ledger,
            mempool,
            address: Address::of(setup.validator_key.public()),
        }
    }

    pub(crate) async fn run(self, mut channels: Channels<Tenzro>) -> ConsensusError {
        while let Some(message) = channels.consensus.recv().await {
            if matches!(message, AppMsg::GetValue { .. })
                && self.offers().is_ok_and(|offers| offers.is_empty())
            {
                _ = tokio::time::timeout(LONE_TIMEOUT / 2, self.mempool.block_wanted()).await;
            }
            if let Err(error) = block_in_place(|| self.handle(message)) {
                return error;
            }
        }
        ConsensusError::Stopped
    }

    /// A reply that nobody waits for means that the engine has moved on or stopped, so it is dropped.
    fn handle(&self, message: AppMsg<Tenzro>) -> Result<(), ConsensusError> {
        match message {
            AppMsg::ConsensusReady { reply } => _ = reply.send(self.next_height()?),
            AppMsg::StartedRound {
                round, reply_value, ..
            } => {
                let offers = self
                    .offers()?
                    .into_iter()
                    .filter(|offer| offer.proposal.round == round.as_u32());
                _ = reply_value.send(
                    offers
                        .map(|offer| proposed_value(&offer.proposal, Validity::Valid))
                        .collect(),
                );
            }
            AppMsg::GetValue {
                height,
                round,
                reply,
                ..
            } => {
                let offer = self.own_offer(height, round)?;
                _ = reply.send(LocallyProposedValue::new(
                    height,
                    round,
                    offer.proposal.block,
                ));
            }
            AppMsg::Decided {
                certificate, reply, ..
            } => {
                self.apply(&certificate)?;
                _ = reply.send(());
            }
            // `Next::Restart` would wipe the write-ahead log, and with it the guard against a double vote.
            AppMsg::Finalized { reply, .. } => {
                let (height, parameters) = self.next_height()?;
                _ = reply.send(Next::Start(height, parameters));
            }
            AppMsg::ExtendVote { reply, .. } => _ = reply.send(None),
            // The rest come only from peers, or are for them.
            _ => {}
        }
        Ok(())
    }

    fn next_height(&self) -> Result<(BlockHeight, HeightParams<Tenzro>), ConsensusError> {
        let validators = Validators::from(&self.ledger.committee()?);
        let timeouts = LinearTimeouts {
            propose: LONE_TIMEOUT,
            rebroadcast: LONE_TIMEOUT,
            max_timeout: LONE_TIMEOUT,
            ..LinearTimeouts::default()
        };
        Ok((
            BlockHeight(self.store.tip().height.next()),
            HeightParams::new(validators, timeouts, None),
        ))
    }

    fn offers(&self) -> Result<Vec<Offer>, ConsensusError> {
        Ok(self.store.proposals(self.store.tip().height.next())?)
    }

    /// The same height and round always get the same block, also after a restart.
    fn own_offer(&self, height: BlockHeight, round: Round) -> Result<Offer, ConsensusError> {
        let round = round.as_u32();
        if let Some(offer) = self
            .offers()?
            .into_iter()
            .find(|offer| offer.proposal.round == round)
        {
            return Ok(offer);
        }
        let block = self.ledger.propose(&self.mempool.candidates())?;
        let hash = BlockHash(block.header.hash(&self.store.chain()));
        let offer = Offer {
            proposal: Proposal {
                height,
                round,
                block: hash,
                valid_round: None,
                proposer: self.address,
            },
            block,
        };
        self.store
            .write_proposal(height.0, &offer.proposal, &offer)?;
        Ok(offer)
    }

    fn apply(&self, decision: &CommitCertificate<Tenzro>) -> Result<(), ConsensusError> {
        let height = decision.height.0;
        if height <= self.store.tip().height {
            return Ok(());
        }
        let offer = self
            .offers()?
            .into_iter()
            .find(|offer| offer.proposal.block.0 == decision.value_id);
        let block = offer.ok_or(ConsensusError::MissingBlock(height))?.block;
        let (effects, applied) = self
            .ledger
            .execute(&block)
            .map_err(|cause| ConsensusError::Block { height, cause })?;
        let certificate = certificate(decision, &Validators::from(&self.ledger.committee()?));
        Ok(self.mempool.settle(applied, || {
            self.store
                .write_block(&DecidedBlock { block, certificate }, &effects)
        })?)
    }
}

fn certificate(decision: &CommitCertificate<Tenzro>, validators: &Validators) -> Certificate {
    let signers = (0..)
        .zip(validators.0.iter())
        .filter_map(|(member, validator)| {
            let vote = decision
                .commit_signatures
                .iter()
                .find(|vote| vote.address == validator.address)?;
            Some(Signer {
                member,
                signature: vote.signature.clone(),
            })
        });
    Certificate {
        round: decision.round.as_u32().unwrap_or(0),
        signers: signers.collect(),
    }
}
