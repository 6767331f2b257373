//! `tenzro init`.

use std::{net::SocketAddr, path::PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde_json::json;
use tenzro_cli::{
    data_dir::{DataDir, read_genesis},
    genesis::anchor_flags,
    globals::Globals,
    mcp_config::read_mcp_config,
    member::MemberFile,
    new_chain::{ChainOptions, real_chain_id},
};
use tenzro_consensus::Endpoint;
use tenzro_genesis::Genesis;
use tenzro_identity::Location;
use tenzro_primitives::{Did, printable};

use crate::{
    daemon::{NodeOptions, enrolment::expected_level},
    settings::{Network, Settings, socket_address},
};

#[derive(Args)]
pub struct Options {
    /// Make no chain: this node joins others, whose genesis is built or will be
    #[arg(long, conflicts_with_all = ["new_chain", "chain_id"])]
    join: bool,
    /// The genesis of the chain to join, if there is one already
    #[arg(long, value_name = "FILE", requires = "join")]
    genesis: Option<PathBuf>,
    /// Where to listen for other nodes [default: 127.0.0.1:26656, if there are any]
    #[arg(long, value_name = "ADDR", value_parser = socket_address)]
    p2p_listen: Option<SocketAddr>,
    /// Another node to connect to
    #[arg(long, value_name = "HOST:PORT")]
    peer: Vec<Endpoint>,
    /// Begin with the state of the node at this URL, checked against the genesis, and not with the first block
    #[arg(long, value_name = "URL", requires = "join")]
    state_from: Vec<String>,
    /// [default: a random one]
    #[arg(long, value_name = "N")]
    chain_id: Option<u32>,
    /// The operator's root, if its key is on another machine. `tenzro root key` there prints it [default: a new one, with its key here]
    #[arg(long, value_name = "DID")]
    root: Option<Did>,
    #[command(flatten)]
    node: NodeOptions,
    #[command(flatten)]
    chain: ChainOptions,
}

impl Options {
    /// The member file is written first and the settings last, so a run that fails can be told, and repeated.
    pub fn run(self, globals: &Globals) -> Result<()> {
        let data_dir = globals.data_dir()?;
        let mut settings = self.settings()?;
        let _lock = data_dir.lock()?;
        let member_file = data_dir.join("member.json");
        let has_genesis = data_dir.genesis_file().exists();
        let is_new = !data_dir.settings().exists()
            && !data_dir.database().exists()
            && (!has_genesis || member_file.exists());
        ensure!(
            is_new,
            "{data_dir} holds a node already; pass another --data-dir"
        );
        let member = MemberFile::create(&data_dir, &settings.identity, self.root)?;
        let member_text = serde_json::to_string_pretty(&member)? + "\n";
        let validator = member.keys.validator.validator_did();
        let root_did = member.keys.root_did;
        let identity = settings.open_identity(&data_dir)?;
        let genesis = match &self.genesis {
            Some(path) => Some(read_genesis(path)?),
            None if self.join => None,
            None => Some(
                self.chain
                    .genesis(real_chain_id(self.chain_id)?, &[member])?,
            ),
        };
        let founds_and_records = !self.join && settings.identity != Location::None;
        let level = genesis
            .as_ref()
            .filter(|_| founds_and_records)
            .map(|genesis| expected_level(&*identity, genesis))
            .transpose()?;
        tenzro_identity::replace_durably(&member_file, member_text.as_bytes())
            .with_context(|| format!("cannot write {}", member_file.display()))?;
        if let Some(genesis) = &genesis {
            if has_genesis {
                std::fs::remove_file(data_dir.genesis_file())?;
            }
            data_dir.write_genesis(genesis)?;
        }
        // It stays the operator once its key has moved to another machine.
        settings.operators.push(root_did);
        settings.create(&data_dir.settings())?;

        let anchor = genesis.as_ref().map(Genesis::anchor);
        let mut lines = vec![
            format!("Node       {}", identity.did()),
            format!("Validator  {validator}"),
            format!("Root       {root_did}"),
        ];
        lines.extend(level.map(|level| format!("Identity   {}", level.meaning())));
        lines.extend(
            anchor
                .as_ref()
                .map(|anchor| format!("Anchor     {}", anchor_flags(anchor))),
        );
        lines.extend(
            self.next_steps(&data_dir)
                .iter()
                .map(|step| format!("\n{}", printable(step))),
        );
        let config = data_dir.settings();
        globals.print(
            &json!({"config": config, "node": identity.did(), "identity": level, "validator": validator, "root_did": root_did, "anchor": anchor}),
            lines.join("\n"),
        )
    }

    fn settings(&self) -> Result<Settings> {
        let mut settings = Settings::default();
        self.node.apply(&mut settings)?;
        // The file may need variables that only the running node will have.
        if let Some(Err(error)) = settings.mcp_config.as_deref().map(read_mcp_config) {
            eprintln!("warning: {}", printable(&format!("{error:#}")));
        }
        if self.join || self.p2p_listen.is_some() || !self.peer.is_empty() {
            settings.network = Some(Network {
                listen: self.p2p_listen.unwrap_or(Network::default().listen),
                peers: self.peer.clone(),
                state_from: self.state_from.clone(),
                allow_strangers: false,
            });
        }
        Ok(settings)
    }

    fn next_steps(&self, data_dir: &DataDir) -> Vec<String> {
        let start = format!("tenzro node --config {}", data_dir.settings().display());
        let member = data_dir.join("member.json").display().to_string();
        match (self.join, &self.genesis) {
            (false, _) => vec![format!(
                "Back up {}, and give the anchor to your auditors. Start with: {start}",
                data_dir.keys().display()
            )],
            (true, Some(_)) => vec![
                format!("Start with: {start}"),
                format!("The validators then enrol this node. To vote as well, send them {member}"),
            ],
            (true, None) => vec![
                format!("Send {member} to whoever builds the genesis. It holds no secret."),
                format!(
                    "Save their genesis as {}, and start with: {start}",
                    data_dir.genesis_file().display()
                ),
            ],
        }
    }
}
