//! The web console in Chromium, with a virtual authenticator. `peers/console.js` has the steps.

use std::process::Command;

use crate::harness::{Node, binary, peer};

#[test]
fn the_console_takes_a_root_from_its_first_link_to_verified_evidence_and_keeps_others_out() {
    let node = Node::dev();
    let output = Command::new("node")
        .arg(peer("console.js"))
        .args([&node.url, node.banner["console"].as_str().unwrap()])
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
