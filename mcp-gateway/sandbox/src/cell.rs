//! The node's hold on one confined program.
//!
//! Over a socket the node sends the program's input as a descriptor, then a [`Launch`], and later
//! [`Order`]s. These are lines of JSON, and each gets an [`Answer`].

use std::{
    io::{self, IoSlice},
    mem::MaybeUninit,
    os::{
        fd::{AsFd, BorrowedFd, OwnedFd},
        unix::{net, process::CommandExt},
    },
    process::Command,
    sync::Arc,
};

use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};
use serde::{Deserialize, Serialize};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::{UnixStream, unix::pipe},
    sync::Mutex,
};

use crate::{
    HELPER_ARGUMENT, Narrowing, Program, Running, Sandbox, StartError, narrowing::Reach,
    plan::Plan, program::spawn_in_own_group,
};

/// It is the running program also after an upgrade has replaced its file.
pub(crate) const THIS_EXECUTABLE: &str = "/proc/self/exe";
pub(crate) const WITHOUT_NETWORK: &str = "without-network";

pub struct Cell {
    sandbox: Arc<Sandbox>,
    init: Mutex<Init>,
}

struct Init {
    socket: BufReader<UnixStream>,
    applied: Arc<Plan>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Launch<P> {
    pub(crate) plan: P,
    pub(crate) program: Program,
    pub(crate) reach: Option<Reach>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Order<P> {
    Cover(P),
    Terminate,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Answer {
    Done,
    NotConfined(String),
    NotStarted(String),
}

impl Sandbox {
    pub async fn start(
        self: &Arc<Self>,
        program: &Program,
        narrowing: &Narrowing,
    ) -> Result<Running, StartError> {
        if !cfg!(target_os = "linux") {
            return Err(StartError::Confinement("this system is not Linux".into()));
        }
        if let Some(path) = narrowing.missing_path(program) {
            let cause = format!(
                "its \"sandbox\" names {}, which does not exist",
                path.display()
            );
            return Err(io::Error::other(cause).into());
        }
        let (socket, its_socket) = net::UnixStream::pair()?;
        let (its_input, input) = io::pipe()?;
        send_descriptor(&socket, its_input.as_fd())?;
        let child = spawn_in_own_group(helper(its_socket.into(), narrowing))?;
        socket.set_nonblocking(true)?;
        let mut init = Init {
            socket: BufReader::new(UnixStream::from_std(socket)?),
            applied: self.current_plan(),
        };
        let plan = init.applied.clone();
        let launch = Launch {
            plan: &*plan,
            program: narrowing.adapt(program),
            reach: narrowing.reach(program),
        };
        init.order(&launch).await?;
        Ok(Running {
            child,
            input: pipe::Sender::from_owned_fd(input.into())?,
            cell: Some(Cell {
                sandbox: self.clone(),
                init: init.into(),
            }),
        })
    }
}

impl Cell {
    /// Returns once all that is protected now is covered. After an error, the program must not run on.
    pub async fn catch_up(&self) -> Result<(), StartError> {
        let mut init = self.init.lock().await;
        let plan = self.sandbox.current_plan();
        if !Arc::ptr_eq(&plan, &init.applied) {
            init.order(&Order::Cover(&*plan)).await?;
            init.applied = plan;
        }
        Ok(())
    }

    /// Sends SIGTERM to the program and to what it has started. The sandbox ends when all of them have.
    pub async fn terminate(&self) {
        _ = self.init.lock().await.order(&Order::<()>::Terminate).await;
    }

    /// Catches up whenever more is to be protected, until that fails.
    pub async fn keep_up(&self) -> StartError {
        let mut changes = self.sandbox.plan.subscribe();
        loop {
            if let Err(error) = self.catch_up().await {
                return error;
            }
            // The sender lives as long as this does.
            _ = changes.changed().await;
        }
    }
}

impl Init {
    async fn order(&mut self, order: &impl Serialize) -> Result<(), StartError> {
        let line = serde_json::to_string(order).map_err(io::Error::other)? + "\n";
        // A helper that has failed takes no order, and has left its answer.
        _ = self.socket.write_all(line.as_bytes()).await;
        let mut answer = String::new();
        _ = self.socket.read_line(&mut answer).await;
        match serde_json::from_str(&answer) {
            Ok(Answer::Done) => Ok(()),
            Ok(Answer::NotStarted(cause)) => Err(io::Error::other(cause).into()),
            Ok(Answer::NotConfined(cause)) => Err(StartError::Confinement(cause)),
            Err(_) => Err(StartError::Confinement(
                "the sandbox's helper has ended".into(),
            )),
        }
    }
}

fn helper(socket: OwnedFd, narrowing: &Narrowing) -> Command {
    let mut command = Command::new(THIS_EXECUTABLE);
    command
        .arg0("tenzro")
        .arg(HELPER_ARGUMENT)
        .args((!narrowing.has_network).then_some(WITHOUT_NETWORK))
        .env_clear()
        .envs(std::env::vars_os().filter(|(name, _)| name == "LD_LIBRARY_PATH"))
        .stdin(socket);
    command
}

fn send_descriptor(socket: &net::UnixStream, descriptor: BorrowedFd<'_>) -> io::Result<()> {
    let descriptors = [descriptor];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut enclosure = SendAncillaryBuffer::new(&mut space);
    enclosure.push(SendAncillaryMessage::ScmRights(&descriptors));
    sendmsg(
        socket,
        &[IoSlice::new(b" ")],
        &mut enclosure,
        SendFlags::empty(),
    )?;
    Ok(())
}
