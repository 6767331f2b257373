//! Threads for work that anyone can ask for, or that takes long. They have every core, and yield it to recording and consensus.

use rayon::{ThreadPool, ThreadPoolBuilder};
use tokio::sync::oneshot;

use crate::{ExportError, error::failed};

pub struct Background(ThreadPool);

impl Background {
    pub fn new(name: &'static str) -> Result<Self, ExportError> {
        Self::with_spares(name, 0)
    }

    /// With a thread more for each job that may wait for something, such as its reader.
    pub fn with_spares(name: &'static str, spares: usize) -> Result<Self, ExportError> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let pool = ThreadPoolBuilder::new()
            .num_threads(cores + spares)
            .thread_name(|_| name.into())
            .start_handler(|_| lower_priority())
            // Without one, a panic in one job would end the node.
            .panic_handler(drop)
            .build();
        pool.map(Self).map_err(failed)
    }

    /// The work goes on to its end, and does not hold up the node's exit.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, ExportError> {
        let (reply, done) = oneshot::channel();
        self.0.spawn_fifo(move || drop(reply.send(work())));
        done.await.map_err(failed)
    }
}

/// Elsewhere a priority belongs to the whole process.
fn lower_priority() {
    if cfg!(target_os = "linux") {
        _ = rustix::process::nice(19);
    }
}
