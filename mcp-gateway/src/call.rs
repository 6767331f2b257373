//! `tools/call`: decide, note the intent, call, record, and only then reply.

mod request;

use std::sync::Arc;

use axum::http::StatusCode;
use serde_json::value::RawValue;
use tenzro_access::{Call, Caller, Decision};
use tenzro_audit::{Completion, Event, MAX_CALL_TIME, SignedEntry, Surface, ToolCall};
use tenzro_primitives::{Digest, result_digest};
use tenzro_recorder::RecorderError;
use tenzro_runtime::NODE_UPSTREAM;

use crate::{
    Gateway,
    in_flight::{CallKey, Place},
    message::{Reply, RpcError},
    object::{Object, raw},
    open_tool::{self, error_result},
    serve::Visit,
    upstream::UpstreamError,
};
use request::{CallRequest, OWN_PREFIX, RECEIPT_KEY};

const ENTRY_KEY: &str = "tenzro/entry";
const RECORDING_KEY: &str = "tenzro/recording";

/// How a call that was allowed came out.
struct Ending {
    completion: Completion,
    digest: Option<Digest>,
    answer: Result<Object, RpcError>,
}

impl Gateway {
    pub(crate) async fn call_tool(
        self: Arc<Self>,
        visit: &Visit,
        key: Option<CallKey>,
        params: Object,
    ) -> Result<Object, RpcError> {
        let Some(caller) = visit.caller else {
            if params.read::<String>("name").as_deref() != Some(open_tool::NAME) {
                return Err(RpcError::needs_token());
            }
            return Ok(open_tool::call(&*self.setup.checker, &params).await);
        };
        let request = CallRequest::parse(params)?;
        let place = self.in_flight.enter(key)?;
        let route = self.route(visit, &request.name);
        let decision = self.mandate(&caller)?.decide(Call {
            upstream: route.map(|(upstream, _)| upstream.into()),
            tool: route.map_or(request.name.as_str(), |(_, tool)| tool).into(),
            surface: Surface::Mcp,
            arguments_digest: request.arguments_digest,
            approval: request.approval.clone(),
        });
        // A caller that hangs up drops this future. The task goes on, and writes the entry.
        let _cancel_on_hang_up = place.cancelled.clone().drop_guard();
        let task =
            tokio::spawn(async move { self.carry_out(caller, decision, request, place).await });
        task.await
            .map_err(|_| RpcError::internal("the node is stopping; the call may have run"))?
    }

    async fn carry_out(
        &self,
        caller: Caller,
        decision: Decision,
        request: CallRequest,
        place: Place,
    ) -> Result<Object, RpcError> {
        let (recorder, agent, wants_receipt) =
            (&self.setup.recorder, caller.agent(), request.wants_receipt);
        let (entry, result) = match decision {
            Decision::Refused { call, advice } => {
                let entry = recorder
                    .record(agent, Event::ToolCall(call))
                    .await
                    .map_err(unrecorded("did not run"))?;
                (entry, error_result(&advice))
            }
            Decision::Allowed(call) => {
                let open = recorder
                    .begin(agent, call.clone())
                    .await
                    .map_err(unrecorded("did not run"))?;
                let ending = tokio::select! {
                    biased;
                    () = place.cancelled.cancelled() => Ending::without_result(Completion::Cancelled, "The call was cancelled"),
                    ending = self.run(&call, request.params) => ending,
                    () = tokio::time::sleep(MAX_CALL_TIME) => Ending::without_result(Completion::Interrupted, "No result came within an hour"),
                };
                let entry = recorder
                    .finish(open, ending.completion, ending.digest)
                    .await;
                (
                    entry.map_err(unrecorded("may have run, and its result is withheld"))?,
                    ending.answer?,
                )
            }
        };
        Ok(with_entry(result, entry, wants_receipt))
    }

    async fn run(&self, call: &ToolCall, params: Object) -> Ending {
        let name = &call.upstream;
        let reply = match self.upstreams.get(name) {
            Some(upstream) => {
                upstream
                    .request("tools/call", params.with("name", &call.tool))
                    .await
            }
            None if name == NODE_UPSTREAM => {
                Ok(Ok(raw(
                    &open_tool::call(&*self.setup.checker, &params).await
                )))
            }
            None => Err(UpstreamError::NotSent("it is not configured".into())),
        };
        match reply {
            Ok(reply) => Ending::of_reply(reply),
            Err(UpstreamError::Lost(cause)) => Ending::without_result(
                Completion::Interrupted,
                &format!("The server {name} gave no result: {cause}"),
            ),
            Err(unsent) => {
                let result = error_result(&format!(
                    "The call did not run, because the server {name} is unavailable: {unsent}"
                ));
                Ending::of_reply(Ok(raw(&result)))
            }
        }
    }
}

impl Ending {
    fn of_reply(reply: Reply) -> Self {
        let unusable = |cause: &str| {
            Self::without_result(
                Completion::Error,
                &format!("The server's reply cannot be passed on: {cause}"),
            )
        };
        let (Ok(payload) | Err(payload)) = &reply;
        let digest = match result_digest(payload) {
            Ok(digest) => Some(digest),
            Err(error) => return unusable(&error.to_string()),
        };
        let Some(result) = Object::parse(payload) else {
            return unusable("it is not an object");
        };
        if let Err(object) = reply {
            return Self {
                completion: Completion::Error,
                digest,
                answer: Err(RpcError {
                    status: StatusCode::OK,
                    object,
                }),
            };
        }
        if result
            .read::<String>("resultType")
            .is_some_and(|kind| kind != "complete")
        {
            return unusable("it asks for more input, which this node cannot relay");
        }
        // Only a clear success counts as one, since payment can hang on it.
        let succeeded = result
            .get("isError")
            .map(|flag| flag.get())
            .is_none_or(|flag| flag == "false" || flag == "null");
        Self {
            completion: if succeeded {
                Completion::Ok
            } else {
                Completion::Error
            },
            digest,
            answer: Ok(result),
        }
    }

    fn without_result(completion: Completion, cause: &str) -> Self {
        let answer = Ok(error_result(&format!(
            "{cause}. The tool may have acted, so check before you call it again."
        )));
        Self {
            completion,
            digest: None,
            answer,
        }
    }
}

/// Tells the caller where its entry is, or that there is none. An upstream cannot speak in the node's name.
fn with_entry(mut result: Object, entry: Option<SignedEntry>, wants_receipt: bool) -> Object {
    let mut meta = result
        .take("_meta")
        .as_deref()
        .and_then(|meta: &RawValue| Object::parse(meta))
        .unwrap_or_default();
    meta.retain(|key, _| !key.starts_with(OWN_PREFIX));
    match entry {
        Some(entry) if wants_receipt => {
            meta = meta
                .with(ENTRY_KEY, &entry.reference())
                .with(RECEIPT_KEY, &entry)
        }
        Some(entry) => meta.set(ENTRY_KEY, &entry.reference()),
        None => meta.set(RECORDING_KEY, &false),
    }
    result.with("_meta", &meta)
}

fn unrecorded(fate: &'static str) -> impl Fn(RecorderError) -> RpcError {
    move |error| {
        tracing::warn!(%error, "a call cannot be recorded");
        RpcError::new(
            StatusCode::SERVICE_UNAVAILABLE,
            -32000,
            format!("the node cannot record, so the call {fate}; tell its operator"),
        )
    }
}
