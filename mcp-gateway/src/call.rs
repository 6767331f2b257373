//! A call of a tool, a prompt or a resource: decide, note the intent, call, record, and only then reply.

mod ending;
mod request;

use std::sync::Arc;

use axum::http::StatusCode;
use tenzro_access::{AccessError, Call, Caller, Decision, Definition};
use tenzro_audit::{Completion, MAX_CALL_TIME, SignedEntry};
use tenzro_primitives::Digest;

use crate::{
    Gateway,
    catalog::current_definition,
    in_flight::{CallKey, Place},
    message::RpcError,
    object::{Object, raw},
    offer::Offer,
    open_tool,
    route::Route,
    serve::Visit,
    upstream::UpstreamError,
};
use ending::{Answer, Ending, Form};
pub(crate) use request::{APPROVAL_KEY, MAX_URI_BYTES, RECEIPT_KEY};
use request::{CallRequest, OWN_PREFIX};

const ENTRY_KEY: &str = "tenzro/entry";
const RECORDING_KEY: &str = "tenzro/recording";

impl Gateway {
    pub(crate) async fn call(
        self: Arc<Self>,
        visit: &Visit,
        key: Option<CallKey>,
        offer: Offer,
        params: Object,
    ) -> Answer {
        let Some(caller) = visit.caller else {
            if offer != Offer::Tools
                || params.read::<String>("name").as_deref() != Some(open_tool::NAME)
            {
                return Err(RpcError::needs_token());
            }
            return Ok(open_tool::call(&*self.setup.checker, &params).await);
        };
        let (request, place, visit) = (
            CallRequest::parse(offer, params)?,
            self.in_flight.enter(caller, key)?,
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
    ) -> Answer {
        let form = Form {
            offer: request.offer,
            era: visit.era,
        };
        let route = self.route(visit, request.offer, &request.key).await;
        let decision = self
            .decide(caller, visit, route.as_ref(), &mut request)
            .await;
        let open = match decision.map_err(unrecorded("did not run"))? {
            Decision::Allowed(open) => open,
            Decision::Stopped {
                entry,
                advice,
                reference,
            } => {
                let stamp = stamp(entry.map(|entry| *entry), request.wants_receipt, reference);
                return stamped(form.refusal(&advice, &stamp), stamp, request.wants_receipt);
            }
        };
        let ending = tokio::select! {
            biased;
            () = place.cancelled.cancelled() => form.without_result(Completion::Cancelled, "The call was cancelled"),
            cause = self.setup.access.halted(&caller) => form.without_result(Completion::Cancelled, &format!("The call was cancelled, since {cause}")),
            ending = self.run(route, form, request.params) => ending,
            () = tokio::time::sleep(MAX_CALL_TIME) => form.without_result(Completion::Interrupted, "No result came within an hour"),
        };
        let entry = self
            .setup
            .recorder
            .finish(*open, ending.completion, ending.digest, None)
            .await;
        let entry = entry
            .map_err(AccessError::from)
            .map_err(unrecorded("may have run, and its result is withheld"))?;
        stamped(
            ending.answer,
            stamp(entry, request.wants_receipt, None),
            request.wants_receipt,
        )
    }

    async fn decide(
        &self,
        caller: Caller,
        visit: &Visit,
        route: Option<&Route>,
        request: &mut CallRequest,
    ) -> Result<Decision, AccessError> {
        let access = &self.setup.access;
        let tool = request
            .offer
            .recorded_as(route.map_or(&request.key, |route| &route.key));
        let (mut mandate, mut definition) = (access.mandate(&caller)?, Definition::Unknown);
        if let Some(route) = route.filter(|route| mandate.pins(&route.name, &tool)) {
            definition = current_definition(route.upstream.as_ref(), &tool).await;
            // Asking took time.
            mandate = access.mandate(&caller)?;
        }
        if route.is_some_and(|route| mandate.needs_approval(&route.name, &tool)) {
            // The tool gets nothing that the approver did not see.
            request.params.retain(|member, _| member == "arguments");
        }
        let call = Call {
            upstream: route.map(|route| route.name.as_str()),
            tool: &tool,
            surface: visit.surface,
            arguments: request.params.get("arguments").map(AsRef::as_ref),
            arguments_digest: request.arguments_digest,
            approval: request.approval.as_deref(),
            definition,
        };
        access.decide(&mandate, &call).await
    }

    async fn run(&self, route: Option<Route>, form: Form, mut params: Object) -> Ending {
        // A call without a route is never allowed.
        let Some(Route {
            name,
            upstream: Some(upstream),
            key,
        }) = route
        else {
            return form.ending(Ok(raw(
                &open_tool::call(&*self.setup.checker, &params).await
            )));
        };
        if !form.offer.is_named() {
            params.take("arguments");
        }
        match upstream
            .request(form.offer.use_method(), params.with(form.offer.key(), &key))
            .await
        {
            Ok(reply) => form.ending(reply),
            Err(UpstreamError::Lost(cause)) => form.without_result(
                Completion::Interrupted,
                &format!("The server {name} gave no result: {cause}"),
            ),
            Err(unsent) => {
                let failure = form.failure(&format!(
                    "The call did not run, because the server {name} is unavailable: {unsent}"
                ));
                form.ending(
                    failure
                        .map(|result| raw(&result))
                        .map_err(|error| error.object),
                )
            }
        }
    }
}

/// Tells the caller where its entry is, or that there is none.
fn stamp(entry: Option<SignedEntry>, wants_receipt: bool, reference: Option<Digest>) -> Object {
    let mut stamp = Object::default();
    match entry {
        Some(entry) if wants_receipt => {
            stamp = stamp
                .with(ENTRY_KEY, &entry.reference())
                .with(RECEIPT_KEY, &entry)
        }
        Some(entry) => stamp.set(ENTRY_KEY, &entry.reference()),
        None => stamp.set(RECORDING_KEY, &false),
    }
    stamp.extend(reference.map(|reference| (APPROVAL_KEY.into(), raw(&reference))));
    stamp
}

/// An upstream cannot speak in the node's name. JSON-RPC gives an error no `_meta`, so one gets it only on request.
fn stamped(answer: Answer, stamp: Object, wants_receipt: bool) -> Answer {
    let add = |mut payload: Object| {
        let mut meta: Object = payload.read("_meta").unwrap_or_default();
        meta.retain(|key, _| !key.starts_with(OWN_PREFIX));
        meta.extend(stamp);
        payload.set("_meta", &meta);
        payload
    };
    match answer {
        Ok(result) => Ok(add(result)),
        Err(error) => {
            let object = Object::parse(&error.object).unwrap_or_default();
            if wants_receipt || object.contains_key("_meta") {
                return Err(RpcError {
                    object: raw(&add(object)),
                    ..error
                });
            }
            Err(error)
        }
    }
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
