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
    upstream::{self, Upstream},
};

pub async fn start(bench: &Bench, upstream: Upstream) -> Result<Option<Gateway>> {
    let Some(mut command) = bench.peer("mcp-proxy-0.6.0/bin/mcp-proxy")? else {
        return Ok(None);
    };
    let directory = bench.scratch()?;
    let address = process::free_address()?;
    let host = address.ip();
    let port = address.port();
    let entry = upstream.entry(bench)?;
    let backend = match upstream {
        Upstream::Stdio => format!(
            r#"transport = "stdio", command = {}, args = {}"#,
            entry["command"], entry["args"]
        ),
        _ => format!(r#"transport = "http", url = {}"#, entry["url"]),
    };
    upstream::trust(bench, directory.path(), &mut command)?;
    let settings = format!(
        r#"
        proxy = {{ name = "bench", listen = {{ host = "{host}", port = {port} }} }}
        backends = [{{ name = "echo", {backend} }}]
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
    let target = |revision| Target {
        least_reply_bytes: upstream.reply_bytes(),
        ..Target::open(address, "/", "echo/echo", revision)
    };
    Ok(Some(Gateway {
        target: target(Revision::Stateless),
        alternative: Some(target(Revision::Sessions)),
        process,
        _directory: directory,
    }))
}
