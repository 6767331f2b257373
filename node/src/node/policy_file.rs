//! Keeps the policy in force that of its file, and holds its names against what the node serves.

use std::{
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Result;
use parking_lot::Mutex;
use tenzro_access::{Access, Inventory, Policy};
use tenzro_mcp_gateway::{Gateway, UpstreamStatus};
use tokio::{task::block_in_place, time::sleep};

use crate::{policy, text_file};

const POLL: Duration = Duration::from_millis(500);
const SERVERS_POLL: Duration = Duration::from_millis(50);
/// A server can change its tools without a word.
const REVIEW_EVERY: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Status {
    /// Why the file is not in force, while it is not.
    pub problem: Option<String>,
    /// The names in the policy in force that the node does not serve.
    pub doubts: Vec<String>,
}

pub struct PolicyFile {
    path: PathBuf,
    first: Policy,
}

struct Keeper {
    access: Arc<Access>,
    /// The policy, and what it was last held against.
    in_force: Mutex<(Arc<Policy>, Inventory)>,
    status: Arc<Mutex<Status>>,
}

impl PolicyFile {
    /// A node does not start on a broken file: it has no old policy to keep.
    pub fn read(path: PathBuf) -> Result<Self> {
        Ok(Self {
            first: policy::read(&path)?,
            path,
        })
    }

    pub fn follow(self, access: Arc<Access>, gateway: Arc<Gateway>) -> Arc<Mutex<Status>> {
        let servers = gateway
            .upstream_status()
            .into_keys()
            .chain(gateway.a2a_agents());
        let keeper = Arc::new(Keeper {
            access,
            in_force: Mutex::new((self.first.into(), Inventory::of_servers(servers))),
            status: Arc::default(),
        });
        keeper.change(|_| {});
        tokio::spawn(keeper.clone().follow_file(self.path));
        tokio::spawn(keeper.clone().follow_servers(gateway));
        keeper.status.clone()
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
        self.access.set_policy(policy.clone());
        let mut status = self.status.lock();
        for doubt in doubts.iter().filter(|doubt| !status.doubts.contains(doubt)) {
            tracing::error!(doubt, "the policy has a name that the node does not serve");
        }
        status.doubts = doubts;
    }

    async fn follow_file(self: Arc<Self>, path: PathBuf) {
        let mut seen = None;
        let mut taken = None;
        loop {
            sleep(POLL).await;
            let text =
                block_in_place(|| text_file::read(&path)).map_err(|error| format!("{error:#}"));
            // A file that is half written could lack its last rules, so it has to stand still first.
            if seen.replace(text.clone()).as_ref() != Some(&text) || taken.as_ref() == Some(&text) {
                continue;
            }
            taken = Some(text.clone());
            let outcome = block_in_place(|| {
                let parsed = Policy::parse(&text?)
                    .map_err(|error| format!("{}: {error}", path.display()))?;
                self.change(|(policy, _)| *policy = parsed.into());
                Ok(())
            });
            self.status.lock().problem = outcome.err().inspect(|cause: &String| {
                tracing::error!(
                    cause,
                    "the policy's file is not taken, and the old policy stays in force"
                );
            });
        }
    }

    async fn follow_servers(self: Arc<Self>, gateway: Arc<Gateway>) {
        let mut reviewed = (None, Instant::now());
        loop {
            let policy = self.in_force.lock().0.clone();
            let servers = gateway
                .upstream_status()
                .into_iter()
                .map(|(name, status)| (name, matches!(status, UpstreamStatus::Up)));
            let now = Some((
                policy.digest(),
                servers.collect::<Vec<_>>(),
                gateway.a2a_agents(),
            ));
            if policy.has_names() && (now != reviewed.0 || reviewed.1.elapsed() > REVIEW_EVERY) {
                reviewed = (now, Instant::now());
                let found = gateway.inventory().await;
                block_in_place(|| self.change(|(_, inventory)| *inventory = found));
            }
            sleep(SERVERS_POLL).await;
        }
    }
}
