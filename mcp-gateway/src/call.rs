//! A call of a tool, a prompt or a resource: decide, note the intent, call, record, and only then reply.

mod ending;
#[cfg(fuzzing)]
pub(crate) mod fuzzing;
mod request;

use std::sync::Arc;

use tenzro_access::{AccessError, Call, Caller, Decision, Definition};
use tenzro_audit::{Completion, Surface};
use tenzro_primitives::{Did, Digest};
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{
    Gateway,
    catalog::current_definition,
    dialogue::{Dialogue, Turn, ending_with},
    in_flight::{CallKey, Place},
    line::{Event, Events, Line},
    message::{Answer, RpcError},
    object::{Object, raw},
    offer::Offer,
    open_tool, param_headers,
    record::{Stamp, unrecorded},
    revision::{Era, mismatch},
    route::Route,
    upstream::{Conversation, UpstreamError},
    visit::Visit,
};
use ending::{Ending, Form, stamped};
use request::CallRequest;
pub(crate) use request::MAX_URI_BYTES;

/// A call under way. Dropping this cancels it; it still gets its entry.
pub(crate) struct Running {
    pub(crate) fingerprint: Fingerprint,
    pub(crate) cancel: CancellationToken,
    /// Once a call that ran is done.
    pub(crate) completion: Option<Completion>,
    /// That of the request that took the call up again, whose id can cancel it too.
    round: Option<Place>,
    events: Events,
    /// It holds the room of the result.
    _line: Arc<Line>,
    task: JoinHandle<Result<(Option<Completion>, Answer), RpcError>>,
    _cancel_on_drop: DropGuard,
}

/// Who called what.
#[derive(PartialEq)]
pub(crate) struct Fingerprint {
    agent: Did,
    upstream: Option<String>,
    tool: String,
    arguments: Digest,
}

pub(crate) enum Step {
    Event(Event),
    Done(Answer),
}

impl Running {
    /// Its request has been answered, and the client may use that id again.
    pub(crate) fn detached(mut self) -> Self {
        self.round = None;
        self
    }

    /// Do not ask again after [`Step::Done`].
    pub(crate) async fn next(&mut self) -> Step {
        let done = tokio::select! {
            biased;
            Some(event) = self.events.recv() => return Step::Event(event),
            done = &mut self.task => done,
            Some(()) = futures::future::OptionFuture::from(self.round.as_ref().map(|round| round.cancelled.cancelled())) => {
                self.cancel.cancel();
                (&mut self.task).await
            }
        };
        let done = done.unwrap_or_else(|_| {
            Err(RpcError::internal(
                "the node is stopping; the call may have run",
            ))
        });
        Step::Done(done.and_then(|(completion, answer)| {
            self.completion = completion;
            answer
        }))
    }
}

impl Gateway {
    pub(crate) async fn call(
        self: &Arc<Self>,
        visit: Visit,
        key: Option<CallKey>,
        offer: Offer,
        params: Object,
    ) -> Result<Dialogue, RpcError> {
        let Some(caller) = visit.caller else {
            if offer != Offer::Tools
                || params.read::<String>("name").as_deref() != Some(open_tool::NAME)
            {
                return Err(RpcError::needs_token());
            }
            return Ok(ending_with(
                &visit,
                Ok(Box::pin(open_tool::call(&*self.setup.checker, visit.sender, &params)).await),
            ));
        };
        let mut request = CallRequest::parse(offer, visit.era, params)?;
        crate::trace::put_in(&mut request.params, &visit.trace);
        let fingerprint = Fingerprint {
            agent: caller.agent(),
            upstream: visit.upstream.clone(),
            tool: offer.recorded_as(&request.key),
            arguments: request.arguments_digest,
        };
        if let Some(state) = request.state.take() {
            let round = self.streams.enter(caller, key)?;
            let mut call = self.waiting.resume(
                &state,
                fingerprint,
                request.params.read("inputResponses").unwrap_or_default(),
            )?;
            call.round = Some(round);
            return Ok(self.follow(visit, call));
        }
        // A task is cancelled by its own id, and not by that of the request that made it.
        let is_task = request.is_task;
        let (line, events) = Line::open(self.allowance(caller.agent()));
        let own_line = line.clone();
        let place = self
            .in_flight
            .enter(caller, key.filter(|_| !is_task))?
            .holding(request.params.bytes())?;
        let cancel = place.cancelled.clone();
        let gateway = self.clone();
        let own_visit = visit.clone();
        let task = tokio::spawn(async move {
            gateway
                .carry_out(caller, &own_visit, request, &own_line, place)
                .await
        });
        let call = Running {
            fingerprint,
            _cancel_on_drop: cancel.clone().drop_guard(),
            cancel,
            completion: None,
            round: None,
            events,
            _line: line,
            task,
        };
        if is_task {
            return Ok(Box::pin(futures::stream::iter([Turn::End(
                self.tasks.adopt(&visit, call, None),
            )])));
        }
        Ok(self.follow(visit, call))
    }

