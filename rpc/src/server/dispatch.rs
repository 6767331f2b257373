//! From a JSON-RPC request to the method that serves it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::{ops::Deref, sync::Arc};

use axum::{
    Router,
    body::{Body, HttpBody},
    extract::Request,
    http::{StatusCode, header::CONTENT_LENGTH},
    response::IntoResponse,
    routing::post,
};
use jsonrpsee::{
    Methods, RpcModule,
    server::{BatchRequestConfig, ServerConfig, stop_channel},
    types::ErrorObjectOwned,
};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::value::{RawValue, to_raw_value};
use tenzro_access::{Sender, Share, Visitor};
use tower::ServiceExt;

use super::Server;
use crate::{
    RpcError,
    methods::{Discover, Method},
};

/// Twice the largest transaction, since it comes as hex, and as much again.
pub(super) const MAX_REQUEST_BYTES: u32 = 4 << 20;
/// Room for 4,096 hybrid entries.
const MAX_RESPONSE_BYTES: u32 = 64 << 20;
const MAX_BATCH: u32 = 32;
/// The listener gives each sender its share, and one limit for all would let a few fill it.
const MAX_REQUESTS: u32 = 1 << 20;

/// A smaller output counts towards no share.
const FREE_OUTPUT_BYTES: usize = 32 << 10;

pub(super) trait Serves<M: Method> {
    /// Whether its output can be large. One sender gets few of those made at a time.
    const TAKES_TURNS: bool = false;

    fn serve(
        &self,
        params: M,
        asker: &Asker,
    ) -> impl Future<Output = Result<M::Output, RpcError>> + Send;
}

/// A visitor, with whom its request counts against.
#[derive(Clone)]
pub(super) struct Asker {
    pub(super) visitor: Visitor,
    pub(super) sender: Sender,
}

/// The room that the outputs of one request have taken. A batch has many.
#[derive(Clone, Default)]
struct Outputs {
    rooms: Arc<Mutex<Vec<Share<Sender>>>>,
    /// Once one has found no room, the batch's other pages are not worked out.
    is_full: Arc<AtomicBool>,
}

impl Deref for Asker {
    type Target = Visitor;

    fn deref(&self) -> &Visitor {
        &self.visitor
    }
}

impl Serves<Discover> for Server {
    async fn serve(&self, _: Discover, _: &Asker) -> Result<Box<RawValue>, RpcError> {
        parse(include_str!("../openrpc.json"))
    }
}

pub(super) fn router(server: Arc<Server>) -> Router {
    let config = ServerConfig::builder()
        .http_only()
        .max_request_body_size(MAX_REQUEST_BYTES)
        .max_response_body_size(MAX_RESPONSE_BYTES)
        .set_batch_request_config(BatchRequestConfig::Limit(MAX_BATCH))
        .max_connections(MAX_REQUESTS)
        .build();
    // The listener decides when to stop. The handle only has to outlive the service.
    let (stop, running) = stop_channel();
    let service = jsonrpsee::server::Server::builder()
        .set_config(config)
        .to_service_builder()
        .build(methods(server.clone()), stop);
    let serve = move |request: Request| async move {
        let _running = running;
        let (mut parts, body) = request.into_parts();
        let visitor = server.setup.access.authenticator.identify(&parts);
        let sender = server.setup.access.authenticator.sender(&visitor, &parts);
        parts.extensions.insert(Asker { visitor, sender });
        let outputs = Outputs::default();
        parts.extensions.insert(outputs.clone());
        // jsonrpsee names the cause of too large a body only if this header gives it away.
        if let Some(length) = body.size_hint().exact() {
            parts.headers.insert(CONTENT_LENGTH, length.into());
        }
        let request = Request::from_parts(parts, body);
        match service.oneshot(request).await {
            Ok(response) => response.map(Body::new),
            Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
        }
    };
    Router::new().route("/", post(serve))
}

