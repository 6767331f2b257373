//! One call to a server, through its round trips and its task, up to the final reply.

use std::{sync::Arc, time::Duration};

use backon::{BackoffBuilder, ExponentialBuilder};
use serde_json::json;
use smol_str::SmolStr;
use tenzro_primitives::Json;
use tokio::time::{sleep, timeout};

use super::{Lane, connection::Connection, request::Request};
use crate::{
    protocol::{
        backchannel::{Backchannel, Event, MAX_OPEN_ASKS},
        output_schema, param_headers,
        primitive::Primitive,
        revision::{CAPABILITIES_KEY, Era, HEADER_MISMATCH, LOG_LEVEL_KEY, TASKS_EXTENSION},
        visit::Visit,
    },
    wire::{
        error::UpstreamError,
        message::{Note, Reply, code_of, is_internal_error},
        object::{Members, Object},
    },
};

const MAX_ROUNDS: usize = 256;
const MIN_POLL: Duration = Duration::from_millis(100);
const MAX_POLL: Duration = Duration::from_secs(5);
const CANCEL_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a server may fail the requests about a task. It covers a redeployment.
const MAX_OUTAGE: Duration = Duration::from_secs(120);

pub(crate) struct Conversation<'a> {
    pub(crate) lane: Arc<Lane>,
    pub(crate) visit: &'a Visit,
    pub(crate) backchannel: &'a Arc<Backchannel>,
    pub(crate) primitive: Primitive,
    pub(crate) key: &'a str,
    pub(crate) params: Object,
    /// The caller has asked for a task.
    pub(crate) is_task: bool,
}

/// A task of the server. It is cancelled if it is dropped before its end.
struct Task {
    connection: Arc<Connection>,
    id: Option<String>,
}

