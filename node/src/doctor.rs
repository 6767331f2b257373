//! `tenzro doctor`: what is wrong with a set-up, and how to mend it. It changes nothing.

mod files;
mod running;
mod servers;
mod sign_in;

use std::{fmt, path::PathBuf, process::ExitCode};

use anyhow::Result;
use clap::Args;
use serde::Serialize;
use tenzro_cli::{data_dir::DataDir, globals::Globals};
use tenzro_primitives::printable;

use crate::settings::Settings;

#[derive(Args)]
#[command(
    after_help = "Exit codes: 0 nothing is wrong, or there are only warnings; 1 something is wrong."
)]
pub struct Options {
    /// The node's settings [default: node.toml in the data directory]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

#[derive(Default, Serialize)]
struct Diagnosis {
    checks: Vec<Check>,
}

#[derive(Serialize)]
struct Check {
    name: &'static str,
    status: Status,
    detail: String,
    remedy: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Status {
    Ok,
    Warning,
    Problem,
}

impl Options {
    pub async fn run(self, globals: &Globals) -> Result<ExitCode> {
        let data_dir = globals.data_dir_beside(self.config.as_deref())?;
        let mut diagnosis = Diagnosis::default();
        if let Some(settings) = diagnosis.settings(&data_dir, self.config) {
            let is_running = data_dir.is_locked();
            diagnosis.files(&data_dir, &settings, is_running);
            diagnosis.servers(&data_dir, &settings).await;
            diagnosis.sign_in(&settings).await;
            if is_running {
                diagnosis.running_node(globals, &data_dir, &settings).await;
            } else {
                diagnosis.stopped_node(&data_dir, &settings);
            }
        }
        globals.print(&diagnosis, &diagnosis)?;
        Ok(ExitCode::from(u8::from(
            diagnosis.count(Status::Problem) > 0,
        )))
    }
}

impl Diagnosis {
    /// A dev node has no file, and leaves only a link to its MCP configuration.
    fn settings(&mut self, data_dir: &DataDir, config: Option<PathBuf>) -> Option<Settings> {
        if !data_dir.keys().exists() {
            self.problem(
                "data directory",
                format!("{data_dir} is no node's"),
                "pass --data-dir, or make one with `tenzro init`",
            );
            return None;
        }
        match config.or_else(|| Some(data_dir.settings()).filter(|path| path.exists())) {
            Some(path) => self.tried(
                "settings",
                Settings::read(&path),
                &path.display().to_string(),
                "correct the file; docs/guides/operating.md lists every setting",
            ),
            None => {
                let mut settings = Settings::default();
                settings.mcp_config = std::fs::read_link(data_dir.last_mcp_config()).ok();
                Some(settings)
            }
        }
    }

    fn tried<T>(
        &mut self,
        name: &'static str,
        outcome: Result<T>,
        detail: &str,
        remedy: &str,
    ) -> Option<T> {
        match &outcome {
            Ok(_) => self.ok(name, detail),
            Err(error) => self.problem(name, format!("{error:#}"), remedy),
        }
        outcome.ok()
    }

    fn ok(&mut self, name: &'static str, detail: impl ToString) {
        self.checks.push(Check {
            name,
            status: Status::Ok,
            detail: detail.to_string(),
            remedy: None,
        });
    }

    fn warning(&mut self, name: &'static str, detail: impl ToString, remedy: impl ToString) {
        self.checks.push(Check {
            name,
            status: Status::Warning,
            detail: detail.to_string(),
            remedy: Some(remedy.to_string()),
        });
    }

    fn problem(&mut self, name: &'static str, detail: impl ToString, remedy: impl ToString) {
        self.checks.push(Check {
            name,
            status: Status::Problem,
            detail: detail.to_string(),
            remedy: Some(remedy.to_string()),
        });
    }

    fn count(&self, status: Status) -> usize {
        self.checks
            .iter()
            .filter(|check| check.status == status)
            .count()
    }
}

impl fmt::Display for Diagnosis {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Check {
            name,
            status,
            detail,
            remedy,
        } in &self.checks
        {
            let status = match status {
                Status::Ok => "ok",
                Status::Warning => "warning",
                Status::Problem => "PROBLEM",
            };
            writeln!(formatter, "{status:<8} {name:<15} {}", printable(detail))?;
            remedy.iter().try_for_each(|remedy| {
                writeln!(formatter, "{:<24} To mend it: {}", "", printable(remedy))
            })?;
        }
        write!(
            formatter,
            "\nProblems: {}. Warnings: {}.",
            self.count(Status::Problem),
            self.count(Status::Warning)
        )
    }
}
