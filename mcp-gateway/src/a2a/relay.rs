//! The one way by which anything that an upstream agent says gets to a caller: recorded first, if it is a result.

use std::time::Duration;

use axum::http::StatusCode;
use futures::{StreamExt, stream::BoxStream};
use tenzro_audit::Completion;
use tenzro_primitives::{Canonical, Json};
use tokio::time::{Instant, timeout_at};

use super::{
    A2aRequest,
    outlet::Outlet,
    task_table::{Handle, SharedEntries, Written},
};
use crate::{
    call::{stamp::Stamp, unrecorded},
    upstream::agent::protocol::{Fault, Item, Kind, by_id},
    wire::{
        error::ErrorReply,
        message::{MAX_MESSAGE_BYTES, Reply},
        object::Object,
    },
};

/// Results that stream in are gathered this long, and share an entry.
const GATHER: Duration = Duration::from_millis(500);

pub(super) type Replies = BoxStream<'static, Reply>;

pub(super) struct TaskRelay {
    pub(super) a2a_request: A2aRequest,
    /// Until the task is known, they are this relay's own.
    pub(super) task_entries: SharedEntries,
    pub(super) task: Option<String>,
    /// The stream of a message that goes on with a task may begin with the task as it was before.
    pub(super) may_begin_stale: bool,
}

/// Where a relayed stream stopped.
#[derive(PartialEq, Eq)]
pub(super) enum Reached {
    /// The upstream said no more, or the stream broke.
    Silence,
    Rest,
    /// The task is at rest until somebody signs in, and the stream may say more then.
    Authorization,
}

impl TaskRelay {
    /// Of a task that is known to be the caller's.
    pub(super) fn of(a2a_request: &A2aRequest, task: &str) -> Self {
        Self {
            a2a_request: a2a_request.clone(),
            task_entries: a2a_request.task_entries(task),
            task: Some(task.into()),
            may_begin_stale: false,
        }
    }

    /// Passes on replies until `is_last` says so of one. An error of the upstream ends it as an error.
    pub(super) async fn relay(
        &mut self,
        replies: &mut Replies,
        out: &Outlet,
        is_last: impl Fn(&Item) -> bool,
    ) -> Result<Reached, ErrorReply> {
        let mut held = Vec::<Item>::new();
        let mut bytes = 0;
        let mut due = Instant::now();
        loop {
            let next = if held.is_empty() {
                Ok(replies.next().await)
            } else {
                timeout_at(due, replies.next()).await
            };
            let end = match next {
                Err(_) => None,
                Ok(None) => Some(Ok(Reached::Silence)),
                Ok(Some(Err(object))) => Some(Err(ErrorReply {
                    status: StatusCode::OK,
                    object,
                })),
                Ok(Some(Ok(result))) => {
                    let item = Item::parse(self.a2a_request.behalf.version, &result)?;
                    let is_final =
                        item.is_terminal() || (item.kind == Kind::Message && self.task.is_none());
                    self.follow(&item).await?;
                    if std::mem::take(&mut self.may_begin_stale)
                        && item.kind == Kind::Task
                        && !is_final
                    {
                        for item in self.reveal(vec![item], false).await? {
                            out.send(Ok(item.wrapped(self.a2a_request.behalf.version)));
                        }
                        continue;
                    }
                    if held.is_empty() {
                        (bytes, due) = (0, Instant::now() + GATHER);
                    }
                    bytes += result.get().len();
                    held.push(item);
                    if !is_final
                        && held[0].is_result()
                        && bytes < MAX_MESSAGE_BYTES
                        && Instant::now() < due
                    {
                        continue;
                    }
                    is_final.then_some(Ok(Reached::Rest))
                }
            };
            let is_at_rest = held.last().is_some_and(&is_last);
            let awaits_authorization = held.last().is_some_and(Item::awaits_authorization);
            for item in self.reveal(std::mem::take(&mut held), true).await? {
                out.send(Ok(item.wrapped(self.a2a_request.behalf.version)));
            }
            match end {
                None if is_at_rest && awaits_authorization => return Ok(Reached::Authorization),
                _ if is_at_rest => return Ok(Reached::Rest),
                Some(end) => return end,
                None => {}
            }
        }
    }

    /// The task as an answer to `GetTask` or `CancelTask` has it.
    pub(super) fn task_in(&self, reply: Reply) -> Result<Item, ErrorReply> {
        let task = reply.map_err(|object| ErrorReply {
            status: StatusCode::OK,
            object,
        })?;
        let item = Object::parse(&task).map(|task| Item::new(Kind::Task, task));
        Ok(item
            .filter(|item| item.task_id() == self.task)
            .ok_or(Fault::InvalidResponse)?)
    }

