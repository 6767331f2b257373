//! Answers the engine: which height is next, what to propose, and what to do with a decision.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use malachite::app::{
    engine::host::{HostMsg, Next, SyncedValueOutcome},
    types::{
        LocallyProposedValue,
        core::{CommitCertificate, HeightParams, LinearTimeouts, Round},
    },
};
use parity_scale_codec::DecodeAll;
use ractor::{Actor, ActorProcessingErr, ActorRef, RpcReplyPort};
use tenzro_runtime::Block;
use tenzro_store::DecidedBlock;
use tokio::{sync::mpsc, task::block_in_place};

use crate::{
    ConsensusError, Setup,
    context::{Address, BlockHash, BlockHeight, Proposal, Tenzro},
    decision,
    gossip::{Gossip, Publisher},
    mempool::Mempool,
    offers::{Candidate, Offers},
    pace::Pace,
    signing::Prevotes,
};

/// What a dead proposer costs.
const PROPOSE_TIMEOUT: Duration = Duration::from_secs(2);
/// Each further round waits so much longer. Slow machines need seconds to make a full block and check it, and every
/// round that is too short for that is lost.
const PROPOSE_STEP: Duration = Duration::from_secs(3);

pub(crate) struct HostActor;

pub(crate) struct Host {
    setup: Arc<Setup>,
    mempool: Arc<Mempool>,
    pace: Arc<Pace>,
    publisher: Publisher,
    offers: Offers,
    halt: mpsc::Sender<ConsensusError>,
    /// The chain cannot go on here, and all that is left is to hand out old blocks.
    has_halted: bool,
}

#[async_trait]
impl Actor for HostActor {
    type Msg = HostMsg<Tenzro>;
    type State = Host;
    type Arguments = Host;

    async fn pre_start(
        &self,
        _: ActorRef<Self::Msg>,
        host: Host,
    ) -> Result<Host, ActorProcessingErr> {
        Ok(host)
    }

    /// When its log of votes fails, the engine stops its parts and then waits for ever. The node has to end instead.
    async fn post_stop(
        &self,
        _: ActorRef<Self::Msg>,
        host: &mut Host,
    ) -> Result<(), ActorProcessingErr> {
        _ = host.halt.try_send(ConsensusError::Stopped);
        Ok(())
    }

    async fn handle(
        &self,
        _: ActorRef<Self::Msg>,
        message: Self::Msg,
        host: &mut Host,
    ) -> Result<(), ActorProcessingErr> {
        if let Err(error) = block_in_place(|| host.handle(message)) {
            host.has_halted = true;
            _ = host.halt.try_send(error);
        }
        Ok(())
    }
}

impl Host {
    pub(crate) fn new(
        setup: Arc<Setup>,
        mempool: Arc<Mempool>,
        pace: Arc<Pace>,
        publisher: Publisher,
        prevotes: Arc<Prevotes>,
        halt: mpsc::Sender<ConsensusError>,
    ) -> Self {
        Self {
            offers: Offers::new(setup.clone(), prevotes),
            setup,
            mempool,
            pace,
            publisher,
            halt,
            has_halted: false,
        }
    }

    /// A reply that nobody waits for means that the engine has moved on or stopped, so it is dropped.
    fn handle(&mut self, message: HostMsg<Tenzro>) -> Result<(), ConsensusError> {
        let next = self.offers.next_height();
        match message {
            HostMsg::GetHistoryMinHeight { reply_to } => {
                _ = reply_to.send(BlockHeight(self.setup.store.blocks.base()?.next()))
            }
            HostMsg::GetDecidedValues { range, reply_to } => {
                _ = reply_to.send(decision::for_peer(&self.setup.store, range)?)
            }
            _ if self.has_halted => {}
            HostMsg::ConsensusReady { reply_to } => self.start_first_height(reply_to)?,
            HostMsg::StartedRound {
                height,
                round,
                reply_to,
                ..
            } => {
                _ = reply_to.send(if height == next {
                    self.offers.start_round(number(round))?
                } else {
                    Vec::new()
                });
            }
            HostMsg::GetValue {
                height,
                round,
                reply_to,
                ..
            } if height == next => {
                let offer = self.offers.own(number(round), &self.mempool.candidates())?;
                _ = reply_to.send(LocallyProposedValue::new(height, round, offer.block_hash()));
                self.publisher.publish(Gossip::BlockOffer(offer.into()));
            }
            HostMsg::RestreamValue {
                height,
                round,
                valid_round,
                address,
                value_id,
            } if height == next && address == self.offers.address() => {
                if let Some(block) = self.offers.block(value_id)? {
                    let offer = self
                        .offers
                        .offer(block, number(round), valid_round.as_u32())?;
                    self.publisher.publish(Gossip::BlockOffer(offer.into()));
                }
            }
            HostMsg::ReceivedProposalPart { part, reply_to, .. } => {
                if let Some(Gossip::BlockOffer(offer)) = part.content.into_data()
                    && let Some(value) = self.offers.receive(offer)?
                {
                    self.pace.offered(next.0);
                    _ = reply_to.send(value);
                }
            }
            HostMsg::ProcessSyncedValue {
                height,
                round,
                proposer,
                value_bytes,
                reply_to,
            } if height == next => {
                _ = reply_to.send(self.take_synced(round, proposer, &value_bytes)?);
            }
            HostMsg::Decided {
                certificate,
                reply_to,
                ..
            } => {
                self.apply(&certificate)?;
                _ = reply_to.send(());
            }
            HostMsg::Finalized {
                evidence, reply_to, ..
            } => {
                if !evidence.is_empty() {
                    metrics::counter!("tenzro_equivocations_total").increment(1);
                    tracing::warn!(
                        ?evidence,
                        "a validator has signed two different things for one round"
                    );
                }
                self.start_next_height(reply_to)?;
            }
            HostMsg::ExtendVote { reply_to, .. } => _ = reply_to.send(None),
            // The rest is for a height that is over, or for vote extensions, which this chain has none of.
            _ => {}
        }
        Ok(())
    }

