//! `tenzro db backup` and `restore`.

use std::{
    collections::BTreeMap,
    fs,
    fs::File,
    io,
    os::unix::fs::OpenOptionsExt,
    path::{Component, Path, PathBuf},
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressIterator};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tenzro_cli::{data_dir::DataDir, globals::Globals, text_file};
use tenzro_evidence::files;
use tenzro_export::ErasureLedger;
use tenzro_identity::create_directory_durably;
use tenzro_primitives::{Digest, Height, Timestamp, printable};
use tenzro_store::Store;
use walkdir::WalkDir;

use super::{outside, outside::Outside, snapshot::Snapshot};
use crate::replica::next_whole_second;

const VERSION: u32 = 1;
const UNUSABLE: &str = "this database cannot be restored; use a backup that is whole";

/// `backup.json`.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Manifest {
    version: u32,
    time: Timestamp,
    height: Height,
    /// Each with its SHA-256.
    files: BTreeMap<PathBuf, Digest>,
}

pub async fn write(globals: &Globals, out: &Path) -> Result<()> {
    let data_dir = globals.data_dir()?;
    let out = std::path::absolute(out)?;
    ensure!(!out.exists(), "{} exists already", out.display());
    ensure!(
        !out.starts_with(std::path::absolute(data_dir.path())?),
        "a backup belongs outside the data directory"
    );
    let snapshot = Snapshot::take(globals).await?;
    let height = read_through(&snapshot.open()?, &data_dir)
        .context("no backup is made of a damaged node")?;
    let time = SystemTime::now().into();
    let outside = Outside::of(&data_dir)?;
    let staged = stage_beside(&out)?;
    ErasureLedger::note_backup(data_dir.path(), &out)?;
    let backup = DataDir::new(staged.path().into());
    // The keys come after the database, so that none is missing that it knows of.
    let sources = [
        listing(&snapshot.path, &backup.database(), &[])?,
        listing(data_dir.path(), backup.path(), &data_dir.not_for_backups())?,
        outside.listing(&backup).collect(),
    ]
    .concat();
    let mut manifest = Manifest {
        version: VERSION,
        time,
        height,
        files: BTreeMap::new(),
    };
    for (from, to) in with_progress(sources) {
        match copy(&from, &to) {
            // The node has erased a retired key, or renamed a file that it was writing.
            Err(error)
                if error.kind() == io::ErrorKind::NotFound && !from.starts_with(&snapshot.path) => {
            }
            copied => {
                _ = manifest.files.insert(
                    to.strip_prefix(backup.path())?.into(),
                    copied.with_context(|| format!("cannot copy {}", from.display()))?,
                )
            }
        }
    }
    let origins = outside.write_origins(&backup)?;
    manifest.files.insert(
        origins.strip_prefix(backup.path())?.into(),
        files::digest(&mut File::open(&origins)?)?,
    );
    text_file::create(
        &backup.backup_manifest(),
        &serde_json::to_string_pretty(&manifest)?,
    )?;
    put_in_place(staged, &out)?;
    // It is outside the manifest, since each later erasure adds to it.
    ErasureLedger::add_to(&out, ErasureLedger::of(data_dir.path())?)?;
    let text = format!(
        "Wrote {}, as of block {height}. It has the node's keys: keep it as secret as they are.{}",
        printable(&out.display().to_string()),
        outside.describe()
    );
    globals.print(
        &json!({"backup": out, "height": height, "files": manifest.files.len(), "outside": outside.copied, "left_out": outside.left_out}),
        text,
    )
}

