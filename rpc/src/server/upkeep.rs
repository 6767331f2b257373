//! Snapshots, legal holds and pruning. All are for operators.

use std::time::Duration;

use tenzro_audit::{AdminAction, SignedEntry};
use tenzro_export::{Prunable, prunable};
use tenzro_primitives::Digest;
use tenzro_requests::Right;
use tenzro_runtime::state::State;
use tokio::{task::block_in_place, time::timeout};

use super::{
    Server, Setup,
    dispatch::{Asker, Serves},
    to_the_end,
};
use crate::{RpcError, methods::*};

/// A backup is better for having its entries committed, and is wanted most when they cannot be.
const COMMIT_PATIENCE: Duration = Duration::from_secs(5);

impl Serves<TakeSnapshot> for Server {
    async fn serve(&self, params: TakeSnapshot, visitor: &Asker) -> Result<Digest, RpcError> {
        let Setup {
            access,
            recorder,
            store,
            snapshots,
            ..
        } = &self.setup;
        match params.ticket {
            // Whoever can write there can read the database too.
            Some(ticket) => std::fs::remove_file(snapshots.join(format!("{ticket}.ticket")))
                .map_err(|_| {
                    RpcError::new(
                        RpcError::NOT_YOURS,
                        "this node's data directory has no such ticket; check --rpc",
                    )
                })?,
            None => _ = access.permissions.admit_operator(visitor, Right::Operate)?,
        }
        _ = timeout(COMMIT_PATIENCE, recorder.commit_now()).await;
        let name = Digest::from_bytes(tenzro_identity::random_bytes()?);
        std::fs::create_dir_all(snapshots)
            .map_err(|error| RpcError::new(RpcError::NOT_COMPLETED, error))?;
        block_in_place(|| store.snapshot(&snapshots.join(name.to_string())))?;
        Ok(name)
    }
}

impl Serves<SetLegalHold> for Server {
    async fn serve(&self, params: SetLegalHold, visitor: &Asker) -> Result<Done, RpcError> {
        let access = self.setup.access.clone();
        let by = access.permissions.admit_operator(visitor, Right::Operate)?;
        to_the_end(async move {
            access
                .retention
                .set_legal_hold(params.subject, params.reason, by)
                .await
        })
        .await?;
        Ok(self.done())
    }
}

impl Serves<GetLegalHolds> for Server {
    async fn serve(&self, _: GetLegalHolds, visitor: &Asker) -> Result<Vec<SignedEntry>, RpcError> {
        self.setup
            .access
            .permissions
            .admit_operator(visitor, Right::Read)?;
        self.setup.access.setup.check_all_present()?;
        let mut holds = self.setup.records.log.legal_holds()?;
        holds.retain(|signed| {
            matches!(
                signed.entry.admin_action(),
                Some(AdminAction::LegalHold {
                    reason: Some(_),
                    ..
                })
            )
        });
        Ok(holds)
    }
}

impl Serves<PlanPruning> for Server {
    async fn serve(
        &self,
        params: PlanPruning,
        visitor: &Asker,
    ) -> Result<Vec<OldEntries>, RpcError> {
        let Setup {
            access,
            store,
            clock,
            ..
        } = &self.setup;
        access.permissions.admit_operator(visitor, Right::Read)?;
        tenzro_export::check_age(params.before, clock.now())?;
        block_in_place(|| {
            let mut plan = Vec::new();
            for session in store.log.held_sessions()? {
                if let Some(Prunable {
                    first,
                    count,
                    from,
                    to,
                    ..
                }) = prunable(store, session, params.before, clock.now())?
                {
                    plan.push(OldEntries {
                        session,
                        first,
                        count,
                        from,
                        to,
                        held_for: access.retention.legal_hold_over(session.subject)?,
                    });
                }
            }
            Ok(plan)
        })
    }
}

impl Serves<Prune> for Server {
    async fn serve(
        &self,
        Prune {
            session,
            before,
            archive,
        }: Prune,
        visitor: &Asker,
    ) -> Result<Done, RpcError> {
        let access = self.setup.access.clone();
        let store = self.setup.store.clone();
        let by = access.permissions.admit_operator(visitor, Right::Operate)?;
        let old = prunable(&store, session, before, self.setup.clock.now())?;
        let sent_through = store.deliveries.feed_cursor()?;
        if self.setup.feeds_a_siem && old.as_ref().is_some_and(|old| old.to > sent_through) {
            return Err(RpcError::new(
                RpcError::NOT_COMPLETED,
                "the SIEM has not taken these entries yet; /health says why",
            ));
        }
        let pruning = old
            .ok_or_else(|| {
                RpcError::new(RpcError::NOT_FOUND, "the session has no such entries here")
            })?
            .pruning(&store, archive, by)?;
        to_the_end(async move {
            access
                .retention
                .record_pruning(session.subject, pruning)
                .await?;
            let tenant = store.latest_state().owner(session.subject)?.tenant;
            block_in_place(|| store.prunings.delete(session.id(), tenant)).map_err(RpcError::from)
        })
        .await?;
        Ok(self.done())
    }
}
