//! Changes to a pack, one at a time.

use serde_json::{Value, json};
use tenzro_evidence::Verdict;
use tenzro_primitives::Timestamp;

use crate::verifiers::Case;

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
                .filter(|at| text.get(*at..=*at).is_some())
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

pub fn edited(pack: &Value, list: &str, edit: impl FnOnce(&mut Vec<Value>)) -> Value {
    let mut pack = pack.clone();
    edit(pack.pointer_mut(list).unwrap().as_array_mut().unwrap());
    pack
}
