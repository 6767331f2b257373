//! Packs: in one reply while they are small, and as a stream at any size.

use std::{
    io,
    io::{BufWriter, Write},
    sync::Arc,
    time::Duration,
};

use axum::{
    Json,
    body::{Body, Bytes},
    extract::State,
    http::{StatusCode, header::CONTENT_TYPE, request::Parts},
    response::{IntoResponse, Response},
};
use serde_json::{json, value::RawValue};
use tenzro_access::{Share, Visitor};
use tenzro_evidence::{Period, Scope};
use tenzro_export::{Export, ExportError, Shown};
use tenzro_primitives::{Did, Height};
use tokio::{runtime::Handle, sync::mpsc, time::timeout};

use super::{
    Server,
    dispatch::{Asker, Serves, parse},
};
use crate::{
    ENTRIES_HEADER, INCOMPLETE_HEADER, PACK_ROUTE, RpcError,
    methods::{ExportEvidencePack, PrepareExport},
};

const MAX_INLINE_BYTES: usize = 8 << 20;
const CHUNK_BYTES: usize = 64 << 10;
const COMMIT_TIMEOUT: Duration = Duration::from_secs(30);
const RESTORE_POLL: Duration = Duration::from_millis(50);
/// A reader that takes nothing for this long loses its export, and frees its place.
const STALL_TIMEOUT: Duration = Duration::from_secs(60);

struct Chunks(mpsc::Sender<io::Result<Bytes>>, Handle);

impl Serves<ExportEvidencePack> for Server {
    async fn serve(
        &self,
        params: ExportEvidencePack,
        visitor: &Asker,
    ) -> Result<Box<RawValue>, RpcError> {
        let (export, place) = self.prepare(params, visitor).await?;
        let store = self.setup.records.clone();
        let write = move || {
            let _place = place;
            let mut buffer = io::Cursor::new(vec![0; MAX_INLINE_BYTES].into_boxed_slice());
            export.write(&store, &mut buffer).map(|_| buffer)
        };
        let buffer = self.export_threads.run(write).await?.map_err(|error| match error {
            ExportError::Write(_) => RpcError::new(
                RpcError::OVER_LIMIT,
                format!("the pack has over {} MiB; post the same params to {PACK_ROUTE}, which streams it", MAX_INLINE_BYTES >> 20),
            ),
            other => other.into(),
        })?;
        serde_json::from_slice(&buffer.get_ref()[..buffer.position() as usize])
            .map_err(|error| RpcError::new(RpcError::NOT_COMPLETED, error))
    }
}

impl Serves<PrepareExport> for Server {
    async fn serve(&self, params: PrepareExport, visitor: &Asker) -> Result<Height, RpcError> {
        let _place = self.export_place(
            self.setup
                .access
                .permissions
                .admit_reader(visitor, params.subject)?,
        )?;
        self.block_for(None).await
    }
}

pub(super) async fn stream(
    State(server): State<Arc<Server>>,
    request: Parts,
    body: String,
) -> Result<Response, RpcError> {
    let (export, place) = server
        .prepare(
            parse(&body)?,
            &server.setup.access.authenticator.identify(&request),
        )
        .await?;
    let entries = export.entries().to_string();
    let (sender, mut chunks) = mpsc::channel(4);
    let shortfalls = export.shortfalls().join("; ");
    let has_format_1 = export.has_format_1().to_string();
    let silent_witnesses = export
        .silent_witnesses()
        .join(", ")
        .escape_default()
        .to_string();
    let store = server.setup.records.clone();
    let runtime = Handle::current();
    let writing = tokio::spawn(async move {
        let write = move || {
            let _place = place;
            let mut out = BufWriter::with_capacity(CHUNK_BYTES, Chunks(sender, runtime));
            let written = export.write(&store, &mut out);
            if written.is_err() {
                // Dropping it whole would wait for a stalled reader once more.
                drop(out.into_parts());
            }
            written
        };
        Ok::<_, RpcError>(server.export_threads.run(write).await??)
    });
    // An export that fails breaks the connection, so that nobody takes a part for the whole.
    let ending = futures::stream::once(async {
        writing
            .await?
            .map(|()| Bytes::new())
            .map_err(io::Error::other)
    });
    let chunks = futures::stream::poll_fn(move |context| chunks.poll_recv(context));
    Ok((
        [
            (CONTENT_TYPE.as_str(), "application/json"),
            (ENTRIES_HEADER, &entries),
            (INCOMPLETE_HEADER, &shortfalls),
            (crate::FORMAT_1_HEADER, &has_format_1),
            (crate::UNWITNESSED_HEADER, &silent_witnesses),
        ],
        Body::from_stream(futures::StreamExt::chain(chunks, ending)),
    )
        .into_response())
}

