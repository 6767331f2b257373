//! Brings each member's facts to all the others: at once to those that answer, and through the object store to the rest.
//!
//! Each object under `facts/` is a list of facts. Any member may join some of them into one, since their order does not matter.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use axum::Router;
use parity_scale_codec::{Decode, Encode};
use tenzro_primitives::{Did, Digest, Height};
use tenzro_replica::Bucket;
use tenzro_store::{Fact, Store};
use tokio::{sync::Mutex, task::block_in_place, time::timeout};

use crate::{Members, PoolError, Question, Setup};

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// How long a member that is told of a block waits to have it.
const BLOCK_PATIENCE: Duration = Duration::from_secs(2);
const MAX_FACTS_AT_ONCE: usize = 4096;
/// Past this many, the smaller objects are joined.
const MAX_OBJECTS: usize = 48;

pub struct Hub {
    members: Arc<Members>,
    store: Arc<Store>,
    objects: Bucket,
    /// The latest block that the others were told of. It is locked while they are told.
    told: Mutex<Height>,
    /// What each member has not acknowledged. It may be cut off from the object store too.
    missed: Mutex<HashMap<Did, Vec<Fact>>>,
    /// The objects whose facts this member has. It is locked while the store is read or written.
    merged: Mutex<HashSet<String>>,
}

#[derive(Encode, Decode)]
struct News {
    facts: Vec<Fact>,
    height: Height,
}

impl Question for News {
    const TOPIC: &'static str = "facts";
    type Answer = ();
}

impl Hub {
    pub(crate) async fn start(
        setup: &Setup,
        members: &Arc<Members>,
    ) -> Result<Arc<Self>, PoolError> {
        let hub = Arc::new(Self {
            members: members.clone(),
            store: setup.store.clone(),
            objects: setup.bucket.within("facts"),
            told: Mutex::default(),
            missed: Mutex::default(),
            merged: Mutex::default(),
        });
        hub.read().await?;
        hub.store.facts.share_as(setup.node)?;
        hub.store
            .roster
            .set_url(setup.node, setup.url.as_str().trim_end_matches('/'))?;
        hub.write().await?;
        tokio::spawn(hub.clone().keep_telling());
        tokio::spawn(hub.clone().keep_retelling());
        tokio::spawn(hub.clone().keep_storing());
        Ok(hub)
    }

    pub(crate) fn router(self: &Arc<Self>) -> Router {
        let store = self.store.clone();
        self.members.answering_with(move |News { facts, height }| {
            let store = store.clone();
            async move {
                if let Err(error) = block_in_place(|| store.facts.merge(facts)) {
                    tracing::error!(%error, "another member's facts are not taken");
                }
                _ = timeout(
                    BLOCK_PATIENCE,
                    store.watch_tip().wait_for(|tip| tip.height >= height),
                )
                .await;
            }
        })
    }

    /// Returns once each member that answers has this one's facts.
    pub async fn spread(&self) {
        self.tell(Height::GENESIS).await
    }

    /// The same, and its latest block.
    pub async fn spread_with_blocks(&self) {
        self.tell(self.store.tip().height).await
    }

    /// Returns once the object store has this member's facts.
    pub async fn write(&self) -> Result<(), PoolError> {
        let mut merged = self.merged.lock().await;
        loop {
            let facts = block_in_place(|| self.store.facts.outbox(MAX_FACTS_AT_ONCE))?;
            if facts.is_empty() {
                return Ok(());
            }
            merged.insert(self.put(&facts).await?);
            block_in_place(|| self.store.facts.mark_stored(&facts))?;
        }
    }

    /// Returns once the object store has no fact that a later one has replaced, such as an erased person's address.
    pub async fn cleanse(&self) -> Result<(), PoolError> {
        self.write().await?;
        self.join(self.objects.list().await?).await
    }

