//! A `tenzro node` in a directory of its own, and the commands that a user would run against it.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, ExitStatus, Output},
    sync::Arc,
};

use parity_scale_codec::Encode;
use serde_json::{Value, json};
use tempfile::TempDir;
use tenzro_genesis::Genesis;
use tenzro_runtime::Transaction;
use tenzro_store::Store;

use super::{Mcp, Process, binary, faulty_server, http};

pub struct Node {
    process: Option<Process>,
    directory: TempDir,
    /// What follows `tenzro node`.
    pub arguments: Vec<String>,
    /// Runs the node and every command this many days ago.
    pub days_ago: u32,
    /// Or this many seconds ahead.
    pub seconds_ahead: u32,
    /// A program to run the node under, with its arguments.
    pub wrapper: Vec<String>,
    pub url: String,
    pub banner: Value,
}

#[derive(Clone)]
pub struct Agent {
    pub did: String,
    pub token: String,
}

impl Node {
    /// A dev node in front of the faulty server, not started yet.
    pub fn new() -> Self {
        let node = Self {
            process: None,
            directory: TempDir::new().unwrap(),
            arguments: "--dev --listen 127.0.0.1:0 --epoch 100ms --mcp-config mcp.json"
                .split(' ')
                .map(String::from)
                .collect(),
            days_ago: 0,
            seconds_ahead: 0,
            wrapper: Vec::new(),
            url: String::new(),
            banner: Value::Null,
        };
        node.serve(json!({"mock": faulty_server(&node.path("seen"))}));
        node
    }

    pub fn dev() -> Self {
        Self::new().started()
    }

    /// A dev node in front of these servers, once they are up.
    pub async fn serving(servers: Value) -> Self {
        let mut node = Self::new();
        node.serve(servers);
        node.start();
        let is_up = |server: &Value| server["status"] == "up";
        super::until("the servers are up", async || {
            node.health().await.1["upstreams"]
                .as_object()
                .unwrap()
                .values()
                .all(is_up)
        })
        .await;
        node
    }

    /// A node that `tenzro init` has set up with these options, not started yet.
    pub fn init(options: &str) -> Self {
        let mut node = Self::new();
        node.banner =
            node.json(format!("init --listen 127.0.0.1:0 --mcp-config mcp.json {options}").trim());
        node.arguments = vec!["--config".into(), "data/node.toml".into()];
        node
    }

    /// Sets members of `node.toml`.
    pub fn configure(&self, settings: &str) {
        let mut table: toml::Table = fs::read_to_string(self.path("data/node.toml"))
            .unwrap()
            .parse()
            .unwrap();
        table.extend(settings.parse::<toml::Table>().unwrap());
        fs::write(self.path("data/node.toml"), table.to_string()).unwrap();
    }

    pub fn did(&self) -> &str {
        self.banner["node"].as_str().unwrap()
    }

    pub fn genesis(&self) -> Genesis {
        Genesis::from_json(&fs::read_to_string(self.path("data/genesis.json")).unwrap()).unwrap()
    }

    /// The database of a node that is not running.
    pub fn store(&self) -> Arc<Store> {
        Arc::new(Store::open(&self.path("data/db"), &self.genesis()).unwrap())
    }

    pub async fn submit(&self, transaction: &Transaction) -> Value {
        self.rpc(
            "tenzro_submitTransaction",
            json!({"transaction": const_hex::encode(transaction.encode())}),
        )
        .await
    }

    pub fn pid(&self) -> u32 {
        self.process.as_ref().unwrap().id()
    }

    pub async fn height(&self) -> u64 {
        self.health().await.1["height"].as_u64().unwrap()
    }

    pub async fn until_recording(&self) {
        super::until("the node records", async || self.health().await.0 == 200).await
    }

    pub async fn until_level_with(&self, other: &Self) {
        let height = other.height().await;
        super::until("the node catches up", async || {
            self.height().await >= height
        })
        .await
    }

    /// Waits for the node to end by itself, and returns its exit code.
    pub async fn ending(&mut self) -> Option<i32> {
        super::eventually("the node ends", async || {
            self.process.as_mut().unwrap().exit_status()
        })
        .await
        .code()
    }

    pub fn with(mut self, arguments: &str) -> Self {
        self.arguments
            .extend(arguments.split(' ').map(String::from));
        self
    }

    pub fn started(mut self) -> Self {
        self.start();
        self
    }

