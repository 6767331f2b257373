//! From the callers' commands to the disk, and back: gather, link, sign, sync, reply.
//!
//! Whatever is waiting becomes one batch with one sync, and a lone call waits for no timer. After a failed write nobody
//! knows what the disk holds, so nothing more is written until a restart has read the log again.

use std::{
    sync::{Arc, mpsc as blocking},
    thread,
    time::Instant,
};

use tokio::sync::{mpsc, oneshot};

use crate::{
    RecorderError, Shared,
    group::{Group, Replies, Reply, Written},
    writer::{Command, Writer},
};

const MAX_BATCH: usize = 512;

#[derive(Clone)]
pub(crate) struct Commands(mpsc::UnboundedSender<Command>);

type Batch = (Vec<Command>, oneshot::Sender<(Replies, Written)>);

impl Commands {
    pub(crate) fn start(shared: Arc<Shared>) -> Result<Self, RecorderError> {
        let (commands, inbox) = mpsc::unbounded_channel();
        let (batches, gathered) = blocking::channel();
        let writer = Writer::open(shared.clone())?;
        let thread = thread::Builder::new().name("recorder".into());
        thread
            .spawn(move || write(&shared, writer, &gathered))
            .map_err(|_| RecorderError::Stopped)?;
        tokio::spawn(gather(inbox, batches));
        Ok(Self(commands))
    }

    pub(crate) async fn ask<T>(
        &self,
        command: impl FnOnce(Reply<T>) -> Command,
    ) -> Result<T, RecorderError> {
        let (reply, answer) = oneshot::channel();
        self.0
            .send(command(reply))
            .map_err(|_| RecorderError::Stopped)?;
        answer.await.map_err(|_| RecorderError::Stopped)?
    }
}

/// It runs among the callers, so that a batch wakes the writer once and the callers' threads once.
async fn gather(
    mut inbox: mpsc::UnboundedReceiver<Command>,
    batches: blocking::Sender<Batch>,
) -> Option<()> {
    loop {
        let mut commands = vec![inbox.recv().await?];
        // Under load, the calls that can go on now get to share this sync.
        if !inbox.is_empty() {
            tokio::task::yield_now().await;
        }
        commands.extend(std::iter::from_fn(|| inbox.try_recv().ok()).take(MAX_BATCH - 1));
        let (done, outcome) = oneshot::channel();
        batches.send((commands, done)).ok()?;
        let (replies, written) = outcome.await.ok()?;
        replies.send(&written);
    }
}

fn write(shared: &Shared, mut writer: Writer, batches: &blocking::Receiver<Batch>) {
    let sync_seconds = metrics::histogram!("tenzro_fsync_seconds");
    for (commands, done) in batches {
        let mut group = Group::new(shared.setup.store.log.batch());
        commands
            .into_iter()
            .for_each(|command| writer.stage(&mut group, command));
        let written = group.sign().and_then(|()| shared.check()).and_then(|()| {
            let start = Instant::now();
            group.batch.sync()?;
            sync_seconds.record(start.elapsed());
            Ok(())
        });
        if let Err(error) = &written {
            shared.fail(error.clone());
        }
        _ = done.send((group.replies, written));
    }
}
