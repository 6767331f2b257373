//! mcp-proxy 0.6.0, a gateway in Rust that signs and stores nothing.
//!
//! It is built as its makers release it, but without optional features, and runs with no sign-in, no middleware, no audit log and only errors logged.
//! It is called in 2026-07-28 or in sessions of 2025-11-25, whichever a trial finds faster.

use std::fs;

use anyhow::Result;
use tokio::net::TcpStream;

use super::Gateway;
use crate::{
    bench::Bench,
    exchange::{Revision, Target},
    process::{self, Process},
};

pub async fn start(bench: &Bench) -> Result<Option<Gateway>> {
    let Some(mut command) = bench.peer("mcp-proxy-0.6.0/bin/mcp-proxy")? else {
        return Ok(None);
    };
    let directory = bench.scratch()?;
    let address = process::free_address()?;
    let host = address.ip();
    let port = address.port();
    let echo = bench.echo;
    let settings = format!(
        r#"
        proxy = {{ name = "bench", listen = {{ host = "{host}", port = {port} }} }}
        backends = [{{ name = "echo", transport = "http", url = "http://{echo}/mcp" }}]
        observability = {{ audit = false, log_level = "error" }}
        "#
    );
    fs::write(directory.path().join("proxy.toml"), settings)?;
    command
        .current_dir(&directory)
        .args(["--config", "proxy.toml"]);
    let mut process = Process::start(&mut command)?;
    process
        .until(async || TcpStream::connect(address).await.is_ok())
        .await?;
    let target = |revision| Target::open(address, "/", "echo/echo", revision);
    Ok(Some(Gateway {
        target: target(Revision::Stateless),
        alternative: Some(target(Revision::Sessions)),
        _process: process,
        _directory: directory,
    }))
}
