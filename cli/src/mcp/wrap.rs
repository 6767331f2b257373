//! `tenzro mcp wrap`: moves a desktop client's servers behind the node.
//!
//! The client's file changes last, and only for the servers that the node has got to run.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use clap::Args;
use indicatif::ProgressBar;
use serde_json::{Map, Value, json};
use tenzro_mcp_gateway::{ClientFile, Config, Listed, UpstreamStatus};
use tenzro_primitives::{Digest, printable};
use tenzro_runtime::Terms;

use super::{
    client_file,
    wrapping::{Record, VERSION, Wrapping},
};
use crate::{agent, globals::Globals, health::Health, mcp_config::Machine, remote::Remote};

const RELOAD_TIMEOUT: Duration = Duration::from_secs(10);
const START_TIMEOUT: Duration = Duration::from_secs(130);
const POLL: Duration = Duration::from_millis(100);

#[derive(Args)]
pub struct Options {
    /// The client's file, such as .mcp.json or config.toml
    config: PathBuf,
    /// The agent that the client is to be. One that you name and that exists keeps its Terms [default: desktop-ID]
    #[arg(long)]
    name: Option<String>,
    /// Have the client keep each call's receipt and payloads in this directory
    #[arg(long, value_name = "DIR")]
    keep: Option<PathBuf>,
}

/// The servers that stay with the client, and why.
type Left = BTreeMap<String, String>;

impl Options {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        let wrapping = Wrapping::of(&self.config, &globals.data_dir()?)?;
        let file = client_file::read(&wrapping.config, &wrapping.clients_path)?;
        let remote = Remote::connect(globals).await?;
        ensure!(
            globals
                .data_dir()?
                .last_mcp_config()
                .canonicalize()
                .ok()
                .as_ref()
                != Some(&wrapping.config),
            "that is the node's own configuration; pass a client's"
        );
        wrapping.begin()?;
        let (record, left) = match self.wrap(globals, &remote, &wrapping, &file).await {
            Ok(outcome) => outcome,
            Err(error) => return wrapping.end().and(Err(error.context("nothing is wrapped"))),
        };
        let mut lines = vec![format!("The client is the agent {}.", record.agent_did)];
        lines.extend(
            record
                .names
                .iter()
                .map(|(upstream, name)| format!("  wrapped      {name}, as {upstream}")),
        );
        lines.extend(
            left.iter()
                .map(|(name, why)| format!("  NOT wrapped  {name}: {why}")),
        );
        lines.push(format!(
            "The backup is {}. Restart the client, and keep the node running.",
            wrapping.backup.display()
        ));
        globals.print(
            &json!({"agent_did": record.agent_did, "wrapped": record.names, "left": left, "backup": wrapping.backup}),
            lines.iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n"),
        )
    }

    async fn wrap(
        &self,
        globals: &Globals,
        remote: &Remote,
        wrapping: &Wrapping,
        file: &ClientFile,
    ) -> Result<(Record, Left)> {
        let name = self
            .name
            .clone()
            .unwrap_or_else(|| format!("desktop-{}", wrapping.id));
        let agent_did = Terms::new(remote.root().await?.did(), name.clone()).agent_did();
        let mut record = Record {
            version: VERSION,
            agent_did,
            written: None,
            servers: Map::new(),
            names: BTreeMap::new(),
        };
        let mut taken = Health::of(&remote.client)
            .await?
            .upstreams
            .into_keys()
            .collect::<Vec<_>>();
        let mut left = Left::new();
        for server in &file.servers {
            match movable(server) {
                Ok(entry) => {
                    let upstream = free_name(&server.name, &taken);
                    taken.push(upstream.clone());
                    record.names.insert(upstream.clone(), server.label());
                    record.servers.insert(upstream, entry);
                }
                Err(why) => _ = left.insert(server.label(), why),
            }
        }
        wrapping.save(&record)?;
        for (upstream, why) in failures(globals, &record).await? {
            record.servers.remove(&upstream);
            left.extend(record.names.remove(&upstream).map(|name| {
                (
                    name,
                    format!("the node cannot run it: {why}; its log may say more"),
                )
            }));
        }
        let reasons: String = left
            .iter()
            .map(|(name, why)| format!("; {name}: {why}"))
            .collect();
        ensure!(
            !record.names.is_empty(),
            "the file has no server that can move{reasons}"
        );
        self.allow_servers(globals, remote, name, &record).await?;
        let bridge = self.bridge_arguments(globals, remote, &record)?;
        let program = std::env::current_exe()?;
        let text = file.edited(|server| {
            let (upstream, _) = record
                .names
                .iter()
                .find(|(_, label)| **label == server.label())?;
            let arguments = [&bridge[..], &["--upstream".into(), upstream.clone()]].concat();
            Some(server.bridged(&program, arguments))
        })?;
        record.written = Some(Digest::of(text.as_bytes()));
        wrapping.save(&record)?;
        ensure!(
            client_file::read(&wrapping.config, &wrapping.clients_path)?.text == file.text,
            "the file changed meanwhile; close the client, and try again"
        );
        client_file::replace(&wrapping.config, text.as_bytes())?;
        Ok((record, left))
    }

    async fn allow_servers(
        &self,
        globals: &Globals,
        remote: &Remote,
        name: String,
        record: &Record,
    ) -> Result<()> {
        let create = agent::Create::allowing(
            name.clone(),
            record
                .names
                .keys()
                .map(|upstream| format!("{upstream}/*"))
                .collect(),
        );
        let Some(terms) = remote.terms(&[record.agent_did]).await?.pop().flatten() else {
            return create.put(globals, remote).await.map(drop);
        };
        ensure!(
            globals.data_dir()?.agent_key(record.agent_did).exists(),
            "the key of the agent {name:?} is not here; pass another --name"
        );
        // A server that the Terms speak of already keeps what they say of it.
        let closed: Vec<&String> = record
            .names
            .keys()
            .filter(|upstream| !terms.may_reach(upstream))
            .collect();
        if self.name.is_none() {
            return agent::Create::allowing(
                name,
                closed
                    .iter()
                    .map(|upstream| format!("{upstream}/*"))
                    .collect(),
            )
            .extend(remote, terms)
            .await;
        }
        closed.iter().for_each(|upstream| {
            eprintln!("warning: the agent keeps its Terms, and they allow no tool of {upstream}")
        });
        Ok(())
    }

    fn bridge_arguments(
        &self,
        globals: &Globals,
        remote: &Remote,
        record: &Record,
    ) -> Result<Vec<String>> {
        let absolute =
            |path: &PathBuf| anyhow::Ok(std::path::absolute(path)?.display().to_string());
        let mut arguments = vec!["mcp".into(), "connect".into(), record.agent_did.to_string()];
        let options = [
            ("--data-dir", Some(absolute(&globals.data_dir()?.join(""))?)),
            ("--rpc", globals.rpc.clone()),
            ("--expect-node", Some(remote.info.name().to_string())),
            ("--keep", self.keep.as_ref().map(absolute).transpose()?),
        ];
        arguments.extend(
            options
                .into_iter()
                .filter_map(|(flag, value)| Some([flag.into(), value?]))
                .flatten(),
        );
        Ok(arguments)
    }
}

