//! `tenzro upstream`.

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, Result, bail};
use axum::{Router, extract::RawQuery, routing::get};
use clap::{Args, Subcommand};
use reqwest::Url;
use serde_json::json;
use tenzro_cli::{globals::Globals, text_file, url::web_url};
use tenzro_mcp_gateway::{Login, LoginOptions};
use tenzro_primitives::printable;
use tokio::{net::TcpListener, sync::mpsc, time::timeout};

use crate::{daemon::UpstreamFiles, settings::Settings};

const PATIENCE: Duration = Duration::from_secs(600);

#[derive(Subcommand)]
pub enum Command {
    /// Sign the node in to an HTTP server with OAuth. A running node takes the login at once, and refreshes it
    Login {
        #[command(flatten)]
        server: Server,
        /// The id of a client that you have registered there [default: the node registers itself]
        #[arg(long, value_name = "ID")]
        client_id: Option<String>,
        /// The file with that client's secret, if it has one
        #[arg(long, value_name = "FILE", requires = "client_id")]
        client_secret_file: Option<PathBuf>,
        /// What to ask for [default: what the server names]
        #[arg(long)]
        scope: Vec<String>,
        /// The browser comes back to http://127.0.0.1:PORT/callback [default: a free one]
        #[arg(long)]
        port: Option<u16>,
    },
    /// Delete a login from this machine
    Logout(Server),
}

#[derive(Args)]
pub struct Server {
    /// The server's name in the MCP configuration, or its URL
    #[arg(value_name = "NAME")]
    server: String,
    /// The configuration that has the name [default: the one that the data directory's node runs with]
    #[arg(long, value_name = "FILE")]
    mcp_config: Option<PathBuf>,
}

impl Command {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        match self {
            Self::Login {
                server,
                client_id,
                client_secret_file,
                scope,
                port,
            } => {
                let mut options = LoginOptions::default();
                (options.client_id, options.scopes) = (client_id, scope);
                options.client_secret = client_secret_file
                    .as_deref()
                    .map(text_file::read)
                    .transpose()?
                    .map(|secret| secret.trim().into());
                let (login, file) = server.login(globals)?;
                globals.data_dir()?.create()?;
                sign_in(&login, options, port.unwrap_or(0)).await?;
                globals.print(
                    &json!({"file": file}),
                    "Signed in. Every agent that may call this server now does so as you.",
                )
            }
            Self::Logout(server) => {
                let (_, file) = server.login(globals)?;
                std::fs::remove_file(&file).context("there is no login to that server here")?;
                globals.print(
                    &json!({"file": file}),
                    "The login is deleted. To end it at the server too, revoke it there.",
                )
            }
        }
    }
}

impl Server {
    /// With its file.
    fn login(&self, globals: &Globals) -> Result<(Login, PathBuf)> {
        let (keys, url) = (globals.data_dir()?.keys(), self.url(globals)?);
        Ok((Login::new(&keys, &url), Login::file_in(&keys, &url)))
    }

    fn url(&self, globals: &Globals) -> Result<Url> {
        let data_dir = globals.data_dir()?;
        if self.server.contains("://") {
            return web_url(&self.server, "the server");
        }
        let file = data_dir.join("node.toml");
        let mut settings = file
            .exists()
            .then(|| Settings::read(&file))
            .transpose()?
            .unwrap_or_default();
        settings.mcp_config = self
            .mcp_config
            .clone()
            .or(data_dir.last_mcp_config().read_link().ok())
            .or(settings.mcp_config);
        let config = UpstreamFiles::new(&settings, &data_dir)?.read()?.config;
        let url = config.url_of(&self.server).with_context(|| {
            format!(
                "no HTTP server is named {:?}; pass the node's --mcp-config, or the server's URL",
                self.server
            )
        })?;
        Ok(url.clone())
    }
}

async fn sign_in(login: &Login, options: LoginOptions, port: u16) -> Result<()> {
    let listener = TcpListener::bind(("127.0.0.1", port))
        .await
        .context("cannot listen for the browser; pass another --port")?;
    let callback = format!("http://{}/callback", listener.local_addr()?);
    let pending = login.begin(&callback, options).await?;
    let (sender, mut queries) = mpsc::channel(1);
    let page = get(async move |RawQuery(query): RawQuery| {
        _ = sender.send(query.unwrap_or_default()).await;
        "You can close this page. The terminal says how it went.\n"
    });
    let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
    let server = tokio::spawn(
        axum::serve(listener, Router::new().route("/callback", page))
            .with_graceful_shutdown(async { _ = stopped.await })
            .into_future(),
    );
    eprintln!("Open this in your browser: {}", printable(pending.url()));
    let query = timeout(PATIENCE, queries.recv())
        .await
        .ok()
        .flatten()
        .context("the browser did not come back within ten minutes")?;
    drop(stop);
    _ = timeout(Duration::from_secs(1), server).await;
    let back = Url::parse(&format!("{callback}?{query}"))?;
    if let Some((_, cause)) = back.query_pairs().find(|(name, _)| name == "error") {
        bail!("the server did not grant the login: {cause}");
    }
    Ok(pending.finish(back.as_str()).await?)
}
