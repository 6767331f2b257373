//! Calls that an agent's client runs itself. It asks first, and reports afterwards.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use tenzro_access::{Call, Caller, Cause, Definition, MAX_RUN_BYTES, Mandate, Seat};
use tenzro_audit::{
    Completion, Ending, EntryReference, MAX_NAME_BYTES, Outcome, SignedEntry, Surface,
};
use tenzro_primitives::{Canonical, Digest, Json, arguments_digest};
use tenzro_runtime::{CLIENT_UPSTREAM, is_reserved_tool};
use tokio::sync::oneshot;

use crate::{
    call::{Invocation, Recorded, in_flight::Place},
    shared::Shared,
    wire::{error::ErrorReply, message::random_id, object::Object, trace},
};

pub struct Beginning {
    pub tool: String,
    pub arguments: Option<Json>,
    pub run: Option<String>,
    /// The client's own name for the call. If a model gave it, it leads to that model's reply.
    pub id: Option<String>,
    /// Whether a held call waits for its ruling.
    pub wait: bool,
}

pub enum Begun {
    Allowed(String),
    Stopped {
        outcome: Outcome,
        advice: String,
        reference: Option<Digest>,
    },
}

pub struct ClientReport {
    pub call: String,
    pub result: Option<Json>,
    /// In place of a result that is too large to send.
    pub result_digest: Option<Digest>,
    pub is_error: bool,
    /// What it ran with. Another hook may have changed them.
    pub arguments: Option<Json>,
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct ClientCallError {
    pub code: i32,
    pub message: String,
}

type Written = Result<Option<SignedEntry>, ErrorReply>;

/// The calls that wait for their reports, the oldest of one name first. A report goes to the latest, since an earlier one may have been abandoned.
type Open = HashMap<(Seat, String), Vec<oneshot::Sender<Reported>>>;

pub struct ClientCalls {
    shared: Shared,
    open: Mutex<Open>,
}

struct Reported {
    ending: Ending,
    result: Option<Canonical>,
    written: Option<oneshot::Sender<Written>>,
}

struct ClientCall {
    calls: Arc<ClientCalls>,
    key: (Seat, String),
    beginning: Beginning,
    arguments_digest: Digest,
    cause: Cause,
    /// From then on, nothing that the node does can stop the call.
    is_told_to_run: bool,
    begun: Option<oneshot::Sender<Result<Begun, ErrorReply>>>,
}

impl ClientCalls {
    pub(crate) fn new(shared: &Shared) -> Arc<Self> {
        Arc::new(Self {
            shared: shared.clone(),
            open: Mutex::default(),
        })
    }

    /// If it allows the call, the intent is on disk.
    pub async fn begin(
        self: &Arc<Self>,
        caller: Caller,
        beginning: Beginning,
    ) -> Result<Begun, ClientCallError> {
        self.check(&beginning)?;
        let arguments_digest = arguments_digest(beginning.arguments.as_ref())
            .map_err(|error| unrecordable("arguments", error))?;
        let bytes = beginning
            .arguments
            .as_ref()
            .map_or(0, |arguments| arguments.get().len());
        let place = self
            .shared
            .pipeline
            .in_flight
            .enter(&caller, None)?
            .holding(bytes)?;
        let (begun, answer) = oneshot::channel();
        let call = ClientCall {
            calls: self.clone(),
            key: (
                caller.seat(),
                beginning
                    .id
                    .clone()
                    .map_or_else(|| random_id().map(|id| id.to_string()), Ok)?,
            ),
            cause: Cause {
                run: beginning.run.clone(),
                ask_id: beginning.id.clone(),
                parent: None,
            },
            beginning,
            arguments_digest,
            is_told_to_run: false,
            begun: Some(begun),
        };
        // A client that has left runs nothing, so it must not use up an approval.
        let on_leaving = place.cancelled.clone().drop_guard();
        tokio::spawn(call.carry_out(caller, place));
        let answer = answer
            .await
            .map_err(|_| not_completed("the node is stopping; the call is not allowed"))?;
        on_leaving.disarm();
        Ok(answer?)
    }

    /// A node without an identity has no entry.
    pub async fn end(
        &self,
        caller: &Caller,
        report: ClientReport,
    ) -> Result<Option<EntryReference>, ClientCallError> {
        let result = report
            .result
            .as_ref()
            .map(Canonical::result)
            .transpose()
            .map_err(|error| unrecordable("result", error))?;
        let ran_with = report
            .arguments
            .as_ref()
            .map(|arguments| arguments_digest(Some(arguments)))
            .transpose()
            .map_err(|error| unrecordable("arguments", error))?;
        let completion = if report.is_error {
            Completion::Error
        } else {
            Completion::Ok
        };
        let ending = Ending {
            inputs_digest: ran_with,
            ..Ending::new(
                completion,
                result
                    .as_ref()
                    .map(Canonical::digest)
                    .or(report.result_digest),
            )
        };

        let (written, entry) = oneshot::channel();
        let waiting = self
            .open
            .lock()
            .get_mut(&(caller.seat(), report.call))
            .and_then(Vec::pop);
        let reported = Reported {
            ending,
            result,
            written: Some(written),
        };
        match waiting {
            Some(call) => _ = call.send(reported),
            None => drop(reported),
        }
        let entry = entry.await.map_err(|_| ClientCallError { code: -32004, message: "no such call is open. It has ended already, or the node has recorded it as cancelled or interrupted".into() })?;
        Ok(entry?.map(|entry| entry.reference()))
    }

