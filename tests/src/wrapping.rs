//! `tenzro mcp wrap` and `unwrap`, on a desktop client's file.

use std::fs;

use serde_json::{Value, json};

use crate::{clients::run_client, harness::*};

/// A node without servers, and the text of the file of a client that has four.
fn desktop() -> (Node, String) {
    let node = Node::new();
    node.serve(json!({}));
    fs::create_dir(node.path("work")).unwrap();
    fs::write(node.path("work/plan.txt"), "ship on Friday").unwrap();
    let mut mock = faulty_server(&node.path("seen"));
    mock["autoApprove"] = json!(["echo"]);
    let servers = json!({"My Files": filesystem_server("work".as_ref()), "mock": mock, "gone": {"command": "./no-such-program"}, "off": {"command": "x", "disabled": true}});
    let text = format!(
        "{{\r\n  // mine\r\n  \"theme\": \"dark\",\r\n  \"mcpServers\": {servers:#},\r\n}}\r\n"
    );
    fs::write(node.path("client.json"), &text).unwrap();
    (node.started(), text)
}

fn servers(node: &Node) -> Value {
    let text = fs::read_to_string(node.path("client.json")).unwrap();
    serde_json::from_str::<Value>(&text.replace("// mine", "").replace("},\r\n}", "}}")).unwrap()["mcpServers"].take()
}

#[tokio::test]
async fn a_wrapped_client_keeps_its_tool_names_and_unwrapping_restores_every_byte() {
    let (mut node, before) = desktop();
    let outcome = node.json(&format!("mcp wrap client.json --rpc {}", node.url));
    assert_eq!(
        outcome["wrapped"],
        json!({"My-Files": "My Files", "mock": "mock"})
    );
    assert_has(&outcome["left"]["gone"], "no-such-program");
    assert_has(&outcome["left"]["off"], "disabled");
    assert_eq!(
        fs::read_to_string(outcome["backup"].as_str().unwrap()).unwrap(),
        before
    );
    assert_has(node.error("mcp wrap client.json"), "wrapped already");

    let servers = servers(&node);
    assert_eq!(
        (&servers["mock"]["autoApprove"], &servers["gone"]["command"]),
        (&json!(["echo"]), &json!("./no-such-program"))
    );
    let client = Mcp {
        token: Some(servers["My Files"].to_string()),
        ..node.anonymous()
    };
    let got = run_client(
        "node",
        "client.js",
        "legacy",
        &client,
        &json!([{"name": "read_text_file", "arguments": {"path": node.path("work/plan.txt")}}]),
    );
    assert_eq!(text_of(&got["results"][0]), "ship on Friday");
    let agent = node.with_token(outcome["agent_did"].as_str().unwrap().into());
    assert_eq!(node.verified(&agent)["tool_calls"], 1);

    node.restart();
    assert_eq!(node.banner["upstreams"], json!(["My-Files", "mock"]));
    node.json("mcp unwrap client.json");
    assert_eq!(
        fs::read_to_string(node.path("client.json")).unwrap(),
        before
    );
    until("the node lets the servers go", async || {
        node.health().await.1["upstreams"] == json!({})
    })
    .await;
    assert_has(node.error("mcp unwrap client.json"), "is not wrapped");
}

#[test]
fn what_was_edited_while_wrapped_survives_unwrapping() {
    let (node, before) = desktop();
    node.json("mcp wrap client.json");
    let edit = |text: &str| text.replace("dark", "light");
    fs::write(
        node.path("client.json"),
        edit(&fs::read_to_string(node.path("client.json")).unwrap()),
    )
    .unwrap();
    node.json("mcp unwrap client.json");
    assert_eq!(
        fs::read_to_string(node.path("client.json")).unwrap(),
        edit(&before)
    );
}

