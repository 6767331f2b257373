//! What holds on every member of a pool: stops, revocations, API keys, sign-ins and the like.
//!
//! Each change is a fact about one topic, with a stamp. Of two facts about a topic the one with the higher stamp holds, so
//! members agree once they have the same facts, in whatever order those came.

use std::{
    sync::{Arc, OnceLock},
    time::SystemTime,
};

use parity_scale_codec::{Decode, DecodeAll, Encode};
use parking_lot::{Mutex, MutexGuard};
use tenzro_primitives::{Did, Timestamp};
use tokio::sync::Notify;

use crate::{
    Agents, People, StoreError,
    batch::Batch,
    column::Column,
    database::{Database, decode},
    people,
};

const SHARED_KEY: &[u8] = b"shares_facts";

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Encode, Decode)]
pub(crate) enum Topic {
    Row(Column, Vec<u8>),
    /// These two are parts of an agent's row. They are apart, so that a change to one undoes none to the other.
    Stop(Did),
    TokenGeneration(Did),
}

/// A time or a rank, and the member that has made the change.
type Stamp = (u64, Did);

#[derive(Clone, Encode, Decode)]
pub struct Fact {
    topic: Topic,
    stamp: Stamp,
    /// With none, the row is deleted.
    value: Option<Vec<u8>>,
}

#[derive(Default)]
pub(crate) struct Sharing {
    /// Set on a member of a pool.
    author: OnceLock<Did>,
    /// The topics that have changed since the other members were told. It is locked from a stamp's reading to its writing.
    untold: Mutex<Vec<Topic>>,
    changed: Notify,
}

/// Stamps that are on their way to the disk.
pub(crate) struct Stamping<'a> {
    _untold: MutexGuard<'a, Vec<Topic>>,
    changed: &'a Notify,
}

#[derive(Clone)]
pub struct Facts {
    pub(crate) database: Arc<Database>,
    pub(crate) agents: Agents,
    pub(crate) people: People,
}

impl Fact {
    /// Keeps the latest fact about each topic.
    pub fn latest_of(mut facts: Vec<Self>) -> Vec<Self> {
        facts.sort_by(|one, other| (&one.topic, other.stamp).cmp(&(&other.topic, one.stamp)));
        facts.dedup_by(|later, earlier| later.topic == earlier.topic);
        facts
    }

    fn erases_a_person(&self) -> bool {
        self.value.is_none()
            && matches!(&self.topic, Topic::Row(Column::People, key) if people::is_profile(key))
    }
}

impl Sharing {
    pub(crate) fn stamp(
        &self,
        database: &Database,
        batch: &mut Batch<'_>,
        topics: Vec<(Topic, Option<u64>)>,
    ) -> Result<Option<Stamping<'_>>, StoreError> {
        let Some(&author) = self.author.get().filter(|_| !topics.is_empty()) else {
            return Ok(None);
        };
        let mut untold = self.untold.lock();
        let now = Timestamp::from(SystemTime::now()).as_millis();
        for (topic, rank) in topics {
            let key = topic.encode();
            let after = database
                .get::<Stamp>(Column::Stamps, &key)?
                .map_or(0, |(time, _)| time + 1);
            let stamp: Stamp = (rank.unwrap_or(now.max(after)), author);
            batch.put(Column::Stamps, &key, &stamp)?;
            batch.put(Column::Outbox, &key, &stamp)?;
            untold.push(topic);
        }
        Ok(Some(Stamping {
            _untold: untold,
            changed: &self.changed,
        }))
    }
}

impl Stamping<'_> {
    pub(crate) fn written(self) {
        self.changed.notify_one();
    }
}

impl Facts {
    /// From now on this node's changes are facts. The first time, so is all that it knew while it was alone.
    pub fn share_as(&self, member: Did) -> Result<(), StoreError> {
        _ = self.database.sharing.author.set(member);
        if self.database.get::<()>(Column::Meta, SHARED_KEY)?.is_some() {
            return Ok(());
        }
        let mut batch = self.database.batch();
        for column in [
            Column::Revoked,
            Column::ApiKeys,
            Column::People,
            Column::Owners,
            Column::Definitions,
            Column::Meta,
        ] {
            for row in self.database.raw_rows(column)? {
                let (key, _) = row?;
                if column != Column::Meta || people::is_stop(&key) {
                    batch.share(Topic::Row(column, key.into()), None);
                }
            }
        }
        for (agent, local) in self.agents.all()? {
            local.stage_sharing(&mut batch, agent, None);
        }
        batch.put(Column::Meta, SHARED_KEY, &())?;
        batch.sync()
    }

    /// Returns after the next change by this member.
    pub async fn changed(&self) {
        self.database.sharing.changed.notified().await
    }

    /// Its own, since the last call.
    pub fn take_untold(&self) -> Result<Vec<Fact>, StoreError> {
        let mut untold = self.database.sharing.untold.lock();
        untold
            .drain(..)
            .filter_map(|topic| self.read(topic).transpose())
            .collect()
    }

