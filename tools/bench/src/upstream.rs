//! How a gateway reaches the echo server.

use std::{env, fs, path::Path};

use anyhow::Result;
use serde_json::{Value, json};
use tokio::process::Command;

use crate::{bench::Bench, echo};

const CERTIFICATE_FILE: &str = "upstream.pem";

#[derive(Clone, Copy, PartialEq)]
pub enum Upstream {
    Plain,
    Stdio,
    Large,
    Streamed,
    Tls,
}

impl Upstream {
    /// Its entry in a gateway's settings. Both gateways use these names.
    pub fn entry(self, bench: &Bench) -> Result<Value> {
        let plain = |path: &str| json!({"url": format!("http://{}{path}", bench.echo)});
        Ok(match self {
            Self::Plain => plain("/mcp"),
            Self::Large => plain(echo::LARGE_PATH),
            Self::Streamed => plain(echo::STREAMED_PATH),
            Self::Tls => json!({"url": format!("https://{}/mcp", bench.tls_echo)}),
            Self::Stdio => json!({"command": env::current_exe()?, "args": ["--play", "echo"]}),
        })
    }

    /// The least size of a reply.
    pub fn reply_bytes(self) -> usize {
        if self == Self::Large {
            echo::LARGE_BYTES
        } else {
            0
        }
    }
}

/// Has a gateway trust the echo server's certificate.
pub fn trust(bench: &Bench, directory: &Path, gateway: &mut Command) -> Result<()> {
    let file = directory.join(CERTIFICATE_FILE);
    fs::write(&file, &bench.echo_certificate)?;
    gateway.env("SSL_CERT_FILE", file);
    Ok(())
}