    pub fn serve(&self, servers: Value) {
        fs::write(
            self.path("mcp.json"),
            json!({"mcpServers": servers}).to_string(),
        )
        .unwrap();
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn start(&mut self) {
        let log = fs::File::options()
            .create(true)
            .append(true)
            .open(self.path("log"))
            .unwrap();
        let (process, line) = Process::start(
            self.command(&self.wrapper)
                .args(["node", "--json"])
                .args(&self.arguments)
                .stderr(log),
        );
        self.process = Some(process);
        self.banner = serde_json::from_str(&line).expect("the node starts");
        self.url = self.banner["rpc"].as_str().unwrap().into();
    }

    /// What a node says that has to refuse to start.
    #[track_caller]
    pub fn refusal(&self) -> String {
        let output = self
            .command(&["timeout".into(), "30".into()])
            .arg("node")
            .args(&self.arguments)
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(2), "{output:?}");
        String::from_utf8(output.stderr).unwrap()
    }

    pub fn kill(&mut self) {
        self.process = None;
    }

    pub fn restart(&mut self) {
        self.kill();
        self.start();
    }

    /// Whether the text is in the data directory or the log.
    pub fn holds_on_disk(&self, text: &str) -> bool {
        Command::new("grep")
            .args(["-rqF", text])
            .args(["data", "log"].map(|name| self.path(name)))
            .status()
            .unwrap()
            .success()
    }

