//! The helper: it makes the namespaces, and starts init in them. Its standard input is the socket to the node.

mod init;
mod mounts;
mod rights;

use std::{
    fs,
    os::unix::process::{CommandExt, ExitStatusExt},
    process::{Command, ExitCode, ExitStatus},
};

use anyhow::{Context, Result};
use nix::sched::{CloneFlags, unshare};
use rustix::process::{getegid, geteuid};

use crate::{
    HELPER_ARGUMENT,
    cell::{Answer, THIS_EXECUTABLE, WITHOUT_NETWORK},
};

const AS_INIT: &str = "init";
/// When memory runs out, the kernel ends a server and not the node.
const FIRST_TO_GO: &str = "1000";

pub(crate) fn run() -> ExitCode {
    let outcome = match std::env::args().nth(2).as_deref() {
        Some(AS_INIT) => init::run(),
        option => start_init(option != Some(WITHOUT_NETWORK)),
    };
    match outcome {
        Ok(status) => exit_code(status),
        Err(error) => {
            answer(&Answer::NotConfined(format!("{error:#}")));
            ExitCode::FAILURE
        }
    }
}

fn start_init(has_network: bool) -> Result<ExitStatus> {
    fs::write("/proc/self/oom_score_adj", FIRST_TO_GO).context("/proc cannot be written")?;
    let mut namespaces = CloneFlags::CLONE_NEWNS | CloneFlags::CLONE_NEWPID;
    namespaces.set(CloneFlags::CLONE_NEWNET, !has_network);
    // In a user namespace, root would lose its say over the files of other users.
    if !rights::may_mount()? {
        enter_user_namespace().context("the system lets the node make no user namespace")?;
    }
    unshare(namespaces).context("the system lets the node make no namespaces")?;
    rights::hand_on_to_init().context("the system gives the node no rights in a namespace")?;
    Command::new(THIS_EXECUTABLE)
        .arg0("tenzro")
        .args([HELPER_ARGUMENT, AS_INIT])
        .status()
        .context("the sandbox's first process does not start")
}

/// As the same user and group.
fn enter_user_namespace() -> Result<()> {
    let user = geteuid().as_raw();
    let group = getegid().as_raw();
    unshare(CloneFlags::CLONE_NEWUSER)?;
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
    fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    Ok(())
}

/// If the node is gone, nobody waits for it.
fn answer(answer: &Answer) {
    let line = serde_json::to_string(answer).unwrap_or_default() + "\n";
    _ = rustix::io::write(std::io::stdin(), line.as_bytes());
}

/// As a shell gives it.
fn exit_code(status: ExitStatus) -> ExitCode {
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    ExitCode::from(
        code.and_then(|code| u8::try_from(code).ok())
            .unwrap_or(u8::MAX),
    )
}
