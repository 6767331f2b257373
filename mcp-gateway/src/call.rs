//! `tools/call`: decide, note the intent, call, record, and only then reply.

mod ending;
mod request;

use std::sync::Arc;

use axum::http::StatusCode;
use tenzro_access::{AccessError, Call, Caller, Decision, Definition};
use tenzro_audit::{Completion, MAX_CALL_TIME, SignedEntry, Surface};
use tenzro_primitives::Digest;
use tenzro_runtime::NODE_UPSTREAM;

use crate::{
    Gateway,
    in_flight::{CallKey, Place},
    message::RpcError,
    object::{Object, raw},
    open_tool::{self, error_result},
    serve::Visit,
    upstream::UpstreamError,
};
use ending::Ending;
pub(crate) use request::APPROVAL_KEY;
use request::{CallRequest, OWN_PREFIX, RECEIPT_KEY};

const ENTRY_KEY: &str = "tenzro/entry";
const RECORDING_KEY: &str = "tenzro/recording";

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
        let (request, place, visit) = (
            CallRequest::parse(params)?,
            self.in_flight.enter(key)?,
            visit.clone(),
        );
        // A caller that hangs up drops this future. The task goes on, and writes the entry.
        let _cancel_on_hang_up = place.cancelled.clone().drop_guard();
        let task =
            tokio::spawn(async move { self.carry_out(caller, &visit, request, place).await });
        task.await
            .map_err(|_| RpcError::internal("the node is stopping; the call may have run"))?
    }

    async fn carry_out(
        &self,
        caller: Caller,
        visit: &Visit,
        mut request: CallRequest,
        place: Place,
    ) -> Result<Object, RpcError> {
        let route = self
            .route(visit, &request.name)
            .map(|(upstream, tool)| (upstream.to_owned(), tool.to_owned()));
        let open = match self
            .decide(
                caller,
                route
                    .as_ref()
                    .map(|(upstream, tool)| (&**upstream, &**tool)),
                &mut request,
            )
            .await
            .map_err(unrecorded("did not run"))?
        {
            Decision::Allowed(open) => open,
            Decision::Stopped {
                entry,
                advice,
                reference,
            } => {
                return Ok(with_entry(
                    error_result(&advice),
                    entry.map(|entry| *entry),
                    request.wants_receipt,
                    reference,
                ));
            }
        };
        let ending = tokio::select! {
            biased;
            () = place.cancelled.cancelled() => Ending::without_result(Completion::Cancelled, "The call was cancelled"),
            cause = self.setup.access.halted(&caller) => Ending::without_result(Completion::Cancelled, &format!("The call was cancelled, since {cause}")),
            ending = self.run(route.unwrap_or_default(), request.params) => ending,
            () = tokio::time::sleep(MAX_CALL_TIME) => Ending::without_result(Completion::Interrupted, "No result came within an hour"),
        };
        let entry = self
            .setup
            .recorder
            .finish(*open, ending.completion, ending.digest)
            .await;
        let entry = entry
            .map_err(AccessError::from)
            .map_err(unrecorded("may have run, and its result is withheld"))?;
        Ok(with_entry(
            ending.answer?,
            entry,
            request.wants_receipt,
            None,
        ))
    }

    async fn decide(
        &self,
        caller: Caller,
        route: Option<(&str, &str)>,
        request: &mut CallRequest,
    ) -> Result<Decision, AccessError> {
        let access = &self.setup.access;
        let (mut mandate, mut definition) = (access.mandate(&caller)?, Definition::Unknown);
        if let Some((upstream, tool)) =
            route.filter(|(upstream, tool)| mandate.pins(upstream, tool))
        {
            definition = self.definition(upstream, tool).await;
            // Asking took time.
            mandate = access.mandate(&caller)?;
        }
        if route.is_some_and(|(upstream, tool)| mandate.needs_approval(upstream, tool)) {
            // The tool gets nothing that the approver did not see.
            request.params.retain(|member, _| member == "arguments");
        }
        let call = Call {
            upstream: route.map(|(upstream, _)| upstream),
            tool: route.map_or(&request.name, |(_, tool)| tool),
            surface: Surface::Mcp,
            arguments: request.params.get("arguments").map(AsRef::as_ref),
            arguments_digest: request.arguments_digest,
            approval: request.approval.as_deref(),
            definition,
        };
        access.decide(&mandate, &call).await
    }

    async fn run(&self, (name, tool): (String, String), params: Object) -> Ending {
        let reply = match self.upstreams.get(&name) {
            Some(upstream) => {
                upstream
                    .request("tools/call", params.with("name", &tool))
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

/// Tells the caller where its entry is, or that there is none. An upstream cannot speak in the node's name.
fn with_entry(
    mut result: Object,
    entry: Option<SignedEntry>,
    wants_receipt: bool,
    reference: Option<Digest>,
) -> Object {
    let mut meta = result
        .take("_meta")
        .as_deref()
        .and_then(Object::parse)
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
    meta.extend(reference.map(|reference| (APPROVAL_KEY.into(), raw(&reference))));
    result.with("_meta", &meta)
}

fn unrecorded(fate: &'static str) -> impl Fn(AccessError) -> RpcError {
    move |error| {
        tracing::warn!(%error, "a call cannot be recorded");
        RpcError::new(
            StatusCode::SERVICE_UNAVAILABLE,
            -32000,
            format!("the node cannot record, so the call {fate}; tell its operator"),
        )
    }
}
