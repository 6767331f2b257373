//! What all upstreams of a node share: its logins, who listens, its sandbox, and the room for processes.

use std::{
    collections::HashMap,
    path::PathBuf,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use reqwest::Url;
use sysinfo::System;
use tenzro_access::{Access, PersonId, Seat};
use tenzro_sandbox::Sandbox;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::{
    config::MAX_PROCESSES,
    login::Login,
    protocol::backchannel::Backchannel,
    wire::{error::UpstreamError, message::Note},
};

const MIN_FREE_MEMORY_BYTES: u64 = 256 << 20;

/// The agents' open streams, on which they hear what a server says between their calls.
pub(crate) trait Audience: Send + Sync {
    /// With no upstream it concerns all of them, and with no owner all agents.
    fn publish(&self, upstream: Option<&str>, owner: Option<Seat>, note: &Note);
    /// That of the agent's latest stream that can be asked for roots.
    fn backchannel_of(&self, seat: Seat, upstream: &str) -> Option<Arc<Backchannel>>;
    /// Whether the agent has a stream open on which it would hear of this upstream.
    fn hears(&self, seat: Seat, upstream: &str) -> bool;
}

pub(crate) struct Host {
    /// The directory that has the operator's logins to servers.
    pub(super) logins: PathBuf,
    pub(super) access: Arc<Access>,
    /// One for each person and URL, since two would spend one refresh token twice.
    personal_logins: Mutex<HashMap<(PersonId, Url), Weak<Login>>>,
    pub(super) audience: Arc<dyn Audience>,
    pub(super) sandbox: Arc<Sandbox>,
    processes: Arc<Semaphore>,
}

impl Host {
    pub(crate) fn new(
        logins: PathBuf,
        access: Arc<Access>,
        audience: Arc<dyn Audience>,
        sandbox: Arc<Sandbox>,
    ) -> Arc<Self> {
        Arc::new(Self {
            logins,
            access,
            personal_logins: Mutex::default(),
            audience,
            sandbox,
            processes: Arc::new(Semaphore::new(MAX_PROCESSES)),
        })
    }

    pub(super) fn login_of(&self, person: PersonId, url: &Url) -> Arc<Login> {
        let key = (person, url.clone());
        let mut logins = self.personal_logins.lock();
        logins.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            let login = Arc::new(Login::of_person(self.access.people.clone(), person, url));
            logins.retain(|_, other| other.strong_count() > 0);
            logins.insert(key, Arc::downgrade(&login));
            login
        })
    }

    /// A server's first process is worth trying with any memory.
    pub(super) fn room_for_process(
        &self,
        is_first: bool,
    ) -> Result<OwnedSemaphorePermit, UpstreamError> {
        let full = |cause: String| {
            UpstreamError::NotSent(format!(
                "the node has no room for another process of it: {cause}"
            ))
        };
        if !is_first && free_memory_bytes() < MIN_FREE_MEMORY_BYTES {
            return Err(full(format!(
                "under {} MiB of memory are free",
                MIN_FREE_MEMORY_BYTES >> 20
            )));
        }
        let place = self.processes.clone().try_acquire_owned();
        place.map_err(|_| full(format!("its servers have {MAX_PROCESSES}")))
    }
}

/// Of the machine, or of the container if that has less.
fn free_memory_bytes() -> u64 {
    let mut system = System::new();
    system.refresh_memory();
    let of_container = system
        .cgroup_limits()
        .map(|limits| limits.total_memory.saturating_sub(limits.rss));
    system
        .available_memory()
        .min(of_container.unwrap_or(u64::MAX))
}
