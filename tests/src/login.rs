//! `tenzro upstream login`, against the OAuth routes of the official Python SDK.

use std::{
    fs,
    io::{BufRead, BufReader},
    os::unix::fs::PermissionsExt,
    process::{Command, Stdio},
};

use serde_json::{Value, json};

use crate::harness::*;

fn guarded() -> (Process, String, Node) {
    let (server, port) = Process::start(Command::new(python()).arg(peer("oauth_server.py")));
    let node = Node::new();
    node.serve(json!({"guarded": {"url": format!("http://127.0.0.1:{port}/mcp")}}));
    (server, format!("http://127.0.0.1:{port}"), node.started())
}

/// Whether it succeeds, when the browser opens what `edit` makes of the link.
async fn log_in(node: &Node, options: &str, edit: impl Fn(&str) -> String) -> bool {
    let mut command = node.command(&[]);
    let mut login = command
        .args(format!("upstream login {options}").split(' '))
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let line = BufReader::new(login.stderr.as_mut().unwrap())
        .lines()
        .next()
        .unwrap()
        .unwrap();
    let page = http()
        .get(edit(
            line.strip_prefix("Open this in your browser: ")
                .expect(&line),
        ))
        .send()
        .await
        .unwrap();
    assert_has(page.text().await.unwrap(), "close this page");
    login.wait().unwrap().success()
}

#[tokio::test]
async fn a_login_counts_at_once_refreshes_itself_and_survives_a_restart() {
    let (_server, _, mut node) = guarded();
    let agent = node.agent("a", "*");
    let expire = async |node: &Node, arguments: Value| {
        text_of(&node.mcp(&agent).call("expire", arguments).await).to_owned()
    };
    assert_has(
        expire(&node, json!({})).await,
        "tenzro upstream login guarded",
    );
    assert_has(node.error("upstream login other"), "--mcp-config");
    assert!(
        !log_in(&node, "guarded --mcp-config mcp.json", |link| link
            .replace("state=", "state=x"))
        .await
    );
    assert!(log_in(&node, "guarded", str::to_owned).await);
    until("the node is signed in", async || {
        expire(&node, json!({})).await == "expired"
    })
    .await;
    assert_eq!(expire(&node, json!({})).await, "expired");
    node.restart();
    assert_eq!(expire(&node, json!({"everything": true})).await, "expired");
    assert_has(
        expire(&node, json!({})).await,
        "tenzro upstream login guarded",
    );

    let file = fs::read_dir(node.path("data/keys"))
        .unwrap()
        .map(|file| file.unwrap().path())
        .find(|path| path.to_str().unwrap().contains("upstream-"))
        .unwrap();
    assert_eq!(
        fs::metadata(&file).unwrap().permissions().mode() & 0o777,
        0o600
    );
    assert!(!node.log().contains("access-") && !node.log().contains("refresh-"));
    node.json("upstream logout guarded --mcp-config mcp.json");
    assert!(!file.exists());
}

#[tokio::test]
async fn a_client_that_the_operator_registered_refreshes_with_its_secret() {
    let (_server, origin, node) = guarded();
    let port = free_ports(1);
    let registration = json!({"redirect_uris": [format!("http://127.0.0.1:{port}/callback")], "token_endpoint_auth_method": "client_secret_basic"});
    let client: Value = http()
        .post(format!("{origin}/register"))
        .json(&registration)
        .send()
        .await
        .unwrap()
        .json()
        .await
        .unwrap();
    fs::write(
        node.path("secret"),
        format!("{}\r\n", client["client_secret"].as_str().unwrap()),
    )
    .unwrap();
    let options = format!(
        "{origin}/mcp --port {port} --client-id {} --client-secret-file secret",
        client["client_id"].as_str().unwrap()
    );
    assert!(log_in(&node, &options, str::to_owned).await);
    let mcp = node.mcp(&node.agent("a", "*"));
    until("the node is signed in", async || {
        text_of(&mcp.call("expire", json!({})).await) == "expired"
    })
    .await;
    assert_eq!(text_of(&mcp.call("expire", json!({})).await), "expired");
}

#[tokio::test]
async fn a_login_of_format_1_is_sent_to_its_own_url_alone() {
    let (_server, port) = Process::start(Command::new(python()).arg(peer("http_server.py")));
    let url = format!("http://127.0.0.1:{port}/mcp");
    let node =
        Node::serving(json!({"own": {"url": url}, "other": {"url": format!("{url}?other")}})).await;
    let name = format!(
        "data/keys/upstream-{:.32}.json",
        tenzro_primitives::Digest::of(url.as_bytes()).to_string()
    );
    fs::write(node.path(&name), include_str!("../golden/1-login.json")).unwrap();
    // A login counts within a second.
    tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    let mcp = node.mcp(&node.agent("a", "*"));
    assert_eq!(
        text_of(&mcp.call("own__authorization", json!({})).await),
        "Bearer golden"
    );
    assert_eq!(
        text_of(&mcp.call("other__authorization", json!({})).await),
        "none"
    );
}

#[tokio::test]
async fn a_login_asks_for_no_scope_that_the_server_has_not_named() {
    let (_server, port) =
        Process::start(Command::new(python()).args([&peer("oauth_server.py"), "unscoped"]));
    let node = Node::new();
    node.serve(json!({"guarded": {"url": format!("http://127.0.0.1:{port}/mcp")}}));
    let mut command = node.command(&[]);
    let mut login = command
        .args("upstream login guarded --mcp-config mcp.json".split(' '))
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let link = BufReader::new(login.stderr.take().unwrap())
        .lines()
        .next()
        .unwrap()
        .unwrap();
    login.kill().unwrap();
    login.wait().unwrap();
    assert_has(&link, "code_challenge=");
    assert!(!link.contains("scope="), "{link}");
}