    pub(super) async fn reveal_one(&self, item: Item) -> Result<Item, ErrorReply> {
        Ok(self
            .reveal(vec![item], true)
            .await?
            .pop()
            .ok_or(Fault::InvalidResponse)?)
    }

    /// Ends the open message with an error of the upstream, which the entry then covers.
    pub(super) async fn fail(&self, error: ErrorReply) -> ErrorReply {
        match self
            .task_entries
            .lock()
            .await
            .settle(Completion::Error, Canonical::result(&error.object).ok())
            .await
        {
            Some(Err(unrecorded)) => unrecorded,
            Some(Ok(entry)) => {
                Stamp::new(entry, self.a2a_request.wants_receipt, None).on_error(error)
            }
            None => error,
        }
    }

    /// Records the items unless that is done, and names the entry in the last one.
    async fn reveal(
        &self,
        mut items: Vec<Item>,
        may_settle: bool,
    ) -> Result<Vec<Item>, ErrorReply> {
        if !items.iter().any(Item::is_result) {
            return Ok(items);
        }
        let recorded = match &items[..] {
            [item] => item.recorded(),
            _ => Object::default().with(
                "events",
                &items.iter().map(Item::recorded).collect::<Vec<_>>(),
            ),
        };
        let result = Canonical::whole(&recorded.to_json()).map_err(|_| Fault::InvalidResponse)?;
        let digest = result.digest();
        let settled = match items
            .iter()
            .rfind(|item| matches!(item.kind, Kind::Task | Kind::Status))
        {
            Some(item) => item.settled(),
            None => self.task.is_none().then_some(Completion::Ok),
        };
        let mut entries = self.task_entries.lock().await;
        let of_message = match settled.filter(|_| may_settle) {
            Some(completion) => entries
                .settle(completion, Some(result.clone()))
                .await
                .transpose()?,
            None => None,
        };
        let entry = match of_message.or_else(|| entries.entry_of(digest)) {
            Some(entry) => entry,
            None => {
                self.record(settled.unwrap_or(Completion::Unfinished), &result)
                    .await?
            }
        };
        entries.note(digest, entry.clone());
        if let Some(last) = items.last_mut() {
            last.body = Stamp::new(entry, self.a2a_request.wants_receipt, None)
                .put_in(std::mem::take(&mut last.body), "metadata");
        }
        Ok(items)
    }

    async fn record(&self, completion: Completion, result: &Canonical) -> Written {
        let A2aRequest { shared, caller, .. } = &self.a2a_request;
        let arguments = Canonical::arguments(Some(&Json::of(&by_id(
            self.task.as_deref().unwrap_or_default(),
        ))))
        .map_err(ErrorReply::internal)?;
        let entry = shared
            .access
            .reports
            .record_result(
                caller,
                self.a2a_request.upstream(),
                &arguments,
                completion,
                result,
            )
            .await;
        entry.map_err(|error| match error {
            tenzro_access::AccessError::OutsideTerms(_) => ErrorReply::forbidden(error),
            _ => unrecorded("may have run, and its result is withheld")(error),
        })
    }

    /// Makes the item's task and context the caller's. An upstream that hands it another's task is not believed.
    async fn follow(&mut self, item: &Item) -> Result<(), ErrorReply> {
        let task = item.task_id();
        if self.task.is_some() {
            return if task == self.task || (task.is_none() && item.kind == Kind::Message) {
                Ok(())
            } else {
                Err(Fault::InvalidResponse.into())
            };
        }
        let context = item
            .body
            .read::<String>("contextId")
            .filter(|id| !id.is_empty());
        let handles: Vec<_> = task
            .as_deref()
            .map(Handle::Task)
            .into_iter()
            .chain(context.as_deref().map(Handle::Context))
            .collect();
        let is_callers = self.a2a_request.peer.is_none() || self.a2a_request.claim(&handles)?;
        match task {
            Some(_) if !is_callers => Err(Fault::InvalidResponse.into()),
            _ if item.kind == Kind::Message => Ok(()),
            None => Err(Fault::InvalidResponse.into()),
            Some(task) => {
                let task_entries = self.a2a_request.task_entries(&task);
                let open = std::mem::take(&mut self.task_entries.lock().await.open);
                task_entries.lock().await.open.extend(open);
                (self.task_entries, self.task) = (task_entries, Some(task));
                Ok(())
            }
        }
    }
}
