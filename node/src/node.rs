//! `tenzro node`.

mod banner;
mod clock;
mod dev;
mod http;
mod wiring;

use std::{
    io::IsTerminal,
    net::SocketAddr,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use tenzro_mcp_gateway::Config;
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};
use tracing_subscriber::EnvFilter;

use crate::{cli::Globals, text_file};
pub use banner::Banner;
use wiring::Node;

#[derive(Args)]
pub struct Options {
    /// Run one validator on a chain of its own, with records that anyone may read
    #[arg(long, required = true)]
    dev: bool,
    /// Where to serve JSON-RPC and MCP. Port 0 takes a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8545", value_parser = socket_address)]
    listen: SocketAddr,
    /// The MCP servers to stand in front of, as {"mcpServers": {...}}
    #[arg(long, value_name = "FILE")]
    mcp_config: Option<PathBuf>,
    /// How often a busy node commits. It is fixed at the first start [default: 1s]
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    epoch: Option<Duration>,
    /// Sign entries and votes with ML-DSA-65 as well. It is fixed at the first start
    #[arg(long)]
    hybrid: bool,
    /// Where the node's identity key lives
    #[arg(long, default_value = "software")]
    identity: Identity,
}

#[derive(Clone, Copy, ValueEnum)]
enum Identity {
    Software,
}

impl Options {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        start_logging();
        let upstreams = self
            .mcp_config
            .as_deref()
            .map(read_mcp_config)
            .transpose()?
            .unwrap_or_default();
        let data_dir = globals.data_dir()?;
        let _lock = data_dir.lock()?;
        let listener = TcpListener::bind(self.listen).await;
        let listener = listener
            .with_context(|| format!("cannot listen on {}; pass another --listen", self.listen))?;
        let genesis = dev::genesis(&data_dir, self.epoch, self.hybrid)?;
        let stop = stop_signal()?;
        let (node, halt) = Node::start(&data_dir, &genesis, upstreams).await?;
        let banner = Banner::new(&node, &data_dir, listener.local_addr()?);
        globals.print(&banner, &banner)?;
        tokio::select! {
            served = http::serve(listener, node.clone(), stop) => served,
            cause = halt => {
                node.gateway.stop().await;
                Err(cause?.into())
            }
        }
    }
}

pub fn read_mcp_config(path: &Path) -> Result<Config> {
    Config::parse(&text_file::read(path)?, &|name| std::env::var(name).ok())
        .with_context(|| path.display().to_string())
}

/// Resolves at SIGTERM or SIGINT.
pub fn stop_signal() -> Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (
        signal(SignalKind::terminate())?,
        signal(SignalKind::interrupt())?,
    );
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

fn socket_address(text: &str) -> Result<SocketAddr, String> {
    text.replace("localhost:", "127.0.0.1:")
        .parse()
        .map_err(|_| "write an IP address and a port, as in 127.0.0.1:8545".into())
}

/// `TENZRO_LOG` can raise the level, but not for the libraries that would log what a request holds.
fn start_logging() {
    let wanted = std::env::var("TENZRO_LOG").unwrap_or_else(|_| "warn,tenzro=info".into());
    tracing_subscriber::fmt()
        .with_env_filter(EnvFilter::new(format!(
            "{wanted},jsonrpsee=warn,hyper=warn,h2=warn,reqwest=warn,axum=warn"
        )))
        .with_ansi(std::io::stderr().is_terminal())
        .with_writer(std::io::stderr)
        .init();
}
