//! What lets several nodes serve as one, behind a balancer that knows nothing of them.
//!
//! - Each entry is on the member that made it, and a reader asks all members (`members`).
//! - What has to hold everywhere, such as a stop, is a fact that every member gets (`hub`).
//! - What lives in one process, such as a session, has a home, and requests for it are passed there (`homes`, `forwarding`).

mod forwarding;
mod homes;
mod hub;
mod members;
mod presence;
mod questions;
mod rows;

use std::sync::Arc;

use axum::Router;
pub use forwarding::{Forwarded, NotForwarded};
pub use homes::Homes;
pub use hub::Hub;
pub use members::{Members, Presence};
pub use questions::{MESSAGES_PATH, Question};
use tenzro_primitives::Did;
use tenzro_replica::{Bucket, ReplicaError};
use tenzro_store::{Store, StoreError};

pub struct Setup {
    pub name: Did,
    pub node: Did,
    /// Where the other members reach this one.
    pub url: url::Url,
    /// Only the members know it.
    pub secret: [u8; 32],
    pub store: Arc<Store>,
    /// The pool's folder in the object store.
    pub bucket: Bucket,
}

pub struct Pool {
    pub name: Did,
    pub members: Arc<Members>,
    pub homes: Arc<Homes>,
    pub hub: Arc<Hub>,
    /// It reads the entries of all members.
    pub records: Arc<Store>,
}

#[derive(Debug, thiserror::Error)]
pub enum PoolError {
    #[error("the member {member} does not answer: {cause}")]
    Silent { member: Did, cause: String },
    #[error("the pool's client cannot be made: {0}")]
    Client(#[from] reqwest::Error),
    #[error(transparent)]
    Identity(#[from] tenzro_identity::IdentityError),
    #[error(transparent)]
    Replica(#[from] ReplicaError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Pool {
    /// Returns once this member has every fact that is in the object store.
    pub async fn start(setup: Setup) -> Result<Arc<Self>, PoolError> {
        let members = Members::new(&setup)?;
        let hub = Hub::start(&setup, &members).await?;
        presence::look_round(&members).await;
        tokio::spawn(presence::keep_looking(members.clone()));
        Ok(Arc::new(Self {
            name: setup.name,
            homes: Homes::new(&members),
            records: setup.store.with_fellows(members.clone()).into(),
            members,
            hub,
        }))
    }

    /// What the members ask of each other.
    pub fn router(&self) -> Router {
        presence::router(&self.members)
            .merge(rows::router(&self.members))
            .merge(self.homes.router())
            .merge(self.hub.router())
    }

    /// Returns once the others know that this member takes no more requests of theirs.
    pub async fn leave(&self) {
        presence::leave(&self.members).await
    }
}