impl Server {
    async fn prepare(
        &self,
        params: ExportEvidencePack,
        visitor: &Visitor,
    ) -> Result<(Export, Share<Option<Did>>), RpcError> {
        let period = Period {
            from: params.from.as_deref().map(Period::parse_from).transpose()?,
            to: params.to.as_deref().map(Period::parse_to).transpose()?,
        };
        let scope = Scope::new(params.agent_did, params.root_did, period)?;
        let access = &self.setup.access;
        let reader = access
            .permissions
            .admit_reader(visitor, scope.target.did())?;
        let place = self.export_place(reader)?;

        access
            .logs
            .note_export(scope.target.did(), reader, params.purpose)
            .await?;
        let height = self.block_for(params.height).await?;
        let store = self.setup.records.clone();
        let shown = match (params.tool_calls, params.digests) {
            (None | Some(true), Some(true)) => Shown::Digests,
            (Some(true), _) => Shown::Entries,
            _ => Shown::Hashes,
        };
        let person = params
            .person
            .map(|id| access.people.subject_for(visitor, &id))
            .transpose()?;
        let prepare = move || {
            Export::prepare(&store, scope, height, shown).map(|export| export.naming(person))
        };
        let export = self.export_threads.run(prepare).await??;
        let (cosigned, silent) = self
            .setup
            .witnesses
            .cosigned(height)
            .await
            .map_err(super::snippets::not_completed)?;
        let shows_policies = access.tenancy.has_open_records()
            || reader.is_some_and(|reader| access.tenancy.is_operator(reader));
        Ok((
            export
                .with_policies(shows_policies)
                .cosigned(cosigned, silent),
            place,
        ))
    }

    /// Where records are open, all readers without credentials count as one.
    pub(super) fn export_place(&self, reader: Option<Did>) -> Result<Share<Option<Did>>, RpcError> {
        self.exports.take(reader).ok_or_else(|| {
            RpcError::new(
                RpcError::OVER_LIMIT,
                "too many exports are running; try again shortly",
            )
        })
    }

    /// With the entries that tell of a restore, of unrecorded calls and of the upstreams, which a node writes as it starts.
    pub(super) async fn commit_all(&self) -> Result<(), RpcError> {
        let records = || self.setup.recorder.health().is_ok();
        while records() && self.setup.store.lineage.restore()?.is_some() {
            tokio::time::sleep(RESTORE_POLL).await;
        }
        if records() {
            self.setup.access.announcements.write().await?;
        }
        Ok(self.setup.recorder.commit_now().await?)
    }

    /// Waits for the block that is wanted, or else for one that has all of the node's entries.
    pub(super) async fn block_for(&self, wanted: Option<Height>) -> Result<Height, RpcError> {
        let late = |what: &str| {
            RpcError::new(
                RpcError::NOT_COMPLETED,
                format!("the chain has not {what}; it may be halted"),
            )
        };
        match wanted {
            Some(Height::GENESIS) => Err(RpcError::new(
                RpcError::BAD_PARAMS,
                "\"height\" starts at 1",
            )),
            Some(height) => {
                let mut tip = self.setup.store.watch_tip();
                timeout(COMMIT_TIMEOUT, tip.wait_for(|tip| tip.height >= height))
                    .await
                    .map(|_| height)
                    .map_err(|_| late("reached that block here"))
            }
            None => {
                timeout(COMMIT_TIMEOUT, async {
                    tokio::join!(self.commit_all(), self.commit_elsewhere()).0
                })
                .await
                .map_err(|_| late("taken the node's latest entries"))??;
                Ok(self.setup.store.tip().height)
            }
        }
    }
}

impl Write for Chunks {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let sent = self.1.block_on(
            self.0
                .send_timeout(Ok(Bytes::copy_from_slice(bytes)), STALL_TIMEOUT),
        );
        sent.map(|()| bytes.len())
            .map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl IntoResponse for RpcError {
    fn into_response(self) -> Response {
        let status = match self.code {
            Self::BAD_PARAMS => StatusCode::BAD_REQUEST,
            Self::NOT_YOURS => StatusCode::FORBIDDEN,
            Self::NOT_FOUND => StatusCode::NOT_FOUND,
            Self::OVER_LIMIT => StatusCode::TOO_MANY_REQUESTS,
            _ => StatusCode::SERVICE_UNAVAILABLE,
        };
        (status, Json(json!({"error": self}))).into_response()
    }
}
