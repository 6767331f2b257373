//! `tenzro db check` and `rebuild`. Both make a second database from the first one's blocks and entries alone. One then
//! compares the two, and the other keeps the second.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt, fs,
    path::Path,
    process::ExitCode,
    sync::Arc,
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result, anyhow};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use rustix::fs::{CWD, RenameFlags, renameat_with};
use serde::Serialize;
use tenzro_cli::{data_dir::DataDir, globals::Globals};
use tenzro_consensus::Ledger;
use tenzro_export::{Integrity, Log, check_integrity};
use tenzro_genesis::Genesis;
use tenzro_primitives::{Clock, Height, Timestamp, printable};
use tenzro_store::Store;

use super::snapshot::Snapshot;

#[derive(Default, Serialize)]
struct Report {
    blocks: Height,
    /// What keeps the blocks from being replayed, or the entries from being read.
    damage: Option<String>,
    /// One for each identity that has recorded here.
    logs: Vec<Integrity>,
    /// The rows that are not as the blocks and entries give them, by column.
    wrong_rows: BTreeMap<&'static str, u64>,
    rebuilt: bool,
}

struct SystemClock;

pub async fn check(globals: &Globals) -> Result<ExitCode> {
    let snapshot = Snapshot::take(globals).await?;
    let scratch = scratch(&globals.data_dir()?)?;
    let store = snapshot.open()?;
    crate::replica::reach_shelves(&globals.data_dir()?, &store)?;
    Report::make(&store, &snapshot.genesis, scratch.path())?.print(globals)
}

pub fn replace(globals: &Globals) -> Result<ExitCode> {
    let data_dir = globals.data_dir()?;
    let genesis = data_dir.genesis_of_database()?;
    let _lock = data_dir.lock()?;
    let scratch = scratch(&data_dir)?;
    let store = Store::open(&data_dir.database(), &genesis)?;
    crate::replica::reach_shelves(&data_dir, &store)?;
    let mut report = Report::make(&store, &genesis, scratch.path())?;
    drop(store);
    if report.are_records_sound() {
        renameat_with(
            CWD,
            scratch.path(),
            CWD,
            data_dir.database(),
            RenameFlags::EXCHANGE,
        )
        .context("cannot put the new database in place")?;
        fs::File::open(data_dir.path())?.sync_all()?;
        report.rebuilt = true;
    }
    report.print(globals)
}

impl Report {
    fn make(source: &Store, genesis: &Genesis, scratch: &Path) -> Result<Self> {
        // A node that began at a snapshot has no first block, so its oldest state is checked in the same way.
        if source.blocks.base()? > Height::GENESIS {
            let oldest = source.states.floor()?;
            Store::open(scratch, genesis)?.install(source.snapshot_head(oldest)?, |after| {
                source.snapshot_page(oldest, after)
            })?;
        }
        let fresh = Arc::new(Store::open(scratch, genesis)?);
        let mut report = Self::default();
        let progress = ProgressBar::no_length()
            .with_style(ProgressStyle::with_template("{spinner} {msg} {human_pos}")?)
            .with_finish(ProgressFinish::AndClear);
        progress.enable_steady_tick(Duration::from_millis(200));
        report.damage = report
            .fill(source, &fresh, &progress)
            .err()
            .map(|error| format!("{error:#}"));
        report.blocks = fresh.tip().height;
        Ok(report)
    }

    fn fill(&mut self, source: &Store, fresh: &Arc<Store>, progress: &ProgressBar) -> Result<()> {
        progress.set_message("Replaying block");
        for height in (fresh.tip().height.next().0..=source.tip().height.0).map(Height) {
            replay(source, fresh, height).with_context(|| format!("block {height}"))?;
            progress.inc(1);
        }
        progress.set_position(0);
        progress.set_message("Indexing entry");
        fresh.rebuild_from(source, &|entries| progress.inc(entries))?;
        progress.set_message("Checking the signatures of entries:");
        let sessions = [
            fresh.blocks.committed_sessions()?,
            fresh.log.held_sessions()?,
        ]
        .concat();
        let identities: BTreeSet<_> = fresh
            .lineage
            .identities()?
            .into_iter()
            .chain(
                fresh
                    .log
                    .held_sessions()?
                    .iter()
                    .map(|session| session.node),
            )
            .collect();
        for node in identities {
            let subjects: BTreeSet<_> = sessions
                .iter()
                .filter(|session| session.node == node)
                .map(|session| session.subject)
                .collect();
            self.logs.push(check_integrity(
                fresh,
                node,
                &Vec::from_iter(subjects.into_iter().map(Log::Of)),
                SystemClock.now(),
                tenzro_export::Extent::Whole,
            ));
        }
        self.wrong_rows.extend(source.differences(fresh)?);
        Ok(())
    }

    fn are_records_sound(&self) -> bool {
        self.damage.is_none() && self.logs.iter().all(|log| log.chain_intact)
    }

    fn print(&self, globals: &Globals) -> Result<ExitCode> {
        globals.print(self, self)?;
        Ok(ExitCode::from(u8::from(
            !self.are_records_sound() || !(self.rebuilt || self.wrong_rows.is_empty()),
        )))
    }
}

pub fn replay(source: &Store, fresh: &Arc<Store>, height: Height) -> Result<()> {
    let decided = source.blocks.get(height)?.ok_or(anyhow!("it is missing"))?;
    let (effects, _) = Ledger::new(fresh.clone(), Arc::new(SystemClock)).execute(&decided.block)?;
    fresh.blocks.write(&decided, &effects)?;
    fresh.blocks.chain_proof(height)?.verify(&fresh.anchor())?;
    Ok(())
}

fn scratch(data_dir: &DataDir) -> Result<tempfile::TempDir> {
    fs::create_dir_all(data_dir.snapshots())
        .and_then(|()| tempfile::tempdir_in(data_dir.snapshots()))
        .with_context(|| format!("cannot write in {data_dir}"))
}

impl Clock for SystemClock {
    fn now(&self) -> Timestamp {
        SystemTime::now().into()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "Blocks   {} replayed", self.blocks)?;
        for log in &self.logs {
            writeln!(
                formatter,
                "Entries  {} hold; {} are pruned, and {} were lost in a restore",
                log.records_checked, log.records_pruned, log.records_lost
            )?;
            if let Some(found) = &log.first_break {
                let place = found
                    .seq
                    .zip(found.sequence_id)
                    .map(|(seq, session)| format!("entry {seq} of session {session}: "));
                writeln!(
                    formatter,
                    "BROKEN   {}{}",
                    place.unwrap_or_default(),
                    printable(&found.reason)
                )?;
            }
        }
        self.damage
            .iter()
            .try_for_each(|damage| writeln!(formatter, "STOPPED  {}", printable(damage)))?;
        self.wrong_rows.iter().try_for_each(|(column, count)| {
            writeln!(formatter, "WRONG    rows of {column}: {count}")
        })?;
        formatter.write_str(match (self.are_records_sound(), self.rebuilt, self.wrong_rows.is_empty()) {
            (false, ..) => "Unless this disk is full, blocks or entries are damaged, and nothing here can work them out again. Keep this directory as evidence, and restore a backup.",
            (_, true, _) => "The state and the indexes are rebuilt.",
            (_, _, false) => "The blocks and the entries hold. Stop the node, and `tenzro db rebuild` mends the rest.",
            _ => "Everything holds.",
        })
    }
}
