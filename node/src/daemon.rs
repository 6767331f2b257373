//! `tenzro node`.

mod admin_log;
mod admission;
mod belonging;
mod checkpoints;
mod clock;
mod clock_check;
mod close_out;
mod company;
mod connections;
mod dev;
pub mod enrolment;
mod first_state;
mod halts;
mod health;
mod http;
mod last_commit;
mod listener;
mod logging;
mod metrics;
mod node;
mod policy_file;
mod protected;
mod reply;
mod reporting;
mod restored;
mod routing;
mod soundness;
mod submitter;
mod tls;
mod upkeep;
mod upstream_files;
mod watch;
mod wiring;
mod witnesses;

use std::{net::SocketAddr, path::PathBuf, sync::Arc};

use anyhow::{Context, Result};
use clap::{ArgGroup, Args};
pub use http::parse_origins;
pub use listener::max_connections;
pub use listener::serve as serve_connections;
pub use logging::start_logging;
use tenzro_cli::{
    data_dir::DataDir, globals::Globals, new_chain::ChainOptions, signals::stop_signal,
};
use tenzro_identity::Location;
pub use tls::load as load_tls;
use tokio::net::TcpListener;
pub use upstream_files::UpstreamFiles;

use crate::settings::{LogFormat, Records, Settings, socket_address};

#[derive(Args)]
#[command(group(ArgGroup::new("kind").required(true)))]
pub struct Options {
    /// Run one validator on a chain of its own, with records that anyone may read
    #[arg(long, group = "kind")]
    dev: bool,
    /// Run the node that `tenzro init` set up. The file's directory is the data directory, unless another is given
    #[arg(
        long,
        group = "kind",
        value_name = "FILE",
        conflicts_with = "new_chain"
    )]
    config: Option<PathBuf>,
    /// After a restore, vote as soon as the node is level with a peer. For a chain that cannot go on without it: it may then sign a second vote for the open height
    #[arg(long)]
    vote_now: bool,
    /// Start although this is lost or damaged. docs/guides/runbook.md says what each costs
    #[arg(long, value_name = "FILE")]
    accept_loss: Vec<soundness::Loss>,
    #[command(flatten)]
    node: NodeOptions,
    #[command(flatten)]
    chain: ChainOptions,
}

/// The settings that can also be given as flags.
#[derive(Args)]
pub struct NodeOptions {
    /// Where to serve JSON-RPC, MCP and A2A. Port 0 takes a free one [default: 127.0.0.1:8545]
    #[arg(long, value_name = "ADDR", value_parser = socket_address)]
    listen: Option<SocketAddr>,
    /// The MCP servers to stand in front of, as {"mcpServers": {...}}. It is read again whenever it changes
    #[arg(long, value_name = "FILE")]
    mcp_config: Option<PathBuf>,
    /// An A2A agent to stand in front of, at /a2a/NAME
    #[arg(long, value_name = "NAME=URL")]
    a2a: Vec<String>,
    /// The access policy, in Cedar. It is read again whenever it changes
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Where to post word of held calls, halts, changed pins and failed checks
    #[arg(long, value_name = "URL")]
    webhook: Option<String>,
    /// An OpenTelemetry collector that gets a span for each call, over HTTP
    #[arg(long, value_name = "URL")]
    otlp: Option<String>,
    /// A SIEM that gets each entry as an OCSF event
    #[arg(long, value_name = "URL")]
    siem: Option<String>,
    /// A witness that is to cosign the chain's blocks, with its key
    #[arg(long, num_args = 2, value_names = ["URL", "KEY"])]
    witness: Vec<String>,
    /// Where the node's identity key lives: software, none, tpm:TCTI or pkcs11:URI [default: software]
    // As text, since clap would print a value that it cannot parse, and this one may hold a PIN.
    #[arg(long)]
    identity: Option<String>,
    /// The certificates between this TPM's and its maker's root, in a PEM file
    #[arg(long, value_name = "FILE")]
    tpm_intermediate: Vec<PathBuf>,
    /// How often to write a checkpoint of each root into the data directory [default: 24h]
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    checkpoint_every: Option<std::time::Duration>,
    /// How often to hold the whole log against the chain [default: 6h]
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    verify_every: Option<std::time::Duration>,
    /// An RFC 3161 authority that timestamps each signed package
    #[arg(long, value_name = "URL")]
    timestamp_url: Option<String>,
    /// How the log output on standard error is written [default: text]
    #[arg(long)]
    log_format: Option<LogFormat>,
    /// A web page that may call the node from a browser, as https://app.example
    #[arg(long, value_name = "ORIGIN")]
    allow_origin: Vec<String>,
    /// An object store or a directory to keep an encrypted copy of the node in, as s3://BUCKET/PREFIX
    #[arg(long, value_name = "URL", requires = "replica_key")]
    replica: Option<String>,
    /// The key of that copy, from `tenzro db keygen`
    #[arg(long, value_name = "FILE")]
    replica_key: Option<PathBuf>,
    /// The store's credentials, as NAME=VALUE lines [default: those of the environment]
    #[arg(long, value_name = "FILE")]
    replica_credentials: Option<PathBuf>,
    /// The pool that the node is a member of. All members have the same replica
    #[arg(long, value_name = "NAME")]
    pool: Option<String>,
    /// Where the other members reach this one
    #[arg(long, value_name = "URL")]
    pool_url: Option<String>,
    /// With no identity, refuse calls instead of serving them unrecorded
    #[arg(long)]
    require_recording: bool,
}

