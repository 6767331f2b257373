//! Mutations that leave JSON well formed. Nearly all changes of single bytes end at its grammar.

use libfuzzer_sys::fuzzer_mutate;
use serde_json::{Value, json};

/// The input's first byte is its kind, and the rest perhaps JSON.
pub fn mutate(data: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let mut dice = fastrand::Rng::with_seed(seed.into());
    let text = data.get(1..size).filter(|_| dice.u8(..4) > 0);
    let mutated = text.and_then(|text| mutated(text, &mut dice));
    match mutated.filter(|text| text.len() < max_size) {
        Some(text) => {
            data[1..=text.len()].copy_from_slice(&text);
            1 + text.len()
        }
        None => fuzzer_mutate(data, size, max_size),
    }
}

fn mutated(text: &[u8], dice: &mut fastrand::Rng) -> Option<Vec<u8>> {
    let mut document: Value = serde_json::from_slice(text).ok()?;
    let donor = any_value(&mut document, dice).clone();
    let value = any_value(&mut document, dice);
    match (dice.u8(..8), &mut *value) {
        (0, _) => *value = donor,
        (1, _) => *value = dice.choice([json!(null), json!(""), json!([]), json!({}), json!(0)])?,
        (_, Value::Bool(flag)) => *flag = !*flag,
        (_, Value::Number(number)) => *value = near_an_edge(number.as_u64().unwrap_or(0), dice),
        (_, Value::String(text)) => *text = mutated_text(text),
        (_, Value::Array(list)) if !list.is_empty() => {
            let item = list.remove(dice.usize(..list.len()));
            for _ in 0..dice.u8(..3) {
                list.insert(dice.usize(..=list.len()), item.clone());
            }
        }
        (roll, Value::Object(members)) if !members.is_empty() => {
            let name = dice.choice(members.keys())?.clone();
            let member = members.remove(&name)?;
            members.extend((roll > 4).then(|| (mutated_text(&name), member)));
        }
        _ => *value = donor,
    }
    serde_json::to_vec(&document).ok()
}

fn any_value<'a>(value: &'a mut Value, dice: &mut fastrand::Rng) -> &'a mut Value {
    let index = dice.usize(..count(value));
    nth(value, index)
}

fn count(value: &Value) -> usize {
    1 + match value {
        Value::Array(list) => list.iter().map(count).sum(),
        Value::Object(members) => members.values().map(count).sum(),
        _ => 0,
    }
}

fn nth(value: &mut Value, index: usize) -> &mut Value {
    let Some(mut index) = index.checked_sub(1) else {
        return value;
    };
    let children: Vec<_> = match value {
        Value::Array(list) => list.iter_mut().collect(),
        Value::Object(members) => members.values_mut().collect(),
        _ => Vec::new(),
    };
    for child in children {
        match index.checked_sub(count(child)) {
            Some(rest) => index = rest,
            None => return nth(child, index),
        }
    }
    unreachable!("the index is below the count")
}

fn near_an_edge(number: u64, dice: &mut fastrand::Rng) -> Value {
    let edges = [number, 0, 1 << 32, 1 << 53, 1 << 63];
    json!(edges[dice.usize(..edges.len())].wrapping_add_signed(dice.i64(-2..=1)))
}

fn mutated_text(text: &str) -> String {
    let mut bytes = text.as_bytes().to_vec();
    let room = text.len() + 16;
    bytes.resize(room, 0);
    let size = fuzzer_mutate(&mut bytes, text.len(), room);
    String::from_utf8_lossy(&bytes[..size]).into()
}
