//! A desktop client's configuration, edited so that all else in it stays as it was typed.

use std::{fs, io::Write, ops::Range, path::Path};

use anyhow::{Context, Result, anyhow, ensure};
use jsonc_parser::{CollectOptions, ParseOptions, common::Ranged, parse_to_ast};
use serde_json::{Map, Value};
use tempfile::NamedTempFile;

use crate::text_file;

pub struct ClientFile {
    pub text: String,
    pub servers: Vec<Server>,
}

pub struct Server {
    pub name: String,
    pub entry: Map<String, Value>,
    /// Where the entry is in the text.
    pub span: Range<usize>,
}

impl ClientFile {
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(text_file::read(path)?).with_context(|| path.display().to_string())
    }

    fn parse(text: String) -> Result<Self> {
        // This reader bounds the nesting, and the next one knows the positions.
        let whole: Value = serde_json_lenient::from_str_lenient(&text).context("it is not JSON")?;
        let tree = parse_to_ast(&text, &CollectOptions::default(), &ParseOptions::default())
            .map_err(|error| anyhow!("it is not JSON: {error}"))?;
        let root = tree.value.as_ref().and_then(|root| root.as_object());
        let mut lists = root
            .iter()
            .flat_map(|root| &root.properties)
            .filter(|member| ["mcpServers", "servers"].contains(&member.name.as_str()));
        let list = lists
            .next()
            .filter(|_| lists.next().is_none())
            .and_then(|list| Some((list.name.as_str(), list.value.as_object()?)));
        let (member, list) = list.context("it needs one object \"mcpServers\" or \"servers\"")?;
        let entries = whole[member].as_object().cloned().unwrap_or_default();
        ensure!(
            entries.len() == list.properties.len(),
            "two of its servers have the same name"
        );
        let servers = list.properties.iter().filter_map(|server| {
            let name = server.name.as_str();
            Some(Server {
                name: name.into(),
                entry: entries.get(name)?.as_object()?.clone(),
                span: server.value.start()..server.value.end(),
            })
        });
        let servers = servers.collect();
        Ok(Self { text, servers })
    }

    pub fn text_of(&self, server: &Server) -> &str {
        &self.text[server.span.clone()]
    }

    /// The text, with those entries replaced that `replacement` gives a text for.
    pub fn edited(&self, replacement: impl Fn(&Server) -> Option<String>) -> String {
        let mut text = self.text.clone();
        for server in self.servers.iter().rev() {
            if let Some(entry) = replacement(server) {
                text.replace_range(server.span.clone(), &entry);
            }
        }
        text
    }
}

/// A crash leaves the old content or the new, and the file keeps its mode.
pub fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || {
        let mut file = NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        file.write_all(bytes)?;
        file.as_file()
            .set_permissions(fs::metadata(path)?.permissions())?;
        file.as_file().sync_all()?;
        file.persist(path).map(drop).map_err(|error| error.error)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
