//! Openings and kept payloads, for those who may read an agent's records.

use base64::prelude::{BASE64_STANDARD, Engine};
use tokio::task::block_in_place;

use super::{
    Server,
    dispatch::{Asker, Serves},
};
use crate::{
    RpcError,
    methods::{EntryOpenings, GetKeptPayloads, GetOpenings, KeptPayloads},
};

impl Serves<GetOpenings> for Server {
    const TAKES_TURNS: bool = true;

    async fn serve(
        &self,
        params: GetOpenings,
        visitor: &Asker,
    ) -> Result<Vec<EntryOpenings>, RpcError> {
        self.setup
            .access
            .permissions
            .admit_reader(visitor, params.agent_did)?;
        let session = self.session_of(params.agent_did, params.session)?;
        block_in_place(|| {
            let rows = self
                .setup
                .records
                .contents
                .openings(session, params.from_seq)?;
            let listed = rows.take(GetOpenings::LIMIT).map(|row| {
                row.map(|row| EntryOpenings {
                    seq: row.seq,
                    parts: row.openings,
                })
            });
            Ok(listed.collect::<Result<_, _>>()?)
        })
    }
}

impl Serves<GetKeptPayloads> for Server {
    const TAKES_TURNS: bool = true;

    async fn serve(
        &self,
        params: GetKeptPayloads,
        visitor: &Asker,
    ) -> Result<KeptPayloads, RpcError> {
        self.setup
            .access
            .permissions
            .admit_reader(visitor, params.agent_did)?;
        let session = self.session_of(params.agent_did, params.session)?;
        let payloads =
            block_in_place(|| self.setup.records.contents.payloads(session, params.seq))?;
        let text = |file: Option<Vec<u8>>| file.map(|file| BASE64_STANDARD.encode(file));
        Ok(KeptPayloads {
            arguments: text(payloads.arguments),
            result: text(payloads.result),
        })
    }
}
