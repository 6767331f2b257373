//! A pack has no member that goes unchecked.

use serde_json::{Value, json};
use tenzro_evidence::Verdict;
use tenzro_primitives::Timestamp;

use crate::harness::*;

/// Values that differ from `value` and are as well formed as it is, wherever that can be.
pub fn changes(value: &Value) -> Vec<Value> {
    const WORDS: [&[&str]; 8] = [
        &["software", "declared", "emulated", "attested"],
        &["info", "warning"],
        &["mcp", "a2a"],
        &["ok", "error", "cancelled", "interrupted", "unfinished"],
        &["classical", "hybrid"],
        &["terms", "unknown_tool", "pin", "policy", "approval", "halt"],
        &["model_call", "decision", "telemetry"],
        &["allowed", "held"],
    ];
    match value {
        Value::Null => vec![
            json!(0),
            json!(1),
            json!(""),
            json!("ok"),
            json!("0".repeat(64)),
            json!("2030-01-01T00:00:00Z"),
        ],
        Value::Bool(flag) => vec![json!(!flag)],
        Value::Number(number) => match number.as_i64() {
            Some(whole) => vec![json!(whole + 1), json!(whole - 1)],
            None => vec![json!(number.as_f64().unwrap().next_up())],
        },
        Value::String(text) => {
            if let Ok(time) = text.parse::<Timestamp>() {
                return vec![
                    json!(time.plus_millis(1)),
                    json!(Timestamp::from_millis(time.as_millis() - 1)),
                ];
            }
            if let Some(words) = WORDS.iter().find(|words| words.contains(&text.as_str())) {
                return words
                    .iter()
                    .filter(|word| *word != text)
                    .map(|word| json!(word))
                    .collect();
            }
            let flipped = [0, text.len() / 2, text.len().saturating_sub(1)]
                .into_iter()
                .filter(|at| *at < text.len())
                .map(|at| {
                    let digit = if &text[at..=at] == "1" { "2" } else { "1" };
                    json!(format!("{}{digit}{}", &text[..at], &text[at + 1..]))
                });
            flipped.chain([json!(format!("{text}00"))]).collect()
        }
        Value::Array(items) => {
            let without = (0..items.len()).map(|at| [&items[..at], &items[at + 1..]].concat());
            let doubled = (0..items.len()).map(|at| [&items[..=at], &items[at..]].concat());
            without.chain(doubled).map(Value::Array).collect()
        }
        Value::Object(members) => {
            let without = members.keys().map(|name| {
                members
                    .clone()
                    .into_iter()
                    .filter(|(other, _)| other != name)
                    .collect()
            });
            let with_more = members
                .clone()
                .into_iter()
                .chain([("extra".into(), json!(1))])
                .collect();
            without.chain([with_more]).map(Value::Object).collect()
        }
    }
}

pub fn pointers(value: &Value, here: String, all: &mut Vec<String>) {
    match value {
        Value::Array(items) => items
            .iter()
            .enumerate()
            .for_each(|(index, item)| pointers(item, format!("{here}/{index}"), all)),
        Value::Object(members) => members
            .iter()
            .for_each(|(name, member)| pointers(member, format!("{here}/{name}"), all)),
        _ => {}
    }
    all.push(here);
}

/// Returns how many changed packs were refused.
pub fn assert_no_change_verifies(pack: &Value) -> usize {
    let case = Case {
        pack,
        anchor: &pack["anchor"],
        asked: &Value::Null,
        checkpoint: None,
    };
    let verifies = |changed: &Value| {
        Case {
            pack: changed,
            ..case
        }
        .verify()
        .is_ok_and(|report| report.verdict == Verdict::Verified)
    };
    assert!(verifies(pack));
    case.offer_as_vector(&case.verify());
    let mut all = Vec::new();
    let mut tried = 0;
    pointers(pack, String::new(), &mut all);
    for pointer in all {
        for change in changes(pack.pointer(&pointer).unwrap()) {
            let mut changed = pack.clone();
            *changed.pointer_mut(&pointer).unwrap() = change.clone();
            // Another period is another claim, which the verdict states. Format 1 is read by the same rules.
            assert!(
                !verifies(&changed)
                    || (pointer == "/version" && change == 1)
                    || ["/scope/from", "/scope/to"].contains(&pointer.as_str()),
                "it still verifies with {pointer} = {:.200}",
                change.to_string()
            );
            tried += 1;
        }
    }
    tried
}

