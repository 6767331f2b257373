//! `tenzro hooks`.

mod application;
mod event;
mod gateway;
mod session;
mod settings;

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Context, Result};
use clap::{Args, Subcommand};
use serde_json::json;
use tenzro_primitives::{Did, printable};
use tenzro_runtime::{CLIENT_UPSTREAM, Terms};

use self::{application::Application, event::Moment};
use crate::{agent::Create, data_dir::load_agent_key, globals::Globals, remote::Remote};

#[derive(Subcommand)]
pub enum Command {
    /// Add the hooks to a coding agent's settings
    Install {
        #[command(flatten)]
        place: Place,
        /// The agent that it acts as [default: one named after it, which is created if need be and may use all its tools]
        #[arg(long, value_name = "AGENT")]
        agent: Option<Did>,
        #[command(flatten)]
        gateways: Gateways,
    },
    /// Take them out again
    Uninstall(Place),
    /// What the hooks run
    #[command(hide = true)]
    Run {
        application: Application,
        moment: Moment,
        #[arg(long)]
        agent: Did,
        #[command(flatten)]
        gateways: Gateways,
    },
}

#[derive(Args)]
pub struct Place {
    application: Application,
    /// Only for the project in this directory, and not for all of yours
    #[arg(long)]
    project: bool,
    /// Edit this file instead
    #[arg(long, value_name = "FILE", conflicts_with = "project")]
    settings: Option<PathBuf>,
}

#[derive(Args)]
pub struct Gateways {
    /// An MCP server of its that leads to the node, and that is not in its usual files. The node records those calls already
    #[arg(long = "gateway", value_name = "NAME")]
    names: Vec<String>,
}

impl Command {
    pub async fn run(self, globals: &Globals) -> Result<ExitCode> {
        match self {
            Self::Install {
                place,
                agent,
                gateways,
            } => install(globals, &place, agent, &gateways.names).await?,
            Self::Uninstall(place) => {
                let file = place.file()?;
                let words = if settings::uninstall(&file)? {
                    "no longer has the hooks"
                } else {
                    "has no hooks of the node"
                };
                globals.print(
                    &json!({"settings": file}),
                    printable(&format!("{} {words}.", file.display())),
                )?
            }
            Self::Run {
                application,
                moment,
                agent,
                gateways,
            } => {
                return Ok(
                    event::handle(globals, application, moment, agent, &gateways.names).await,
                );
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl Place {
    fn file(&self) -> Result<PathBuf> {
        Ok(match &self.settings {
            Some(file) => std::path::absolute(file)?,
            None if self.project => std::path::absolute(self.application.project_settings())?,
            None => self
                .application
                .user_settings()
                .context("there is no home directory; pass --settings")?,
        })
    }
}

async fn install(
    globals: &Globals,
    place: &Place,
    agent: Option<Did>,
    gateways: &[String],
) -> Result<()> {
    let (application, file) = (place.application, place.file()?);
    let settings = settings::Settings::read(&file)?;
    let remote = Remote::connect(globals).await?;
    let agent = match agent {
        Some(agent) => agent,
        None => own_agent(globals, &remote, application).await?,
    };
    let data_dir = globals.data_dir()?;
    load_agent_key(&data_dir.agent_key(agent))?;
    if !remote.terms_of(agent).await?.may_reach(CLIENT_UPSTREAM) {
        eprintln!(
            "warning: the agent's Terms allow nothing under {CLIENT_UPSTREAM}/, so every tool will be refused"
        );
    }

    let program = std::env::current_exe()?.display().to_string();
    let mut options = vec![
        format!("--agent={agent}"),
        format!("--rpc={}", globals.url()),
        format!("--expect-node={}", remote.info.name()),
        format!(
            "--data-dir={}",
            std::path::absolute(data_dir.path())?.display()
        ),
    ];
    options.extend(gateways.iter().map(|name| format!("--gateway={name}")));
    settings.install(application, &program, &options)?;
    let done = printable(&format!(
        "{} has the hooks. {application} now acts as {agent}, and runs no tool while the node is down.",
        file.display()
    ));
    globals.print(
        &json!({"settings": file, "agent_did": agent}),
        done + application.last_step(),
    )
}

async fn own_agent(globals: &Globals, remote: &Remote, application: Application) -> Result<Did> {
    let agent = Terms::new(remote.root().await?.did(), application.to_string()).agent_did();
    if remote.terms(&[agent]).await? == [None] {
        Create::allowing(
            application.to_string(),
            vec![format!("{CLIENT_UPSTREAM}/*")],
        )
        .put(globals, remote)
        .await?;
    }
    Ok(agent)
}
