//! Writes a checkpoint of each root that the node serves, on a schedule, for outsiders to keep.

use std::{
    collections::BTreeSet,
    fs,
    io::BufWriter,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result};
use tenzro_cli::paced::Paced;
use tenzro_evidence::{Target, files};
use tenzro_primitives::Did;
use tenzro_runtime::state::State;
use tenzro_store::Store;

use super::watch::Problem;

/// How soon a new root gets its first, and a failure another try.
const LONGEST_NAP: Duration = Duration::from_secs(600);

pub async fn write_on_schedule(
    store: Arc<Store>,
    directory: PathBuf,
    every: Duration,
    problem: Problem,
) {
    loop {
        tokio::time::sleep((every / 4).min(LONGEST_NAP)).await;
        let written = tokio::task::block_in_place(|| {
            let roots = served_roots(&store)?.into_iter();
            // One root's failure must not keep the others from theirs.
            roots
                .map(|root| write_if_due(&store, &directory, root, every))
                .fold(Ok(()), Result::and)
        });
        let failure = written
            .err()
            .map(|error| format!("a checkpoint is not written: {error:#}"));
        *problem.lock() = failure.inspect(|failure| tracing::warn!("{failure}"));
    }
}

fn served_roots(store: &Store) -> Result<BTreeSet<Did>> {
    let state = store.latest_state();
    let mut roots = BTreeSet::new();
    for (agent, _) in store.agents.all()? {
        roots.extend(
            state
                .current_terms(agent)?
                .map(|record| record.terms.root_did),
        );
    }
    Ok(roots)
}

/// The directory's own time says when the last one was written, also across a restart.
fn write_if_due(store: &Store, directory: &Path, root: Did, every: Duration) -> Result<()> {
    let directory = directory.join(root.digest().to_string());
    let tip = store.tip();
    let age = directory
        .metadata()
        .and_then(|directory| directory.modified())
        .ok()
        .and_then(|written| SystemTime::now().duration_since(written).ok());
    let path = directory.join(format!(
        "{:.10}-block-{:010}.json",
        tip.time.to_string(),
        tip.height.0
    ));
    if age.is_some_and(|age| age < every) || path.exists() {
        return Ok(());
    }
    let write = || -> Result<()> {
        fs::create_dir_all(&directory)?;
        // Not in the root's directory, whose time a failure would move too.
        let staged = files::stage(&directory.with_extension("new"))?;
        let mut output = BufWriter::new(Paced::new(staged.as_file()));
        tenzro_export::checkpoint(store, Target::Root(root), tip.height, &mut output)?;
        drop(output);
        Ok(files::publish(staged, &path)?)
    };
    write().with_context(|| path.display().to_string())
}
