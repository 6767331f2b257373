//! A node in front of the scripted model.

use std::{fs, os::unix::fs::PermissionsExt, path::Path, process::Command};

use serde_json::{Value, json};

use super::{Agent, Node, Process, http, web_peer};

pub const PROVIDER_KEY: &str = "sk-the-operators";

pub struct Model {
    pub url: String,
    _process: Process,
}

impl Model {
    /// It asks for the tool whose name ends so.
    pub fn start(node: &Node, tool: &str, arguments: Value) -> Self {
        node.script(tool, arguments);
        let (process, url) = web_peer("scripted_model.py", &[&node.path("script.json")]);
        Self {
            url,
            _process: process,
        }
    }
}

impl Node {
    pub fn script(&self, tool: &str, arguments: Value) {
        fs::write(
            self.path("script.json"),
            json!({"tool": tool, "arguments": arguments}).to_string(),
        )
        .unwrap();
    }

    /// For a node of `init`. `/llm/origin` leads to the provider's origin, and `/llm/openai` to its `/v1`.
    pub fn stand_before(&self, url: &str) {
        fs::write(
            self.path("data/provider.key"),
            format!("\u{feff}{PROVIDER_KEY}\r\n"),
        )
        .unwrap();
        fs::set_permissions(
            self.path("data/provider.key"),
            fs::Permissions::from_mode(0o600),
        )
        .unwrap();
        self.configure(&format!("models.origin = {{url = '{url}', api_key_file = 'provider.key'}}\nmodels.openai = {{url = '{url}/v1/', api_key_file = 'provider.key'}}"));
    }

    pub async fn ask_model(&self, agent: &Agent, route: &str, body: &Value) -> reqwest::Response {
        http()
            .post(format!("{}/llm/openai/{route}", self.url))
            .bearer_auth(&agent.token)
            .json(body)
            .send()
            .await
            .unwrap()
    }

    pub fn model_saw(&self) -> Vec<Value> {
        fs::read_to_string(self.path("model-seen"))
            .unwrap_or_default()
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    /// Those of its calls of tools and of models.
    pub async fn calls(&self, agent: &Agent) -> Vec<Value> {
        self.log_of(agent)
            .await
            .into_iter()
            .filter(|entry| entry["outcome"].is_object())
            .collect()
    }

    /// Runs a program of the agent's, which has to succeed, and gives what it prints.
    #[track_caller]
    pub fn run_as(&self, agent: &Agent, program: &str, arguments: &[&str]) -> String {
        let package = Path::new(env!("CARGO_MANIFEST_DIR")).join("../python");
        let mut command = Command::new(program);
        command
            .args(arguments)
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("PYTHONPATH", package)
            .env("PYTHONDONTWRITEBYTECODE", "1");
        let output = command
            .env("TENZRO_RPC", &self.url)
            .env("TENZRO_TOKEN", &agent.token)
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    }

    /// What the official clients get on each route: its counts of tokens, or its error.
    pub fn through_clients(&self, agent: &Agent, model: &str) -> Vec<Value> {
        let url = format!("{}/llm/origin", self.url);
        serde_json::from_str(&self.run_as(
            agent,
            &super::python(),
            &[&super::peer("model_clients.py"), &url, &agent.token, model],
        ))
        .unwrap()
    }
}

/// One member of each entry.
pub fn column(entries: &[Value], pointer: &str) -> Value {
    entries
        .iter()
        .map(|entry| entry.pointer(pointer).cloned().unwrap_or_default())
        .collect()
}
