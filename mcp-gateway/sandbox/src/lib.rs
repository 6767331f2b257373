//! Starts a program so that it cannot reach the node: not its files, and not its process.
//!
//! The program runs in Linux namespaces of its own. There the node's files are covered by mounts, and the
//! node has no process id. Landlock alone would not do: it cannot say "the home directory, but for `.tenzro`".
//!
//! ```text
//! node ─▶ helper (makes the namespaces) ─▶ init (process 1 in them; mounts) ─▶ the program
//! ```
//!
//! The helper and init are this executable again. Init ends when its socket to the node closes, and
//! the kernel then ends everything else in the namespaces.

mod cell;
#[cfg(target_os = "linux")]
mod helper;
mod narrowing;
mod plan;
mod program;

use std::{process::ExitCode, sync::Arc};

use tokio::sync::watch;

pub use cell::Cell;
pub use narrowing::Narrowing;
use plan::Plan;
pub use plan::Protected;
pub use program::{Program, Running};

/// The first argument of this executable, when it is to be the helper.
const HELPER_ARGUMENT: &str = "sandbox-helper";

/// What every confined program of one node is kept from.
pub struct Sandbox {
    plan: watch::Sender<Arc<Plan>>,
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Program(#[from] std::io::Error),
    #[error(
        "it cannot be confined here, because {0}. docs/reference/sandbox.md says what the system needs. \
         To run it unconfined, with the node's keys in its reach, set \"sandbox\": false in its entry"
    )]
    Confinement(String),
}

impl Sandbox {
    pub fn new(protected: Protected) -> Arc<Self> {
        Arc::new(Self {
            plan: watch::Sender::new(Arc::new(Plan::new(protected))),
        })
    }

    /// It also holds for the programs that are running.
    pub fn protect(&self, protected: Protected) {
        let new = Plan::new(protected);
        self.plan.send_if_modified(|plan| {
            let has_changed = **plan != new;
            if has_changed {
                *plan = Arc::new(new);
            }
            has_changed
        });
    }

    /// A file that is saved by renaming is a new file, and no mount covers it yet.
    fn current_plan(&self) -> Arc<Plan> {
        let plan = self.plan.borrow().clone();
        if plan.is_current() {
            return plan;
        }
        self.plan
            .send_modify(|plan| *plan = Arc::new(Plan::new(plan.protected.clone())));
        self.plan.borrow().clone()
    }
}

/// Plays the helper's part, if the process was started for that. Call it before any thread is started.
pub fn run_helper_if_asked() -> Option<ExitCode> {
    #[cfg(target_os = "linux")]
    if std::env::args_os().nth(1)? == HELPER_ARGUMENT {
        return Some(helper::run());
    }
    None
}
