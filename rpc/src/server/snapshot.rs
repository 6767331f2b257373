//! The chain's state, for a new node to begin with. Like all of the state it is open to all.

use std::sync::Arc;

use axum::{extract::State, http::request::Parts};
use parity_scale_codec::Encode;
use tenzro_export::ExportError;
use tenzro_primitives::Height;

use super::{Server, dispatch::parse};
use crate::{RpcError, methods::SnapshotPart};

pub(super) async fn serve(
    State(server): State<Arc<Server>>,
    request: Parts,
    body: String,
) -> Result<Vec<u8>, RpcError> {
    let SnapshotPart { height, after } = parse(&body)?;
    let setup = &server.setup;
    let visitor = setup.access.authenticator.identify(&request);
    let _turn = server
        .turns
        .take(setup.access.authenticator.sender(&visitor, &request))
        .await;
    // Nobody certifies genesis.
    if setup.store.tip().height == Height::GENESIS {
        setup.chain.fresh_block().await?;
    }

    let store = setup.store.clone();
    let read = move || {
        Ok(match height {
            None => store.snapshot_head(store.tip().height)?.encode(),
            Some(height) if height < store.states.floor()? => {
                return Err(ExportError::StatePruned(store.states.floor()?));
            }
            Some(height) => store
                .snapshot_page(height.min(store.tip().height), after)?
                .encode(),
        })
    };
    Ok(setup.checker.threads.run(read).await??)
}
