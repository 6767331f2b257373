//! ContextForge 1.1.0, IBM's gateway in Python. `peers/contextforge_driver.py` has its settings.
//!
//! It runs a worker on each core, with uvloop and httptools, on SQLite. Sign-in, rate limits, metrics, logs and the
//! middleware that can be switched off are off. Callers hold sessions of 2025-11-25, since without one it connects to
//! the upstream anew for each call.

use std::fs;

use anyhow::Result;

use super::Gateway;
use crate::{
    bench::Bench,
    exchange::{Revision, Target},
    process::{self, Process},
};

const DRIVER: &str = include_str!("../../peers/contextforge_driver.py");

pub async fn start(bench: &Bench) -> Result<Option<Gateway>> {
    let Some(mut command) = bench.peer("contextforge-1.1.0/bin/python")? else {
        return Ok(None);
    };
    let directory = bench.scratch()?;
    let address = process::free_address()?;
    fs::write(directory.path().join("driver.py"), DRIVER)?;
    let upstream = format!("http://{}/mcp", bench.echo);
    command.current_dir(&directory);
    command.args(["driver.py", &address.port().to_string(), &upstream]);
    let mut process = Process::start(&mut command)?;
    process
        .until(async || directory.path().join("ready").exists())
        .await?;
    Ok(Some(Gateway {
        target: Target::open(address, "/mcp/", "echo-echo", Revision::Sessions),
        alternative: None,
        process,
        _directory: directory,
    }))
}