    /// In a network the first height starts without a reason, since the log may hold votes that others
    /// wait for. Alone it waits for one, so that merely starting with a wrong clock dates no block.
    fn start_first_height(
        &self,
        reply: RpcReplyPort<(BlockHeight, HeightParams<Tenzro>)>,
    ) -> Result<(), ConsensusError> {
        let start = (self.offers.next_height(), self.parameters()?);
        let tip = self.setup.store.tip().height;
        let pace = self.pace.clone();
        let publisher = self.publisher.clone();
        let waits = self.setup.peers.is_none() && !self.offers.holds_any()?;
        tokio::spawn(async move {
            pace.warmed_up().await;
            if waits {
                // State that cannot be read stops the block too, and is reported there.
                _ = pace.block_due().await;
            }
            pace.set_owed(true);
            publisher.publish(Gossip::Nudge(tip));
            _ = reply.send(start);
        });
        Ok(())
    }

    /// `Next::Restart` would wipe the write-ahead log, and with it the guard against a double vote.
    fn start_next_height(
        &mut self,
        reply: RpcReplyPort<Next<Tenzro>>,
    ) -> Result<(), ConsensusError> {
        self.setup.check_can_go_on()?;
        let height = self.offers.next_height();
        let parameters = self.parameters()?;
        if self.offers.end_height() {
            self.pace.offered(height.0);
        }
        let votes = self
            .offers
            .validators()?
            .0
            .iter()
            .any(|validator| validator.address == self.offers.address());
        let pace = self.pace.clone();
        let halt = self.halt.clone();
        tokio::spawn(async move {
            match pace.block_due().await {
                Ok(()) => {
                    pace.set_owed(votes);
                    _ = reply.send(Next::Start(height, parameters));
                }
                Err(error) => _ = halt.try_send(error.into()),
            }
        });
        Ok(())
    }

    fn parameters(&self) -> Result<HeightParams<Tenzro>, ConsensusError> {
        let timeouts = LinearTimeouts {
            propose: PROPOSE_TIMEOUT,
            propose_delta: PROPOSE_STEP,
            rebroadcast: PROPOSE_TIMEOUT,
            ..LinearTimeouts::default()
        };
        Ok(HeightParams::new(self.offers.validators()?, timeouts, None))
    }

    /// The engine has checked the certificate, and holds the hash that this returns against it.
    fn take_synced(
        &self,
        round: Round,
        proposer: Address,
        mut bytes: &[u8],
    ) -> Result<SyncedValueOutcome<Tenzro>, ConsensusError> {
        let Some(block) = Block::decode_all(&mut bytes).ok().filter(Block::is_whole) else {
            return Ok(SyncedValueOutcome::PeerFault);
        };
        let height = self.offers.next_height();
        let hash = BlockHash(block.header.hash(&self.setup.store.chain()));
        let proposal = Proposal {
            height,
            round: round.as_u32(),
            block: hash,
            valid_round: None,
            proposer,
        };
        self.pace.synced(height.0);
        self.offers
            .receive_decided(&Candidate { proposal, block })
            .map(SyncedValueOutcome::Verdict)
    }

    fn apply(&self, decision: &CommitCertificate<Tenzro>) -> Result<(), ConsensusError> {
        let height = decision.height.0;
        if decision.height < self.offers.next_height() {
            return Ok(());
        }
        let block = self
            .offers
            .block(decision.value_id)?
            .ok_or(ConsensusError::MissingBlock(height))?;
        let (effects, applied) = self
            .offers
            .execute(&block)
            .map_err(|cause| ConsensusError::Block { height, cause })?;
        let decided = DecidedBlock {
            block,
            certificate: decision::certificate(decision, &self.offers.validators()?),
        };
        let blocks = &self.setup.store.blocks;
        blocks.write_unshown(&decided, &effects)?;
        // Without a peer, this node has decided by itself, and its disk has the only copy.
        if let Some(wait) = &self.setup.before_showing
            && self.pace.peers() == 0
        {
            wait(&|| self.pace.peers() > 0);
        }
        self.mempool
            .settle(applied, || blocks.show(&decided, &effects));
        self.pace.set_owed(false);
        Ok(())
    }
}

/// The engine asks only about rounds that have a number.
fn number(round: Round) -> u32 {
    round.as_u32().unwrap_or(0)
}
