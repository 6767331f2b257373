//! A program to start, and the ends of its pipes once it runs.

use std::{
    ffi::OsString,
    io,
    path::PathBuf,
    process::{Command, Stdio},
};

use serde::{Deserialize, Serialize};
use tokio::{net::unix::pipe, process::Child};

use crate::Cell;

#[derive(Clone, Serialize, Deserialize)]
pub struct Program {
    pub command: String,
    pub args: Vec<String>,
    /// Its whole environment. Of two values for one name, the later counts.
    pub env: Vec<(String, OsString)>,
    /// An absolute path.
    pub directory: PathBuf,
}

pub struct Running {
    /// It leads a process group, and its output and errors are piped.
    pub child: Child,
    pub input: pipe::Sender,
    /// The program ends when this is dropped. An unconfined one has none.
    pub cell: Option<Cell>,
}

impl Program {
    /// The file that would be run.
    pub fn executable(&self) -> Option<PathBuf> {
        which::which_in(&self.command, self.variable("PATH"), &self.directory).ok()
    }

    pub fn start_unconfined(&self) -> io::Result<Running> {
        let (its_input, input) = io::pipe()?;
        let mut command = self.to_command();
        command.stdin(its_input);
        Ok(Running {
            child: spawn_in_own_group(command)?,
            input: pipe::Sender::from_owned_fd(input.into())?,
            cell: None,
        })
    }

    pub(crate) fn variable(&self, wanted: &str) -> Option<&OsString> {
        let (_, value) = self.env.iter().rfind(|(name, _)| name == wanted)?;
        Some(value)
    }

    pub(crate) fn to_command(&self) -> Command {
        let mut command = Command::new(&self.command);
        command
            .args(&self.args)
            .env_clear()
            .envs(self.env.iter().cloned())
            .current_dir(&self.directory);
        command
    }
}

pub(crate) fn spawn_in_own_group(command: Command) -> io::Result<Child> {
    tokio::process::Command::from(command)
        .process_group(0)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
}
