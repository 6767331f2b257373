//! `tenzro witness`.

use std::net::SocketAddr;

use anyhow::{Context, Result};
use clap::Args;
use serde_json::json;
use tenzro_cli::{data_dir::DataDir, globals::Globals, signals::stop_signal};
use tenzro_notes::NoteKey;
use tenzro_witness::WitnessServer;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::{
    daemon,
    settings::{LogFormat, socket_address},
};

#[derive(Args)]
pub struct Options {
    /// Where to listen. Port 0 takes a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7380", value_parser = socket_address)]
    listen: SocketAddr,
    /// The key of a log to cosign, as its `tenzro genesis anchor --log-key` prints it
    #[arg(long, required = true, num_args = 1.., value_name = "KEY", value_parser = NoteKey::of_log)]
    log: Vec<NoteKey>,
    /// The witness's name, such as witness.example.com. It is a part of its key, and is kept from the first start [default: one made from its key]
    #[arg(long)]
    name: Option<String>,
}

impl Options {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        daemon::start_logging(LogFormat::Text);
        let directory = DataDir::new(globals.data_dir()?.witness());
        let _lock = directory
            .try_lock()?
            .with_context(|| format!("another witness is running on {directory}"))?;
        let server = WitnessServer::open(directory.path(), self.name.as_deref(), self.log)?;
        let listener = TcpListener::bind(self.listen)
            .await
            .with_context(|| format!("cannot listen on {}; pass another --listen", self.listen))?;

        let stop = stop_signal()?;
        let (url, key) = (
            format!("http://{}", listener.local_addr()?),
            server.key().to_string(),
        );
        globals.print(&json!({"key": key, "url": url}), format!("The witness listens. A node that it is to cosign needs this in its node.toml:\n\nwitnesses = [{{url = \"{url}\", key = {}}}]", json!(key)))?;
        tokio::select! {
            () = stop => {}
            _ = daemon::serve_connections(listener, None, server.router(), CancellationToken::new()) => {}
        }
        Ok(())
    }
}
