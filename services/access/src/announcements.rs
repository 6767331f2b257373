//! What an auditor needs to read the entries of calls: what each upstream's name and each policy's digest stood for, and
//! which calls have no entry.
//!
//! A change takes effect at once, also while the node cannot record. Its entry waits here, and no call is decided before it.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use parity_scale_codec::Encode;
use parking_lot::Mutex;
use tenzro_audit::{AdminAction, Event, UpstreamOutline};
use tenzro_primitives::{Did, Digest};
use tenzro_store::Mark;
use tokio::sync::Notify;

use crate::{AccessError, Policy, logs::Logs, setup::Setup, tenancy::Tenancy};

/// Even if each byte has to be escaped, a part stays below what a verifier reads as one record.
const POLICY_PART_BYTES: usize = 32 << 10;
const RETRY_PAUSE: Duration = Duration::from_millis(200);

#[derive(Clone)]
enum Announcement {
    Policy(Option<Arc<Policy>>),
    Upstreams(Arc<BTreeMap<String, UpstreamOutline>>),
    Unrecorded { agent: Did, calls: u64 },
}

pub struct Announcements {
    setup: Arc<Setup>,
    tenancy: Arc<Tenancy>,
    logs: Arc<Logs>,
    waiting: Mutex<VecDeque<Announcement>>,
    /// Spares each call the lock.
    has_any: AtomicBool,
    writing: tokio::sync::Mutex<()>,
    came: Notify,
}

impl Announcements {
    pub(crate) fn new(setup: &Arc<Setup>, tenancy: &Arc<Tenancy>, logs: &Arc<Logs>) -> Arc<Self> {
        Arc::new(Self {
            waiting: Mutex::default(),
            has_any: AtomicBool::default(),
            writing: tokio::sync::Mutex::default(),
            came: Notify::new(),
            setup: setup.clone(),
            tenancy: tenancy.clone(),
            logs: logs.clone(),
        })
    }

    pub fn announce_no_policy(&self) {
        self.announce(Announcement::Policy(None));
    }

    pub(crate) fn announce_policy(&self, policy: Arc<Policy>) {
        self.announce(Announcement::Policy(Some(policy)));
    }

    /// All that the node serves from now on. Each digest is put under the node's key, since it covers secrets.
    pub fn announce_upstreams(&self, mut upstreams: BTreeMap<String, UpstreamOutline>) {
        for outline in upstreams.values_mut() {
            outline.digest =
                Digest::of(&("tenzro/upstream/1", self.setup.secret, outline.digest).encode());
        }
        self.announce(Announcement::Upstreams(upstreams.into()));
    }

    /// The calls that the node has counted in place of entries.
    pub fn announce_unrecorded(&self) -> Result<(), AccessError> {
        for (agent, _) in self.setup.store.agents.all()? {
            let calls = self.setup.store.agents.unrecorded(Some(agent))?;
            if calls > 0 {
                self.announce(Announcement::Unrecorded { agent, calls });
            }
        }
        Ok(())
    }

    /// Writes each announcement as soon as the node can record.
    pub async fn keep_writing(self: Arc<Self>) {
        loop {
            while self.write().await.is_err() {
                tokio::time::sleep(RETRY_PAUSE).await;
            }
            self.came.notified().await;
        }
    }

    /// Returns once none waits.
    pub async fn write(&self) -> Result<(), AccessError> {
        if self.has_any.load(Ordering::SeqCst) {
            Box::pin(self.write_waiting()).await?;
        }
        Ok(())
    }

    fn announce(&self, announcement: Announcement) {
        let mut waiting = self.waiting.lock();
        waiting.push_back(announcement);
        self.has_any.store(true, Ordering::SeqCst);
        self.came.notify_one();
    }

