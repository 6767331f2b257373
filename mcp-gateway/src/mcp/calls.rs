//! Starts a call of a tool, a prompt or a resource in a task of its own, and follows it.

mod ending;
#[cfg(fuzzing)]
pub(crate) mod fuzzing;
mod invocation;
mod request;

use std::sync::Arc;

use ending::{Form, stamped};
use futures::{StreamExt, stream};
use invocation::McpCall;
use request::CallRequest;
pub(crate) use request::MAX_URI_BYTES;
use tenzro_access::Caller;
use tenzro_audit::{Completion, Surface};
use tenzro_export::Checker;

use super::{
    catalog::Catalog,
    connect_tool,
    dialogue::{Dialogue, Turn, Waiting, ending_with},
    route::Route,
    running::{Fingerprint, Running, Step},
    tasks::Tasks,
};
use crate::{
    call::{
        Pipeline, Recorded,
        in_flight::{CallKey, InFlight, Place},
        stamp::Stamp,
    },
    open_tool,
    protocol::{
        backchannel::{Backchannel, Event},
        param_headers,
        primitive::Primitive,
        revision::{Era, mismatch},
        visit::Visit,
    },
    wire::{allowance::Allowance, error::ErrorReply, message::Answer, object::Object},
};

pub(crate) struct Calls {
    pub(crate) pipeline: Arc<Pipeline>,
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) checker: Arc<Checker>,
    pub(crate) streams: Arc<InFlight>,
    pub(crate) waiting: Arc<Waiting>,
    pub(crate) tasks: Tasks,
}

impl Calls {
    pub(crate) async fn call(
        self: &Arc<Self>,
        visit: Visit,
        key: Option<CallKey>,
        primitive: Primitive,
        params: Object,
    ) -> Result<Dialogue, ErrorReply> {
        let Some(caller) = visit.caller.clone() else {
            if primitive != Primitive::Tools
                || params.read::<String>("name").as_deref() != Some(open_tool::NAME)
            {
                return Err(ErrorReply::needs_token());
            }
            return Ok(ending_with(
                &visit,
                Ok(Box::pin(open_tool::call(&self.checker, visit.sender, &params)).await),
            ));
        };
        let mut request =
            CallRequest::parse(primitive, visit.era, params)?.with_trace(&visit.trace)?;
        let fingerprint = Fingerprint {
            seat: caller.seat(),
            upstream: visit.upstream.clone(),
            tool: primitive.recorded_as(&request.key),
            arguments: request.arguments_digest,
        };
        if let Some(state) = request.state.take() {
            let round = self.streams.enter(&caller, key)?;
            let mut call = self.waiting.resume(
                &state,
                fingerprint,
                request.params.read("inputResponses").unwrap_or_default(),
            )?;
            call.round = Some(round);
            return Ok(self.follow(visit, call));
        }
        if self.pipeline.is_pooled() {
            Box::pin(self.check_holder(&caller, &visit, &request)).await?;
        }
        // A task is cancelled by its own id, and not by that of the request that made it.
        let is_task = request.is_task;
        let (backchannel, events) =
            Backchannel::open(Allowance::of(&self.catalog.access, caller.seat()));
        let own_backchannel = backchannel.clone();
        let place = self
            .pipeline
            .in_flight
            .enter(&caller, key.filter(|_| !is_task))?
            .holding(request.params.bytes())?;
        let cancel = place.cancelled.clone();
        let calls = self.clone();
        let own_visit = visit.clone();
        let task = tokio::spawn(async move {
            calls
                .carry_out(caller, &own_visit, request, &own_backchannel, place)
                .await
        });
        let call = Running {
            fingerprint,
            _cancel_on_drop: cancel.clone().drop_guard(),
            cancel,
            completion: None,
            round: None,
            events,
            _backchannel: backchannel,
            task,
        };
        if is_task {
            return Ok(Box::pin(futures::stream::iter([Turn::End(
                self.tasks.adopt(&visit, call, None),
            )])));
        }
        Ok(self.follow(visit, call))
    }

