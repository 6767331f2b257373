//! The list of escrows, in which workers find tasks and duties.

use tenzro_runtime::state::{EscrowStatus, State, keys};

use super::{
    Server,
    dispatch::{Asker, Serves},
};
use crate::{
    RpcError,
    methods::{Escrows, GetEscrows},
};

const PAGE: u64 = 256;

impl Serves<GetEscrows> for Server {
    async fn serve(&self, params: GetEscrows, asker: &Asker) -> Result<Escrows, RpcError> {
        let place = self.setup.checker.throttle.admit(asker.sender, &[])?;
        let now = self.setup.clock.now();
        let store = self.setup.store.clone();
        let read_page = move || {
            let _place = place;
            let state = store.latest_state();
            let count = state.get(keys::Escrows {})?.unwrap_or_default();
            let from = params.from.unwrap_or(0);
            let end = count.min(from.saturating_add(PAGE));
            let mut escrows = Vec::new();
            for index in from..end {
                let escrow = state.require(keys::Escrow {
                    escrow_id: state.require(keys::EscrowAt { index })?,
                })?;
                if params.open != Some(true)
                    || (escrow.status == EscrowStatus::Open && now <= escrow.offer.expires_at)
                {
                    escrows.push(escrow);
                }
            }
            Ok(Escrows {
                escrows,
                next: (end < count).then_some(end),
                count,
            })
        };
        self.setup.checker.threads.run(read_page).await?
    }
}
