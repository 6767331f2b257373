//! Keeps the policy in force that of its file, and holds its names against what the node serves.

use std::{
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use tenzro_access::{Access, Inventory, Policy};
use tenzro_cli::{policy, text_file};
use tenzro_mcp_gateway::{UpstreamStatus, Upstreams};
use tokio::{task::block_in_place, time::sleep};

use super::{watch, watch::Problem};

const SERVERS_POLL: Duration = Duration::from_millis(50);
/// A server can change its tools without a word.
const REVIEW_EVERY: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Status {
    pub problem: Problem,
    /// The names in the policy in force that the node does not serve.
    pub doubts: Arc<Mutex<Vec<String>>>,
}

pub struct PolicyFile {
    path: PathBuf,
    first: Policy,
}

struct Keeper {
    access: Arc<Access>,
    /// The policy, and what it was last held against.
    in_force: Mutex<(Arc<Policy>, Inventory)>,
    doubts: Arc<Mutex<Vec<String>>>,
}

impl PolicyFile {
    /// A node does not start on a broken file: it has no old policy to keep.
    pub fn read(path: PathBuf) -> Result<Self> {
        Ok(Self {
            first: policy::read(&path)?,
            path,
        })
    }

    pub fn follow(self, access: Arc<Access>, upstreams: Arc<Upstreams>) -> Status {
        let servers = upstreams
            .status()
            .into_keys()
            .chain(upstreams.a2a_agents())
            .chain(upstreams.models());
        let keeper = Arc::new(Keeper {
            access,
            in_force: Mutex::new((self.first.into(), Inventory::of_servers(servers))),
            doubts: Arc::default(),
        });
        keeper.change(|_| {});
        tokio::spawn(keeper.clone().follow_servers(upstreams));
        let doubts = keeper.doubts.clone();
        let path = self.path.clone();
        let problem = watch::follow(
            "the policy's file",
            move || text_file::read(&path),
            move |text| {
                let parsed =
                    Policy::parse(&text).with_context(|| self.path.display().to_string())?;
                keeper.change(|(policy, _)| *policy = parsed.into());
                Ok(())
            },
        );
        Status { problem, doubts }
    }
}

impl Keeper {
    /// No policy decides a call before it has been reviewed.
    fn change(&self, edit: impl FnOnce(&mut (Arc<Policy>, Inventory))) {
        let mut in_force = self.in_force.lock();
        edit(&mut in_force);
        let (policy, inventory) = &*in_force;
        let doubts: Vec<String> = policy
            .review(inventory)
            .iter()
            .map(policy::describe)
            .collect();
        self.access.mandates.set_policy(policy.clone());
        let mut known = self.doubts.lock();
        for doubt in doubts.iter().filter(|doubt| !known.contains(doubt)) {
            tracing::error!(doubt, "the policy has a name that the node does not serve");
        }
        *known = doubts;
    }

    async fn follow_servers(self: Arc<Self>, upstreams: Arc<Upstreams>) {
        let mut reviewed = (None, Instant::now());
        loop {
            let policy = self.in_force.lock().0.clone();
            let servers = upstreams
                .status()
                .into_iter()
                .map(|(name, status)| (name, matches!(status, UpstreamStatus::Up)));
            let now = Some((
                policy.digest(),
                servers.collect::<Vec<_>>(),
                upstreams.a2a_agents(),
            ));
            if policy.has_names() && (now != reviewed.0 || reviewed.1.elapsed() > REVIEW_EVERY) {
                reviewed = (now, Instant::now());
                let found = upstreams.inventory().await;
                block_in_place(|| self.change(|(_, inventory)| *inventory = found));
            }
            sleep(SERVERS_POLL).await;
        }
    }
}
