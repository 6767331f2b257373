//! A new node of a network begins with another node's state, which it checks against its own genesis.

use anyhow::{Context, Result, anyhow};
use indicatif::{ProgressBar, ProgressFinish};
use parity_scale_codec::DecodeAll;
use tenzro_cli::data_dir::DataDir;
use tenzro_genesis::Genesis;
use tenzro_rpc::{Client, SNAPSHOT_ROUTE, methods::SnapshotPart};
use tenzro_store::{SnapshotHead, Store};
use tokio::{runtime::Handle, task::block_in_place};

/// A page has one value more than a megabyte at most, and a head every change of the committee.
const MAX_PART_BYTES: usize = 128 << 20;

/// It does nothing once there is a database, or without a source.
pub async fn fetch(data_dir: &DataDir, genesis: &Genesis, sources: &[String]) -> Result<()> {
    let mut failure = None;
    for (number, source) in (1..)
        .zip(sources)
        .take_while(|_| !data_dir.database().exists())
    {
        let fetched = block_in_place(|| install(data_dir, genesis, source))
            .with_context(|| format!("source {number} of state_from gives no state"));
        failure = fetched
            .inspect_err(|error| tracing::warn!("{error:#}"))
            .err();
    }
    failure.map_or(Ok(()), Err)
}

/// The database gets its place only once it is whole.
fn install(data_dir: &DataDir, genesis: &Genesis, source: &str) -> Result<()> {
    let client = Client::new(source)?;
    let head: SnapshotHead = read(&client, &SnapshotPart::default())?;
    let height = head.height();
    let progress = ProgressBar::new(256).with_finish(ProgressFinish::AndClear);

    std::fs::create_dir_all(data_dir.snapshots())?;
    let staged = tempfile::tempdir_in(data_dir.snapshots())?;
    Store::open(staged.path(), genesis)?.install(head, |after| {
        progress.set_position(after.map_or(0, |hash| hash.as_bytes()[0].into()));
        read(
            &client,
            &SnapshotPart {
                height: Some(height),
                after,
            },
        )
    })?;
    std::fs::rename(staged.path(), data_dir.database())?;
    std::fs::File::open(data_dir.path())?.sync_all()?;
    tracing::info!(%height, "the node begins with the certified state of this block");
    Ok(())
}

fn read<T: DecodeAll>(client: &Client, part: &SnapshotPart) -> Result<T> {
    let bytes = Handle::current().block_on(async {
        let response = axum::http::Response::from(client.post_to(SNAPSHOT_ROUTE, part).await?);
        anyhow::Ok(
            axum::body::to_bytes(axum::body::Body::new(response.into_body()), MAX_PART_BYTES)
                .await?,
        )
    })?;
    T::decode_all(&mut &*bytes).map_err(|_| anyhow!("its reply is no snapshot"))
}
