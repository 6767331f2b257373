//! A server that the node starts cannot reach the node, and can do all else.

use std::{fs, path::Path};

use serde_json::{Value, json};

use crate::harness::*;

/// Its `shell` tool runs a line in the node's directory.
fn shell_server(node: &Node, sandbox: Value) -> Value {
    let mut server = faulty_server(&node.path("work/seen"));
    server["sandbox"] = sandbox;
    fs::create_dir_all(node.path("work")).unwrap();
    server
}

async fn succeeds(mcp: &Mcp, line: &str) -> bool {
    let result = mcp.call("shell", json!({"line": line})).await;
    assert!(!text_of(&result).contains("did not run"), "{result}");
    result["isError"] == false
}

fn processes_with(word: &str) -> usize {
    let lines = fs::read_dir("/proc")
        .unwrap()
        .filter_map(|entry| fs::read(entry.ok()?.path().join("cmdline")).ok());
    lines
        .filter(|line| String::from_utf8_lossy(line).contains(word))
        .count()
}

#[tokio::test]
async fn the_filesystem_server_works_in_a_home_and_cannot_have_the_keys_in_it() {
    let node = Node::new();
    node.serve(json!({"files": filesystem_server(&node.path(""))}));
    let node = node.started();
    let mcp = node.mcp(&node.agent("reader", "*"));
    let key = fs::read_to_string(node.path("data/keys/root.key")).unwrap();
    let read = mcp
        .call(
            "read_text_file",
            json!({"path": node.path("data/keys/root.key")}),
        )
        .await;
    assert!(
        read["isError"] == true && !text_of(&read).contains(key.trim()),
        "the key is read"
    );
    mcp.call(
        "write_file",
        json!({"path": node.path("new.txt"), "content": "hello"}),
    )
    .await;
    mcp.call("create_directory", json!({"path": node.path("new")}))
        .await;
    mcp.call(
        "move_file",
        json!({"source": node.path("new.txt"), "destination": node.path("new/moved.txt")}),
    )
    .await;
    assert_eq!(
        fs::read_to_string(node.path("new/moved.txt")).unwrap(),
        "hello"
    );
}

