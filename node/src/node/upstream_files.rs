//! Keeps the upstreams those of `mcp.json` and of the client configurations that are wrapped.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result};
use tenzro_mcp_gateway::{Config, Gateway};
use tokio::task::block_in_place;

use super::policy_file::Problem;
use crate::{data_dir::DataDir, settings::Settings, text_file};

const POLL: Duration = Duration::from_millis(500);

pub struct UpstreamFiles {
    configured: Option<PathBuf>,
    wrapped: PathBuf,
    /// The A2A agents of the settings.
    fixed: Config,
}

impl UpstreamFiles {
    pub fn new(settings: &Settings, data_dir: &DataDir) -> Result<Self> {
        Ok(Self {
            configured: settings.mcp_config.clone(),
            wrapped: data_dir.wrapped(),
            fixed: settings
                .a2a
                .iter()
                .try_fold(Config::default(), |config, (name, url)| {
                    config.with_agent(name, url)
                })
                .context("a2a")?,
        })
    }

    pub fn read(&self) -> Result<Config> {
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
        self.configured
            .iter()
            .chain(&wrapped)
            .try_fold(self.fixed.clone(), |all, path| {
                all.merged(read_mcp_config(path)?)
                    .with_context(|| path.display().to_string())
            })
    }

    /// It also notices a change in a file that a configuration quotes, such as a renewed key.
    pub fn follow(self, gateway: Arc<Gateway>) -> Problem {
        let problem = Problem::default();
        tokio::spawn(self.reload(gateway, problem.clone()));
        problem
    }

    async fn reload(self, gateway: Arc<Gateway>, problem: Problem) {
        let (mut seen, mut taken) = (None, None);
        loop {
            tokio::time::sleep(POLL).await;
            let read = block_in_place(|| self.read()).map_err(|error| format!("{error:#}"));
            // A key that is half written would restart its server for nothing.
            if seen.replace(read.clone()).as_ref() != Some(&read) || taken.as_ref() == Some(&read) {
                continue;
            }
            taken = Some(read.clone());
            *problem.lock() = read
                .map(|config| gateway.configure(config))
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
    let variables = |name: &str| match name.strip_prefix("file:") {
        Some(file) => Some(
            text_file::read(&path.parent()?.join(file))
                .ok()?
                .trim()
                .into(),
        ),
        None => std::env::var(name).ok(),
    };
    Config::parse(&text_file::read(path)?, &variables).with_context(|| path.display().to_string())
}