#[test]
fn a_file_that_cannot_be_wrapped_is_left_as_it_was() {
    let node = Node::dev();
    for (text, cause) in [
        (
            r#"{"mcpServers": {"gone": {"command": "./no-such-program"}}}"#,
            "no server that can move",
        ),
        (r#"{"mcpServers": {"a": {}, "a": {}}}"#, "twice"),
        ("{", "not JSON"),
    ] {
        fs::write(node.path("client.json"), text).unwrap();
        assert_has(node.error("mcp wrap client.json"), cause);
        assert_eq!(fs::read_to_string(node.path("client.json")).unwrap(), text);
        assert_eq!(fs::read_dir(node.path("data/wrapped")).unwrap().count(), 0);
    }
}

#[tokio::test]
async fn an_editors_file_keeps_its_project_and_the_node_does_not_wrap_itself() {
    let node = Node::dev();
    fs::create_dir_all(node.path("project/.vscode")).unwrap();
    let path = node.path("project/.vscode/mcp.json");
    let token = node.agent("a", "*").token;
    let own = json!({"url": node.anonymous().url, "headers": {"Authorization": format!("Bearer {token}")}});
    let mut servers = json!({"here": filesystem_server(".".as_ref()), "own": own, "asks": {"command": "${input:key}"}});
    fs::write(&path, json!({"servers": servers}).to_string()).unwrap();
    let outcome = node.json("mcp wrap project/.vscode/mcp.json");
    assert_has(&outcome["left"]["own"], "this node itself");
    assert_has(&outcome["left"]["asks"], "only its editor");
    assert_has(node.error("mcp wrap mcp.json"), "the node's own");

    node.json("mcp unwrap project/.vscode/mcp.json");
    until("the name is free again", async || {
        node.health().await.1["upstreams"]["here"].is_null()
    })
    .await;
    servers["added"] = filesystem_server("${workspaceFolder}".as_ref());
    fs::write(&path, json!({"servers": servers}).to_string()).unwrap();
    let outcome = node.json("mcp wrap project/.vscode/mcp.json");
    let mcp = node.mcp(&node.with_token(outcome["agent_did"].as_str().unwrap().into()));
    assert_eq!(
        outcome["wrapped"],
        json!({"added": "added", "here": "here"})
    );
    for name in ["here", "added"] {
        assert!(
            text_of(
                &mcp.at(name)
                    .call("list_allowed_directories", json!({}))
                    .await
            )
            .ends_with("/project")
        );
    }
}

#[tokio::test]
async fn a_server_for_the_open_project_is_not_given_the_home_directory() {
    let (node, _) = desktop();
    let mut servers = json!({"mcpServers": {
        "project": filesystem_server("${workspaceFolder}".as_ref()),
        "relative": filesystem_server(".".as_ref()),
        "bare": {"command": "uvx", "args": ["mcp-server-sqlite", "--db-path", "data/app.db"]},
    "fixed": filesystem_server(&node.path("work")),
    }});
    let wrap = |file: &str, servers: &Value| {
        fs::create_dir_all(node.path(file).parent().unwrap()).unwrap();
        fs::write(node.path(file), servers.to_string()).unwrap();
        let output = node
            .command(&[])
            .env("HOME", node.path(""))
            .args(["mcp", "wrap", file, "--json"])
            .output()
            .unwrap();
        serde_json::from_slice::<Value>(&output.stdout).unwrap()
    };
    fs::create_dir_all(node.path("dotfiles/.cursor")).unwrap();
    std::os::unix::fs::symlink("dotfiles/.cursor", node.path(".cursor")).unwrap();
    for file in [".cursor/mcp.json", ".config/Code/User/mcp.json"] {
        let outcome = wrap(file, &servers);
        assert_has(&outcome["left"]["bare"], "project that the client has open");
        assert_eq!(
            outcome["wrapped"]
                .as_object()
                .unwrap()
                .values()
                .collect::<Vec<_>>(),
            ["fixed"]
        );
        assert_has(
            &outcome["left"]["project"],
            "project that the client has open",
        );
        assert_has(
            &outcome["left"]["relative"],
            "project that the client has open",
        );
    }
    servers["mcpServers"]
        .as_object_mut()
        .unwrap()
        .remove("bare");
    assert_eq!(wrap("work/.cursor/mcp.json", &servers)["left"], json!({}));
    let roots = node
        .mcp(&node.agent("a", "*"))
        .at("project")
        .call("list_allowed_directories", json!({}))
        .await;
    assert!(text_of(&roots).trim().ends_with("/work"), "{roots}");
}
