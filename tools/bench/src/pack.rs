//! Exports and offline verification, by the commands that people use.

use std::fs;

use anyhow::{Result, ensure};
use serde::Deserialize;
use tenzro_genesis::Genesis;

use crate::{
    node::Node,
    process::{self, Finished},
};

/// The last pack that was exported from a node.
pub struct Pack<'a> {
    node: &'a Node<'a>,
    file: &'static str,
    scope: Vec<String>,
    /// How many calls were answered to its agents, in any period.
    answered_calls: u64,
    pub export: Finished,
}

pub struct Verified {
    pub entries: u64,
    pub tool_calls: u64,
    pub run: Finished,
}

#[derive(Deserialize)]
struct Report {
    verdict: String,
    entries: u64,
    tool_calls: u64,
}

impl<'a> Pack<'a> {
    pub const PLAIN: &'static str = "pack.json";
    pub const COMPRESSED: &'static str = "pack.json.zst";

    /// `scope` has the options that name the subject and the period.
    pub async fn export(
        node: &'a Node<'a>,
        file: &'static str,
        scope: Vec<String>,
    ) -> Result<Self> {
        let mut command = node.command(&["agent", "audit", "evidence", "export", "--out", file]);
        let export = process::run(command.args(&scope)).await?;
        Ok(Self {
            node,
            file,
            scope,
            answered_calls: node.answered_calls.get(),
            export,
        })
    }

    /// Of every agent, and of all time.
    pub async fn whole(node: &'a Node<'a>, file: &'static str) -> Result<Self> {
        match node.agents.len() {
            1 => Self::of_first_agent(node, file).await,
            _ => Self::export(node, file, vec![format!("--root={}", node.root.did())]).await,
        }
    }

    pub async fn of_first_agent(node: &'a Node<'a>, file: &'static str) -> Result<Self> {
        let scope = vec![format!("--agent={}", node.agents[0].did)];
        Ok(Self {
            answered_calls: node.first_agents_calls.get(),
            ..Self::export(node, file, scope).await?
        })
    }

    /// Under a name that no later export takes.
    pub fn set_aside(self) -> Result<()> {
        let place = tempfile::tempdir_in(self.node.path(""))?.keep();
        Ok(fs::rename(
            self.node.path(self.file),
            place.join(self.file),
        )?)
    }

    pub fn megabytes(&self) -> Result<f64> {
        Ok(fs::metadata(self.node.path(self.file))?.len() as f64 / 1e6)
    }

    pub async fn verify(&self) -> Result<Verified> {
        let genesis = fs::read_to_string(self.node.path("data/genesis.json"))?;
        let anchor = Genesis::from_json(&genesis)?.anchor();
        let mut command = self.node.bench.command("tenzro-verify");
        command
            .arg(self.node.path(self.file))
            .args(&self.scope)
            .args([
                "--json".into(),
                format!("--chain-id={}", anchor.chain_id),
                format!("--genesis-hash={}", anchor.genesis_hash),
                format!("--genesis-committee-root={}", anchor.genesis_committee_root),
            ]);
        let run = process::run(&mut command).await?;
        let Report {
            verdict,
            entries,
            tool_calls,
        } = run.json()?;
        ensure!(verdict == "verified", "the pack's verdict is {verdict}");
        Ok(Verified {
            entries,
            tool_calls,
            run,
        })
    }

    /// Verifies a whole pack, which must hold exactly what its node has answered.
    pub async fn audit(&self) -> Result<Verified> {
        let verified = self.verify().await?;
        let node = self.node;
        let calls = self.answered_calls;
        let appends = node.answered_appends.get();
        // A root's pack has its admin log too, whose entries are no answers.
        let others = verified.entries - verified.tool_calls;
        let tokens = node.agents.len() as u64;
        ensure!(
            verified.tool_calls == calls && (appends == 0 || others == appends + tokens),
            "{calls} calls, {appends} appends and {tokens} tokens were answered, and the pack has {} calls and {others} other entries",
            verified.tool_calls
        );
        let progress = format!(
            "  VERIFIED, with exactly the {} that were answered",
            calls + appends
        );
        node.bench.progress(progress);
        Ok(verified)
    }
}

pub async fn audit(node: &Node<'_>) -> Result<()> {
    Pack::whole(node, Pack::PLAIN)
        .await?
        .audit()
        .await
        .map(drop)
}