    async fn carry_out(
        &self,
        caller: Caller,
        visit: &Visit,
        mut request: CallRequest,
        line: &Arc<Line>,
        place: Place,
    ) -> Result<(Option<Completion>, Answer), RpcError> {
        let form = Form {
            offer: request.offer,
            era: visit.era,
        };
        let wants_receipt = request.wants_receipt;
        let route = self.route(visit, request.offer, &request.key).await;
        check_param_headers(visit, route.as_ref(), &request).await?;
        let open = match self
            .decide(caller, visit, route.as_ref(), &mut request)
            .await
            .map_err(unrecorded("did not run"))?
        {
            Decision::Allowed { open, approved } => {
                // Two texts with one digest can still differ, in the order of members or in 1.0 for 1.
                if let Some(approved) =
                    approved.filter(|_| request.params.contains_key("arguments"))
                {
                    request.params.insert("arguments".into(), approved);
                }
                open
            }
            Decision::Stopped {
                entry,
                advice,
                reference,
            } => {
                let stamp = Stamp::new(entry.map(|entry| *entry), wants_receipt, reference);
                return Ok((None, stamped(form.refusal(&advice, &stamp), &stamp)));
            }
        };
        // Passed by value, the future would be copied and take its room twice.
        let run = Box::pin(self.run(visit, route, form, request, line));
        let ending = self.bounded(&caller, &place, run).await;
        let ending =
            ending.unwrap_or_else(|(completion, cause)| form.without_result(completion, &cause));
        let entry = self.finish(*open, ending.for_entry(line.close())).await?;
        Ok((
            Some(ending.completion),
            stamped(ending.answer, &Stamp::new(entry, wants_receipt, None)),
        ))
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
        let mut mandate = access.mandate(&caller)?;
        let mut definition = Definition::Unknown;
        if let Some(route) = route.filter(|route| mandate.pins(&route.name, &tool)) {
            let lane = route
                .upstream
                .as_ref()
                .and_then(|upstream| upstream.lane(visit).ok());
            definition = Box::pin(current_definition(lane, &tool)).await;
            // Asking took time.
            mandate = access.mandate(&caller)?;
        }
        if route.is_some_and(|route| mandate.needs_approval(&route.name, &tool)) {
            // The tool gets nothing that the approver did not see, until it asks for it.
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

    async fn run(
        &self,
        visit: &Visit,
        route: Option<Route>,
        form: Form,
        request: CallRequest,
        line: &Arc<Line>,
    ) -> Ending {
        let CallRequest {
            mut params,
            is_task,
            offer,
            ..
        } = request;
        // A call without a route is never allowed.
        let Some(Route {
            name,
            upstream: Some(upstream),
            key,
        }) = route
        else {
            return form.ending(Ok(raw(&open_tool::call(
                &*self.setup.checker,
                visit.sender,
                &params,
            )
            .await)));
        };
        if !offer.is_named() {
            params.take("arguments");
        }
        if let Some(mut responses) = params.read::<Object>("inputResponses") {
            responses.retain(|_, response| line.admit(response));
            params.set("inputResponses", &responses);
        }
        let outcome = async {
            let conversation = Conversation {
                lane: upstream.lane(visit)?,
                visit,
                line,
                offer,
                key: &key,
                params,
                is_task,
            };
            line.hold(conversation.run().await?)
        }
        .await;
        line.guessed.close();
        line.guessed.wait().await;
        match outcome {
            Ok(reply) => form.ending(reply),
            Err(UpstreamError::Lost(cause)) => form.without_result(
                Completion::Interrupted,
                &format!("The server {name} gave no result: {cause}"),
            ),
            Err(error @ UpstreamError::Unanswered) => form.without_result(
                Completion::Cancelled,
                &format!("The call was cancelled, since {error}"),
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

async fn check_param_headers(
    visit: &Visit,
    route: Option<&Route>,
    request: &CallRequest,
) -> Result<(), RpcError> {
    let applies = visit.era == Era::Stateless && request.offer == Offer::Tools;
    let Some(Route {
        upstream: Some(upstream),
        key,
        ..
    }) = route.filter(|_| applies)
    else {
        return Ok(());
    };
    let lane = upstream.any_lane();
    let given = &visit.param_headers;
    let tool = if given.is_empty() {
        lane.last_listing(Offer::Tools)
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
