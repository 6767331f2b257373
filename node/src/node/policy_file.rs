//! Keeps the policy in force that of its file.

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::Result;
use parking_lot::Mutex;
use tenzro_access::{Access, Policy};
use tokio::task::block_in_place;

use crate::{policy, text_file};

const POLL: Duration = Duration::from_millis(500);

/// Why the file is not in force, while it is not.
pub type Problem = Arc<Mutex<Option<String>>>;

/// A node does not start on a broken file: it has no old policy to keep.
pub fn follow(path: Option<PathBuf>, access: Arc<Access>) -> Result<Problem> {
    let problem = Problem::default();
    if let Some(path) = path {
        access.set_policy(policy::read(&path)?);
        tokio::spawn(reload(path, access, problem.clone()));
    }
    Ok(problem)
}

async fn reload(path: PathBuf, access: Arc<Access>, problem: Problem) {
    let (mut seen, mut taken) = (None, None);
    loop {
        tokio::time::sleep(POLL).await;
        let text =
            Some(block_in_place(|| text_file::read(&path)).map_err(|error| format!("{error:#}")));
        // A file that is half written could lack its last rules, so it has to stand still first.
        if std::mem::replace(&mut seen, text.clone()) != text || taken == text {
            continue;
        }
        taken = text.clone();
        let parsed = text.map(|text| {
            block_in_place(|| {
                Policy::parse(&text?).map_err(|error| format!("{}: {error}", path.display()))
            })
        });
        *problem.lock() = parsed
            .and_then(|parsed| parsed.map(|policy| access.set_policy(policy)).err())
            .inspect(|cause| {
                tracing::error!(
                    cause,
                    "the policy's file is not taken, and the old policy stays in force"
                );
            });
    }
}