pub async fn restore(
    globals: &Globals,
    from: Option<&Path>,
    erasures: Option<&Path>,
) -> Result<()> {
    let data_dir = globals.data_dir()?;
    let erasures = erasures
        .map(ErasureLedger::read)
        .transpose()?
        .unwrap_or_default();
    let height = match from {
        Some(from) => {
            begin_empty(&data_dir)?;
            unpack(&DataDir::new(from.into()), &data_dir, erasures)
                .inspect_err(|_| empty(&data_dir))?
        }
        None => {
            ensure!(
                data_dir.genesis()?.is_some(),
                "{data_dir} has no genesis.json"
            );
            let _lock = data_dir.lock()?;
            set_damage_aside(&data_dir)?;
            mark_as_restored(&data_dir, erasures)?
        }
    };
    // A generation is a second, and no later restore may get this one's.
    tokio::time::sleep(Duration::from_secs(1)).await;
    let mut lines = vec![
        format!("{data_dir} is restored as of block {height}. Never start the node's old directory again."),
        "Agents need new tokens, and tenants new API keys. Repeat the stops and legal holds that came after the backup.".into(),
        "A node without peers has also lost its later payments, Terms and revocations. Repeat those before you give an agent a token, or resume it.".into(),
    ];
    let to_put_back = if from.is_some() {
        outside::to_put_back(&data_dir)?
    } else {
        Vec::new()
    };
    lines.extend_from_slice(&to_put_back);
    globals.print(
        &json!({"height": height, "to_put_back": to_put_back}),
        lines.join("\n"),
    )
}

pub fn begin_empty(data_dir: &DataDir) -> Result<()> {
    // A new volume has this directory.
    let is_empty = fs::read_dir(data_dir.path()).map_or(true, |mut files| {
        files.all(|file| file.is_ok_and(|file| file.file_name() == "lost+found"))
    });
    ensure!(
        is_empty,
        "{data_dir} is not empty; move it away, or pass another --data-dir"
    );
    Ok(create_directory_durably(data_dir.path())?)
}

/// Returns the latest block, once every table and package has been read whole.
fn read_through(store: &Store, data_dir: &DataDir) -> Result<Height> {
    let progress = ProgressBar::new_spinner()
        .with_message("Reading every table")
        .with_finish(ProgressFinish::AndClear);
    progress.enable_steady_tick(Duration::from_millis(200));
    store.scrub()?;
    // A backup needs no replica.
    crate::replica::reach_shelves(data_dir, store)?;
    store.shelves.bring_back()?;
    tenzro_export::check_packages(store, &data_dir.packages(), false)?;
    Ok(store.tip().height)
}

/// RocksDB deletes what it can no longer reach, so a damaged database's files get a second name first.
fn set_damage_aside(data_dir: &DataDir) -> Result<()> {
    if Store::inspect(&data_dir.database()).is_ok() {
        return Ok(());
    }
    let kept = data_dir.join(&format!(
        "damaged-db-{}",
        Timestamp::from(SystemTime::now()).as_millis()
    ));
    create_directory_durably(&kept)?;
    for (from, to) in listing(&data_dir.database(), &kept, &[])? {
        // Only tables are never written to again.
        if from.extension().is_some_and(|extension| extension == "sst") {
            fs::hard_link(from, to)?;
        } else {
            copy(&from, &to)?;
        }
    }
    File::open(&kept)?.sync_all()?;
    eprintln!(
        "The damaged database is kept in {}.",
        printable(&kept.display().to_string())
    );
    Ok(())
}

/// Until its last step the directory has the manifest, and so no node starts on it.
fn unpack(backup: &DataDir, data_dir: &DataDir, erasures: ErasureLedger) -> Result<Height> {
    let path = backup.backup_manifest();
    let text = text_file::read(&path).context("this is not a whole backup")?;
    let manifest: Manifest =
        serde_json::from_str(&text).with_context(|| path.display().to_string())?;
    text_file::check_version(&path, manifest.version, VERSION)?;
    text_file::create(&data_dir.backup_manifest(), &text)?;
    for (name, digest) in with_progress(Vec::from_iter(manifest.files)) {
        ensure!(
            name.components()
                .all(|part| matches!(part, Component::Normal(_))),
            "the backup names {name:?}, which is outside it"
        );
        let found = copy(&backup.path().join(&name), &data_dir.path().join(&name))
            .with_context(|| format!("cannot copy the backup's {name:?}"))?;
        ensure!(
            found == digest,
            "the backup's {name:?} has changed since it was written; use another backup"
        );
    }
    Store::inspect(&data_dir.database()).context("the backup is damaged; use another")?;
    ErasureLedger::add_to(data_dir.path(), ErasureLedger::of(backup.path())?)?;
    let height = mark_as_restored(data_dir, erasures)?;
    fs::remove_file(data_dir.backup_manifest())?;
    Ok(File::open(data_dir.path())?.sync_all().map(|()| height)?)
}

