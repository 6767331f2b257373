//! The network of a validator that has no peers.
//!
//! libp2p would open a port, need a name server, and log an error for each message that nobody hears.

use async_trait::async_trait;
use malachite::app::{
    engine::network::{NetworkEvent, NetworkMsg},
    net::Multiaddr,
};
use ractor::{Actor, ActorProcessingErr, ActorRef};

use crate::context::Tenzro;

pub(crate) struct LoneNetwork;

#[async_trait]
impl Actor for LoneNetwork {
    type Msg = NetworkMsg<Tenzro>;
    type State = ();
    type Arguments = ();

    async fn pre_start(&self, _: ActorRef<Self::Msg>, (): ()) -> Result<(), ActorProcessingErr> {
        Ok(())
    }

    async fn handle(
        &self,
        _: ActorRef<Self::Msg>,
        message: Self::Msg,
        (): &mut (),
    ) -> Result<(), ActorProcessingErr> {
        // The engine starts when its network says that it listens.
        if let NetworkMsg::Subscribe(subscriber) = message {
            subscriber.send(NetworkEvent::Listening(Multiaddr::empty()));
        }
        Ok(())
    }
}