    async fn write_waiting(&self) -> Result<(), AccessError> {
        let _writing = self.writing.lock().await;
        while let Some(announcement) = self.oldest() {
            let (subject, actions) = match announcement {
                Announcement::Policy(policy) => {
                    (self.setup.node, self.news_of_policy(policy.as_deref())?)
                }
                Announcement::Upstreams(upstreams) => {
                    (self.setup.node, self.news_of_upstreams(&upstreams)?)
                }
                Announcement::Unrecorded { agent, calls } => {
                    (agent, self.news_of_unrecorded(agent, calls)?)
                }
            };
            for action in actions {
                self.logs
                    .record(subject, Event::AdminAction(action))
                    .await?;
            }
            self.waiting.lock().pop_front();
        }
        Ok(())
    }

    fn news_of_policy(&self, policy: Option<&Policy>) -> Result<Vec<AdminAction>, AccessError> {
        let node = self.setup.node;
        let mut news = Vec::new();
        if let Some(policy) = policy
            && self
                .latest(Mark::PolicyText(node, policy.digest()))?
                .is_none()
        {
            news = parts_of(policy);
        }
        let in_force = AdminAction::PolicyInForce {
            policy: policy.map(Policy::digest),
        };
        let logged = self
            .latest(Mark::Policy(node))?
            .unwrap_or(AdminAction::PolicyInForce { policy: None });
        news.extend(Some(in_force).filter(|in_force| *in_force != logged));
        Ok(news)
    }

    fn news_of_upstreams(
        &self,
        upstreams: &BTreeMap<String, UpstreamOutline>,
    ) -> Result<Vec<AdminAction>, AccessError> {
        let mut logged = BTreeMap::new();
        for signed in self.setup.store.log.upstreams_noted()? {
            if let Event::AdminAction(AdminAction::UpstreamInForce {
                name,
                upstream: Some(outline),
            }) = signed.entry.event
                && signed.entry.session.node == self.setup.node
            {
                logged.insert(name, outline);
            }
        }
        // What can be shown of a command changes as its files come and go.
        let digest_of = |outline: Option<&UpstreamOutline>| outline.map(|outline| outline.digest);
        let gone = logged.keys().filter(|name| !upstreams.contains_key(*name));
        let changed = upstreams
            .keys()
            .filter(|name| digest_of(upstreams.get(*name)) != digest_of(logged.get(*name)));
        let news = |name: &String| AdminAction::UpstreamInForce {
            name: name.clone(),
            upstream: upstreams.get(name).cloned(),
        };
        Ok(gone.chain(changed).map(news).collect())
    }

    fn news_of_unrecorded(&self, agent: Did, calls: u64) -> Result<Vec<AdminAction>, AccessError> {
        let count = AdminAction::Unrecorded { calls };
        let is_new = self.latest(Mark::Unrecorded(agent))?.as_ref() != Some(&count);
        Ok(Vec::from_iter(
            (is_new && self.tenancy.keeps_log_of(agent)?).then_some(count),
        ))
    }

    fn latest(&self, mark: Mark) -> Result<Option<AdminAction>, AccessError> {
        Ok(self
            .setup
            .store
            .log
            .marked(mark)?
            .and_then(|signed| signed.entry.admin_action().cloned()))
    }
    fn oldest(&self) -> Option<Announcement> {
        let waiting = self.waiting.lock();
        self.has_any.store(!waiting.is_empty(), Ordering::SeqCst);
        waiting.front().cloned()
    }
}

fn parts_of(policy: &Policy) -> Vec<AdminAction> {
    let mut texts = Vec::new();
    let mut rest = policy.text();
    while !rest.is_empty() || texts.is_empty() {
        let text;
        (text, rest) = rest.split_at(rest.floor_char_boundary(POLICY_PART_BYTES));
        texts.push(text);
    }
    let parts = texts.len() as u32;
    let action = |(part, text): (u32, &str)| AdminAction::PolicyText {
        policy: policy.digest(),
        part,
        parts,
        text: text.into(),
    };
    (1..).zip(texts).map(action).collect()
}
