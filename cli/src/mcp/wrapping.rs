//! What the data directory remembers of a wrapped client configuration, and the way back.
//!
//! `wrapped/ID.json` is an MCP configuration that the node reads, and `wrapped/ID.backup` the client's file as it was.

use std::{
    fs,
    fs::DirBuilder,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tenzro_mcp_gateway::{Listed, Replacement};
use tenzro_primitives::{Did, Digest, printable};

use super::client_file;
use crate::{data_dir::DataDir, globals::Globals, text_file};

pub const VERSION: u32 = 1;

pub struct Wrapping {
    pub config: PathBuf,
    /// Where the client finds that file. It may be a link, and says whose file it is.
    pub clients_path: PathBuf,
    pub id: String,
    pub backup: PathBuf,
    record: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub struct Record {
    pub version: u32,
    pub agent_did: Did,
    /// Of the client's file as it was left. While that holds, the backup can go back whole.
    pub written: Option<Digest>,
    #[serde(rename = "mcpServers")]
    pub servers: Map<String, Value>,
    /// The client's name for each of them.
    pub names: std::collections::BTreeMap<String, String>,
}

impl Wrapping {
    pub fn of(config: &Path, data_dir: &DataDir) -> Result<Self> {
        let typed = std::path::absolute(config)?;
        let config = config
            .canonicalize()
            .with_context(|| format!("cannot read {}", config.display()))?;
        let id =
            const_hex::encode(&Digest::of(config.as_os_str().as_encoded_bytes()).as_bytes()[..6]);
        let [backup, record] = ["backup", "json"]
            .map(|extension| data_dir.wrapped().join(format!("{id}.{extension}")));
        let is_plain = typed
            .components()
            .all(|part| part != std::path::Component::ParentDir);
        Ok(Self {
            clients_path: if is_plain { typed } else { config.clone() },
            config,
            id,
            backup,
            record,
        })
    }

    pub fn begin(&self) -> Result<()> {
        ensure!(
            !self.backup.exists(),
            "{} is wrapped already; run `tenzro mcp unwrap` on it first",
            self.config.display()
        );
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(self.backup.parent().unwrap_or(&self.backup))?;
        tenzro_identity::write_durably(&self.backup, &fs::read(&self.config)?)
            .context("cannot write the backup")
    }

    pub fn save(&self, record: &Record) -> Result<()> {
        let text = serde_json::to_string_pretty(record)?;
        if self.record.exists() {
            client_file::replace(&self.record, text.as_bytes())
        } else {
            text_file::create(&self.record, &text)
        }
    }

    /// Takes the servers from the node.
    pub fn end(&self) -> Result<()> {
        [&self.record, &self.backup]
            .into_iter()
            .filter(|path| path.exists())
            .try_for_each(|path| {
                fs::remove_file(path).with_context(|| format!("cannot remove {}", path.display()))
            })
    }

    pub fn undo(&self, globals: &Globals) -> Result<()> {
        let name = self.config.display().to_string();
        ensure!(
            self.backup.exists(),
            "{name} is not wrapped with this data directory"
        );
        // Without a record, wrapping was cut short before it touched the client's file.
        if self.record.exists() {
            let record: Record = serde_json::from_str(&text_file::read(&self.record)?)
                .with_context(|| self.record.display().to_string())?;
            ensure!(
                record.version == VERSION,
                "{name} was wrapped by a newer tenzro; unwrap it with that one"
            );
            client_file::replace(&self.config, &self.restored(&record)?)?;
        }
        self.end()?;
        globals.print(
            &json!({"file": name}),
            format!(
                "Restored {}. Restart the client. The agent and its record stay.",
                printable(&name)
            ),
        )
    }

    /// What was changed since wrapping stays changed.
    fn restored(&self, record: &Record) -> Result<Vec<u8>> {
        if record.written == Some(Digest::of(&fs::read(&self.config)?)) {
            return Ok(fs::read(&self.backup)?);
        }
        let before = client_file::read(&self.backup, &self.clients_path)?;
        let agent = json!(record.agent_did);
        let original = |server: &Listed| {
            let arguments = server
                .entry
                .get("args")?
                .as_array()
                .filter(|arguments| arguments.contains(&agent))?;
            let upstream = arguments
                .iter()
                .skip_while(|argument| *argument != "--upstream")
                .nth(1)?;
            let label = record.names.get(upstream.as_str()?)?;
            let original = before.servers.iter().find(|old| old.label() == *label)?;
            Some(Replacement::Original(&before, original))
        };
        Ok(client_file::read(&self.config, &self.clients_path)?
            .edited(original)?
            .into_bytes())
    }
}
