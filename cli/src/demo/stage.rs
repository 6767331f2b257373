//! Runs this same program for the demo: as the node, and as the commands that talk to it.

use std::{
    fmt::Display,
    io,
    io::Write,
    path::{Path, PathBuf},
    process::Stdio,
};

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde_json::Value;
use tenzro_primitives::printable;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};

use crate::{banner::Banner, signals::terminate};

pub struct Stage {
    pub directory: PathBuf,
    mcp_config: PathBuf,
    is_quiet: bool,
    http: reqwest::Client,
    /// What the node gets at its next start, beside its servers.
    pub node_options: Vec<String>,
    node: Option<Child>,
    witness: Option<Child>,
    rpc: String,
}

impl Stage {
    pub fn new(directory: &Path, mcp_config: &Path, is_quiet: bool) -> Result<Self> {
        Ok(Self {
            directory: std::path::absolute(directory)?,
            mcp_config: mcp_config.into(),
            is_quiet,
            http: reqwest::Client::builder().no_proxy().build()?,
            node_options: Vec::new(),
            node: None,
            witness: None,
            rpc: String::new(),
        })
    }

    pub fn step(&self, title: &str) {
        self.show(format!("\n{title}"));
    }

    pub fn say(&self, line: impl Display) {
        self.show(format!("   {}", printable(&line.to_string())));
    }

    pub async fn start_node(&mut self) -> Result<Banner> {
        let mut command = self.tenzro()?;
        command
            .args([
                "node",
                "--dev",
                "--json",
                "--listen",
                "127.0.0.1:0",
                "--mcp-config",
            ])
            .arg(&self.mcp_config)
            .args(&self.node_options);
        let node = self.node.insert(command.stdout(Stdio::piped()).spawn()?);
        let line = first_line(node).await.context("the node did not start")?;
        let banner: Banner = serde_json::from_str(&line)?;
        self.rpc = banner.rpc.clone();
        Ok(banner)
    }

    /// Returns what it says of itself. It runs for as long as the stage is there.
    pub async fn start_witness(&mut self, log_key: &str) -> Result<String> {
        self.say("$ tenzro witness --log tenzro/…");
        let mut command = self.tenzro()?;
        command
            .args([
                "witness",
                "--json",
                "--listen",
                "127.0.0.1:0",
                "--log",
                log_key,
                "--data-dir",
            ])
            .arg(self.directory.join("auditor"));
        let witness = self.witness.insert(command.stdout(Stdio::piped()).spawn()?);
        first_line(witness)
            .await
            .context("the witness did not start")
    }

    pub async fn stop_node(&mut self) {
        if let Some(mut node) = self.node.take() {
            terminate(&mut node).await;
        }
    }

    /// Shows a command, and returns its output if it ends with `exit_code`.
    pub async fn run(&self, arguments: &[&str], exit_code: i32) -> Result<String> {
        let shown: Vec<String> = arguments
            .iter()
            .map(|argument| abridged(argument))
            .collect();
        self.say(format!("$ tenzro {}", shown.join(" ")));
        self.run_unseen(arguments, exit_code).await
    }

    pub async fn run_unseen(&self, arguments: &[&str], exit_code: i32) -> Result<String> {
        let output = self
            .tenzro()?
            .args(arguments)
            .current_dir(&self.directory)
            .output()
            .await?;
        let text = String::from_utf8(output.stdout)?;
        let errors = String::from_utf8(output.stderr)?;
        ensure!(
            output.status.code() == Some(exit_code),
            "a command ended with {}, not {exit_code}: {}",
            output.status,
            errors.trim()
        );
        Ok(text.trim_end().into())
    }

    /// The result of one MCP request.
    pub async fn mcp(&self, token: &str, method: &str, params: &impl Serialize) -> Result<Value> {
        let method = Value::from(method);
        let params = serde_json::to_string(params)?;
        let body =
            format!(r#"{{"jsonrpc": "2.0", "id": 1, "method": {method}, "params": {params}}}"#);
        let request = self
            .http
            .post(format!("{}/mcp", self.rpc))
            .bearer_auth(token)
            .header("content-type", "application/json");
        let mut reply: Value = request.body(body).send().await?.json().await?;
        ensure!(
            reply["error"].is_null(),
            "{method} failed: {}",
            reply["error"]["message"]
        );
        Ok(reply["result"].take())
    }

    /// Shows a request to the forensics API, and returns its answer. With a body it is a POST.
    pub async fn fetch(&self, api_key: &str, path: &str, body: Option<Value>) -> Result<Vec<u8>> {
        let url = format!("{}{path}", self.rpc);
        self.say(
            body.as_ref()
                .map_or(format!("GET {path}"), |body| format!("POST {path} {body}")),
        );
        let request = match body {
            Some(body) => self.http.post(url).json(&body),
            None => self.http.get(url),
        };
        Ok(request
            .bearer_auth(api_key)
            .send()
            .await?
            .error_for_status()?
            .bytes()
            .await?
            .into())
    }

    pub fn data_dir(&self) -> PathBuf {
        self.directory.join("node")
    }

    fn tenzro(&self) -> Result<Command> {
        let mut command = Command::new(std::env::current_exe()?);
        command
            .env("TENZRO_DATA_DIR", self.data_dir())
            .env("TENZRO_RPC", &self.rpc)
            .env(
                "TENZRO_LOG",
                std::env::var("TENZRO_LOG").unwrap_or("off".into()),
            )
            .stdin(Stdio::null())
            .kill_on_drop(true);
        Ok(command)
    }

    fn show(&self, line: String) {
        if !self.is_quiet {
            _ = writeln!(io::stdout(), "{line}");
        }
    }
}

/// An argument as one would type it, with a long digest cut short.
pub fn abridged(argument: &str) -> String {
    let digits = argument
        .bytes()
        .rev()
        .take_while(u8::is_ascii_hexdigit)
        .count();
    if digits >= 64 {
        format!("{}…", &argument[..argument.len() - digits + 8])
    } else if argument.contains(['*', '?', ' ']) {
        format!("'{argument}'")
    } else {
        argument.into()
    }
}

async fn first_line(program: &mut Child) -> Option<String> {
    BufReader::new(program.stdout.take()?)
        .lines()
        .next_line()
        .await
        .ok()?
}
