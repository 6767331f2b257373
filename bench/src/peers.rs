//! The programs that are measured beside ours. Each module says how its peer is set up.

pub mod contextforge;
pub mod mcp_proxy;
pub mod obsigna;

use anyhow::Result;
use tempfile::TempDir;

use crate::{exchange::Target, load::Load, process::Process};

pub struct Gateway {
    target: Target,
    _process: Process,
    _directory: TempDir,
}

impl Gateway {
    pub async fn load(gateway: &Option<Self>, connections: usize) -> Result<Option<Load>> {
        match gateway {
            Some(gateway) => Load::open(gateway.target.clone(), connections)
                .await
                .map(Some),
            None => Ok(None),
        }
    }
}