async fn whole_pack(node: Node) -> Value {
    let agent = node.agent("a", "echo --expires-in 1d");
    let neighbour = node.agent("b", "*");
    let mcp = node.mcp(&agent);
    mcp.result(
        "tools/call",
        json!({"name": "echo", "_meta": {"tenzro/approval": "ticket"}}),
    )
    .await;
    node.export(&agent);
    tokio::join!(
        mcp.call("exit", json!({})),
        mcp.call("echo", json!({})),
        async { node.mcp(&neighbour).call("echo", json!({})).await }
    );
    read_json(&node.export(&agent))
}

#[tokio::test]
async fn no_pack_verifies_with_a_value_changed_or_a_member_or_element_dropped_or_added() {
    assert!(assert_no_change_verifies(&whole_pack(Node::dev()).await) > 800);
}

#[tokio::test]
async fn nor_does_a_hybrid_one() {
    assert!(
        assert_no_change_verifies(&whole_pack(Node::new().with("--hybrid").started()).await) > 800
    );
}

#[test]
fn nor_does_one_of_a_root_and_a_period() {
    let mut forge = crate::forge::Forge::new();
    (0..3).for_each(|_| forge.epoch(1));
    let period = tenzro_evidence::Period {
        from: Some(forge.time_of(1)),
        to: Some(forge.time_of(1)),
    };
    let mut pack = forge.pack_of(tenzro_evidence::Scope {
        target: tenzro_evidence::Target::Root(forge.terms.root_did),
        period,
    });
    pack["chain"]["certificate"]["signers"]
        .as_array_mut()
        .unwrap()
        .pop();
    assert!(assert_no_change_verifies(&pack) > 800);
}

#[test]
fn both_verifiers_take_the_same_spellings() {
    let mut forge = crate::forge::Forge::new();
    forge.epoch(1);
    let pack = forge.pack();
    let text = |pointer: &str| pack.pointer(pointer).unwrap().as_str().unwrap();
    let time = "/log/1/entry/time";
    let hash = "/log/1/entry/hash";
    let subject = "/log/1/entry/subject";
    for (pointer, spelling, verdict) in [
        (time, json!(text(time).replace('T', " ")), "verified"),
        (
            time,
            json!(text(time).replace('Z', "000+00:00")),
            "verified",
        ),
        (time, json!(text(time).replace('Z', "001Z")), "failed"),
        (time, json!(text(time).replace('Z', "")), "failed"),
        (
            hash,
            json!(format!("0x{}", text(hash).to_uppercase())),
            "verified",
        ),
        (subject, json!(text(subject).to_uppercase()), "verified"),
        ("/log/1/entry/seq", json!(0.0), "failed"),
        ("/log/1/entry/seq", json!("0"), "failed"),
        ("/version", json!(1.0), "error"),
        ("/version", json!(3), "error"),
        ("/log", json!({}), "error"),
    ] {
        let mut spelled = pack.clone();
        *spelled.pointer_mut(pointer).unwrap() = spelling.clone();
        let case = Case {
            pack: &spelled,
            anchor: &pack["anchor"],
            asked: &Value::Null,
            checkpoint: None,
        };
        let report = case.verify();
        case.offer_as_vector(&report);
        assert_eq!(
            essence(&json!(report.ok()))["verdict"],
            verdict,
            "{pointer} = {spelling}"
        );
    }
}
