//! Keeps the upstreams those of `mcp.json` and of the client configurations that are wrapped.

use std::{path::PathBuf, sync::Arc};

use anyhow::{Context, Result};
use tenzro_cli::{data_dir::DataDir, mcp_config::read_with_files};
use tenzro_mcp_gateway::{Config, Upstreams};
use tenzro_sandbox::{Protected, Sandbox};

use super::{protected, watch, watch::Problem};
use crate::settings::Settings;

pub struct UpstreamFiles {
    configured: Option<PathBuf>,
    wrapped: PathBuf,
    /// The A2A agents of the settings.
    fixed: Config,
    protected: Protected,
}

/// A configuration, and what its servers are kept from.
#[derive(Clone, PartialEq)]
pub struct Configured {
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

    pub fn read(&self) -> Result<Configured> {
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
        Ok(Configured { config, protected })
    }

    /// It also notices a change in a file that a configuration quotes, such as a renewed key.
    pub fn follow(self, upstreams: Arc<Upstreams>, sandbox: Arc<Sandbox>) -> Problem {
        // A new secret is hidden at once, before its file has stood still.
        let read = move || {
            self.read()
                .inspect(|read| sandbox.protect(read.protected.clone()))
        };
        watch::follow("the MCP configuration", read, move |read| {
            upstreams.configure(read.config);
            Ok(())
        })
    }
}
