//! The web console in real browsers, with virtual authenticators. `peers/console*.js` have the steps.

use std::process::Command;

use serde_json::json;

use crate::harness::{Company, Node, Process, binary, free_ports, outside, peer};

/// The script also gets the two programs, and its environment points `tenzro` at the node.
fn play(node: &Node, script: &str, arguments: &[&str]) {
    let output = Command::new("node")
        .arg(peer(script))
        .args(arguments)
        .args(["tenzro", "tenzro-verify"].map(binary))
        .current_dir(node.path(""))
        .env("TENZRO_DATA_DIR", node.path("data"))
        .env("TENZRO_RPC", &node.url)
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
}

#[test]
fn the_console_takes_a_root_from_its_first_link_to_verified_evidence_and_keeps_others_out() {
    let node = Node::dev();
    play(
        &node,
        "console.js",
        &[&node.url, node.banner["console"].as_str().unwrap()],
    );
}

/// HAProxy serves the node as `https://evidence.test:PORT`.
fn on_a_phone_behind_a_proxy(browser: &str) {
    let (node, port) = (Node::init("--epoch 100ms"), free_ports(1));
    let origin = format!("https://evidence.test:{port}");
    node.configure(&format!(
        "public_url = '{origin}'\ntrusted_proxies = ['127.0.0.1']"
    ));
    let node = node.started();
    outside(
        &node.path(""),
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -keyout site.pem.key -out site.pem -subj /CN=evidence.test -addext subjectAltName=DNS:evidence.test -addext basicConstraints=CA:FALSE",
    );
    let backend = node.url.trim_start_matches("http://");
    let settings = format!(
        "listen site\n mode http\n option forwardfor\n bind 127.0.0.1:{port} ssl crt site.pem\n server node {backend}\n"
    );
    std::fs::write(node.path("haproxy.cfg"), settings).unwrap();
    let _proxy = Process::spawn(
        Command::new("haproxy")
            .args(["-db", "-f", "haproxy.cfg"])
            .current_dir(node.path("")),
    );
    play(&node, "console_phone.js", &[browser, &node.url, &origin]);
}

#[test]
fn an_incident_is_handled_in_chromium_on_a_phone_behind_a_proxy() {
    on_a_phone_behind_a_proxy("chromium");
}

#[test]
fn an_incident_is_handled_in_firefox_on_a_phone_behind_a_proxy() {
    on_a_phone_behind_a_proxy("firefox");
}

#[tokio::test]
async fn the_console_gives_each_group_its_role_and_a_ruling_still_takes_a_passkey() {
    let (company, agent) = Company::with_desk("");
    let node = &company.node;
    let alice = company.sign_in("u-alice").await;
    play(
        node,
        "company_console.js",
        &[&node.url, alice.text("access_token")],
    );
    assert_eq!(node.verified(&agent)["findings"], json!([]));
    let log = node.log_of(&agent).await;
    let stop = log
        .iter()
        .find(|entry| entry["detail"]["stopped"].is_object())
        .unwrap();
    assert_eq!(stop["person"]["subject"], "u-olga");
}