    fn check(&self, Beginning { tool, run, id, .. }: &Beginning) -> Result<(), ErrorReply> {
        let problem = if !(1..=MAX_NAME_BYTES).contains(&tool.len()) || is_reserved_tool(tool) {
            format!(
                "\"tool\" has 1 to {MAX_NAME_BYTES} bytes, and is not named as a model, a prompt or a resource is"
            )
        } else if !run.iter().chain(id).all(|text| trace::is_run(text)) {
            format!("\"run\" and \"id\" have 1 to {MAX_RUN_BYTES} bytes, and no control characters")
        } else if !self.shared.upstreams.takes_client_calls() {
            format!(
                "this node has a server named {CLIENT_UPSTREAM:?}, for whose calls these could be taken; ask its operator to rename that"
            )
        } else {
            return Ok(());
        };
        Err(ErrorReply::invalid_params(problem))
    }

    fn forget_ended(&self, key: &(Seat, String)) {
        let mut open = self.open.lock();
        if let Some(calls) = open.get_mut(key) {
            calls.retain(|call| !call.is_closed());
            if calls.is_empty() {
                open.remove(key);
            }
        }
    }
}

impl ClientCall {
    async fn carry_out(mut self, caller: Caller, place: Place) {
        let calls = self.calls.clone();
        let answer = match calls
            .shared
            .pipeline
            .carry_out(&caller, &place, &mut self)
            .await
        {
            Ok(Recorded::Stopped {
                outcome,
                advice,
                reference,
                ..
            }) => Ok(Begun::Stopped {
                outcome,
                advice,
                reference,
            }),
            Ok(Recorded::Ran(reported, entry)) => {
                calls.forget_ended(&self.key);
                if let Some(written) = reported.written {
                    _ = written.send(entry);
                }
                Err(not_completed(
                    "the call was cancelled before it began; do not run it",
                ))
            }
            Err(error) => Err(error),
        };
        _ = self.begun.map(|begun| begun.send(answer));
    }
}

impl Invocation for ClientCall {
    type Outcome = Reported;

    fn describe(&mut self, _: &Mandate, definition: Definition) -> Call<'_> {
        let arguments = self.beginning.arguments.as_ref();
        Call {
            upstream: Some(CLIENT_UPSTREAM),
            tool: &self.beginning.tool,
            surface: Surface::Client,
            arguments,
            digested: arguments,
            arguments_digest: self.arguments_digest,
            envelope: None,
            approval: None,
            definition,
            cause: &self.cause,
        }
    }

    fn can_wait(&self) -> bool {
        self.beginning.wait
    }

    async fn run(&mut self, _: Option<Json>) -> Reported {
        self.beginning.arguments = None;
        let (reporter, report) = oneshot::channel();
        self.calls
            .open
            .lock()
            .entry(self.key.clone())
            .or_default()
            .push(reporter);
        self.is_told_to_run = self
            .begun
            .take()
            .is_some_and(|begun| begun.send(Ok(Begun::Allowed(self.key.1.clone()))).is_ok());
        if !self.is_told_to_run {
            return self.cut_short(Completion::Cancelled, "");
        }
        report
            .await
            .unwrap_or_else(|_| self.cut_short(Completion::Interrupted, ""))
    }

    fn cut_short(&self, completion: Completion, _: &str) -> Reported {
        let completion = if self.is_told_to_run {
            Completion::Interrupted
        } else {
            completion
        };
        Reported {
            ending: Ending::new(completion, None),
            result: None,
            written: None,
        }
    }

    fn ending(&self, reported: &Reported) -> Ending {
        Ending {
            inputs_digest: reported
                .ending
                .inputs_digest
                .filter(|digest| *digest != self.arguments_digest),
            ..reported.ending
        }
    }

    fn result(reported: &Reported) -> Option<Canonical> {
        reported.result.clone()
    }
}

impl From<ErrorReply> for ClientCallError {
    fn from(error: ErrorReply) -> Self {
        Self {
            code: Object::parse(&error.object)
                .and_then(|object| object.read("code"))
                .unwrap_or(-32000),
            message: error.message(),
        }
    }
}

fn not_completed(cause: &str) -> ErrorReply {
    ErrorReply::new(axum::http::StatusCode::SERVICE_UNAVAILABLE, -32000, cause)
}

fn unrecordable(member: &str, error: impl std::fmt::Display) -> ErrorReply {
    ErrorReply::invalid_params(format!("{member:?} cannot be recorded: {error}"))
}
