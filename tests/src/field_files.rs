//! Clients' files on a running node. The reader's own tests have each client's variables.

use std::fs;

use serde_json::{Value, json};

use crate::harness::*;

fn write(node: &Node, name: &str, text: impl ToString) {
    fs::create_dir_all(node.path(name).parent().unwrap()).unwrap();
    fs::write(node.path(name), text.to_string()).unwrap();
}

fn without_servers() -> Node {
    let node = Node::new();
    node.serve(json!({}));
    node.started()
}

/// With the agent that it made.
fn wrap(node: &Node, file: &str) -> (Value, Mcp) {
    let outcome = node.json(&format!("mcp wrap {file}"));
    let mcp = node.mcp(&node.with_token(outcome["agent_did"].as_str().unwrap().into()));
    (outcome, mcp)
}

async fn shell(mcp: &Mcp, line: &str) -> String {
    text_of(&mcp.call("shell", json!({"line": line})).await)
        .trim()
        .into()
}

#[tokio::test]
async fn a_tool_that_the_file_switches_off_is_neither_listed_nor_called() {
    let node = Node::new();
    let mut server = faulty_server(&node.path("seen"));
    server["excludeTools"] = json!(["echo"]);
    node.serve(json!({"io.example/search": server}));
    let node = node.started();
    let agent = node.agent("a", "*");
    let mcp = node.mcp(&agent).at("io-example-search");
    let listed = mcp.result("tools/list", json!({})).await.to_string();
    assert!(
        listed.contains("hang") && !listed.contains("echo"),
        "{listed}"
    );
    assert_has(mcp.outcome("echo", &json!({})).await, "refused");
    assert!(node.seen("tools/call").is_empty());
}

#[tokio::test]
async fn a_wrapped_project_keeps_its_directory_its_files_and_its_switches() {
    let node = without_servers();
    let script = fs::read_to_string(peer("faulty_server.py")).unwrap();
    write(&node, "project/tools/serve.py", script);
    write(&node, "project/.env", "FROM_ENV=one\n");
    write(&node, "project/.kiro/settings/key", "two\n");
    let server = json!({
        "command": python(), "args": ["tools/serve.py", node.path("seen")],
        "envFile": ".env", "env": {"FROM_FILE": "${file:key}", "TEMPERATURE": 0.2}, "disabledTools": ["echo"],
    });
    write(
        &node,
        "project/.kiro/settings/mcp.json",
        json!({"mcpServers": {"own": server}}),
    );
    let (_, mcp) = wrap(&node, "project/.kiro/settings/mcp.json");
    assert_eq!(
        shell(
            &mcp,
            "echo $FROM_ENV $FROM_FILE $TEMPERATURE $(basename $PWD)"
        )
        .await,
        "one two 0.2 project"
    );
    assert_has(mcp.outcome("echo", &json!({})).await, "refused");
}

#[tokio::test]
async fn claude_codes_servers_of_one_project_are_wrapped_and_start_there() {
    let node = without_servers();
    let servers = json!({"db": faulty_server(&node.path("seen"))});
    let project = node.path("shop").display().to_string();
    fs::create_dir(&project).unwrap();
    let before = json!({"numStartups": 1, "mcpServers": servers, "projects": {&project: {"mcpServers": servers}}}).to_string();
    write(&node, ".claude.json", &before);
    let (outcome, mcp) = wrap(&node, ".claude.json");
    assert_eq!(
        outcome["wrapped"],
        json!({"db": "db", "db-2": format!("db (in {project})")})
    );
    assert_eq!(shell(&mcp.at("db-2"), "pwd").await, project);

    let started_again = |text: &str| text.replace("\"numStartups\":1", "\"numStartups\":2");
    write(
        &node,
        ".claude.json",
        started_again(&fs::read_to_string(node.path(".claude.json")).unwrap()),
    );
    node.json("mcp unwrap .claude.json");
    assert_eq!(
        fs::read_to_string(node.path(".claude.json")).unwrap(),
        started_again(&before)
    );
}

#[tokio::test]
async fn vs_codes_settings_and_codexs_toml_are_wrapped() {
    let node = without_servers();
    let server = faulty_server(&node.path("seen"));
    let settings = json!({"editor.tabSize": 2, "mcp": {"servers": {"code": server}}}).to_string();
    let toml = format!(
        "[mcp_servers.codex]\r\ncommand = {}\r\nargs = {}\r\n",
        server["command"], server["args"]
    );
    for (file, text, name) in [
        ("p/.vscode/settings.json", settings, "code"),
        ("p/.codex/config.toml", toml, "codex"),
    ] {
        write(&node, file, &text);
        let (_, mcp) = wrap(&node, file);
        assert_eq!(shell(&mcp.at(name), "basename $PWD").await, "p");
        assert_has(fs::read_to_string(node.path(file)).unwrap(), "connect");
        node.json(&format!("mcp unwrap {file}"));
        assert_eq!(fs::read_to_string(node.path(file)).unwrap(), text);
    }
}

#[test]
fn terms_are_applied_from_files_and_directories_together() {
    let node = Node::dev();
    for file in ["one.toml", "more/two.toml", "ignored.toml"] {
        write(&node, file, "allow = ['echo']");
    }
    let applied = node.json("agent apply one.toml more --yes");
    assert_eq!(
        applied["agents"]
            .as_object()
            .unwrap()
            .keys()
            .collect::<Vec<_>>(),
        ["one", "two"]
    );
    assert_has(node.error("agent apply mcp.json"), "NAME.toml");
}
