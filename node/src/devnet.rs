//! `tenzro devnet`: a network on one machine. Each node is a process with a directory of its own.

use std::{fs, net::SocketAddr, path::PathBuf, process::Stdio, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use futures::future::join_all;
use serde_json::json;
use tenzro_cli::{
    data_dir::DataDir,
    globals::Globals,
    mcp_config::read_mcp_config,
    member::MemberFile,
    new_chain::ChainOptions,
    signals::{stop_signal, terminate},
};
use tenzro_genesis::DEV_CHAIN_ID;
use tenzro_identity::{Location, SoftwareKey};
use tenzro_rpc::{Client, methods::GetNodeInfo};
use tokio::process::{Child, Command};

use crate::settings::{Network, Records, Settings};

const MAX_NODES: u16 = 32;
const START_TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Args)]
pub struct Options {
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=i64::from(MAX_NODES)))]
    validators: u16,
    /// How many more nodes serve and record, and do not vote
    #[arg(long, value_name = "N", default_value = "0", value_parser = clap::value_parser!(u16).range(0..=i64::from(MAX_NODES)))]
    gateways: u16,
    /// The first node's port. Each node takes two ports from here on: first all for RPC, then all for peers
    #[arg(long, value_name = "P", default_value = "8545", value_parser = clap::value_parser!(u16).range(1..65000))]
    base_port: u16,
    /// The MCP servers that each node stands in front of
    #[arg(long, value_name = "FILE")]
    mcp_config: Option<PathBuf>,
    #[command(flatten)]
    chain: ChainOptions,
}

struct Member {
    rpc: String,
    data_dir: DataDir,
    process: Child,
}

impl Options {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        self.mcp_config
            .as_deref()
            .map(read_mcp_config)
            .transpose()?;
        let mut home = globals.data_dir()?;
        if globals.data_dir.is_none() {
            home = DataDir::new(home.join("devnet"));
        }
        let _lock = home.lock()?;
        let directories = self.prepare(&home)?;
        let mut stop = std::pin::pin!(stop_signal()?);
        let mut members = (0..)
            .zip(directories)
            .map(|(index, data_dir)| self.spawn(index, data_dir))
            .collect::<Result<Vec<_>>>()?;
        let outcome = tokio::select! {
            outcome = supervise(globals, &mut members) => outcome,
            () = &mut stop => Ok(()),
        };
        join_all(
            members
                .iter_mut()
                .map(|member| terminate(&mut member.process)),
        )
        .await;
        outcome
    }

    fn nodes(&self) -> u16 {
        self.validators + self.gateways
    }

    fn address(&self, offset: u16) -> SocketAddr {
        ([127, 0, 0, 1], self.base_port + offset).into()
    }

    /// Makes the chain, or takes up the one that is there.
    fn prepare(&self, home: &DataDir) -> Result<Vec<DataDir>> {
        let directories: Vec<_> = (0..self.nodes())
            .map(|index| DataDir::new(home.join(&format!("node-{index}"))))
            .collect();
        let genesis = match home.genesis()? {
            Some(genesis) => genesis,
            None => self.create(home, &directories)?,
        };
        let is_same = (
            genesis.chain_id,
            genesis.committee.members.len(),
            genesis.nodes.len(),
        ) == (DEV_CHAIN_ID, self.validators.into(), directories.len());
        ensure!(
            is_same
                && directories
                    .iter()
                    .all(|directory| directory.keys().exists()),
            "{home} holds another chain; pass another --data-dir"
        );
        for (index, directory) in (0..).zip(&directories) {
            if directory.genesis()?.is_none() {
                directory.write_genesis(&genesis)?;
            }
            // Each start has its own ports and servers.
            _ = fs::remove_file(directory.settings());
            let mut settings = self.settings(index)?;
            // The other nodes are there too.
            settings.hide_from_servers = vec![std::path::absolute(home.path())?];
            settings.create(&directory.settings())?;
        }
        Ok(directories)
    }

    /// All nodes share one root, whose key is in `home` too.
    fn create(&self, home: &DataDir, directories: &[DataDir]) -> Result<tenzro_genesis::Genesis> {
        SoftwareKey::load_or_create(&home.root_key())?;
        let mut members = Vec::new();
        for directory in directories {
            directory.create()?;
            fs::copy(home.root_key(), directory.root_key())?;
            members.push(MemberFile::create(directory, &Location::Software, None)?);
        }
        let mut genesis = self.chain.genesis(DEV_CHAIN_ID, &members)?;
        ensure!(
            genesis.nodes.len() == members.len(),
            "a dev network's nodes have software identities, so that level must be allowed"
        );
        genesis.committee.members.truncate(self.validators.into());
        home.write_genesis(&genesis)?;
        Ok(genesis)
    }

    fn settings(&self, index: u16) -> Result<Settings> {
        let others = (0..self.nodes()).filter(|other| *other != index);
        let peers = others
            .map(|other| self.address(self.nodes() + other).to_string().parse())
            .collect::<Result<_, _>>()?;
        let mut settings = Settings::default();
        (settings.listen, settings.records) = (self.address(index), Records::Open);
        settings.mcp_config = self
            .mcp_config
            .as_deref()
            .map(std::path::absolute)
            .transpose()?;
        settings.network = Some(Network {
            listen: self.address(self.nodes() + index),
            peers,
            ..Network::default()
        });
        Ok(settings)
    }

    fn spawn(&self, index: u16, data_dir: DataDir) -> Result<Member> {
        let log = fs::File::options()
            .create(true)
            .append(true)
            .open(data_dir.join("node.log"))?;
        let mut command = Command::new(std::env::current_exe()?);
        command
            .args(["node", "--config"])
            .arg(data_dir.settings())
            .env_remove("TENZRO_DATA_DIR");
        let process = command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(log)
            .kill_on_drop(true)
            .spawn()?;
        Ok(Member {
            rpc: format!("http://{}", self.address(index)),
            data_dir,
            process,
        })
    }
}

/// Prints the nodes once they record, and then lasts as long as any of them.
async fn supervise(globals: &Globals, members: &mut [Member]) -> Result<()> {
    eprintln!(
        "Starting {} nodes. Each writes node.log in its directory.",
        members.len()
    );
    let ready = futures::future::try_join_all(members.iter_mut().map(Member::ready));
    tokio::time::timeout(START_TIMEOUT, ready)
        .await
        .context("the network made no blocks")??;
    let nodes: Vec<_> = members.iter().map(|member| json!({"rpc": member.rpc, "pid": member.process.id(), "data_dir": member.data_dir.to_string()})).collect();
    let network = json!({"nodes": nodes});
    globals.print(&network, &network)?;
    join_all(members.iter_mut().map(async |member| {
        _ = member.process.wait().await;
        eprintln!(
            "The node at {} has ended. To start it again: tenzro node --config {}",
            member.rpc,
            member.data_dir.settings().display()
        );
    }))
    .await;
    bail!("every node has ended")
}

impl Member {
    async fn ready(&mut self) -> Result<()> {
        let client = Client::new(&self.rpc)?;
        let anchor = self.data_dir.genesis()?.map(|genesis| genesis.anchor());
        while !client
            .call(&GetNodeInfo {})
            .await
            .is_ok_and(|info| info.recording && Some(info.anchor) == anchor)
        {
            if self.process.try_wait()?.is_some() {
                let log = fs::read_to_string(self.data_dir.join("node.log"))?;
                bail!(
                    "the node in {} did not start: {}",
                    self.data_dir,
                    log.lines().last().unwrap_or_default()
                );
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        Ok(())
    }
}
