//! The programs that are measured beside ours. Each module says how its peer is set up.

pub mod contextforge;
pub mod floor;
pub mod mcp_proxy;
pub mod obsigna;

use std::time::Duration;

use anyhow::Result;
use tempfile::TempDir;

use crate::{exchange::Target, load::Load, process::Process};

const TRIAL: Duration = Duration::from_millis(400);

pub struct Gateway {
    target: Target,
    /// Another way to call it, which may be faster.
    alternative: Option<Target>,
    process: Process,
    _directory: TempDir,
}

impl Gateway {
    /// In whichever way is faster with that many connections. `None` for a peer that is left out.
    pub async fn load(gateway: &Option<Self>, connections: usize) -> Result<Option<Load>> {
        let Some(gateway) = gateway else {
            return Ok(None);
        };
        let open = |target: &Target| {
            Load::open(
                Target {
                    process: gateway.process.id(),
                    ..target.clone()
                },
                connections,
            )
        };
        let mut load = open(&gateway.target).await?;
        if let Some(alternative) = &gateway.alternative {
            let mut other = open(alternative).await?;
            if other.rate(TRIAL).await? > load.rate(TRIAL).await? {
                load = other;
            }
        }
        Ok(Some(load))
    }
}
