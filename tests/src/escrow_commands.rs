//! The commands for escrows, tasks and duties, against a running node.

use std::fs;

use serde_json::json;

use crate::{devices::registered, harness::*};

#[tokio::test]
async fn the_commands_open_list_take_and_pay_each_kind() {
    let node = Node::dev();
    let agent = node.agent("a", "*");
    let device = registered(&node, "meter", "")["device_did"].take();
    fs::write(
        node.path("arguments.json"),
        "\u{feff}{\"b\": 2,\r\n \"a\": 1}\r\n",
    )
    .unwrap();
    let call = format!(
        "--amount 70 --tool mock/echo --node {} --arguments arguments.json",
        node.did()
    );
    let [escrow, task, duty] = [
        format!("escrow open --payee {} {call}", agent.did),
        format!("task post --description \u{1b}[2J {call}"),
        "duty post --amount 70 --reading".into(),
    ]
    .map(|line| node.json(&line)["escrow_id"].as_str().unwrap().to_owned());
    assert_has(
        node.error(&format!(
            "duty post --amount 1 --tool echo --node {}",
            device.as_str().unwrap()
        )),
        "not an enrolled node",
    );
    assert_has(
        node.error("duty post --amount 1 --reading --arguments arguments.json"),
        "cannot be used with",
    );
    assert_has(
        String::from_utf8(node.run("task list").stdout).unwrap(),
        "About      \\u{1b}[2J",
    );
    assert_has(
        node.error(&format!("escrow refund {escrow}")),
        "can still be claimed",
    );
    node.json(&format!("task take {task} --worker {}", agent.did));

    for (kind, verb, id) in [
        ("escrow", "claim", &escrow),
        ("task", "deliver", &task),
        ("duty", "claim", &duty),
    ] {
        assert_eq!(
            json!(
                node.json(&format!("{kind} list"))
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|escrow| &escrow["escrow_id"])
                    .collect::<Vec<_>>()
            ),
            json!([id])
        );
        let seq =
            entry_of(&node.mcp(&agent).call("echo", json!({"a": 1, "b": 2})).await)["seq"].clone();
        let (line, payee) = if kind == "duty" {
            (
                "device sign mcp.json --data-dir meter".into(),
                device.clone(),
            )
        } else {
            (
                format!("agent audit proof {} {seq}", agent.did),
                json!(agent.did),
            )
        };
        fs::write(node.path("evidence.json"), node.run(&line).stdout).unwrap();
        assert_eq!(
            node.json(&format!("{kind} {verb} {id} --evidence evidence.json"))["status"]["released"]
                ["payee"],
            payee
        );
        assert_eq!(node.json(&format!("{kind} list")), json!([]));
    }
}
