//! What a node prints once it serves.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::json;
use tenzro_genesis::Anchor;
use tenzro_primitives::{Did, IdentityLevel, printable};

use crate::genesis::anchor_flags;

#[derive(Serialize, Deserialize)]
pub struct Banner {
    pub rpc: String,
    pub mcp: String,
    /// On a dev chain it signs in, once.
    pub console: String,
    pub anchor: Anchor,
    pub node: Did,
    /// Null while the node is not enrolled.
    pub identity: Option<IdentityLevel>,
    /// Why the node does not record yet.
    pub problem: Option<String>,
    pub validator: Did,
    pub data_dir: String,
    pub upstreams: Vec<String>,
    pub a2a_agents: Vec<String>,
}

impl fmt::Display for Banner {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            rpc,
            mcp,
            console,
            node,
            validator,
            ..
        } = self;
        let identity = self.identity.map_or("not enrolled", IdentityLevel::meaning);
        let recording = self.problem.as_ref().map_or("yes".into(), |problem| {
            format!("not now: {}", printable(problem))
        });
        let anchor = anchor_flags(&self.anchor);
        let data_dir = printable(&self.data_dir);
        let upstreams = if self.upstreams.is_empty() {
            "none; pass --mcp-config".into()
        } else {
            self.upstreams.join(", ")
        };
        let agents: String = self
            .a2a_agents
            .iter()
            .map(|name| format!(", {rpc}/a2a/{name}/"))
            .collect();
        let snippet = json!({"mcpServers": {"tenzro": {"type": "http", "url": mcp, "headers": {"Authorization": "Bearer TOKEN"}}}});
        write!(
            formatter,
            "\
JSON-RPC   {rpc}
MCP        {mcp}
A2A        {rpc}/a2a{agents}
Console    {console}
Upstreams  {upstreams}
Data       {data_dir}
Node       {node}
Identity   {identity}
Recording  {recording}
Validator  {validator}
Anchor     {anchor}

Create an agent and its token, with the same --data-dir if you gave one:
  tenzro agent create NAME --allow 'read_*' --rpc {rpc}
  tenzro agent token DID --rpc {rpc}

Paste this into your MCP client, with the token in it:
{snippet:#}

A client that starts its servers by a command needs no token: tenzro mcp connect DID --rpc {rpc}"
        )
    }
}