impl Options {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        let (settings, data_dir) = self.settings(globals)?;
        start_logging(settings.log_format);
        let tls = settings.tls.clone().map(tls::Tls::follow).transpose()?;
        let upstreams = UpstreamFiles::new(&settings, &data_dir)?;
        // Before anything is created, so that a slip in the file costs nothing.
        upstreams.read()?;
        settings.check_sign_in()?;
        settings.providers()?;
        witnesses::listed(&settings)?;
        let receivers = reporting::Receivers::of(&settings)?;
        let plan = company::Plan::of(&settings)?;
        // The console's own pages come from the public URL.
        let origins = http::parse_origins(
            &[&settings.allowed_origins, settings.public_url.as_slice()].concat(),
        )?;
        let metrics = metrics::Metrics::install()?;
        let _lock = data_dir.lock()?;
        // What a backup or a check left behind would keep old tables on the disk.
        _ = std::fs::remove_dir_all(data_dir.snapshots());
        settings.link_files_into(&data_dir);
        let listener = TcpListener::bind(settings.listen).await;
        let listener = listener.with_context(|| {
            format!(
                "cannot listen on {}; pass another --listen",
                settings.listen
            )
        })?;
        let genesis = if self.dev {
            dev::genesis(&data_dir, &settings.identity, &self.chain)?
        } else {
            data_dir.genesis()?.with_context(|| {
                format!(
                    "there is no {}; save the chain's genesis there, or put it back from a backup",
                    data_dir.genesis_file().display()
                )
            })?
        };
        first_state::fetch(
            &data_dir,
            &genesis,
            settings
                .network
                .as_ref()
                .map_or(&[], |network| &network.state_from),
        )
        .await?;
        let store = Arc::new(soundness::open_store(&data_dir, &genesis)?);
        plan.share_keys(&data_dir).await?;
        soundness::check_keys(&data_dir, &settings, &store, &self.accept_loss)?;
        let damage = soundness::scrub(&data_dir, store.clone(), &self.accept_loss).await?;
        restored::catch_up(&data_dir, &settings, &store, self.vote_now).await?;
        let company = plan
            .start(&data_dir, &settings, &store, &self.accept_loss)
            .await?;
        let url = format!("{}://{}", settings.scheme(), listener.local_addr()?);
        let surroundings = wiring::Surroundings {
            url: &url,
            upstreams,
            company,
            receivers,
        };
        let (node, halt) =
            wiring::start(&data_dir, store, &settings, &self.accept_loss, surroundings).await?;
        soundness::note_keys(&data_dir, &settings, &node.store)?;
        let stop = stop_signal()?;
        let banner = node.banner(&url)?;
        tracing::info!(version = env!("CARGO_PKG_VERSION"), url, node = %node.did, height = node.store.tip().height.0, "the node has started");
        globals.print(&banner, &banner)?;
        let front = http::Front {
            listener,
            tls,
            origins,
            trusted_proxies: settings.trusted_proxies,
        };
        http::serve(front, node.clone(), metrics, async {
            tokio::select! {
                () = stop => Ok(()),
                cause = halt => Err(cause?.into()),
                damage = damage => Err(damage),
                cause = node.company.fenced() => Err(cause),
            }
        })
        .await
    }

    fn settings(&self, globals: &Globals) -> Result<(Settings, DataDir)> {
        let mut settings = self
            .config
            .as_deref()
            .map(Settings::read)
            .transpose()
            .context("correct the settings, or put them back from a backup")?
            .unwrap_or_default();
        if self.dev {
            settings.records = Records::Open;
        }
        self.node.apply(&mut settings)?;
        Ok((settings, globals.data_dir_beside(self.config.as_deref())?))
    }
}