    /// Up to `most` of its own that the object store lacks.
    pub fn outbox(&self, most: usize) -> Result<Vec<Fact>, StoreError> {
        let _stamping = self.database.sharing.untold.lock();
        let mut facts = Vec::new();
        for row in self.database.raw_rows(Column::Outbox)?.take(most) {
            facts.extend(self.read(decode(Column::Outbox, &row?.0)?)?);
        }
        Ok(facts)
    }

    /// A topic that has changed again meanwhile stays in the outbox.
    pub fn mark_stored(&self, facts: &[Fact]) -> Result<(), StoreError> {
        let _stamping = self.database.sharing.untold.lock();
        let mut batch = self.database.batch();
        for fact in facts {
            let key = fact.topic.encode();
            if self.database.get::<Stamp>(Column::Outbox, &key)? <= Some(fact.stamp) {
                batch.delete(Column::Outbox, &key)?;
            }
        }
        batch.write_unsynced()
    }

    /// Takes those of another member's facts that are news here.
    pub fn merge(&self, facts: Vec<Fact>) -> Result<(), StoreError> {
        let news = self.write_news(Fact::latest_of(facts))?;
        if news
            .iter()
            .any(|fact| !matches!(fact.topic, Topic::Row(Column::Pool | Column::Owners, _)))
        {
            self.people.forget_all();
            self.agents.forget_all();
        }
        if news.iter().any(Fact::erases_a_person) {
            self.database.purge(&[Column::People], None, None)?;
        }
        Ok(())
    }

    /// The same for the facts of a member that is gone, which this one then has to get into the object store.
    pub fn take_over(&self, facts: Vec<Fact>) -> Result<(), StoreError> {
        let mut batch = self.database.batch();
        for fact in &facts {
            batch.put(Column::Outbox, &fact.topic.encode(), &fact.stamp)?;
        }
        self.merge(facts)?;
        batch.sync()
    }

    /// After a restore from a backup, the pool's facts overrule all that the backup says.
    pub fn forget_stamps(&self) -> Result<(), StoreError> {
        let mut batch = self.database.batch();
        for column in [Column::Stamps, Column::Outbox] {
            batch.delete_range(column, &[], &[u8::MAX])?;
        }
        batch.sync()
    }

    fn write_news(&self, facts: Vec<Fact>) -> Result<Vec<Fact>, StoreError> {
        let _editing = self.agents.editing.lock();
        let _stamping = self.database.sharing.untold.lock();
        let mut batch = self.database.batch();
        let mut agents = std::collections::BTreeMap::new();
        let mut news = Vec::new();
        for fact in facts {
            let key = fact.topic.encode();
            if self.database.get::<Stamp>(Column::Stamps, &key)? >= Some(fact.stamp) {
                continue;
            }
            batch.put(Column::Stamps, &key, &fact.stamp)?;
            match (&fact.topic, &fact.value) {
                (Topic::Row(column, key), Some(value)) => batch.put_raw(*column, key, value)?,
                (Topic::Row(column, key), None) => batch.delete(*column, key)?,
                (Topic::Stop(agent) | Topic::TokenGeneration(agent), _) => {
                    let known = self.agents.get(*agent)?.unwrap_or_default();
                    apply_to(agents.entry(*agent).or_insert(known), &fact)?;
                }
            }
            news.push(fact);
        }
        for (agent, local) in agents {
            batch.put(Column::Agents, &agent.encode(), &(agent, local))?;
        }
        batch.sync()?;
        self.agents.rows.forget_all();
        Ok(news)
    }

    fn read(&self, topic: Topic) -> Result<Option<Fact>, StoreError> {
        let row_of = |agent: &Did| {
            Ok::<_, StoreError>(
                self.database
                    .get::<(Did, crate::LocalAgent)>(Column::Agents, &agent.encode())?
                    .map(|(_, local)| local),
            )
        };
        let value = match &topic {
            Topic::Row(column, key) => self.database.raw_on_disk(*column, key)?,
            Topic::Stop(agent) => row_of(agent)?.map(|local| local.is_stopped.encode()),
            Topic::TokenGeneration(agent) => {
                row_of(agent)?.map(|local| local.token_generation.encode())
            }
        };
        let stamp = self.database.get(Column::Stamps, &topic.encode())?;
        Ok(stamp.map(|stamp| Fact {
            topic,
            stamp,
            value,
        }))
    }
}

fn apply_to(local: &mut crate::LocalAgent, fact: &Fact) -> Result<(), StoreError> {
    let mut value = fact.value.as_deref().unwrap_or_default();
    let damaged = |_| StoreError::Damaged("a fact about an agent".into());
    match fact.topic {
        Topic::Stop(_) => local.is_stopped = DecodeAll::decode_all(&mut value).map_err(damaged)?,
        _ => local.token_generation = DecodeAll::decode_all(&mut value).map_err(damaged)?,
    }
    Ok(())
}
