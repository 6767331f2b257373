//! What all upstreams of a node share: its logins, its listeners, its sandbox, and the room for processes.

use std::{path::PathBuf, sync::Arc};

use sysinfo::System;
use tenzro_sandbox::Sandbox;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::UpstreamError;
use crate::listeners::Listeners;

/// Of all servers together.
pub(crate) const MAX_PROCESSES: usize = 1024;
const MIN_FREE_MEMORY_BYTES: u64 = 256 << 20;

pub(crate) struct Host {
    /// The directory that has the operator's logins to servers.
    pub(super) logins: PathBuf,
    pub(super) listeners: Arc<Listeners>,
    pub(super) sandbox: Arc<Sandbox>,
    processes: Arc<Semaphore>,
}

impl Host {
    pub(crate) fn new(
        logins: PathBuf,
        listeners: Arc<Listeners>,
        sandbox: Arc<Sandbox>,
    ) -> Arc<Self> {
        Arc::new(Self {
            logins,
            listeners,
            sandbox,
            processes: Arc::new(Semaphore::new(MAX_PROCESSES)),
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
