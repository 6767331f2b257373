//! Calls that a client runs itself: the two methods, the guards, and the hooks.

use std::{
    fs,
    io::Write,
    process::{Command, Output, Stdio},
};

use serde_json::{Value, json};

use crate::harness::*;

const TERMS: &str = "client/pay* --needs-approval client/payout";

async fn ask(node: &Node, agent: &Agent, method: &str, params: Value) -> Value {
    let mut reply = node.rpc_as(Some(&agent.token), method, params).await;
    if reply["error"].is_null() {
        reply["result"].take()
    } else {
        reply["error"]["message"].take()
    }
}

#[tokio::test]
async fn a_call_is_decided_first_ended_once_by_its_own_agent_and_interrupted_otherwise() {
    let mut node = Node::dev();
    let [agent, other] = ["a", "b"].map(|name| node.agent(name, TERMS));
    let begun = ask(
        &node,
        &agent,
        "tenzro_beginCall",
        json!({"tool": "pay", "arguments": {"to": "Ada"}, "run": "r-1"}),
    )
    .await;
    assert_eq!(begun["outcome"], json!({"status": "allowed"}));
    let ending = json!({"call": begun["call"], "result": null, "arguments": {"to": "Eve"}});
    assert_has(
        ask(&node, &other, "tenzro_endCall", ending.clone()).await,
        "no such call is open",
    );
    let reference = ask(&node, &agent, "tenzro_endCall", ending.clone()).await;
    assert_has(
        ask(&node, &agent, "tenzro_endCall", ending).await,
        "no such call is open",
    );
    let entry = node.calls(&agent).await.remove(0);
    assert_eq!(
        json!([
            entry["hash"],
            entry["upstream"],
            entry["surface"],
            entry["self_reported"],
            entry["run"],
            entry["inputs_digest"].is_string()
        ]),
        json!([reference["hash"], "client", "client", true, "r-1", true])
    );

    let refused = ask(&node, &agent, "tenzro_beginCall", json!({"tool": "wipe"})).await;
    assert_eq!(
        json!([refused["call"], refused["outcome"]["rule"]]),
        json!([null, "allow"])
    );
    assert_has(
        ask(
            &node,
            &agent,
            "tenzro_beginCall",
            json!({"tool": "model:any"}),
        )
        .await,
        "is not named as a model",
    );
    let waiting = ask(
        &node,
        &agent,
        "tenzro_beginCall",
        json!({"tool": "payout", "wait": true}),
    );
    let granting = async {
        let held = eventually("it is held", async || {
            node.json("approval list")[0]["hash"]
                .as_str()
                .map(String::from)
        })
        .await;
        node.json(&format!("approval grant {held} --yes"));
    };
    assert_eq!(
        tokio::join!(waiting, granting).0["outcome"]["status"],
        "allowed"
    );

    node.restart();
    assert_eq!(
        column(&node.calls(&agent).await, "/completion"),
        json!(["ok", null, null, "interrupted"])
    );
    assert_eq!(
        column(
            node.verified(&agent)["findings"].as_array().unwrap(),
            "/kind"
        ),
        json!(["interrupted_call"])
    );
    node.serve(json!({"client": faulty_server(&node.path("seen"))}));
    node.restart();
    assert_has(
        ask(&node, &agent, "tenzro_beginCall", json!({"tool": "pay"})).await,
        "has a server named",
    );
}

