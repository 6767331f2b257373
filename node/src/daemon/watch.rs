//! Follows files that an operator changes while the node runs.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use parking_lot::Mutex;
use tokio::task::block_in_place;

const POLL: Duration = Duration::from_millis(500);

/// Why a file is not in force, while it is not.
pub type Problem = Arc<Mutex<Option<String>>>;

/// Hands `apply` whatever `read` gives anew. A file that is half written could lack its last rules, so it has to stand still first.
pub fn follow<T: Clone + PartialEq + Send + 'static>(
    what: &'static str,
    read: impl Fn() -> Result<T> + Send + 'static,
    apply: impl Fn(T) -> Result<()> + Send + 'static,
) -> Problem {
    let problem = Problem::default();
    let shown = problem.clone();
    tokio::spawn(async move {
        let mut seen = None;
        let mut taken = None;
        loop {
            tokio::time::sleep(POLL).await;
            let now = block_in_place(&read).map_err(|error| format!("{error:#}"));
            if seen.replace(now.clone()).as_ref() != Some(&now) || taken.as_ref() == Some(&now) {
                continue;
            }
            taken = Some(now.clone());
            let outcome = now.and_then(|content| {
                block_in_place(|| apply(content)).map_err(|error| format!("{error:#}"))
            });
            *problem.lock() = outcome.err().inspect(|cause| {
                tracing::error!(cause, "{what} is not taken, and the old one stays in force")
            });
        }
    });
    shown
}
