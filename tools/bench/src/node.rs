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
    upstream::{self, Upstream},
};

/// The last rule reads the arguments, so no decision can be kept from one call for the next.
const POLICY: &str = r#"permit (principal, action, resource in Upstream::"echo");
@id("no-deletes")
forbid (principal, action, resource) when { resource.name like "delete_*" };
@id("no-passwords")
forbid (principal, action, resource) when { context.arguments has text && context.arguments.text like "*password*" };
"#;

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
    upstream: Upstream,
    earlier_peak_megabytes: f64,
}

impl<'a> Node<'a> {
    /// `options` are for `tenzro init`.
    pub async fn new(bench: &'a Bench, agents: u64, options: &[&str]) -> Result<Self> {
        Self::before(Upstream::Plain, bench, agents, options).await
    }

    pub async fn before(
        upstream: Upstream,
        bench: &'a Bench,
        agents: u64,
        options: &[&str],
    ) -> Result<Self> {
        let directory = bench.scratch()?;
        let address = process::free_address()?;
        let servers = json!({"mcpServers": {"echo": upstream.entry(bench)?}});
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

        raise_quota(&directory.path().join("data/genesis.json"))?;
        let client = client_of(address)?;

        let mut process = launch(bench, &directory)?;
        until_serving(&mut process, &client).await?;
        let root = Root::of(&directory.path().join("data"), client).await?;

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
            upstream,
            earlier_peak_megabytes: 0.0,
        })
    }

    pub async fn stop(&mut self) -> Result<()> {
        self.earlier_peak_megabytes = self.peak_megabytes();
        self.process.stop().await
    }

    pub async fn start(&mut self) -> Result<()> {
        self.process = launch(self.bench, &self.directory)?;
        until_serving(&mut self.process, &client_of(self.address)?).await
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
            process: self.process.id(),
            least_reply_bytes: self.upstream.reply_bytes(),
            work: Work::Call {
                tool: "echo",
                revision: Revision::Stateless,
                is_recorded: true,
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

pub async fn until_serving(process: &mut Process, client: &Client) -> Result<()> {
    let is_ready = async || {
        let info = client.call(&GetNodeInfo {}).await;
        info.is_ok_and(|info| info.recording)
    };
    process.until(is_ready).await
}

/// The benchmark's exports ask for more commits than are free by default, and the node would wait a minute.
fn raise_quota(genesis_file: &std::path::Path) -> Result<()> {
    let mut genesis: serde_json::Value = serde_json::from_slice(&fs::read(genesis_file)?)?;
    genesis["rules"]["free_per_minute"]["commits"] = 1200.into();
    Ok(fs::write(genesis_file, genesis.to_string())?)
}

fn launch(bench: &Bench, directory: &TempDir) -> Result<Process> {
    let mut command = tenzro(bench, directory);
    upstream::trust(bench, directory.path(), &mut command)?;
    Process::start(command.args(["node", "--config", "data/node.toml"]))
}

fn tenzro(bench: &Bench, directory: &TempDir) -> Command {
    let mut command = bench.command("tenzro");
    command.current_dir(directory).args(["--data-dir", "data"]);
    command
}
