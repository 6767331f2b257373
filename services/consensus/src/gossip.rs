//! What nodes tell each other besides votes. It travels as the engine's proposal parts, one part a message.

use std::sync::Arc;

use async_trait::async_trait;
use malachite::app::{
    engine::network::{NetworkEvent, NetworkMsg, NetworkRef},
    streaming::{StreamContent, StreamId, StreamMessage},
    types::core::ProposalPart,
};
use malachite_network::Channel;
use parity_scale_codec::{Decode, Encode};
use ractor::{Actor, ActorProcessingErr, ActorRef};
use tenzro_primitives::Height;
use tenzro_runtime::Transaction;
use tokio::sync::Semaphore;

use crate::{context::Tenzro, mempool::Mempool, offers::BlockOffer, pace::Pace};

/// How many transactions from peers are tried at once. The rest are dropped, and their senders repeat them.
const MAX_TRIALS: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub(crate) enum Gossip {
    BlockOffer(Arc<BlockOffer>),
    Transaction(Arc<Transaction>),
    /// Someone wants a block after this one.
    Nudge(Height),
}

#[derive(Clone)]
pub(crate) struct Publisher(pub(crate) NetworkRef<Tenzro>);

/// Hears the network apart from the engine, so that a flood of transactions holds up no vote.
pub(crate) struct Listener {
    mempool: Arc<Mempool>,
    pace: Arc<Pace>,
    trials: Arc<Semaphore>,
}

impl Gossip {
    pub(crate) fn into_part(self) -> StreamMessage<Self> {
        StreamMessage::new(
            StreamId::new(bytes::Bytes::new()),
            0,
            StreamContent::Data(self),
        )
    }
}

impl ProposalPart<Tenzro> for Gossip {
    fn is_first(&self) -> bool {
        true
    }

    fn is_last(&self) -> bool {
        true
    }
}

impl Publisher {
    /// If the network has stopped, so has the engine, and that is reported.
    pub(crate) fn publish(&self, message: Gossip) {
        _ = self
            .0
            .cast(NetworkMsg::PublishProposalPart(message.into_part()));
    }
}

impl Listener {
    pub(crate) fn new(mempool: Arc<Mempool>, pace: Arc<Pace>) -> Self {
        Self {
            mempool,
            pace,
            trials: Arc::new(Semaphore::new(MAX_TRIALS)),
        }
    }

    fn hear(&self, message: Option<Gossip>) {
        match message {
            Some(Gossip::Nudge(height)) => self.pace.nudge(height),
            Some(Gossip::Transaction(transaction)) => {
                if let Ok(trial) = self.trials.clone().try_acquire_owned() {
                    let mempool = self.mempool.clone();
                    tokio::task::spawn_blocking(move || drop((mempool.admit(transaction), trial)));
                }
            }
            Some(Gossip::BlockOffer(_)) | None => {}
        }
    }
}

#[async_trait]
impl Actor for Listener {
    type Msg = NetworkEvent<Tenzro>;
    type State = ();
    type Arguments = ();

    async fn pre_start(&self, _: ActorRef<Self::Msg>, (): ()) -> Result<(), ActorProcessingErr> {
        Ok(())
    }

    async fn handle(
        &self,
        _: ActorRef<Self::Msg>,
        event: Self::Msg,
        (): &mut (),
    ) -> Result<(), ActorProcessingErr> {
        match event {
            NetworkEvent::ProposalPart(_, _, part) => self.hear(part.content.into_data()),
            NetworkEvent::Status(peer, status) => self.pace.heard_from(peer, status.tip_height.0),
            NetworkEvent::PeerSubscribed(peer, Channel::ProposalParts) => {
                self.pace.heard_from(peer, Height::GENESIS)
            }
            NetworkEvent::PeerDisconnected(peer) => self.pace.lost(&peer),
            _ => {}
        }
        Ok(())
    }
}
