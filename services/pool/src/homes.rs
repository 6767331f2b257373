//! Which member serves what lives in one process, such as a seat's sessions and its servers.
//!
//! It stays with the member that serves it already, for as long as that one is ready. Otherwise it goes to the ready member
//! with the highest score for it, which every member works out alike. No promise rests on their agreeing.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use axum::Router;
use parity_scale_codec::{Decode, Encode};
use quick_cache::sync::Cache;
use tenzro_primitives::{Did, Digest};

use crate::{Members, Presence, Question};

const MAX_REMEMBERED: usize = 65_536;
/// After this the members are asked again, so that two that serve the same thing find out.
const ASK_AGAIN_AFTER: Duration = Duration::from_secs(10);
/// Nothing lives longer in a process without a request.
const CLAIM_LIFE: Duration = Duration::from_secs(12 * 3600);

pub struct Homes {
    members: Arc<Members>,
    known: Cache<Digest, (Did, Presence, Instant)>,
    /// What this member serves, with when it last did.
    claims: Cache<Digest, Instant>,
}

#[derive(Encode, Decode)]
struct Serves(Digest);

impl Question for Serves {
    const TOPIC: &'static str = "homes";
    const PATIENCE: Duration = Duration::from_secs(3);
    type Answer = (Presence, bool);
}

impl Homes {
    pub(crate) fn new(members: &Arc<Members>) -> Arc<Self> {
        Arc::new(Self {
            members: members.clone(),
            known: Cache::new(MAX_REMEMBERED),
            claims: Cache::new(MAX_REMEMBERED),
        })
    }

    pub(crate) fn router(self: &Arc<Self>) -> Router {
        let homes = self.clone();
        self.members
            .answering_with(move |Serves(key)| std::future::ready(homes.standing(key)))
    }

    /// This member itself, if none is ready.
    pub async fn of(&self, key: Digest) -> Did {
        let is_current = |(member, presence, since): &(Did, Presence, Instant)| {
            since.elapsed() < ASK_AGAIN_AFTER
                && self.members.presence_of(*member) == Some(*presence)
        };
        if let Some((member, ..)) = self.known.get(&key).filter(is_current) {
            return member;
        }

        let mut standings = self.members.answers(&Serves(key)).await;
        standings.push((self.members.node, self.standing(key)));
        let ready = standings
            .into_iter()
            .filter(|(_, (presence, _))| presence.is_ready);
        let Some((home, (presence, _))) = ready
            .max_by_key(|(member, (_, serves))| (*serves, Digest::of(&(key, member).encode())))
        else {
            return self.members.node;
        };
        if home == self.members.node {
            self.claim(key);
        } else {
            self.claims.remove(&key);
        }
        self.known.insert(key, (home, presence, Instant::now()));
        home
    }

    /// For a request that another member has passed here.
    pub fn claim(&self, key: Digest) {
        self.claims.insert(key, Instant::now());
    }

    fn standing(&self, key: Digest) -> (Presence, bool) {
        (
            self.members.presence(),
            self.claims
                .get(&key)
                .is_some_and(|served| served.elapsed() < CLAIM_LIFE),
        )
    }
}