#[tokio::test]
async fn a_server_reaches_no_file_that_the_settings_name_and_not_the_node() {
    let node = Node::init("--policy policy.cedar");
    fs::write(
        node.path("policy.cedar"),
        "permit (principal, action, resource);",
    )
    .unwrap();
    fs::write(node.path("token"), "secret").unwrap();
    fs::write(node.path("diary"), "secret").unwrap();
    node.configure(r#"hide_from_servers = ["../diary"]"#);
    let mut server = shell_server(&node, json!(true));
    server["env"] = json!({"TOKEN": "${file:token}"});
    node.serve(json!({"mock": server}));
    let node = node.started();
    let mcp = node.mcp(&node.agent("a", "*"));
    let pid = node.pid();
    let data = node.path("data").display().to_string();
    for line in [
        "cat data/keys/root.key",
        "cat data/node.toml",
        "touch data/new",
        "mv data moved",
        "cat mcp.json",
        "echo {} > mcp.json",
        "echo {} > other && mv other mcp.json",
        "cat token",
        "ln token linked && cat linked",
        "cat diary",
        "echo >> policy.cedar",
        "rm policy.cedar",
        &format!("kill -0 {pid}"),
        &format!("cat /proc/{pid}/root{data}/keys/root.key"),
        &format!("cat /proc/1/root{data}/keys/root.key"),
        &format!("grep -q s3cret /proc/{pid}/environ"),
    ] {
        assert!(!succeeds(&mcp, line).await, "{line}");
    }
    for line in [
        "cat policy.cedar",
        "echo a > mine && mv mine work/",
        "git init -q repository",
        "[ $TOKEN = secret ]",
    ] {
        assert!(succeeds(&mcp, line).await, "{line}");
    }
    fs::write(node.path("diary.new"), "saved by renaming").unwrap();
    fs::rename(node.path("diary.new"), node.path("diary")).unwrap();
    assert!(!succeeds(&mcp, "cat diary").await);
    assert_has(
        node.json(&format!("doctor --rpc {}", node.url)),
        "mock reaches neither the node's files nor its process",
    );
}

#[tokio::test]
async fn a_killed_node_takes_its_servers_and_their_children_with_it() {
    let mut node = Node::dev();
    let marker = format!("{}.5", 1_000_000 + node.pid());
    assert!(
        succeeds(
            &node.mcp(&node.agent("a", "*")),
            &format!("setsid timeout 100 sleep {marker} >/dev/null 2>&1 &")
        )
        .await
    );
    until("the child runs", async || processes_with(&marker) > 0).await;
    node.kill();
    let server = node.path("seen").display().to_string();
    until("all have ended", async || {
        processes_with(&marker) + processes_with(&server) == 0
    })
    .await;
}

#[tokio::test]
async fn a_narrowed_server_has_only_what_is_listed_and_an_unconfined_one_everything() {
    let node = Node::new();
    for name in ["library", "private"] {
        fs::create_dir(node.path(name)).unwrap();
        fs::write(node.path(name).join("text"), "text").unwrap();
    }
    let narrow = shell_server(
        &node,
        json!({"read": ["library"], "write": ["work"], "network": false}),
    );
    node.serve(json!({"narrow": narrow, "free": shell_server(&node, json!(false))}));
    let node = node.started();
    let mcp = node.mcp(&node.agent("a", "*"));
    let connect = format!(
        "bash -c ': > /dev/tcp/{}'",
        node.url.trim_start_matches("http://").replace(':', "/")
    );
    for line in [
        "cat private/text",
        "touch library/new",
        "touch new",
        "cat data/keys/root.key",
        &connect,
    ] {
        assert!(!succeeds(&mcp.at("narrow"), line).await, "{line}");
        assert!(succeeds(&mcp.at("free"), line).await, "{line}");
    }
    assert!(succeeds(&mcp.at("narrow"), "cp library/text work/ && mktemp").await);
    assert_has(node.json("doctor"), "free is not confined");
}

#[tokio::test]
async fn where_the_system_allows_no_sandbox_a_server_is_refused_and_the_way_out_named() {
    let mut node = Node::new();
    let forbid = r#"echo 0 > /proc/sys/user/max_mnt_namespaces && exec "$@""#;
    node.wrapper = [
        "unshare",
        "--user",
        "--map-root-user",
        "sh",
        "-c",
        forbid,
        "sh",
    ]
    .map(String::from)
    .into();
    let node = node.started();
    let result = node
        .mcp(&node.agent("a", "*"))
        .call("echo", json!({}))
        .await;
    assert_has(text_of(&result), r#""sandbox": false"#);
    assert!(!node.path("seen").exists());
}

#[tokio::test]
async fn a_node_without_privileges_confines_its_servers_too() {
    let mut node = Node::new();
    node.wrapper = ["unshare", "--user", "--map-user=1234", "--map-group=1234"]
        .map(String::from)
        .into();
    let node = node.started();
    let mcp = node.mcp(&node.agent("a", "*"));
    assert!(succeeds(&mcp, "[ $(id -u) = 1234 ] && touch new").await);
    assert!(!succeeds(&mcp, "cat data/keys/root.key").await);
}

#[tokio::test]
async fn a_node_runs_and_is_backed_up_with_the_roots_key_elsewhere() {
    let mut node = Node::init("");
    fs::create_dir_all(node.path("laptop/keys")).unwrap();
    fs::rename(
        node.path("data/keys/root.key"),
        node.path("laptop/keys/root.key"),
    )
    .unwrap();
    node.start();
    let did = node.json("agent create a --allow * --data-dir laptop")["agent_did"].take();
    let token = node.json(&format!(
        "agent token {} --data-dir laptop",
        did.as_str().unwrap()
    ));
    let mcp = Mcp {
        token: token["access_token"].as_str().map(String::from),
        ..node.anonymous()
    };
    assert_eq!(mcp.outcome("echo", &json!({})).await, "allowed");
    node.json("db backup --out backup");
    assert!(
        ["data", "backup"]
            .iter()
            .all(|name| !Path::exists(&node.path(name).join("keys/root.key")))
    );
    assert_has(
        node.rpc_error("tenzro_takeSnapshot", json!({"ticket": "11".repeat(32)}))
            .await,
        "no such ticket",
    );

    let other = Node::init(&format!(
        "--root {}",
        node.json("root key --data-dir laptop")["root_did"]
            .as_str()
            .unwrap()
    ));
    assert!(!other.path("data/keys/root.key").exists());
}
