//! Keeps the upstreams those of `mcp.json` and of the client configurations that are wrapped.

use std::{
    cell::RefCell,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use tenzro_mcp_gateway::{Config, Gateway};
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
        let (mut seen, mut taken) = (None, None);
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

/// Those that it names as `${file:PATH}`, as far as it can be read here.
pub fn files_quoted_by(path: &Path) -> Vec<PathBuf> {
    let files = RefCell::new(Vec::new());
    let variables = |name: &str| {
        files.borrow_mut().extend(
            name.strip_prefix("file:")
                .map(|file| path.with_file_name(file)),
        );
        Some(String::from("x"))
    };
    _ = text_file::read(path).map(|text| Config::parse(&text, &variables));
    files.take()
}

/// With the file itself, and those that it quotes.
fn read_with_files(path: &Path) -> Result<(Config, Vec<PathBuf>)> {
    let files = RefCell::new(vec![path.to_owned()]);
    let variables = |name: &str| match name.strip_prefix("file:") {
        Some(file) => {
            let file = path.parent()?.join(file);
            files.borrow_mut().push(file.clone());
            Some(text_file::read(&file).ok()?.trim().into())
        }
        None => std::env::var(name).ok(),
    };
    let config = Config::parse(&text_file::read(path)?, &variables)
        .with_context(|| path.display().to_string())?;
    Ok((config, files.take()))
}