impl NodeOptions {
    pub fn apply(&self, settings: &mut Settings) -> Result<()> {
        settings.listen = self.listen.unwrap_or(settings.listen);
        settings.checkpoint_every = self.checkpoint_every.unwrap_or(settings.checkpoint_every);
        settings.verify_every = self.verify_every.unwrap_or(settings.verify_every);
        anyhow::ensure!(
            settings
                .checkpoint_every
                .min(settings.verify_every)
                .as_secs()
                >= 1,
            "checkpoints and checks of the log come at most every second"
        );
        settings.timestamp_url = self.timestamp_url.clone().or(settings.timestamp_url.take());
        settings
            .allowed_origins
            .extend(self.allow_origin.iter().cloned());
        settings.log_format = self.log_format.unwrap_or(settings.log_format);
        settings.require_recording |= self.require_recording;
        if let Some(path) = &self.mcp_config {
            settings.mcp_config = Some(std::path::absolute(path)?);
        }
        for agent in &self.a2a {
            let (name, url) = agent.split_once('=').context("--a2a takes NAME=URL")?;
            settings.a2a.insert(name.into(), url.into());
        }
        if let Some(path) = &self.policy {
            settings.policy = Some(std::path::absolute(path)?);
        }
        settings.webhook = self.webhook.clone().or(settings.webhook.take());
        settings.otlp = self.otlp.clone().or(settings.otlp.take());
        settings.siem = self.siem.clone().or(settings.siem.take());
        for [url, key] in self.witness.as_chunks().0.iter().cloned() {
            settings
                .witnesses
                .push(crate::settings::Witness { url, key });
        }
        if let Some(identity) = &self.identity {
            settings.identity = identity.parse::<Location>()?;
        }
        if let Some(path) = &self.replica_credentials {
            settings.replica_credentials = Some(std::path::absolute(path)?);
        }
        if let Some(replica) = &self.replica {
            let is_url = replica.contains("://");
            settings.replica = Some(if is_url {
                replica.clone()
            } else {
                std::path::absolute(replica)?.display().to_string()
            });
        }
        if let Some(path) = &self.replica_key {
            settings.replica_key = Some(std::path::absolute(path)?);
        }
        if let Some(name) = &self.pool {
            settings.pool = Some(crate::settings::Pool {
                name: name.clone(),
                url: settings.pool.take().and_then(|pool| pool.url),
            });
        }
        if let Some(url) = &self.pool_url {
            settings
                .pool
                .as_mut()
                .context("--pool-url is for a member of a pool")?
                .url = Some(url.clone());
        }
        for path in &self.tpm_intermediate {
            settings.tpm_intermediates.push(std::path::absolute(path)?);
        }
        Ok(())
    }
}
