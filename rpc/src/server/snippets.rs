//! The two small files that an auditor takes beside packs: the proof of one entry, and a checkpoint.

use serde_json::value::{RawValue, to_raw_value};
use tenzro_evidence::{SingleProof, Target};
use tenzro_runtime::check::Item;

use super::{
    Server,
    dispatch::{Asker, Serves},
};
use crate::{
    RpcError,
    methods::{GetAuditProof, GetCheckpoint, GetSingleProof},
};

impl Serves<GetSingleProof> for Server {
    async fn serve(
        &self,
        GetSingleProof {
            agent_did,
            seq,
            session,
            digests,
        }: GetSingleProof,
        visitor: &Asker,
    ) -> Result<Box<RawValue>, RpcError> {
        let _place = self.export_place(
            self.setup
                .access
                .permissions
                .admit_reader(visitor, agent_did)?,
        )?;
        self.block_for(None).await?;
        let item = Serves::<GetAuditProof>::serve(
            self,
            GetAuditProof {
                agent_did,
                seq,
                session,
            },
            visitor,
        )
        .await?;
        let item = if digests == Some(true) {
            item
        } else {
            item.without_openings()
        };

        let mut answer = tenzro_export::answer(&self.setup.store, vec![item.clone()], true)?;
        if let Some(reason) = answer.items.pop().and_then(|checked| checked.reason) {
            return Err(not_completed(format!("the entry does not hold: {reason}")));
        }
        let (Some(proof), Item::Audit(audit)) = (answer.proof, item) else {
            return Err(not_completed("the entry has no proof"));
        };
        let (cosigned, _) = self
            .setup
            .witnesses
            .cosigned(proof.chain.header.height)
            .await
            .map_err(not_completed)?;
        to_raw_value(&SingleProof::new(
            proof.chain,
            proof.state,
            *audit,
            cosigned,
        ))
        .map_err(not_completed)
    }
}

impl Serves<GetCheckpoint> for Server {
    async fn serve(
        &self,
        GetCheckpoint { root_did }: GetCheckpoint,
        visitor: &Asker,
    ) -> Result<Box<RawValue>, RpcError> {
        let place = self.export_place(
            self.setup
                .access
                .permissions
                .admit_reader(visitor, root_did)?,
        )?;
        let height = self.block_for(None).await?;
        let store = self.setup.store.clone();
        let write = move || {
            let _place = place;
            let mut text = Vec::new();
            tenzro_export::checkpoint(&store, Target::Root(root_did), height, &mut text)
                .map(|()| text)
        };
        serde_json::from_slice(&self.export_threads.run(write).await??).map_err(not_completed)
    }
}

pub(super) fn not_completed(error: impl std::fmt::Display) -> RpcError {
    RpcError::new(RpcError::NOT_COMPLETED, error)
}