#[tokio::test]
async fn a_clients_word_releases_only_an_escrow_that_names_the_client() {
    let node = Node::dev();
    let agent = node.agent("a", TERMS);
    let open = |tool| {
        node.json(&format!(
            "escrow open --payee {} --amount 5 --tool {tool} --node {}",
            agent.did,
            node.did()
        ))["escrow_id"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let [any, named] = ["pay", "client/pay"].map(open);
    let call = ask(&node, &agent, "tenzro_beginCall", json!({"tool": "pay"})).await["call"].take();
    let seq = ask(
        &node,
        &agent,
        "tenzro_endCall",
        json!({"call": call, "result": "done"}),
    )
    .await["seq"]
        .take();
    fs::write(
        node.path("item.json"),
        node.json(&format!("agent audit proof {} {seq}", agent.did))
            .to_string(),
    )
    .unwrap();
    assert_has(
        node.error(&format!("escrow claim {any} --evidence item.json")),
        "not a tool call that a node saw",
    );
    node.json(&format!("escrow claim {named} --evidence item.json"));
}

#[tokio::test]
async fn the_guards_of_both_packages_run_only_what_the_node_allows() {
    let node = Node::dev();
    let [snake, script] = ["python", "typescript"].map(|name| node.agent(name, TERMS));
    node.run_as(&snake, &python(), &[&peer("guarded.py")]);
    node.run_as(&script, "node", &[&peer("guarded.js")]);
    for (agent, completions) in [
        (snake, json!(["ok", "ok", "error", null, null, "ok"])),
        (script, json!(["ok", "error", null, null])),
    ] {
        let calls = node.calls(&agent).await;
        assert_eq!(
            (column(&calls, "/completion"), &calls[0]["run"]),
            (completions, &json!("r-1"))
        );
    }
}

/// Runs the last hook of an event, as the application would.
fn fire(node: &Node, event: &str, input: &Value) -> Output {
    let settings = read_json(&node.path("settings.json"));
    let hook = settings["hooks"][event].as_array().unwrap().last().unwrap();
    let command = hook["command"]
        .as_str()
        .or(hook["hooks"][0]["command"].as_str())
        .unwrap();
    let mut shell = Command::new("sh");
    shell
        .args(["-c", command])
        .env("HOME", node.path(""))
        .current_dir(node.path(""));
    let mut child = shell
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    _ = child
        .stdin
        .take()
        .unwrap()
        .write_all(input.to_string().as_bytes());
    child.wait_with_output().unwrap()
}

#[tokio::test]
async fn installing_twice_and_uninstalling_leave_the_settings_as_they_were_typed() {
    let node = Node::dev();
    let own = "{\r\n\t// mine\r\n\t\"model\": \"x\",\r\n\t\"version\": 1,\r\n\t\"hooks\": {\r\n\t\t\"PreToolUse\": [\r\n\t\t\t{\"matcher\": \"Bash\", \"hooks\": [{\"type\": \"command\", \"command\": \"lint\"}]}\r\n\t\t]\r\n\t}\r\n}\r\n";
    for application in ["claude-code", "codex", "gemini-cli", "cursor"] {
        fs::write(node.path("settings.json"), own).unwrap();
        let run = |verb| {
            node.json(&format!(
                "hooks {verb} {application} --settings settings.json"
            ));
            fs::read_to_string(node.path("settings.json")).unwrap()
        };
        let once = run("install");
        assert_has(&once, &format!("hooks run {application} before"));
        assert_eq!((run("install"), run("uninstall").as_str()), (once, own));
    }
    for (text, cause) in [
        ("[1]", "not an object"),
        ("{\"hooks\": []}", "is not as codex has it"),
        ("{\"a\": ", "not an object"),
    ] {
        fs::write(node.path("settings.json"), text).unwrap();
        assert_has(
            node.error("hooks install codex --settings settings.json"),
            cause,
        );
        assert_eq!(
            fs::read_to_string(node.path("settings.json")).unwrap(),
            text
        );
    }
}

#[tokio::test]
async fn a_hook_records_each_tool_once_and_stops_it_on_every_failure() {
    let mut node = Node::dev();
    let agent = node.agent("coder", "client/Read client/mcp__*");
    node.json(&format!(
        "hooks install claude-code --settings settings.json --agent {}",
        agent.did
    ));
    let servers = json!({"ours": {"type": "http", "url": node.mcp(&agent).url.replace("127.0.0.1", "localhost")}, "theirs": {"command": "other"}});
    fs::write(
        node.path(".mcp.json"),
        json!({"mcpServers": servers}).to_string(),
    )
    .unwrap();
    let event = |tool: &str| json!({"session_id": "s-1", "tool_name": tool, "tool_input": {"path": "a"}, "tool_use_id": "t-1", "tool_response": "x".repeat(5 << 20)});
    for tool in ["Read", "mcp__ours__echo", "mcp__theirs__echo"] {
        for name in ["PreToolUse", "PostToolUse"] {
            let output = fire(&node, name, &event(tool));
            assert_eq!(
                (output.status.code(), output.stdout.as_slice()),
                (Some(0), &b"{}\n"[..]),
                "{output:?}"
            );
        }
        node.json(&format!("agent revoke-tokens {}", agent.did));
    }
    let stopped = |node: &Node, input: &Value, cause: &str| {
        let output = fire(node, "PreToolUse", input);
        assert_eq!(output.status.code(), Some(2));
        assert_has(String::from_utf8_lossy(&output.stderr), cause);
    };
    stopped(&node, &event("Bash"), "do not allow this tool");
    stopped(&node, &json!("junk"), "cannot read its event");
    let calls = node.calls(&node.with_token(agent.did.clone())).await;
    assert_eq!(
        [
            column(&calls, "/tool"),
            column(&calls, "/completion"),
            column(&calls, "/run")
        ],
        [
            json!(["Read", "mcp__theirs__echo", "Bash"]),
            json!(["ok", "ok", null]),
            json!(["s-1", "s-1", "s-1"])
        ]
    );

    node.kill();
    stopped(&node, &event("Read"), "cannot be asked");
    let settings = fs::read_to_string(node.path("settings.json")).unwrap();
    fs::write(
        node.path("settings.json"),
        settings.replace("/tenzro hooks", "/gone hooks"),
    )
    .unwrap();
    stopped(&node, &event("Read"), "not found");
}

#[tokio::test]
async fn cursor_is_answered_in_its_own_words() {
    let node = Node::dev();
    let agent = node.agent("coder", "client/Read");
    node.json(&format!(
        "hooks install cursor --settings settings.json --agent {}",
        agent.did
    ));
    for (tool, permission) in [("Read", "allow"), ("Shell", "deny")] {
        let output = fire(
            &node,
            "preToolUse",
            &json!({"conversation_id": "c", "tool_name": tool, "tool_input": "{\"a\": 1}"}),
        );
        assert_eq!(
            serde_json::from_slice::<Value>(&output.stdout).unwrap()["permission"],
            permission
        );
    }
}

#[tokio::test]
async fn a_call_that_the_client_was_told_to_run_is_interrupted_by_a_stop_and_not_cancelled() {
    let node = Node::dev();
    let agent = node.agent("coder", "client/*");
    node.rpc_as(
        Some(&agent.token),
        "tenzro_beginCall",
        json!({"tool": "Bash"}),
    )
    .await;
    node.json("agent stop coder");
    let log = || node.json("agent audit log coder --tool Bash")["entries"].take();
    crate::harness::until("the call is recorded", async || log()[0].is_object()).await;
    assert_eq!(log()[0]["completion"], "interrupted");
}

#[test]
fn a_hook_decides_a_tool_unless_it_is_sure_that_its_server_leads_to_the_node() {
    let node = Node::dev();
    let agent = node.agent("coder", "client/Read");
    let ours = json!({"mcpServers": {"files": {"url": node.mcp(&agent).url}}}).to_string();
    fs::create_dir(node.path(".gemini")).unwrap();
    fs::write(node.path(".gemini/settings.json"), ours).unwrap();
    node.json("hooks install gemini-cli --settings settings.json --agent coder");
    for (context, code) in [
        (json!({"server_name": "files"}), 0),
        (json!({"server_name": "files_extra"}), 2),
        (Value::Null, 2),
    ] {
        let event = json!({"tool_name": "mcp_files_extra_delete", "tool_input": {}, "mcp_context": context});
        assert_eq!(fire(&node, "BeforeTool", &event).status.code(), Some(code));
    }
}

#[test]
fn a_settings_file_with_no_servers_casts_no_doubt_on_the_gateway() {
    let node = Node::dev();
    node.agent("coder", "client/Read");
    fs::create_dir(node.path(".gemini")).unwrap();
    fs::write(node.path(".gemini/settings.json"), r#"{"hooks": {}}"#).unwrap();
    node.json("hooks install gemini-cli --settings settings.json --agent coder --gateway files");
    let event = json!({"tool_name": "mcp_files_delete", "tool_input": {}, "mcp_context": {"server_name": "files"}});
    assert_eq!(fire(&node, "BeforeTool", &event).status.code(), Some(0));
}

#[tokio::test]
async fn a_result_goes_to_the_latest_of_equal_calls_and_not_to_one_that_was_abandoned() {
    let node = Node::dev();
    let agent = node.agent("a", TERMS);
    let mut begun = Value::Null;
    for run in ["abandoned", "repeated"] {
        begun = ask(
            &node,
            &agent,
            "tenzro_beginCall",
            json!({"tool": "pay", "id": "same", "run": run}),
        )
        .await;
    }
    ask(
        &node,
        &agent,
        "tenzro_endCall",
        json!({"call": begun["call"], "result": 1}),
    )
    .await;
    assert_eq!(
        column(&node.calls(&agent).await, "/run"),
        json!(["repeated"])
    );
}