fn methods(server: Arc<Server>) -> Methods {
    use crate::methods::*;
    let mut module = RpcModule::from_arc(server);
    register::<Discover>(&mut module);
    register::<ChainId>(&mut module);
    register::<BlockNumber>(&mut module);
    register::<GetNodeInfo>(&mut module);
    register::<SubmitTransaction>(&mut module);
    register::<tenzro_requests::SignedTokenRequest>(&mut module);
    register::<VerifyEvidence>(&mut module);
    register::<GetToolCallRecords>(&mut module);
    register::<GetAuditProof>(&mut module);
    register::<ExportEvidencePack>(&mut module);
    register::<PrepareExport>(&mut module);
    register::<GetState>(&mut module);
    register::<GetEscrows>(&mut module);
    register::<GetEnrolment>(&mut module);
    register::<tenzro_identity::Challenge>(&mut module);
    register::<RotateSessionKey>(&mut module);
    register::<RevokeSessionKey>(&mut module);
    register::<RetireNode>(&mut module);
    register::<GetTokenChallenge>(&mut module);
    register::<RevokeTokens>(&mut module);
    register::<RecordAuditEntry>(&mut module);
    register::<BeginCall>(&mut module);
    register::<EndCall>(&mut module);
    register::<SetAgentStopped>(&mut module);
    register::<GetHeldCalls>(&mut module);
    register::<GetHeldCall>(&mut module);
    register::<tenzro_audit::Approval>(&mut module);
    register::<GetToolDefinitions>(&mut module);
    register::<GetInventory>(&mut module);
    register::<ExplainDecision>(&mut module);
    register::<CreateApiKey>(&mut module);
    register::<GetApiKeys>(&mut module);
    register::<RevokeApiKey>(&mut module);
    register::<CreateConsoleLink>(&mut module);
    register::<RotatePackageKey>(&mut module);
    register::<TakeSnapshot>(&mut module);
    register::<SetLegalHold>(&mut module);
    register::<GetLegalHolds>(&mut module);
    register::<PlanPruning>(&mut module);
    register::<Prune>(&mut module);
    register::<GetOpenings>(&mut module);
    register::<GetKeptPayloads>(&mut module);
    register::<Erase>(&mut module);
    register::<GetPeople>(&mut module);
    register::<SetPersonStopped>(&mut module);
    register::<HideAddresses>(&mut module);
    register::<FindAgents>(&mut module);
    register::<GetStoppedAgents>(&mut module);
    register::<SearchEntries>(&mut module);
    register::<GetSingleProof>(&mut module);
    register::<GetCheckpoint>(&mut module);
    module.into()
}

fn register<M: Method>(module: &mut RpcModule<Server>)
where
    Server: Serves<M>,
{
    // It fails only for a name that is taken, and each method has its own.
    _ = module.register_async_method(M::NAME, |params, server, mut extensions| async move {
        let served = async {
            let context = extensions.remove().zip(extensions.remove());
            let (asker, outputs) = context.ok_or_else(|| {
                RpcError::new(RpcError::NOT_COMPLETED, "the request has no sender")
            })?;
            server
                .answer(
                    parse::<M>(params.as_str().unwrap_or("{}"))?,
                    &asker,
                    &outputs,
                )
                .await
        };
        served.await.map_err(|RpcError { code, message }| {
            ErrorObjectOwned::owned(code, message, None::<()>)
        })
    });
}

impl Server {
    async fn answer<M: Method>(
        &self,
        params: M,
        asker: &Asker,
        outputs: &Outputs,
    ) -> Result<Box<RawValue>, RpcError>
    where
        Self: Serves<M>,
    {
        let _turn = match <Self as Serves<M>>::TAKES_TURNS {
            true => Some(self.turns.take(asker.sender).await),
            false => None,
        };
        if <Self as Serves<M>>::TAKES_TURNS && outputs.is_full.load(Ordering::Relaxed) {
            return Err(no_room());
        }
        let output = to_raw_value(&self.serve(params, asker).await?)
            .map_err(|error| RpcError::new(RpcError::NOT_COMPLETED, error))?;
        if output.get().len() > FREE_OUTPUT_BYTES {
            let mut room = self
                .setup
                .access
                .unread
                .of(asker.sender)
                .begin(asker.sender);
            if room.resize(output.get().len()).is_none() {
                outputs.is_full.store(true, Ordering::Relaxed);
                return Err(no_room());
            }
            outputs.rooms.lock().push(room);
        }
        Ok(output)
    }
}

fn no_room() -> RpcError {
    RpcError::new(
        RpcError::OVER_LIMIT,
        "the reply finds no room beside your other unread replies; read them, or ask for less",
    )
}

/// Takes an object, or the same inside an array.
pub(super) fn parse<P: DeserializeOwned>(text: &str) -> Result<P, RpcError> {
    let text = text.trim_start();
    let list = text
        .starts_with('[')
        .then(|| serde_json::from_str::<Vec<&RawValue>>(text));
    let object = match list.and_then(Result::ok).as_deref() {
        Some([]) => "{}",
        Some([only]) => only.get(),
        _ => text,
    };
    if !object.starts_with('{') {
        return Err(RpcError::new(
            RpcError::BAD_PARAMS,
            "params are an object, or an array of one object",
        ));
    }
    serde_json::from_str(object).map_err(|error| RpcError::new(RpcError::BAD_PARAMS, error))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::methods::GetEscrows;

    #[test]
    fn params_are_an_object_or_an_array_of_one() {
        for text in [r#"{"from": 7}"#, r#" [{"from": 7}]"#] {
            assert_eq!(parse::<GetEscrows>(text).unwrap().from, Some(7));
        }
        assert_eq!(parse::<GetEscrows>("[]").unwrap().from, None);
    }

    #[test]
    fn params_by_position_or_of_an_unknown_name_are_refused() {
        for text in ["[7, true]", "[[7, true]]", "[{}, {}]", r#"{"form": 7}"#] {
            assert_eq!(
                parse::<GetEscrows>(text).err().unwrap().code,
                RpcError::BAD_PARAMS,
                "{text}"
            );
        }
    }
}