/// What was revoked after the backup is forgotten, so every token ends with its key, and every API key with the restore.
fn mark_as_restored(data_dir: &DataDir, erasures: ErasureLedger) -> Result<Height> {
    let genesis = data_dir.genesis()?.context("there is no genesis.json")?;
    let store = Store::open_as_it_is(&data_dir.database(), &genesis).context(UNUSABLE)?;
    store.scrub().context(UNUSABLE)?;
    crate::replica::reach_shelves(data_dir, &store)?;
    ErasureLedger::add_to(data_dir.path(), erasures)?;
    ErasureLedger::catch_up(data_dir.path())?.apply(&store)?;
    store.people.erase_all()?;
    let height = store.tip().height;
    store.facts.forget_stamps()?;
    tenzro_replica::forget_term(&store)?;
    store
        .lineage
        .begin_restore(next_whole_second(), tenzro_store::RestoreSource::Backup)?;
    // Last, since the log of votes is what keeps a node from starting on a database that is behind it.
    for stale in [data_dir.token_key(), data_dir.consensus_log()] {
        if stale.exists() {
            fs::remove_file(stale)?;
        }
    }
    Ok(height)
}

/// It was empty, and all that is in it is this command's.
pub fn empty(data_dir: &DataDir) {
    for entry in fs::read_dir(data_dir.path())
        .into_iter()
        .flatten()
        .flatten()
    {
        _ = fs::remove_dir_all(entry.path()).or_else(|_| fs::remove_file(entry.path()));
    }
}

/// Each file under `from`, with its place under `to`.
pub fn listing(from: &Path, to: &Path, without: &[PathBuf]) -> Result<Vec<(PathBuf, PathBuf)>> {
    let mut found = Vec::new();
    for entry in WalkDir::new(from)
        .follow_links(true)
        .into_iter()
        .filter_entry(|entry| {
            entry.file_name() != "lost+found" && !without.iter().any(|path| path == entry.path())
        })
    {
        match entry {
            Ok(entry) if entry.file_type().is_file() => found.push((
                entry.path().into(),
                to.join(entry.path().strip_prefix(from)?),
            )),
            Err(error)
                if error
                    .io_error()
                    .is_none_or(|cause| cause.kind() != io::ErrorKind::NotFound) =>
            {
                return Err(error.into());
            }
            _ => {}
        }
    }
    Ok(found)
}

/// Returns the SHA-256 of the copy, which is on disk.
fn copy(from: &Path, to: &Path) -> io::Result<Digest> {
    let mut source = File::open(from)?;
    let directory = to.parent().unwrap_or(to);
    create_directory_durably(directory)?;
    let mut copy = File::options()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(to)?;
    io::copy(&mut source, &mut copy)?;
    copy.sync_all()?;
    File::open(directory)?.sync_all()?;
    files::digest(&mut File::open(to)?)
}

fn stage_beside(target: &Path) -> Result<tempfile::TempDir> {
    let parent = target
        .parent()
        .context("a backup cannot be the root directory")?;
    let staged = create_directory_durably(parent).and_then(|()| {
        tempfile::Builder::new()
            .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700))
            .tempdir_in(parent)
    });
    staged.with_context(|| format!("cannot write in {}", parent.display()))
}

fn put_in_place(staged: tempfile::TempDir, target: &Path) -> io::Result<()> {
    fs::rename(staged.path(), target)?;
    File::open(target.parent().unwrap_or(target))?.sync_all()
}

fn with_progress<T>(items: Vec<T>) -> impl Iterator<Item = T> {
    let progress = ProgressBar::new(items.len() as u64).with_finish(ProgressFinish::AndClear);
    items.into_iter().progress_with(progress)
}
