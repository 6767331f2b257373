//! `tenzro demo`: the whole story on a real node, told with the commands that a user would type.

mod notes;
mod package;
mod script;
mod stage;
mod story;
mod witness;

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;
pub use notes::serve_notes;
use script::{Call, Script};
use stage::Stage;

use crate::{globals::Globals, signals::stop_signal};

#[derive(Args)]
pub struct Options {
    /// Stand in front of your own MCP servers, and not the demo's
    #[arg(long, value_name = "FILE")]
    mcp_config: Option<PathBuf>,
    /// A tool of your servers to call once, as TOOL or TOOL='{"path": "."}'. No other is called
    #[arg(long, value_name = "TOOL[=JSON]", requires = "mcp_config")]
    call: Vec<Call>,
}

impl Options {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        let directory = tempfile::Builder::new().prefix("tenzro-demo-").tempdir()?;
        let script = match &self.mcp_config {
            Some(path) => Script::for_own_servers(path, self.call)?,
            None => Script::for_notes(directory.path())?,
        };
        let mut stage = Stage::new(directory.path(), &script.mcp_config, globals.json)?;
        let told = tokio::select! {
            told = story::tell(&mut stage, &script) => Some(told),
            () = stop_signal()? => None,
        };
        stage.stop_node().await;
        let Some(report) = told.transpose()? else {
            bail!("the demo was interrupted")
        };
        globals.print(
            &report,
            "\nEvery step held. To run a node of your own: tenzro node --dev --mcp-config mcp.json",
        )
    }
}
