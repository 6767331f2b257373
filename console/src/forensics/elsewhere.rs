//! In a pool, a package is a file on the member that made it.

use std::{sync::Arc, time::Duration};

use axum::Router;
use parity_scale_codec::{Decode, Encode};
use tenzro_pool::Question;
use tenzro_primitives::Did;

use super::Forensics;

#[derive(Encode, Decode)]
struct ReadPackage {
    tenant: Did,
    id: String,
}

impl Question for ReadPackage {
    const TOPIC: &'static str = "package";
    const PATIENCE: Duration = Duration::from_secs(30);
    type Answer = Option<Vec<u8>>;
}

impl Forensics {
    /// What the other members of a pool ask of this one.
    pub fn pool_router(self: &Arc<Self>) -> Router {
        let forensics = self.clone();
        let read = move |ReadPackage { tenant, id }| {
            let path = forensics.path_of(tenant, &id);
            async move { tokio::fs::read(path).await.ok() }
        };
        self.setup
            .access
            .setup
            .pool
            .as_ref()
            .map(|pool| pool.members.answering_with(read))
            .unwrap_or_default()
    }

    pub(super) async fn package_elsewhere(&self, tenant: Did, id: &str) -> Option<Vec<u8>> {
        let members = &self.setup.access.setup.pool.as_ref()?.members;
        members
            .answers(&ReadPackage {
                tenant,
                id: id.into(),
            })
            .await
            .into_iter()
            .find_map(|(_, bytes)| bytes)
    }
}