impl Conversation<'_> {
    /// Dropping the future tells the server to cancel.
    pub(crate) async fn run(&self) -> Result<Reply, UpstreamError> {
        let reply = self
            .lane
            .attempt(|connection| self.over(connection))
            .await?;
        match reply {
            Ok(result) if self.may_need_wrapping(&result) => {
                Ok(Ok(Box::pin(self.wrapped(result)).await))
            }
            reply => Ok(reply),
        }
    }

    fn may_need_wrapping(&self, result: &Json) -> bool {
        self.visit.era == Era::Handshake
            && self.primitive == Primitive::Tools
            && result.get().contains("\"structuredContent\"")
    }

    async fn wrapped(&self, result: Json) -> Json {
        let tools = match self.lane.last_listing(Primitive::Tools) {
            None if self.lane.is_stateless() => self.lane.list(Primitive::Tools).await.ok(),
            known => known,
        };
        let has_wrapped_schema = tools.is_some_and(|tools| {
            tools
                .get(self.key)
                .is_some_and(output_schema::needs_wrapping)
        });
        output_schema::wrap_result(&result, has_wrapped_schema).unwrap_or(result)
    }

    async fn over(&self, connection: Arc<Connection>) -> Result<Reply, UpstreamError> {
        let mut request = Request::new(
            self.primitive.use_method(),
            self.params.clone().with(self.primitive.key(), &self.key),
        );
        request.backchannel = Some(self.backchannel.clone());
        // What few calls need is boxed here and below, so that the future of the others stays small.
        let as_task = match connection.era {
            Era::Handshake => Box::pin(self.prepare(&connection)).await,
            Era::Stateless => false,
        };
        let tap = self.lane.board.tap(self.backchannel);
        request.params.set_meta(
            "progressToken",
            self.visit.progress_token.as_ref().map(|_| tap.token),
        );
        if connection.era == Era::Stateless {
            self.introduce(&mut request);
            let reply = self.with_param_headers(&connection, &mut request).await?;
            return if is_final(&reply) {
                Ok(reply)
            } else {
                Box::pin(self.round_trips(&connection, request, reply)).await
            };
        }
        request.params.take("inputResponses");
        request.params.extend(as_task.then(|| {
            (
                "task".into(),
                Json::of(&json!({"ttl": tenzro_audit::MAX_CALL_TIME.as_millis()})),
            )
        }));
        let reply = connection.request(&request).await?;
        match reply
            .as_ref()
            .ok()
            .filter(|_| as_task)
            .and_then(|result| Object::parse(result)?.object("task"))
        {
            Some(state) => Box::pin(self.await_task(connection, state))
                .await
                .map_err(may_have_run),
            None => Ok(reply),
        }
    }

    /// Readies a server of the handshake era, and says whether the call is to be a task there.
    async fn prepare(&self, connection: &Connection) -> bool {
        if self.lane.owner().is_some() {
            connection.set_log_level(self.visit.log_level).await;
        }
        if !connection.capabilities.contains_key("tasks") || self.primitive != Primitive::Tools {
            return false;
        }
        let support = self
            .lane
            .tool(self.key)
            .await
            .and_then(|tool| tool.object("execution")?.read::<String>("taskSupport"));
        support
            .is_some_and(|support| support == "required" || (support == "optional" && self.is_task))
    }

    async fn round_trips(
        &self,
        connection: &Arc<Connection>,
        mut request: Request<'_>,
        mut reply: Reply,
    ) -> Result<Reply, UpstreamError> {
        for _ in 0..MAX_ROUNDS {
            let Some(mut result) = reply.as_ref().ok().and_then(Object::parse) else {
                return Ok(reply);
            };
            match result.read::<String>("resultType").as_deref() {
                Some("task") => {
                    return self
                        .await_task(connection.clone(), result)
                        .await
                        .map_err(may_have_run);
                }
                Some("input_required") => {}
                _ => return Ok(reply),
            }
            let responses = self
                .gather(result.read("inputRequests").unwrap_or_default())
                .await?;
            let state = result.take("requestState");
            if responses.is_empty() {
                // With neither, the next request would be the same call once more.
                state.as_ref().ok_or_else(|| {
                    UpstreamError::Lost("it requires input, and names none".into())
                })?;
                sleep(MIN_POLL).await;
            }
            request
                .params
                .retain(|member, _| member != "requestState" && member != "inputResponses");
            request
                .params
                .extend(state.map(|state| ("requestState".into(), state)));
            request.params.extend(
                (!responses.is_empty()).then(|| ("inputResponses".into(), Json::of(&responses))),
            );
            reply = connection.request(&request).await.map_err(may_have_run)?;
        }
        Err(UpstreamError::Lost(format!(
            "it took more than {MAX_ROUNDS} round trips"
        )))
    }

    fn withholds_roots(&self) -> bool {
        self.lane.board.site.server.roots == Some(false)
    }

    /// Says in `_meta` what the caller can do. The gateway waits out a task for a client of the handshake era.
    fn introduce(&self, request: &mut Request<'_>) {
        if self.withholds_roots() {
            // An answer that nobody asked for could be roots.
            request.params.take("inputResponses");
        }
        let mut capabilities = self.lane.board.site.offered(&self.visit.capabilities);
        if self.visit.era == Era::Handshake {
            let extensions = capabilities.object("extensions").unwrap_or_default();
            capabilities.set(
                "extensions",
                &extensions.with(TASKS_EXTENSION, &Object::default()),
            );
        }
        request.meta.set_object(CAPABILITIES_KEY, &capabilities);
        if let Some(level) = self.visit.wanted_logs() {
            request.meta.set(LOG_LEVEL_KEY, &level);
        }
    }

    /// A server that misses a header has run nothing. The evidence is its schema, which wants other headers than it got.
    async fn with_param_headers(
        &self,
        connection: &Connection,
        request: &mut Request<'_>,
    ) -> Result<Reply, UpstreamError> {
        let headers = |params: &Object| {
            Some(param_headers::of_call(
                self.lane.last_listing(self.primitive)?.get(self.key)?,
                params,
            ))
        };
        request.headers = headers(&request.params).unwrap_or_default();
        let reply = connection.request(request).await?;
        let has_headers = self.lane.board.site.server.url().is_some();
        if !has_headers
            || reply.as_ref().err().and_then(code_of) != Some(HEADER_MISMATCH)
            || Box::pin(self.lane.list(self.primitive)).await.is_err()
        {
            return Ok(reply);
        }
        match headers(&request.params).filter(|headers| *headers != request.headers) {
            Some(headers) => request.headers = headers,
            None => return Ok(reply),
        }
        connection.request(request).await
    }

    /// The caller's answers. A server of this era cannot be given an error, so one ends the call.
    async fn gather(&self, requests: Members<Note>) -> Result<Object, UpstreamError> {
        let mut responses = Object::default();
        if requests.len() > MAX_OPEN_ASKS {
            return Err(UpstreamError::Lost(format!(
                "it asked for more than {MAX_OPEN_ASKS} things at once"
            )));
        } else if self.withholds_roots()
            && requests
                .values()
                .any(|request| request.capability() == "roots")
        {
            return Err(UpstreamError::Unanswered);
        } else if requests.is_empty() {
            return Ok(responses);
        }
        for (key, reply) in self
            .backchannel
            .ask(
                &self.lane.board.site.name,
                requests
                    .into_iter()
                    .map(|(key, request)| (Some(key.into()), request))
                    .collect(),
            )
            .await
        {
            responses.insert(key.into(), reply.map_err(|_| UpstreamError::Unanswered)?);
        }
        Ok(responses)
    }

    async fn await_task(
        &self,
        connection: Arc<Connection>,
        state: Object,
    ) -> Result<Reply, UpstreamError> {
        let mut task = Task {
            id: Some(
                state
                    .read("taskId")
                    .ok_or_else(|| UpstreamError::Lost("its task has no id".into()))?,
            ),
            connection,
        };
        let reply = match task.connection.era {
            Era::Stateless => self.poll(&task, state).await?,
            Era::Handshake => {
                let request = Request {
                    backchannel: Some(self.backchannel.clone()),
                    ..task.request("tasks/result")
                };
                tokio::select! {
                    reply = task.persist(&request, |_| false) => reply?,
                    // Here polling only brings the status.
                    reply = async { _ = self.poll(&task, state).await; std::future::pending().await } => reply,
                }
            }
        };
        task.id = None;
        Ok(reply)
    }

    async fn poll(&self, task: &Task, mut state: Object) -> Result<Reply, UpstreamError> {
        let mut answered = Vec::new();
        let mut is_fresh = false;
        loop {
            self.backchannel
                .tell(Event::Deferred(state.read("statusMessage")));
            match (
                state.read::<String>("status").as_deref(),
                state.take("result"),
                state.take("error"),
            ) {
                (Some("completed"), Some(result), _) => return Ok(Ok(result)),
                (Some("failed"), _, Some(error)) => return Ok(Err(error)),
                (Some("working" | "input_required"), ..) => {}
                _ if is_fresh => {
                    return Err(UpstreamError::Lost(
                        "its task ended without a result".into(),
                    ));
                }
                _ => {}
            }
            let mut requests: Members<Note> = state.read("inputRequests").unwrap_or_default();
            requests.retain(|key, _| !answered.contains(key));
            let responses = self.gather(requests).await?;
            if !responses.is_empty() {
                answered.extend(responses.keys().cloned());
                let mut update = task.request("tasks/update");
                update.params.set("inputResponses", &responses);
                _ = task.persist(&update, is_internal_error).await?;
            }
            let interval = state
                .read("pollIntervalMs")
                .or_else(|| state.read("pollInterval"))
                .map_or(Duration::from_secs(1), Duration::from_millis);
            sleep(interval.clamp(MIN_POLL, MAX_POLL)).await;
            (state, is_fresh) = match task
                .persist(&task.request("tasks/get"), is_internal_error)
                .await?
            {
                Ok(state) => (Object::parse(&state).unwrap_or_default(), true),
                Err(_) => return Err(UpstreamError::Lost("it no longer knows its task".into())),
            };
        }
    }
}

