//! Closes out a member of the pool that is gone for good.
//!
//! This member restores the other's replica, lets it commit its last entries and retire, and then takes all that it held.
//! Each step can be repeated.

use std::{convert::Infallible, sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use axum::{Json, Router, body::Body, extract::State, http::request::Parts, routing::post};
use tenzro_cli::data_dir::DataDir;
use tenzro_export::ErasureLedger;
use tenzro_primitives::Did;
use tenzro_replica::Restoration;
use tenzro_requests::Right;
use tenzro_rpc::{
    CLOSE_OUT_ROUTE, RpcError,
    methods::{CloseOut, CloseOutStep},
};
use tenzro_runtime::state::{State as _, keys};
use tenzro_store::Store;
use tokio::{
    sync::{Mutex, watch},
    task::block_in_place,
    time::timeout,
};

use super::{last_commit, node::Node};
use crate::{db::backup::listing, replica};

/// So that neither the client nor a balancer takes the request for dead.
const REPORT_EVERY: Duration = Duration::from_secs(5);

static CLOSING: Mutex<()> = Mutex::const_new(());

pub fn router(node: &Arc<Node>) -> Router {
    Router::new()
        .route(CLOSE_OUT_ROUTE, post(serve))
        .with_state(node.clone())
}

async fn serve(
    State(node): State<Arc<Node>>,
    request: Parts,
    Json(order): Json<CloseOut>,
) -> Result<Body, RpcError> {
    let by = node.access.permissions.admit_operator(
        &node.access.authenticator.identify(&request),
        Right::Operate,
    )?;
    let (report, steps) = watch::channel(CloseOutStep::Working(
        "Waiting for another close-out".into(),
    ));
    tokio::spawn(async move {
        let _closing = CLOSING.lock().await;
        let outcome = close_out(&node, order.member, &|step| {
            drop(report.send_replace(CloseOutStep::Working(step)))
        })
        .await;
        match &outcome {
            Ok(()) => {
                tracing::info!(member = %order.member, %by, "a member of the pool is closed out")
            }
            Err(error) => {
                tracing::warn!(member = %order.member, "a member of the pool is not closed out: {error:#}")
            }
        }
        report.send_replace(outcome.map_or_else(
            |error| CloseOutStep::Failed(format!("{error:#}")),
            |()| CloseOutStep::Done,
        ));
    });
    let lines = futures::stream::unfold(steps, async |mut steps| {
        timeout(REPORT_EVERY, steps.changed())
            .await
            .unwrap_or(Ok(()))
            .ok()?;
        let line = serde_json::to_string(&*steps.borrow_and_update()).ok()? + "\n";
        Some((Ok::<_, Infallible>(line), steps))
    });
    Ok(Body::from_stream(lines))
}

async fn close_out(
    node: &Arc<Node>,
    member: Did,
    report: &(dyn Fn(String) + Send + Sync),
) -> Result<()> {
    let (pool, bucket) = node
        .company
        .pool
        .as_ref()
        .zip(node.company.bucket.as_ref())
        .context("this node is in no pool")?;
    if !node.store.roster.is_closed_out(member)? {
        ensure!(
            pool.members.presence_of(member).is_none(),
            "{member} is running; stop it first"
        );
        ensure!(
            pool.members.others().contains(&member),
            "{member} is no member of {}; `tenzro pool status` lists them",
            pool.name
        );

        std::fs::create_dir_all(node.data_dir.snapshots())?;
        let scratch = tempfile::tempdir_in(node.data_dir.snapshots())?;
        let directory = DataDir::new(scratch.path().into());
        let restoration = Restoration::begin(bucket, |holder| holder.node == member).await?;
        let gone = Arc::new(
            replica::restore(&restoration, &directory, |done, steps| {
                report(format!("Reading its replica: {done} of {steps}"))
            })
            .await?,
        );

        if node
            .store
            .latest_state()
            .require(keys::Node { node: member })?
            .retirement
            .is_none()
        {
            report("Committing its last entries".into());
            block_in_place(|| {
                last_commit::commit_and_retire(node, &directory, &gone, restoration.holder())
            })?;
        }
        report("Taking over its entries".into());
        block_in_place(|| take_over(node, member, &directory, &gone))?;
        // Its replica goes next, so this node's must have the entries first, however long that takes.
        if let Some(replica) = &node.company.replica {
            replica.caught_up().await?;
        }
        node.store.roster.close_out(member)?;
    }
    node.access.setup.secure().await?;
    Ok(Restoration::discard(bucket, member).await?)
}

fn take_over(node: &Node, member: Did, directory: &DataDir, gone: &Store) -> Result<()> {
    for (from, to) in listing(&directory.packages(), &node.data_dir.packages(), &[])? {
        to.parent()
            .map_or(Ok(()), tenzro_identity::create_directory_durably)?;
        std::fs::rename(from, to)?;
    }
    ErasureLedger::add_to(node.data_dir.path(), ErasureLedger::of(directory.path())?)?;
    node.store.facts.take_over(gone.facts.outbox(usize::MAX)?)?;
    Ok(node.store.adopt(member, gone)?)
}
