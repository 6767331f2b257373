//! The MCP configuration, and a trial of each server's sandbox.

use anyhow::{Context, Result, ensure};
use tenzro_cli::data_dir::DataDir;
use tenzro_mcp_gateway::Command;
use tenzro_sandbox::{Narrowing, Program, Sandbox};

use super::Diagnosis;
use crate::{daemon::UpstreamFiles, settings::Settings};

/// It takes the directory of keys, and the id of a process outside.
const TRIAL: &str = r#"[ ! -e "$1" ] && ! kill -0 "$2" 2>/dev/null && echo held"#;

impl Diagnosis {
    pub(super) async fn servers(&mut self, data_dir: &DataDir, settings: &Settings) {
        let read = UpstreamFiles::new(settings, data_dir).and_then(|files| files.read());
        let remedy =
            "correct it, or set the variables that it names; see docs/reference/gateway.md";
        let Some(upstreams) = self.tried("mcp config", read, "it is well formed", remedy) else {
            return;
        };
        for (name, why) in upstreams.config.left_out() {
            self.warning(
                "mcp config",
                format!("the server {name} is not served: {why}"),
                "nothing, if that is meant",
            );
        }
        let sandbox = Sandbox::new(upstreams.protected);
        for (name, command) in upstreams.config.commands() {
            self.server(name, command, &sandbox, data_dir).await;
        }
    }

    async fn server(
        &mut self,
        name: &str,
        command: &Command,
        sandbox: &std::sync::Arc<Sandbox>,
        data_dir: &DataDir,
    ) {
        let program = match command.program() {
            Ok(program) => program,
            Err(error) => {
                return self.problem(
                    "mcp config",
                    format!("the server {name} cannot start: {error}"),
                    "correct its entry",
                );
            }
        };
        if program.executable().is_none() {
            let detail = format!(
                "the server {name} starts {:?}, which is not on the PATH here",
                command.name
            );
            self.problem("mcp config", detail, "install it, or give its whole path");
        }
        let Some(narrowing) = &command.sandbox else {
            let detail = format!("{name} is not confined, and can read the node's keys");
            return self.warning(
                "sandbox",
                detail,
                r#"take "sandbox": false out of its entry"#,
            );
        };
        let trial = try_out(sandbox, program, narrowing, data_dir)
            .await
            .with_context(|| format!("the server {name}"));
        let detail = format!(
            "{name} reaches neither the node's files nor its process; {}",
            describe(narrowing)
        );
        self.tried("sandbox", trial, &detail, "see docs/reference/sandbox.md");
        if narrowing.write.is_none()
            && narrowing.read.is_none()
            && rustix::process::geteuid().is_root()
        {
            let detail = format!("{name} runs as root, and can change the system's files");
            self.warning(
                "sandbox",
                detail,
                r#"run the node as another user, or give the server a "write" list"#,
            );
        }
    }
}

/// Runs a shell in the server's place.
async fn try_out(
    sandbox: &std::sync::Arc<Sandbox>,
    server: Program,
    narrowing: &Narrowing,
    data_dir: &DataDir,
) -> Result<()> {
    let keys = std::path::absolute(data_dir.keys())?.display().to_string();
    let shell = Program {
        command: "/bin/sh".into(),
        args: vec![
            "-c".into(),
            TRIAL.into(),
            "sh".into(),
            keys,
            std::process::id().to_string(),
        ],
        ..server
    };
    let running = sandbox.start(&shell, narrowing).await?;
    let output = running.child.wait_with_output().await?;
    ensure!(
        output.stdout.trim_ascii() == b"held",
        "a trial in its sandbox was not kept from the node"
    );
    Ok(())
}

fn describe(narrowing: &Narrowing) -> String {
    let reach = |paths: &Option<Vec<std::path::PathBuf>>| match paths {
        Some(paths) => format!("{paths:?}"),
        None => "what this user can".into(),
    };
    let written = narrowing
        .write
        .clone()
        .or(narrowing.read.as_ref().map(|_| Vec::new()));
    let network = if narrowing.has_network { "the" } else { "no" };
    format!(
        "it reads {}, writes {}, and has {network} network",
        reach(&narrowing.read),
        reach(&written)
    )
}