    async fn tell(&self, height: Height) {
        let mut told = self.told.lock().await;
        let facts = block_in_place(|| self.store.facts.take_untold()).unwrap_or_default();
        if facts.is_empty() && height <= *told {
            return;
        }
        // What is too much for one message reaches them through the store.
        let facts = facts.into_iter().rev().take(MAX_FACTS_AT_ONCE).collect();
        let news = News { facts, height };
        let answers = self.members.answers(&news).await;
        *told = height.max(*told);
        for member in self.members.others() {
            if answers.iter().all(|(answered, ())| *answered != member) {
                self.note_missed(member, news.facts.clone()).await;
            }
        }
    }

    async fn note_missed(&self, member: Did, facts: Vec<Fact>) {
        let mut missed = self.missed.lock().await;
        let waiting = missed.entry(member).or_default();
        waiting.extend(facts);
        if waiting.len() > MAX_FACTS_AT_ONCE {
            *waiting = Fact::latest_of(std::mem::take(waiting));
            // Stops sort last, and so are kept.
            waiting.drain(..waiting.len().saturating_sub(MAX_FACTS_AT_ONCE));
        }
    }

    async fn keep_retelling(self: Arc<Self>) {
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            for member in self.members.answering() {
                let Some(facts) = self.missed.lock().await.remove(&member) else {
                    continue;
                };
                let news = News {
                    facts,
                    height: Height::GENESIS,
                };
                if self.members.ask(member, &news).await.is_err() {
                    self.note_missed(member, news.facts).await;
                }
            }
        }
    }

    async fn keep_telling(self: Arc<Self>) {
        loop {
            self.store.facts.changed().await;
            self.spread().await;
        }
    }

    async fn keep_storing(self: Arc<Self>) {
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            // The replica reports a store that fails. Meanwhile a member that comes back learns from the others.
            if self.write().await.is_err() || self.read().await.is_err() {
                let facts = block_in_place(|| self.store.facts.outbox(MAX_FACTS_AT_ONCE))
                    .unwrap_or_default();
                self.members
                    .ask_all(&News {
                        facts,
                        height: Height::GENESIS,
                    })
                    .await;
            }
        }
    }

    async fn read(&self) -> Result<(), PoolError> {
        let mut objects = self.objects.list().await?;
        while !self.merge_all(&objects).await? {
            objects = self.objects.list().await?;
        }
        if objects.len() <= MAX_OBJECTS {
            return Ok(());
        }
        // An object that outweighs all smaller ones stays, so that each fact is rewritten only a few times.
        objects.sort_by_key(|(_, bytes)| *bytes);
        while objects.len() > MAX_OBJECTS / 2
            && let Some(((_, largest), rest)) = objects.split_last()
            && *largest > rest.iter().map(|(_, bytes)| bytes).sum()
        {
            objects.pop();
        }
        self.join(objects).await
    }

    /// False if one of them has been joined into another meanwhile.
    async fn merge_all(&self, objects: &[(String, u64)]) -> Result<bool, PoolError> {
        let mut merged = self.merged.lock().await;
        merged.retain(|known| objects.iter().any(|(name, _)| name == known));
        for (name, _) in objects {
            if merged.contains(name) {
                continue;
            }
            let Some(facts) = self.objects.get(name).await? else {
                return Ok(false);
            };
            block_in_place(|| self.store.facts.merge(facts))?;
            merged.insert(name.clone());
        }
        Ok(true)
    }

    async fn join(&self, objects: Vec<(String, u64)>) -> Result<(), PoolError> {
        let names: Vec<String> = objects.into_iter().map(|(name, _)| name).collect();
        let mut facts = Vec::new();
        for name in &names {
            facts.extend(
                self.objects
                    .get::<Vec<Fact>>(name)
                    .await?
                    .unwrap_or_default(),
            );
        }
        self.put(&Fact::latest_of(facts)).await?;
        Ok(self.objects.delete(names).await?)
    }

    async fn put(&self, facts: &Vec<Fact>) -> Result<String, PoolError> {
        let name = Digest::from_bytes(tenzro_identity::random_bytes()?).to_string();
        self.objects.put(&name, facts).await?;
        Ok(name)
    }
}
