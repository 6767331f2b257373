//! A node as `tenzro init` makes it, in front of the echo server, with tokens, Terms and a policy.

use std::{cell::Cell, fs, net::SocketAddr, path::PathBuf, rc::Rc};

use anyhow::Result;
use serde_json::json;
use tempfile::TempDir;
use tenzro_requests::Right;
use tenzro_rpc::{
    Client,
    methods::{GetNodeInfo, PrepareExport},
};
use tokio::process::Command;

use crate::{
    bench::Bench,
    exchange::{Revision, Target, Work},
    process::{self, Process},
    root::{Agent, Root},
};

/// The last rule reads the arguments, so no decision can be kept from one call for the next.
const POLICY: &str = r#"permit (principal, action, resource in Upstream::"echo");
@id("no-deletes")
forbid (principal, action, resource) when { resource.name like "delete_*" };
@id("no-passwords")
forbid (principal, action, resource) when { context.arguments has text && context.arguments.text like "*password*" };
"#;

pub const NO_IDENTITY: &[&str] = &["--identity", "none"];

pub struct Node<'a> {
    // Before the directory, so that it ends first.
    process: Process,
    directory: TempDir,
    pub bench: &'a Bench,
    pub address: SocketAddr,
    pub root: Root,
    pub agents: Vec<Agent>,
    pub answered_calls: Rc<Cell<u64>>,
    pub first_agents_calls: Rc<Cell<u64>>,
    pub answered_appends: Rc<Cell<u64>>,
    is_recording: bool,
    earlier_peak_megabytes: f64,
}

impl<'a> Node<'a> {
    /// `options` are for `tenzro init`.
    pub async fn new(bench: &'a Bench, agents: u64, options: &[&str]) -> Result<Self> {
        let directory = bench.scratch()?;
        let address = process::free_address()?;
        let servers =
            json!({"mcpServers": {"echo": {"url": format!("http://{}/mcp", bench.echo)}}});
        fs::write(directory.path().join("mcp.json"), servers.to_string())?;
        fs::write(directory.path().join("policy.cedar"), POLICY)?;
        let mut init = tenzro(bench, &directory);
        init.args([
            "init",
            "--mcp-config",
            "mcp.json",
            "--policy",
            "policy.cedar",
        ]);
        process::run(init.args(["--listen", &address.to_string()]).args(options)).await?;

        let client = client_of(address)?;
        let is_recording = options != NO_IDENTITY;
        let mut process = launch(bench, &directory)?;
        until_serving(&mut process, &client, is_recording).await?;
        let root = Root::of(&directory.path().join("data"), client).await?;
        root.fund_node().await?;
        Ok(Self {
            process,
            directory,
            bench,
            address,
            agents: root.agents(agents).await?,
            root,
            answered_calls: Rc::default(),
            first_agents_calls: Rc::default(),
            answered_appends: Rc::default(),
            is_recording,
            earlier_peak_megabytes: 0.0,
        })
    }

    pub async fn stop(&mut self) -> Result<()> {
        self.earlier_peak_megabytes = self.peak_megabytes();
        self.process.stop().await
    }

    pub async fn start(&mut self) -> Result<()> {
        self.process = launch(self.bench, &self.directory)?;
        until_serving(
            &mut self.process,
            &client_of(self.address)?,
            self.is_recording,
        )
        .await
    }

    /// Returns once all that the node holds is on chain.
    pub async fn commit(&self) -> Result<()> {
        let request = PrepareExport::new(self.root.did());
        self.root.client(Right::Read)?.call(&request).await?;
        Ok(())
    }

    /// Over all of its starts.
    pub fn peak_megabytes(&self) -> f64 {
        let current = self.process.peak_megabytes().unwrap_or_default();
        current.max(self.earlier_peak_megabytes)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// `tenzro`, as the node's operator runs it.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = tenzro(self.bench, &self.directory);
        command.args(["--json", "--rpc", &format!("http://{}", self.address)]);
        command.args(arguments);
        command
    }

    pub fn calls(&self) -> Target {
        self.calls_by_first(self.agents.len())
    }

    pub fn calls_by_first(&self, agents: usize) -> Target {
        let agents = &self.agents[..agents];
        Target {
            address: self.address,
            path: "/mcp",
            work: Work::Call {
                tool: "echo",
                revision: Revision::Stateless,
                is_recorded: self.is_recording,
            },
            tokens: agents.iter().map(|agent| agent.token.clone()).collect(),
            answered: self.answered_calls.clone(),
            answered_first: self.first_agents_calls.clone(),
        }
    }

    pub fn appends(&self) -> Target {
        Target {
            path: "/",
            work: Work::Append,
            answered: self.answered_appends.clone(),
            answered_first: Rc::default(),
            ..self.calls()
        }
    }
}

pub fn client_of(address: SocketAddr) -> Result<Client> {
    Ok(Client::new(&format!("http://{address}"))?)
}

pub async fn until_serving(
    process: &mut Process,
    client: &Client,
    is_recording: bool,
) -> Result<()> {
    let is_ready = async || {
        let info = client.call(&GetNodeInfo {}).await;
        info.is_ok_and(|info| info.recording == is_recording)
    };
    process.until(is_ready).await
}

fn launch(bench: &Bench, directory: &TempDir) -> Result<Process> {
    Process::start(tenzro(bench, directory).args(["node", "--config", "data/node.toml"]))
}

fn tenzro(bench: &Bench, directory: &TempDir) -> Command {
    let mut command = bench.command("tenzro");
    command.current_dir(directory).args(["--data-dir", "data"]);
    command
}
