//! Keeps the upstreams those of `mcp.json` and of the client configurations that are wrapped.

use std::{
    cell::RefCell,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use tenzro_mcp_gateway::{Config, Gateway, Surroundings};
use tenzro_sandbox::{Protected, Sandbox};
use tokio::task::block_in_place;

use super::protected;
use crate::{data_dir::DataDir, settings::Settings, text_file};

const POLL: Duration = Duration::from_millis(500);

/// Why the files are not in force, while they are not.
pub type Problem = Arc<Mutex<Option<String>>>;

pub struct UpstreamFiles {
    configured: Option<PathBuf>,
    wrapped: PathBuf,
    /// The A2A agents of the settings.
    fixed: Config,
    protected: Protected,
}

/// A configuration, and what its servers are kept from.
#[derive(Clone, PartialEq)]
pub struct Upstreams {
    pub config: Config,
    pub protected: Protected,
}

/// This process's environment and files. It notes each file that is asked for.
#[derive(Default)]
pub struct Machine {
    quoted: RefCell<Vec<PathBuf>>,
    /// It gives a value for everything, so that a configuration is read to its end.
    makes_up: bool,
}

impl Surroundings for Machine {
    fn variable(&self, name: &str) -> Option<String> {
        std::env::var(name).ok().or_else(|| self.made_up())
    }

    fn file(&self, path: &Path) -> Option<String> {
        self.quoted.borrow_mut().push(path.into());
        text_file::read(path).ok().or_else(|| self.made_up())
    }
}

impl Machine {
    fn made_up(&self) -> Option<String> {
        self.makes_up.then(|| "x".into())
    }
}

impl UpstreamFiles {
    pub fn new(settings: &Settings, data_dir: &DataDir) -> Result<Self> {
        Ok(Self {
            configured: settings.mcp_config.clone(),
            wrapped: data_dir.wrapped(),
            protected: protected::of(settings, data_dir)?,
            fixed: settings
                .a2a
                .iter()
                .try_fold(Config::default(), |config, (name, url)| {
                    config.with_agent(name, url)
                })
                .context("a2a")?,
        })
    }

    pub fn read(&self) -> Result<Upstreams> {
        let mut wrapped = Vec::new();
        if self.wrapped.exists() {
            for entry in self
                .wrapped
                .read_dir()
                .with_context(|| self.wrapped.display().to_string())?
            {
                wrapped.extend(Some(entry?.path()).filter(|path| {
                    path.extension()
                        .is_some_and(|extension| extension == "json")
                }));
            }
        }
        wrapped.sort();
        let mut config = self.fixed.clone();
        let mut protected = self.protected.clone();
        for path in self.configured.iter().chain(&wrapped) {
            let (its, files) = read_with_files(path)?;
            config = config
                .merged(its)
                .with_context(|| path.display().to_string())?;
            protected.hidden.extend(protected::all_absolute(files)?);
        }
        Ok(Upstreams { config, protected })
    }

    /// It also notices a change in a file that a configuration quotes, such as a renewed key.
    pub fn follow(self, gateway: Arc<Gateway>, sandbox: Arc<Sandbox>) -> Problem {
        let problem = Problem::default();
        tokio::spawn(self.reload(gateway, sandbox, problem.clone()));
        problem
    }

    async fn reload(self, gateway: Arc<Gateway>, sandbox: Arc<Sandbox>, problem: Problem) {
        let mut seen = None;
        let mut taken = None;
        loop {
            tokio::time::sleep(POLL).await;
            let read = block_in_place(|| self.read()).map_err(|error| format!("{error:#}"));
            if let Ok(read) = &read {
                block_in_place(|| sandbox.protect(read.protected.clone()));
            }
            // A key that is half written would restart its server for nothing.
            if seen.replace(read.clone()).as_ref() != Some(&read) || taken.as_ref() == Some(&read) {
                continue;
            }
            taken = Some(read.clone());
            *problem.lock() = read
                .map(|read| gateway.configure(read.config))
                .err()
                .inspect(|cause| {
                    tracing::error!(
                        cause,
                        "the MCP configuration is not taken, and the old servers stay"
                    );
                });
        }
    }
}

pub fn read_mcp_config(path: &Path) -> Result<Config> {
    Ok(read_with_files(path)?.0)
}

/// Those that it names as `${file:PATH}` or `envFile`, as far as it can be read here.
pub fn files_quoted_by(path: &Path) -> Vec<PathBuf> {
    let machine = Machine {
        makes_up: true,
        ..Machine::default()
    };
    _ = text_file::read(path).map(|text| Config::parse(&text, path, &machine));
    machine.quoted.take()
}

/// With the file itself, and those that it quotes.
fn read_with_files(path: &Path) -> Result<(Config, Vec<PathBuf>)> {
    let machine = Machine::default();
    let config = Config::parse(&text_file::read(path)?, path, &machine)
        .with_context(|| path.display().to_string())?;
    Ok((
        config,
        [vec![path.to_owned()], machine.quoted.take()].concat(),
    ))
}
