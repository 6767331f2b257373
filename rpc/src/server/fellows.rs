//! What takes every member of a pool: a commit before an export, and an erasure.

use std::{sync::Arc, time::Duration};

use axum::Router;
use parity_scale_codec::{Decode, Encode};
use tenzro_pool::Question;
use tenzro_primitives::{Did, Height};

use super::Server;
use crate::{
    RpcError,
    methods::{Erase, Erased},
};

#[derive(Encode, Decode)]
struct CommitAll;

#[derive(Encode, Decode)]
struct EraseHere {
    /// As JSON.
    params: String,
    by: Did,
}

impl Question for CommitAll {
    const TOPIC: &'static str = "commit";
    const PATIENCE: Duration = Duration::from_secs(25);
    /// A block that has all of the member's entries.
    type Answer = Option<Height>;
}

impl Question for EraseHere {
    const TOPIC: &'static str = "erasure";
    const PATIENCE: Duration = Duration::from_secs(600);
    type Answer = Result<String, String>;
}

pub(super) fn router(server: &Arc<Server>) -> Router {
    let Some(pool) = &server.setup.access.setup.pool else {
        return Router::new();
    };
    let [committing, erasing] = [server.clone(), server.clone()];
    let commit = move |CommitAll| {
        let server = committing.clone();
        async move {
            tokio::time::timeout(CommitAll::PATIENCE, server.commit_all())
                .await
                .ok()?
                .ok()
                .map(|()| server.setup.store.tip().height)
        }
    };
    let erase = move |EraseHere { params, by }| {
        let server = erasing.clone();
        let erased = async move {
            server
                .erase_here(serde_json::from_str(&params).map_err(failed)?, by)
                .await
        };
        async move {
            erased
                .await
                .and_then(|erased| serde_json::to_string(&erased).map_err(failed))
                .map_err(|error| error.message)
        }
    };
    pool.members
        .answering_with(commit)
        .merge(pool.members.answering_with(erase))
}

impl Server {
    /// Returns once this node has a block with the entries of each other member that answers.
    pub(super) async fn commit_elsewhere(&self) {
        let Some(pool) = &self.setup.access.setup.pool else {
            return;
        };
        let heights = pool.members.answers(&CommitAll).await;
        let latest = heights
            .into_iter()
            .filter_map(|(_, height)| height)
            .max()
            .unwrap_or_default();
        _ = self
            .setup
            .store
            .watch_tip()
            .wait_for(|tip| tip.height >= latest)
            .await;
    }

    /// What each other member has erased, or would.
    pub(super) async fn erase_elsewhere(
        &self,
        params: &Erase,
        by: Did,
    ) -> Result<Vec<Erased>, RpcError> {
        let setup = &self.setup.access.setup;
        let Some(pool) = &setup.pool else {
            return Ok(Vec::new());
        };
        setup.check_all_present()?;
        let question = EraseHere {
            params: serde_json::to_string(params).map_err(failed)?,
            by,
        };
        let answers = pool.members.ask_all(&question).await.into_iter();
        answers
            .map(|(_, answer)| {
                serde_json::from_str(&answer.map_err(failed)?.map_err(failed)?).map_err(failed)
            })
            .collect()
    }
}

fn failed(error: impl std::fmt::Display) -> RpcError {
    RpcError::new(RpcError::NOT_COMPLETED, error)
}