    async fn check_holder(
        &self,
        caller: &Caller,
        visit: &Visit,
        request: &CallRequest,
    ) -> Result<(), ErrorReply> {
        let Some(route) = self
            .catalog
            .route(visit, request.primitive, &request.key)
            .await
        else {
            return Ok(());
        };
        let repeat = tenzro_access::Repeat {
            upstream: &route.name,
            tool: &request.primitive.recorded_as(&route.key),
            arguments_digest: request.arguments_digest,
            presented: request.approval.as_deref(),
        };
        self.pipeline.check_holder(caller, repeat).await
    }

    /// Dropping the dialogue cancels the call, unless that has become a task or waits for input.
    fn follow(self: &Arc<Self>, visit: Visit, call: Running) -> Dialogue {
        let turns = stream::unfold(Some((self.clone(), visit, call)), async |state| {
            let (calls, visit, mut call) = state?;
            let answer = match call.next().await {
                Step::Done(answer) => visit.era.dress(answer),
                Step::Event(Event::Asks(asks)) if visit.era == Era::Stateless => {
                    calls.waiting.park(call.detached(), asks)
                }
                Step::Event(Event::Deferred(status)) if visit.declares_tasks() => {
                    calls.tasks.adopt(&visit, call.detached(), status)
                }
                Step::Event(event) => {
                    return Some((
                        calls.waiting.relay(&visit, event),
                        Some((calls, visit, call)),
                    ));
                }
            };
            Some((vec![Turn::End(answer)], None))
        });
        turns.flat_map(stream::iter).boxed()
    }

    async fn carry_out(
        &self,
        caller: Caller,
        visit: &Visit,
        request: CallRequest,
        backchannel: &Arc<Backchannel>,
        place: Place,
    ) -> Result<(Option<Completion>, Answer), ErrorReply> {
        let form = Form {
            primitive: request.primitive,
            era: visit.era,
        };
        let wants_receipt = request.wants_receipt;
        let route = self
            .catalog
            .route(visit, request.primitive, &request.key)
            .await;
        if let Some(result) = connect_tool::result(request.primitive, &caller, route.as_ref()) {
            return Ok((None, Ok(result)));
        }
        check_param_headers(visit, route.as_ref(), &request).await?;
        let tool = request
            .primitive
            .recorded_as(route.as_ref().map_or(&request.key, |route| &route.key));
        let mut call = McpCall {
            checker: &self.checker,
            visit,
            backchannel,
            form,
            route,
            tool,
            request,
        };
        Ok(
            match self.pipeline.carry_out(&caller, &place, &mut call).await? {
                Recorded::Stopped {
                    entry,
                    advice,
                    reference,
                    ..
                } => {
                    let stamp = Stamp::new(entry, wants_receipt, reference);
                    (None, stamped(form.refusal(&advice, &stamp), &stamp))
                }
                Recorded::Ran(ending, entry) => (
                    Some(ending.completion),
                    stamped(ending.answer, &Stamp::new(entry?, wants_receipt, None)),
                ),
            },
        )
    }
}

async fn check_param_headers(
    visit: &Visit,
    route: Option<&Route>,
    request: &CallRequest,
) -> Result<(), ErrorReply> {
    let applies = visit.era == Era::Stateless && request.primitive == Primitive::Tools;
    let Some(Route {
        upstream: Some(upstream),
        key,
        ..
    }) = route.filter(|_| applies)
    else {
        return Ok(());
    };
    let Some(lane) = upstream.lane_to_ask(visit) else {
        return Ok(());
    };
    let given = &visit.param_headers;
    let tool = if given.is_empty() {
        lane.last_listing(Primitive::Tools)
            .and_then(|tools| tools.get(key).cloned())
    } else {
        Box::pin(lane.tool(key)).await
    };
    // In this era only the bridge has a session, and stdio has no headers. The schema of `call` marks no parameter.
    let may_lack = visit.session.is_some() || visit.surface == Surface::McpCompact;
    let contradicted =
        tool.and_then(|tool| param_headers::contradicted(given, may_lack, &tool, &request.params));
    contradicted.map_or(Ok(()), |header| Err(mismatch(header.as_str())))
}