/// The entry as the node is to have it, or why it cannot.
fn movable(server: &Listed) -> Result<Value, String> {
    let arguments = server.entry.get("args").and_then(Value::as_array);
    if let Some(why) = server.off_because {
        Err(why.into())
    } else if arguments
        .is_some_and(|arguments| arguments.starts_with(&[json!("mcp"), json!("connect")]))
    {
        Err("it goes through a node already".into())
    } else {
        server.moved(&Machine::default())
    }
}

/// Two clients often have the same name for a server.
fn free_name(wanted: &str, taken: &[String]) -> String {
    let stem = Config::stem(wanted);
    let mut name = stem.clone();
    let mut number = 1;
    while taken.contains(&name) || Config::RESERVED_NAMES.contains(&name.as_str()) {
        number += 1;
        name = format!("{stem}-{number}");
    }
    name
}

/// Waits until the node has tried each of the servers.
async fn failures(globals: &Globals, record: &Record) -> Result<BTreeMap<String, String>> {
    let start = Instant::now();
    let progress = ProgressBar::new_spinner().with_message("Starting the servers");
    loop {
        let Health {
            mut upstreams,
            upstreams_problem,
            ..
        } = Health::of(&globals.client()?).await?;
        upstreams.retain(|name, _| record.servers.contains_key(name));
        let is_taken = upstreams.len() == record.servers.len();
        let doubt = upstreams_problem
            .unwrap_or_else(|| "it must run on this machine, with this --data-dir".into());
        ensure!(
            is_taken || start.elapsed() < RELOAD_TIMEOUT,
            "the node did not take the servers: {doubt}"
        );
        let is_starting = upstreams
            .values()
            .any(|status| matches!(status, UpstreamStatus::Starting));
        if is_taken && (!is_starting || start.elapsed() > START_TIMEOUT) {
            progress.finish_and_clear();
            let failure = |(name, status)| match status {
                UpstreamStatus::Up | UpstreamStatus::Personal => None,
                UpstreamStatus::Starting => Some((name, "it did not start in time".into())),
                UpstreamStatus::Down { reason } => Some((name, reason)),
            };
            return Ok(upstreams.into_iter().filter_map(failure).collect());
        }
        progress.tick();
        tokio::time::sleep(POLL).await;
    }
}