impl Task {
    /// A request about a task starts no work, so it is sent again after a failure that may pass.
    async fn persist(
        &self,
        request: &Request<'_>,
        may_pass: fn(&Json) -> bool,
    ) -> Result<Reply, UpstreamError> {
        let mut pauses = ExponentialBuilder::new()
            .with_min_delay(MIN_POLL)
            .with_max_delay(MAX_POLL)
            .without_max_times()
            .with_total_delay(Some(MAX_OUTAGE))
            .build();
        loop {
            let outcome = self.connection.request(request).await;
            let tries_again = match &outcome {
                Ok(Ok(_)) => false,
                Ok(Err(error)) => may_pass(error),
                // Its token has been renewed, unless its session is gone.
                Err(UpstreamError::TurnedAway(_)) => self.connection.closed_because().is_none(),
                Err(_) => self.connection.may_recover(),
            };
            match pauses.next().filter(|_| tries_again) {
                Some(pause) => sleep(pause).await,
                None => return outcome,
            }
        }
    }

    fn request(&self, method: &'static str) -> Request<'static> {
        let mut request = Request::new(method, Object::default().with("taskId", &self.id));
        let capabilities = json!({"extensions": {TASKS_EXTENSION: {}}});
        request.params.set_meta(
            CAPABILITIES_KEY,
            (self.connection.era == Era::Stateless).then_some(capabilities),
        );
        request
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        if self.id.is_some() {
            let connection = self.connection.clone();
            let request = self.request("tasks/cancel");
            tokio::spawn(
                async move { timeout(CANCEL_TIMEOUT, connection.request(&request)).await },
            );
        }
    }
}

/// Whether a reply plainly leads to no further round, as nearly all do. That takes no copy of it.
fn is_final(reply: &Reply) -> bool {
    let Ok(result) = reply else { return true };
    let kind = Object::parse(result).map(|result| result.read::<SmolStr>("resultType"));
    kind.is_some_and(|kind| kind.is_none_or(|kind| kind == "complete"))
}

/// After its first request, no failure may have a call sent again or reported as not run.
fn may_have_run(error: UpstreamError) -> UpstreamError {
    match error {
        UpstreamError::Unanswered => error,
        _ => UpstreamError::Lost(error.to_string()),
    }
}
