//! A server that is a child process, with one message a line.
//!
//! It runs in the sandbox, unless its entry says otherwise. Its standard error is shown only if it
//! fails to start: later it may quote a payload.

use std::{sync::Arc, time::Duration};

use futures::{StreamExt, future::OptionFuture};
use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
use tenzro_sandbox::{Cell, Running, StartError};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::unix::pipe,
    process::{Child, ChildStderr, ChildStdout},
    sync::mpsc,
    time::timeout,
};
use tokio_util::{
    codec::{AnyDelimiterCodec, FramedRead},
    sync::{CancellationToken, DropGuard},
};

use super::{inbox::Inbox, request::Outgoing, switchboard::Switchboard};
use crate::{
    config::Command,
    wire::{
        error::UpstreamError,
        message::{MAX_MESSAGE_BYTES, Reply, one_line},
    },
};

const MAX_STARTUP_OUTPUT_BYTES: usize = 2048;
/// How long a child has to exit by itself.
const GRACE: Duration = Duration::from_secs(1);
/// The same, after SIGTERM.
const GRACE_AFTER_SIGNAL: Duration = Duration::from_secs(2);
const MAX_LINES_A_WRITE: usize = 64;
const POLL: Duration = Duration::from_millis(20);

pub(super) struct Stdio {
    shared: Arc<Shared>,
    _stop_on_drop: DropGuard,
}

struct Shared {
    inbox: Arc<Inbox>,
    cell: Option<Cell>,
    /// The end of the child's standard error, until the first call could reach it.
    startup_output: Mutex<Option<Vec<u8>>>,
    stop: CancellationToken,
    gone: CancellationToken,
}

/// Ends all that the child started, such as the server under an `npx`.
struct KillGroupOnDrop(Option<Pid>);

impl Stdio {
    pub(super) async fn start(
        command: &Command,
        board: Arc<Switchboard>,
    ) -> Result<Self, UpstreamError> {
        let site = &board.site;
        let process = site.processes.clone();
        let room = site
            .host
            .room_for_process(Arc::strong_count(&process) == 2)?;
        let cannot_start = |cause: &dyn std::fmt::Display| {
            UpstreamError::NotSent(format!("cannot start {:?}: {cause}", command.name))
        };
        let Running {
            mut child,
            input,
            cell,
        } = run(command, &board)
            .await
            .map_err(|error| cannot_start(&error))?;
        let (Some(output), Some(errors)) = (child.stdout.take(), child.stderr.take()) else {
            return Err(cannot_start(&"it has no pipes"));
        };
        let (inbox, queue) = Inbox::new(board);
        let shared = Arc::new(Shared {
            inbox,
            cell,
            startup_output: Mutex::new(Some(Vec::new())),
            stop: CancellationToken::new(),
            gone: CancellationToken::new(),
        });
        tokio::spawn(
            shared
                .stop
                .clone()
                .run_until_cancelled_owned(shared.clone().write(queue, input)),
        );
        let watching = shared.clone().watch(child, output, errors);
        tokio::spawn(async move {
            watching.await;
            drop((room, process));
        });
        Ok(Self {
            _stop_on_drop: shared.stop.clone().drop_guard(),
            shared,
        })
    }

    pub(super) async fn exchange(&self, outgoing: Outgoing<'_>) -> Result<Reply, UpstreamError> {
        let inbox = self.inbox();
        let mut expected = inbox.expect(outgoing.id)?;
        // If nothing writes any more, the child is on its way out, and `watch` ends the wait.
        _ = inbox.outbox.send(outgoing.text).await;
        expected.reply().await
    }

    pub(super) fn inbox(&self) -> &Inbox {
        &self.shared.inbox
    }

    pub(super) fn started(&self) {
        *self.shared.startup_output.lock() = None;
    }

    pub(super) async fn close(&self) {
        self.shared.stop.cancel();
        self.closed().await;
    }

    pub(super) async fn closed(&self) {
        self.shared.gone.cancelled().await;
    }
}

