//! The way in for `tools/fuzz/` to what callers and agents send.

use tenzro_primitives::{Json, result_digest};

use super::send_params::{SendParams, asks_for_receipt};
use crate::{
    upstream::agent::{
        card::Card,
        protocol::{Item, Version},
    },
    wire::{message::Message, object::Object},
};

const VERSIONS: [Version; 2] = [Version::V1, Version::V03];

/// Whether the bytes are a letter, or an agent's answer.
pub fn a2a_message(bytes: &[u8]) -> bool {
    match Message::parse(bytes) {
        Ok(Message::Request { method, params, .. }) => {
            _ = VERSIONS.map(|version| version.method(&method));
            send_params(params)
        }
        Ok(Message::Response {
            reply: Ok(result), ..
        }) => VERSIONS.map(|version| item(version, &result)) != [false; 2],
        _ => false,
    }
}

/// Whether the bytes are a card.
pub fn a2a_card(bytes: &[u8]) -> bool {
    let (Ok(card), Ok(source)) = (
        serde_json::from_slice(bytes),
        "https://agent.example/card.json".parse(),
    ) else {
        return false;
    };
    let Some(card) = Card::read(&card, &source) else {
        return false;
    };
    let served = card.at("https://node.example/a2a/agent", true);
    let again = Card::read(&served, &source);
    assert_eq!(again.as_ref().map(Card::skills), Some(card.skills()));
    assert!(again.is_some_and(|again| again.interfaces.len() == card.interfaces.len()));
    true
}

fn send_params(params: Object) -> bool {
    asks_for_receipt(&params);
    let Ok(send_params) = SendParams::parse(params) else {
        return false;
    };
    // What goes upstream is what was recorded, and has nothing left that was meant for the node.
    assert!(
        SendParams::parse(send_params.params).is_ok_and(|forwarded| {
            forwarded.arguments_digest == send_params.arguments_digest
                && forwarded.approval.is_none()
                && (forwarded.task, forwarded.context) == (send_params.task, send_params.context)
        })
    );
    true
}

fn item(version: Version, result: &Json) -> bool {
    let Ok(item) = Item::parse(version, result) else {
        return false;
    };
    let essence = |item: &Item| {
        let digest = result_digest(&Json::of(&item.recorded()));
        (item.task_id(), item.is_terminal(), item.is_result(), digest)
    };
    let received = essence(&item);
    let relayed = Item::parse(version, &Json::of(&item.wrapped(version)));
    assert_eq!(relayed.as_ref().map(essence).ok(), Some(received));
    true
}
