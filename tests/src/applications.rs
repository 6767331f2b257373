//! Claude Code, Codex and Gemini CLI themselves, with a scripted model; and a real model server.
//! `make applications` installs them and runs these.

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
    _model: Model,
    model_url: String,
}

impl Desk {
    /// With a project that has a plan, and a node that serves its files or nothing yet.
    fn new(serves_files: bool) -> Self {
        let node = Node::init("--epoch 200ms");
        for directory in ["project", "home/.codex", "home/.gemini"] {
            fs::create_dir_all(node.path(directory)).unwrap();
        }
        fs::write(node.path("project/plan.txt"), PLAN).unwrap();
        let files = json!({"files": filesystem_server(&node.path("project"))});
        node.serve(if serves_files { files } else { json!({}) });
        let model = Model::start(
            &node,
            "read_text_file",
            json!({"path": node.path("project/plan.txt")}),
        );
        node.stand_before(&model.url);
        let model_url = model.url.clone();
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

/// A shell command through the hooks: allowed, refused, and with the node down.
async fn assert_hooks_guard_the_shell(
    desk: &mut Desk,
    name: &str,
    settings: &str,
    command: impl Fn(&Desk, Option<&Agent>) -> Command,
) -> Vec<Value> {
    let agent = desk.node.agent("coder", "client/*");
    desk.node.json(&format!(
        "hooks install {name} --settings {settings} --agent {}",
        agent.did
    ));
    let run = |desk: &Desk, agent| {
        let output = command(desk, agent).output().unwrap();
        (
            fs::remove_file(desk.node.path("project/made")).is_ok(),
            format!("{output:?}"),
        )
    };
    let (has_run, output) = run(desk, Some(&agent));
    assert!(has_run, "{output}");
    let calls = desk.node.calls(&agent).await;

    desk.node.applied("coder", "allow = ['client/nothing']");
    let (has_run, output) = run(desk, Some(&agent));
    assert!(
        !has_run && output.contains("do not allow this tool"),
        "{output}"
    );
    assert_eq!(desk.node.verified(&agent)["findings"], json!([]));
    desk.node.kill();
    let (has_run, output) = run(desk, None);
    assert!(!has_run && output.contains("cannot be asked"), "{output}");
    calls
}

#[track_caller]
fn assert_is_one_story(calls: &[Value]) {
    assert_eq!(column(calls, "/surface"), json!(["llm", "client", "llm"]));
    assert_eq!(column(calls, "/completion"), json!(["ok", "ok", "ok"]));
    assert_eq!(calls[1]["asked_by"], calls[0]["hash"]);
    assert!(
        calls
            .iter()
            .all(|call| call["run"].is_string() && call["run"] == calls[0]["run"]),
        "{calls:?}"
    );
}

#[tokio::test]
#[ignore = "needs the applications"]
async fn claude_code_is_recorded_with_its_model_and_its_shell() {
    let mut desk = Desk::new(false);
    desk.node.script("Bash", json!({"command": "touch made"}));
    fs::write(desk.node.path("project/.mcp.json"), r#"{"mcpServers": {}}"#).unwrap();
    let calls = assert_hooks_guard_the_shell(
        &mut desk,
        "claude-code",
        "home/.claude/settings.json",
        |desk, agent| {
            let mut command = desk.claude();
            command.arg("Bash");
            if let Some(agent) = agent {
                command
                    .env(
                        "ANTHROPIC_BASE_URL",
                        format!("{}/llm/origin", desk.node.url),
                    )
                    .env("ANTHROPIC_API_KEY", &agent.token);
            }
            command
        },
    )
    .await;
    assert_is_one_story(&calls);
    assert_eq!(
        calls[1]["commitments"]["arguments"],
        calls[0]["asks"][0]["arguments"]
    );
}

#[tokio::test]
#[ignore = "needs the applications"]
async fn claude_code_has_a_wrapped_tool_recorded_once_beside_its_hooks() {
    let desk = Desk::new(false);
    desk.claude_file(filesystem_server(".".as_ref()));
    let agent = desk.wrap("project/.mcp.json");
    desk.node.json(&format!(
        "hooks install claude-code --settings home/.claude/settings.json --agent {}",
        agent.did
    ));
    desk.assert_reads_the_plan(desk.claude(), &agent);
}

#[tokio::test]
#[ignore = "needs the applications"]
async fn codex_is_recorded_with_its_model_and_its_shell() {
    let mut desk = Desk::new(false);
    desk.node
        .script("exec_command", json!({"cmd": "touch made"}));
    desk.codex_file("command = 'none'\nenabled = false");
    let calls = assert_hooks_guard_the_shell(
        &mut desk,
        "codex",
        "home/.codex/hooks.json",
        |desk, agent| {
            let mut command = desk.codex();
            command.args([
                "--sandbox",
                "workspace-write",
                "--dangerously-bypass-hook-trust",
            ]);
            if let Some(agent) = agent {
                command.env("TOKEN", &agent.token).args([
                    "-c",
                    "model_providers.local.env_key=TOKEN",
                    "-c",
                    &format!(
                        "model_providers.local.base_url={}/llm/openai",
                        desk.node.url
                    ),
                ]);
            }
            command
        },
    )
    .await;
    assert_is_one_story(&calls);
}

#[tokio::test]
#[ignore = "needs the applications"]
async fn gemini_cli_has_its_shell_recorded() {
    let mut desk = Desk::new(false);
    desk.node
        .script("run_shell_command", json!({"command": "touch made"}));
    let settings = json!({"security": {"auth": {"selectedType": "gemini-api-key"}}, "privacy": {"usageStatisticsEnabled": false}, "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false}});
    fs::write(
        desk.node.path("home/.gemini/settings.json"),
        settings.to_string(),
    )
    .unwrap();
    let calls = assert_hooks_guard_the_shell(
        &mut desk,
        "gemini-cli",
        "home/.gemini/settings.json",
        |desk, _| {
            let mut command = desk.application("gemini");
            command
                .env("GEMINI_API_KEY", "none")
                .env("GOOGLE_GEMINI_BASE_URL", &desk.model_url)
                .env("GEMINI_CLI_TRUST_WORKSPACE", "true");
            command.args(["--yolo", "--model", "scripted", "-p", "Make it."]);
            command
        },
    )
    .await;
    assert_eq!(
        [column(&calls, "/tool"), column(&calls, "/completion")],
        [json!(["run_shell_command"]), json!(["ok"])]
    );
}

#[tokio::test]
#[ignore = "needs the applications"]
async fn the_counts_of_llama_server_are_those_that_the_official_clients_see() {
    let node = Node::init("--epoch 200ms");
    outside(
        &node.path(""),
        &format!("{} {} tiny.gguf", python(), peer("tiny_model.py")),
    );
    let port = free_ports(1);
    let mut server = Command::new(peer(".venv/llama-server"));
    let options = format!(
        "--model tiny.gguf --host 127.0.0.1 --port {port} --api-key {PROVIDER_KEY} --chat-template chatml --embeddings --pooling last --temp 0 --offline"
    );
    let _server = Process::spawn(server.args(options.split(' ')).current_dir(node.path("")));
    let url = format!("http://127.0.0.1:{port}");
    until("the model is loaded", async || {
        http()
            .get(format!("{url}/health"))
            .send()
            .await
            .is_ok_and(|reply| reply.status() == 200)
    })
    .await;
    node.stand_before(&url);
    let node = node.started();

    let agent = node.agent("a", "*");
    let counts = node.through_clients(&agent, "tiny");
    let recorded: Vec<_> = node
        .calls(&agent)
        .await
        .iter()
        .map(|entry| json!([entry["input_tokens"], entry["output_tokens"]]))
        .collect();
    assert!(
        recorded == counts && counts.iter().all(|counts| counts[0].as_u64() > Some(0)),
        "{counts:?} {recorded:?}"
    );
    assert_eq!(node.verified(&agent)["findings"], json!([]));
}