impl Shared {
    async fn watch(self: Arc<Self>, mut child: Child, output: ChildStdout, errors: ChildStderr) {
        let group = KillGroupOnDrop(child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)));
        let errors = tokio::spawn(self.clone().keep_startup_output(errors));
        let fault = tokio::select! {
            fault = self.read(output) => fault,
            () = self.stop.cancelled() => Some("the node stopped it"),
            Some(error) = OptionFuture::from(self.cell.as_ref().map(Cell::keep_up)) => {
                tracing::warn!(upstream = self.inbox.board.site.name, %error, "the server is stopped");
                Some("its sandbox could not cover a file")
            }
            // Something that the child started may hold its output open.
            () = async { _ = child.wait().await; tokio::time::sleep(GRACE).await } => None,
        };
        let was_stopped = self.stop.is_cancelled();
        self.stop.cancel();
        let exit = timeout(GRACE, child.wait()).await.ok().and_then(Result::ok);
        _ = timeout(GRACE_AFTER_SIGNAL, self.terminate(&mut child, &group)).await;
        drop(group);
        _ = child.wait().await;
        _ = timeout(GRACE, errors).await;
        let reason = fault
            .map(String::from)
            .or(exit.map(|status| format!("it ended with {status}")));
        let reason = reason.unwrap_or_else(|| "it closed its output".into());
        if !was_stopped {
            let output = self.startup_output.lock().take().unwrap_or_default();
            tracing::warn!(upstream = self.inbox.board.site.name, reason, output = ?String::from_utf8_lossy(&output).trim(), "the server has gone");
        }
        self.inbox.close(reason);
        self.gone.cancel();
    }

    /// Sends SIGTERM to what is left of the child and of all that it started, and waits for their end.
    async fn terminate(&self, child: &mut Child, group: &KillGroupOnDrop) {
        let Some(group) = group.0 else { return };
        match &self.cell {
            Some(cell) => cell.terminate().await,
            None => _ = kill_process_group(group, Signal::TERM),
        }
        _ = child.wait().await;
        while test_kill_process_group(group).is_ok() {
            tokio::time::sleep(POLL).await;
        }
    }

    async fn write(self: Arc<Self>, mut queue: mpsc::Receiver<String>, mut input: pipe::Sender) {
        let mut waiting = Vec::new();
        while queue.recv_many(&mut waiting, MAX_LINES_A_WRITE).await > 0 {
            // A secret may have been saved anew a moment ago, and this message ask for it.
            if let Some(cell) = &self.cell
                && cell.catch_up().await.is_err()
            {
                return self.stop.cancel();
            }
            let mut lines = String::new();
            waiting
                .drain(..)
                .for_each(|text| lines.extend([&one_line(&text), "\n"]));
            if input.write_all(lines.as_bytes()).await.is_err() {
                return;
            }
        }
    }

    /// Ends with the child's output, or with what is wrong with it.
    async fn read(&self, output: ChildStdout) -> Option<&'static str> {
        let codec =
            AnyDelimiterCodec::new_with_max_length(b"\n".into(), Vec::new(), MAX_MESSAGE_BYTES);
        let mut lines = FramedRead::new(output, codec);
        while let Some(line) = lines.next().await {
            let Ok(line) = line else {
                return Some("it sent a message of more than 16 MiB");
            };
            self.inbox.receive(&line);
            // A server that floods its output must not keep a thread to itself.
            tokio::task::consume_budget().await;
        }
        None
    }

    async fn keep_startup_output(self: Arc<Self>, mut errors: ChildStderr) {
        let mut buffer = vec![0; 8192];
        while let Ok(count @ 1..) = errors.read(&mut buffer).await {
            if let Some(kept) = self.startup_output.lock().as_mut() {
                kept.extend(&buffer[..count]);
                kept.drain(..kept.len().saturating_sub(MAX_STARTUP_OUTPUT_BYTES));
            }
        }
    }
}

impl Drop for KillGroupOnDrop {
    fn drop(&mut self) {
        if let Some(group) = self.0 {
            _ = kill_process_group(group, Signal::KILL);
        }
    }
}

async fn run(command: &Command, board: &Switchboard) -> Result<Running, StartError> {
    let program = command.program()?;
    match &command.sandbox {
        Some(narrowing) => board.site.host.sandbox.start(&program, narrowing).await,
        None => Ok(program.start_unconfined()?),
    }
}
