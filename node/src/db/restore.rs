//! `tenzro db restore` and `keygen`.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Result, ensure};
use clap::Args;
use indicatif::{ProgressBar, ProgressFinish};
use serde_json::json;
use tenzro_cli::globals::Globals;
use tenzro_identity::{SecretFile, SecretKind};
use tenzro_primitives::{Did, Digest, printable};
use tenzro_replica::{Holder, ReplicaError, Restoration};

use super::backup;
use crate::{replica, replica::Entrance};

#[derive(Args)]
pub struct Options {
    /// A backup, or with --key a replica, to fill an empty data directory
    #[arg(long, value_name = "DIR or URL", required_unless_present = "in_place")]
    from: Option<String>,
    /// The data directory is an old copy that was put back by other means, or is damaged
    #[arg(long, conflicts_with = "from")]
    in_place: bool,
    /// The newest erasures.json of the node, if the backup was moved before its last erasure
    #[arg(long, value_name = "FILE", conflicts_with = "key")]
    erasures: Option<PathBuf>,
    /// The replica's key
    #[arg(
        long,
        value_name = "FILE",
        requires = "from",
        help_heading = "From a replica"
    )]
    key: Option<PathBuf>,
    /// Which node, if the replica has several
    #[arg(
        long,
        value_name = "DID",
        requires = "key",
        help_heading = "From a replica"
    )]
    node: Option<Did>,
    /// Or the one that has this replica_label
    #[arg(
        long,
        value_name = "NAME",
        requires = "key",
        help_heading = "From a replica"
    )]
    label: Option<String>,
    /// Do nothing, and succeed, if the replica has no such node
    #[arg(long, requires = "key", help_heading = "From a replica")]
    if_any: bool,
    /// The store's credentials, as NAME=VALUE lines [default: those of the environment]
    #[arg(
        long,
        value_name = "FILE",
        requires = "key",
        help_heading = "From a replica"
    )]
    credentials: Option<PathBuf>,
    /// Ask this machine's cloud for credentials
    #[arg(long, requires = "key", help_heading = "From a replica")]
    machine_credentials: bool,
}

impl Options {
    fn means(&self, holder: &Holder) -> bool {
        self.node.is_none_or(|node| node == holder.node)
            && self
                .label
                .as_ref()
                .is_none_or(|label| holder.label == Some(Digest::of(label.as_bytes())))
    }

    pub async fn run(self, globals: &Globals) -> Result<()> {
        let (Some(url), Some(key)) = (&self.from, &self.key) else {
            ensure!(
                !self.from.as_ref().is_some_and(|from| from.contains("://")),
                "a replica needs its key; pass --key"
            );
            return backup::restore(
                globals,
                self.from.as_deref().map(Path::new),
                self.erasures.as_deref(),
            )
            .await;
        };
        let entrance = Entrance {
            url,
            key,
            credentials: self.credentials.as_deref(),
            asks_the_machine: self.machine_credentials,
        };
        let bucket = entrance.open(Path::new(""))?.bucket;
        let data_dir = globals.data_dir()?;
        backup::begin_empty(&data_dir)?;

        let restoration = match Restoration::begin(&bucket, |holder| self.means(holder)).await {
            Err(ReplicaError::NoNode) if self.if_any => {
                return globals.print(&json!({"node": null}), "The replica has no such node.");
            }
            restoration => restoration?,
        };
        let bar = ProgressBar::no_length().with_finish(ProgressFinish::AndClear);
        let show = |done, steps| {
            bar.set_length(steps);
            bar.set_position(done);
        };
        let height = replica::restore(&restoration, &data_dir, show)
            .await
            .inspect_err(|_| backup::empty(&data_dir))?
            .tip()
            .height;
        bar.finish_and_clear();
        // A generation is a second, and no later restore may get this one's.
        tokio::time::sleep(Duration::from_secs(1)).await;

        let node = restoration.holder().node;
        let mut text = format!(
            "{data_dir} is {node} again, as of block {height}. Its old process can commit nothing more. Tokens and API keys go on working."
        );
        if data_dir.outside().exists() {
            text += &format!(
                "\nCopies of the files that it used from elsewhere are in {}.",
                data_dir.outside().display()
            );
        }
        globals.print(&json!({"height": height, "node": node}), text)
    }
}

pub fn make_key(globals: &Globals, out: &Path) -> Result<()> {
    ensure!(
        !out.exists(),
        "{} exists already, and may be the only key to a replica",
        out.display()
    );
    SecretFile::new(out, SecretKind::Replica).read_or_draw()?;
    globals.print(
        &json!({"key": out}),
        printable(&format!(
            "Wrote {}. Keep a copy off this machine: without it the replica cannot be restored.",
            out.display()
        )),
    )
}
