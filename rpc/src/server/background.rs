//! Threads for work that anyone can ask for, or that takes long. They have every core, and yield it to recording and consensus.

use rayon::{ThreadPool, ThreadPoolBuilder};
use tokio::sync::oneshot;

use crate::RpcError;

pub(super) struct Background(ThreadPool);

impl Background {
    pub(super) fn new(name: &'static str) -> Result<Self, RpcError> {
        let pool = ThreadPoolBuilder::new()
            .thread_name(|_| name.into())
            .start_handler(|_| lower_priority())
            // Without one, a panic in one job would end the node.
            .panic_handler(drop)
            .build();
        pool.map(Self)
            .map_err(|error| RpcError::new(RpcError::NOT_COMPLETED, error))
    }

    /// The work goes on to its end, and does not hold up the node's exit.
    pub(super) async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, RpcError> {
        let (reply, done) = oneshot::channel();
        self.0.spawn_fifo(move || drop(reply.send(work())));
        done.await
            .map_err(|error| RpcError::new(RpcError::NOT_COMPLETED, error))
    }
}

/// Elsewhere a priority belongs to the whole process.
fn lower_priority() {
    if cfg!(target_os = "linux") {
        _ = rustix::process::nice(19);
    }
}
