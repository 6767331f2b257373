//! Which servers the demo stands in front of, and which calls it makes.

use std::{
    fs,
    path::{Path, PathBuf},
    str::FromStr,
};

use anyhow::{Context, Result};
use serde_json::{json, value::RawValue};

use crate::mcp_config::read_mcp_config;

/// No Terms of the demo allow it, so it reaches no server.
const NO_TOOL: &str = "a_tool_outside_the_terms";

#[derive(Clone)]
pub struct Call {
    /// As `/mcp` lists it.
    pub tool: String,
    pub arguments: Box<RawValue>,
}

pub struct Script {
    pub mcp_config: PathBuf,
    pub allow: Vec<String>,
    pub allowed: Vec<Call>,
    pub refused: Call,
}

impl Script {
    pub fn for_notes(directory: &Path) -> Result<Self> {
        let notes = directory.join("notes");
        let mcp_config = directory.join("mcp.json");
        fs::create_dir(&notes)?;
        // It is this very program, and the demo has to run where there is no sandbox, as in a container.
        let server = json!({"command": std::env::current_exe()?, "args": ["demo-server", notes], "sandbox": false});
        fs::write(
            &mcp_config,
            json!({"mcpServers": {"notes": server}}).to_string(),
        )?;
        Ok(Self {
            mcp_config,
            allow: vec!["read_*".into(), "write_*".into()],
            allowed: vec![
                r#"write_note={"name": "refund", "text": "Refund order 1041 in full."}"#.parse()?,
                r#"read_note={"name": "refund"}"#.parse()?,
            ],
            refused: r#"delete_note={"name": "refund"}"#.parse()?,
        })
    }

    /// The Terms allow the tools that the user named, and no other.
    pub fn for_own_servers(path: &Path, calls: Vec<Call>) -> Result<Self> {
        let config = read_mcp_config(path)?;
        let glob = |call: &Call| {
            let route = config.route(&call.tool);
            let (server, tool) = route.with_context(|| {
                format!(
                    "write --call SERVER__{} with the name of one of the file's servers",
                    call.tool
                )
            })?;
            Ok(format!("{server}/{tool}"))
        };
        let mut allow: Vec<String> = calls.iter().map(glob).collect::<Result<_>>()?;
        if allow.is_empty() {
            allow.push("tenzro/verify_evidence".into());
        }
        let refused = config
            .names()
            .next()
            .map_or(NO_TOOL.into(), |server| config.prefix(server) + NO_TOOL);
        Ok(Self {
            mcp_config: path.into(),
            allow,
            allowed: calls,
            refused: refused.parse()?,
        })
    }
}

impl FromStr for Call {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let (tool, arguments) = text.split_once('=').unwrap_or((text, "{}"));
        let arguments = serde_json::from_str::<Box<RawValue>>(arguments)
            .ok()
            .filter(|arguments| arguments.get().starts_with('{'));
        Ok(Self {
            tool: tool.into(),
            arguments: arguments.context("what follows = must be a JSON object")?,
        })
    }
}
