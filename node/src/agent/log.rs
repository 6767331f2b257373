//! `tenzro agent audit log`: entries as the node gives them, one a line. It checks nothing.

use anyhow::Result;
use clap::Args;
use serde_json::{Value, json};
use tenzro_audit::SignedEntry;
use tenzro_primitives::{Did, printable};
use tenzro_rpc::methods::{GetAuditProof, GetToolCallRecords, PrepareExport};

use crate::{cli::Globals, remote::Remote};

#[derive(Args)]
pub struct Options {
    /// An agent, a root or the node [default: the node]
    did: Option<Did>,
    #[arg(long, value_name = "SEQ")]
    from_seq: Option<u64>,
    /// At most 4096
    #[arg(long, value_name = "N", default_value = "256")]
    limit: usize,
}

impl Options {
    pub async fn run(self, globals: &Globals, remote: &Remote) -> Result<()> {
        let mut params = GetToolCallRecords::new(self.did.unwrap_or(remote.info.node));
        (params.from_seq, params.limit) = (self.from_seq, Some(self.limit));
        let records = remote.as_reader().await?.call(&params).await?;
        let mut lines: Vec<String> = records.entries.iter().map(line).collect();
        match records.entries.last() {
            None => lines.push("There are no entries.".into()),
            Some(last) if lines.len() == self.limit => lines.push(format!(
                "There may be more: --from-seq {}",
                last.entry.seq + 1
            )),
            Some(_) => {}
        }
        globals.print(&records, lines.join("\n"))
    }
}

pub async fn prove(globals: &Globals, remote: &Remote, agent: Did, seq: u64) -> Result<()> {
    let client = remote.as_reader().await?;
    client.call(&PrepareExport::new(agent)).await?;
    let item = client.call(&GetAuditProof::new(agent, seq)).await?;
    globals.print(&item, serde_json::to_string(&item)?)
}

fn line(signed: &SignedEntry) -> String {
    let (view, word) = (json!(signed), |value: &Value| {
        value
            .as_str()
            .map(|word| format!(" {word}"))
            .unwrap_or_default()
    });
    let what = match signed.entry.event.call() {
        Some(call) => {
            let words = [
                &view["outcome"]["status"],
                &view["outcome"]["reason"],
                &view["outcome"]["rule"],
                &view["completion"],
            ];
            format!(
                "{}/{}:{}",
                call.upstream,
                call.tool,
                words.map(word).concat()
            )
        }
        None => view["detail"]
            .get("ruling")
            .unwrap_or(&view["detail"])
            .to_string(),
    };
    printable(&format!(
        "{:>5}  {} {:<13} {what}",
        signed.entry.seq,
        signed.entry.time,
        word(&view["kind"])
    ))
}