    pub fn terminate(&mut self) -> ExitStatus {
        self.process.take().unwrap().terminate()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.path("log")).unwrap_or_default()
    }

    /// The messages of one method that the faulty server got.
    pub fn seen(&self, method: &str) -> Vec<String> {
        let seen = fs::read_to_string(self.path("seen")).unwrap_or_default();
        seen.lines()
            .filter(|line| line.contains(&format!("\"method\":\"{method}\"")))
            .map(String::from)
            .collect()
    }

    /// Runs `tenzro`. The line is split at spaces.
    pub fn run(&self, line: &str) -> Output {
        self.command(&[]).args(line.split(' ')).output().unwrap()
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        let output = self.run(&format!("{line} --json"));
        assert!(output.status.success(), "{line}: {output:?}");
        serde_json::from_slice(&output.stdout).unwrap()
    }

    /// The message of a command that has to end in an error.
    #[track_caller]
    pub fn error(&self, line: &str) -> String {
        let output = self.run(line);
        assert_eq!(output.status.code(), Some(2), "{line}: {output:?}");
        String::from_utf8(output.stderr).unwrap()
    }

    /// `options` follow `--allow`. It is forced, since the faulty server has tools that it does not list.
    pub fn agent(&self, name: &str, options: &str) -> Agent {
        let did = self.json(&format!("agent create {name} --force --allow {options}"))["agent_did"]
            .as_str()
            .unwrap()
            .to_owned();
        self.with_token(did)
    }

    /// An agent whose Terms are this TOML, with a new token.
    pub fn applied(&self, name: &str, terms: &str) -> Agent {
        fs::create_dir_all(self.path("agents")).unwrap();
        fs::write(self.path(&format!("agents/{name}.toml")), terms).unwrap();
        let did = self.json("agent apply agents --yes --force")["agents"][name]
            .as_str()
            .unwrap()
            .to_owned();
        self.with_token(did)
    }

    /// The agent, with a new token from this node.
    pub fn with_token(&self, did: String) -> Agent {
        Agent {
            token: self.json(&format!("agent token {did}"))["access_token"]
                .as_str()
                .unwrap()
                .into(),
            did,
        }
    }

    pub fn mcp(&self, agent: &Agent) -> Mcp {
        Mcp {
            token: Some(agent.token.clone()),
            ..self.anonymous()
        }
    }

    /// `tenzro mcp connect`, as the clients' scripts take it.
    pub fn bridge(&self, agent: &Agent, options: &[&str]) -> Mcp {
        let data_dir = self.path("data").display().to_string();
        let args = [
            &[
                "mcp",
                "connect",
                &agent.did,
                "--rpc",
                &self.url,
                "--data-dir",
                &data_dir,
            ],
            options,
        ]
        .concat();
        Mcp {
            token: Some(json!({"command": binary("tenzro"), "args": args}).to_string()),
            ..self.anonymous()
        }
    }

    /// The node's own agent, if the name is empty.
    pub fn a2a(&self, agent: &Agent, name: &str) -> Mcp {
        Mcp {
            url: format!("{}/a2a/{name}", self.url)
                .trim_end_matches('/')
                .into(),
            ..self.mcp(agent)
        }
    }

    pub fn anonymous(&self) -> Mcp {
        Mcp {
            url: format!("{}/mcp", self.url),
            token: None,
        }
    }

    /// The whole reply.
    pub async fn rpc_as(&self, bearer: Option<&str>, method: &str, params: Value) -> Value {
        let caller = Mcp {
            url: self.url.clone(),
            token: bearer.map(String::from),
        };
        let (status, reply) = caller.try_send(method, params).await.unwrap();
        assert_eq!(status, 200);
        reply
    }

    pub async fn rpc(&self, method: &str, params: Value) -> Value {
        let mut reply = self.rpc_as(None, method, params).await;
        assert!(reply["error"].is_null(), "{method}: {reply}");
        reply["result"].take()
    }

    /// The code and the message of a call that has to fail.
    pub async fn rpc_error(&self, method: &str, params: Value) -> String {
        let reply = self.rpc_as(None, method, params).await;
        format!(
            "{} {}",
            reply["error"]["code"],
            reply["error"]["message"].as_str().expect("an error")
        )
    }

    /// Those of its tool calls.
    pub async fn entries(&self, agent: &Agent) -> Vec<Value> {
        self.log_of(agent)
            .await
            .into_iter()
            .filter(|entry| entry["kind"] == "tool_call")
            .collect()
    }

    pub async fn log_of(&self, agent: &Agent) -> Vec<Value> {
        let reply = self
            .rpc_as(
                Some(&agent.token),
                "tenzro_getToolCallRecords",
                json!({"agent_did": agent.did, "limit": 4096}),
            )
            .await;
        reply["result"]["entries"]
            .as_array()
            .unwrap_or_else(|| panic!("{reply}"))
            .clone()
    }

    /// The `detail` of each entry that the command prints.
    pub fn admin_log(&self, subject: Option<&str>) -> Vec<Value> {
        let argument = subject.map(|did| format!(" {did}")).unwrap_or_default();
        self.json(&format!("agent audit log{argument}"))["entries"]
            .as_array()
            .unwrap()
            .iter()
            .map(|entry| entry["detail"].clone())
            .collect()
    }

    pub async fn health(&self) -> (u16, Value) {
        let response = http()
            .get(format!("{}/health", self.url))
            .send()
            .await
            .unwrap();
        (response.status().as_u16(), response.json().await.unwrap())
    }

    pub fn export(&self, agent: &Agent) -> PathBuf {
        self.json(&format!(
            "agent audit evidence export --agent {} --out pack.json",
            agent.did
        ));
        self.path("pack.json")
    }

    pub fn anchor_flags(&self) -> String {
        String::from_utf8(self.run("genesis anchor").stdout)
            .unwrap()
            .trim()
            .into()
    }

    /// The exit code and the report of `tenzro-verify`.
    pub fn verify(&self, pack: &Path, options: &[&str]) -> (i32, Value) {
        let output = Command::new(binary("tenzro-verify"))
            .arg(pack)
            .args(self.anchor_flags().split(' '))
            .args(options)
            .arg("--json")
            .output()
            .unwrap();
        let report = serde_json::from_slice(&output.stdout).unwrap_or_default();
        if options.is_empty() {
            tenzro_forge::assert_second_agrees(
                &json!({"path": pack, "options": {"anchor": self.json("genesis anchor")}}),
                &report,
            );
        }
        (output.status.code().unwrap(), report)
    }

    /// The report on the agent's pack, which has to verify.
    #[track_caller]
    pub fn verified(&self, agent: &Agent) -> Value {
        let (code, report) = self.verify(&self.export(agent), &[]);
        assert_eq!(
            (code, &report["verdict"]),
            (0, &json!("verified")),
            "{report}"
        );
        report
    }

    pub fn command(&self, wrapper: &[String]) -> Command {
        let tenzro = binary("tenzro").display().to_string();
        let mut words = wrapper.iter().chain([&tenzro]);
        let mut command = Command::new(words.next().unwrap());
        command.args(words).current_dir(self.directory.path());
        command
            .env("TENZRO_DATA_DIR", self.path("data"))
            .env("TENZRO_RPC", &self.url)
            .env("NODE_SECRET", "s3cret");
        if self.days_ago > 0 || self.seconds_ahead > 0 {
            let offset = i64::from(self.seconds_ahead) - i64::from(self.days_ago) * 86_400;
            command
                .env("LD_PRELOAD", super::faketime_library())
                .env("FAKETIME", format!("{offset:+}"))
                .env("FAKETIME_DONT_FAKE_MONOTONIC", "1");
        }
        command.env("SOFTHSM2_CONF", self.path("softhsm.conf"));
        command
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<&str> = log.lines().collect();
            eprintln!(
                "The log of {} ends:\n{}",
                self.url,
                lines[lines.len().saturating_sub(15)..].join("\n")
            );
        }
    }
}
