//! Claude Code and Codex themselves, with a scripted model. `make applications` installs them and runs these.

use std::{
    fs,
    path::Path,
    process::{Command, Stdio},
};

use serde_json::{Value, json};

use crate::harness::*;

const PLAN: &str = "ship on Friday";

struct Desk {
    node: Node,
    _model: Process,
    model_url: String,
}

impl Desk {
    /// With a project that has a plan, and a node that serves its files or nothing yet.
    fn new(serves_files: bool) -> Self {
        let node = Node::new();
        for directory in ["project", "home/.codex"] {
            fs::create_dir_all(node.path(directory)).unwrap();
        }
        fs::write(node.path("project/plan.txt"), PLAN).unwrap();
        let files = json!({"files": filesystem_server(&node.path("project"))});
        node.serve(if serves_files { files } else { json!({}) });
        let (model, model_url) = web_peer("scripted_model.py", &[&node.path("project/plan.txt")]);
        Self {
            node: node.started(),
            _model: model,
            model_url,
        }
    }

    fn application(&self, name: &str) -> Command {
        let mut command = Command::new("timeout");
        command
            .arg("120")
            .arg(
                Path::new(env!("CARGO_MANIFEST_DIR"))
                    .join("applications/node_modules/.bin")
                    .join(name),
            )
            .env_clear()
            .envs(std::env::vars().filter(|(name, _)| name == "PATH" || name == "LD_LIBRARY_PATH"))
            .env("HOME", self.node.path("home"))
            .current_dir(self.node.path("project"))
            .stdin(Stdio::null());
        command
    }

    fn claude_file(&self, server: Value) {
        fs::write(
            self.node.path("project/.mcp.json"),
            json!({"mcpServers": {"files": server}}).to_string(),
        )
        .unwrap();
    }

    fn claude(&self) -> Command {
        let mut command = self.application("claude");
        command
            .env("ANTHROPIC_BASE_URL", &self.model_url)
            .env("ANTHROPIC_API_KEY", "none")
            .env("ENABLE_TOOL_SEARCH", "false")
            .env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")
            .args([
                "-p",
                "Read the plan.",
                "--mcp-config",
                ".mcp.json",
                "--allowedTools",
                "mcp__files",
            ]);
        command
    }

    fn codex_file(&self, server: &str) {
        let settings = format!(
            "model = 'scripted'\nmodel_provider = 'local'\ncheck_for_update_on_startup = false\n\
             [analytics]\nenabled = false\n[features]\nplugins = false\n\
             [model_providers.local]\nname = 'local'\nbase_url = '{}/v1'\n\
             [mcp_servers.files]\nrequired = true\n{server}\n",
            self.model_url
        );
        fs::write(self.node.path("home/.codex/config.toml"), settings).unwrap();
    }

    fn codex(&self) -> Command {
        let mut command = self.application("codex");
        command.args(["exec", "--skip-git-repo-check", "Read the plan."]);
        command
    }

    fn wrap(&self, file: &str) -> Agent {
        self.node.with_token(
            self.node.json(&format!("mcp wrap {file}"))["agent_did"]
                .as_str()
                .unwrap()
                .into(),
        )
    }

    #[track_caller]
    fn assert_reads_the_plan(&self, mut application: Command, agent: &Agent) {
        let output = application.output().unwrap();
        assert!(
            String::from_utf8_lossy(&output.stdout).contains(PLAN),
            "{output:?}"
        );
        assert_eq!(self.node.verified(agent)["tool_calls"], 1);
    }
}

#[test]
#[ignore = "needs the applications"]
fn claude_code_calls_a_tool_over_http() {
    let desk = Desk::new(true);
    let agent = desk.node.agent("claude", "*");
    let headers = json!({"Authorization": format!("Bearer {}", agent.token)});
    desk.claude_file(json!({"type": "http", "url": desk.node.mcp(&agent).url, "headers": headers}));
    desk.assert_reads_the_plan(desk.claude(), &agent);
}

#[test]
#[ignore = "needs the applications"]
fn claude_code_calls_a_wrapped_tool() {
    let desk = Desk::new(false);
    desk.claude_file(filesystem_server(".".as_ref()));
    let agent = desk.wrap("project/.mcp.json");
    desk.assert_reads_the_plan(desk.claude(), &agent);
}

#[test]
#[ignore = "needs the applications"]
fn codex_calls_a_tool_over_http() {
    let desk = Desk::new(true);
    let agent = desk.node.agent("codex", "*");
    desk.codex_file(&format!(
        "url = '{}'\nhttp_headers.Authorization = 'Bearer {}'",
        desk.node.mcp(&agent).url,
        agent.token
    ));
    desk.assert_reads_the_plan(desk.codex(), &agent);
}

#[test]
#[ignore = "needs the applications"]
fn codex_calls_a_wrapped_tool() {
    let desk = Desk::new(false);
    desk.codex_file(&format!(
        "command = 'node'\nargs = {}",
        filesystem_server(&desk.node.path("project"))["args"]
    ));
    let agent = desk.wrap("home/.codex/config.toml");
    desk.assert_reads_the_plan(desk.codex(), &agent);
}
