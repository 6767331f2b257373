//! Process 1 of a sandbox. It covers the node's files, starts the program, and ends with it or with the node.

use std::{
    io::{self, IoSliceMut},
    mem::MaybeUninit,
    os::{fd::OwnedFd, unix::process::ExitStatusExt},
    path::{Path, PathBuf},
    process::{self, ExitStatus},
    sync::atomic::{AtomicBool, Ordering},
    thread,
};

use anyhow::{Context, Result, anyhow};
use rustix::{
    net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, recvmsg},
    process::{
        DumpableBehavior, Pid, Signal, WaitOptions, kill_current_process_group,
        set_dumpable_behavior, set_parent_process_death_signal, setsid, wait,
    },
};
use serde::de::DeserializeOwned;

use super::{answer, mounts::Mounts, rights};
use crate::{
    Program,
    cell::{Answer, Launch, Order},
    narrowing::Reach,
    plan::Plan,
};

/// In the data directory. It is the home of a program whose home would be hidden.
const SPARE_HOME: &str = "home";

static IS_TERMINATING: AtomicBool = AtomicBool::new(false);

pub(super) fn run() -> Result<ExitStatus> {
    set_parent_process_death_signal(Some(Signal::KILL))?;
    // This process can undo the mounts, so the program must not trace it.
    set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    // With the node's terminal, the program could type ^C into it.
    setsid()?;
    let input = receive_descriptor()?;
    let Launch::<Plan> {
        plan,
        mut program,
        reach,
    } = next_order()?;

    let home = spare_home(&plan, &program);
    let mounts = Mounts::set_up(&plan, home.as_deref(), reach.is_some())
        .context("the node's files cannot be covered")?;
    program
        .env
        .extend(home.map(|home| ("HOME".into(), home.into())));
    let child = match start(program, reach, input)? {
        Ok(child) => child,
        Err(error) => {
            answer(&Answer::NotStarted(error.to_string()));
            process::exit(1);
        }
    };
    answer(&Answer::Done);
    thread::spawn(move || follow_orders(mounts));
    reap_until(Pid::from_child(&child))
}

/// A service's home is often its data directory, and `npx` and `uvx` need one for their caches.
fn spare_home(plan: &Plan, program: &Program) -> Option<PathBuf> {
    let home = Path::new(program.variable("HOME")?).canonicalize().ok()?;
    home.starts_with(&plan.data_dir)
        .then(|| plan.data_dir.join(SPARE_HOME))
}

/// Rights belong to a thread, so one that gives them up starts the program. The inner error is the program's own.
fn start(
    program: Program,
    reach: Option<Reach>,
    input: OwnedFd,
) -> Result<io::Result<process::Child>> {
    let starter = thread::spawn(move || {
        rights::give_up(reach.as_ref())?;
        Ok(program.to_command().stdin(input).spawn())
    });
    starter
        .join()
        .map_err(|_| anyhow!("the program's start has failed"))?
}

/// The socket closes when the node ends, however it does.
fn follow_orders(mut mounts: Mounts) {
    while let Ok(order) = next_order() {
        let outcome = match order {
            Order::Cover(plan) => mounts.apply(&plan),
            Order::Terminate => terminate(),
        };
        if let Err(error) = outcome {
            answer(&Answer::NotConfined(format!("{error:#}")));
            break;
        }
        answer(&Answer::Done);
    }
    process::exit(1);
}

/// Process 1 is in the group too, and a signal that it has no handler for does not reach it.
fn terminate() -> Result<()> {
    IS_TERMINATING.store(true, Ordering::SeqCst);
    Ok(kill_current_process_group(Signal::TERM)?)
}

/// Process 1 inherits every orphan.
fn reap_until(program: Pid) -> Result<ExitStatus> {
    loop {
        if let Some((ended, status)) = wait(WaitOptions::empty())?
            && ended == program
        {
            // A launcher such as `npx` may end before the server under it has cleaned up.
            if IS_TERMINATING.load(Ordering::SeqCst) {
                while wait(WaitOptions::empty()).is_ok() {}
            }
            return Ok(ExitStatus::from_raw(status.as_raw()));
        }
    }
}

fn next_order<T: DeserializeOwned>() -> Result<T> {
    let line = io::stdin().lines().next().context("the node has gone")??;
    Ok(serde_json::from_str(&line)?)
}

fn receive_descriptor() -> Result<OwnedFd> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut enclosure = RecvAncillaryBuffer::new(&mut space);
    recvmsg(
        io::stdin(),
        &mut [IoSliceMut::new(&mut [0])],
        &mut enclosure,
        RecvFlags::CMSG_CLOEXEC,
    )?;
    let descriptor = enclosure.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
        _ => None,
    });
    descriptor.context("only a node starts this helper")
}
