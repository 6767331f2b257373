//! What the node reads in a model's reply, whole or event by event. What it does not know, it passes over.

use std::collections::BTreeMap;

use tenzro_access::{Asked, estimate_tokens};
use tenzro_audit::MAX_NAME_BYTES;
use tenzro_primitives::{Digest, Json, arguments_digest};

use super::api::Api;
use crate::wire::object::Object;

const MAX_ASKS: usize = 128;
/// Of all the calls that one reply asks for. Past it, they are linked only by their ids.
const MAX_ARGUMENT_BYTES: usize = 4 << 20;
const CACHED_INPUT: [&str; 2] = ["cache_creation_input_tokens", "cache_read_input_tokens"];

#[derive(Default)]
pub(super) struct Reading {
    pub(super) input_tokens: Option<u64>,
    pub(super) output_tokens: Option<u64>,
    pub(super) finish_reason: Option<String>,
    /// The closing event has come.
    pub(super) is_closed: bool,
    pub(super) has_failed: bool,
    /// The tools that it has begun to ask for since this was last emptied.
    pub(super) new_tools: Vec<String>,
    /// Anthropic counts these apart from the rest of the input.
    cached_tokens: [u64; 2],
    has_final_count: bool,
    events: u64,
    /// By their places in the reply.
    calls: BTreeMap<(u64, u64), Piecemeal>,
    argument_bytes: usize,
}

#[derive(Default)]
struct Piecemeal {
    id: Option<String>,
    tool: String,
    arguments: String,
    is_cut: bool,
}

impl Reading {
    pub(super) fn read_whole(&mut self, api: Api, reply: &Object) {
        match api {
            Api::Chat | Api::Embeddings => self.read_chat(reply),
            Api::Responses => self.read_response(reply),
            Api::Messages => self.read_message(reply),
            Api::Count => {}
        }
        self.has_failed |= has(reply, "error");
        self.has_final_count = self.input_tokens.is_some();
    }

    pub(super) fn read_event(&mut self, api: Api, data: &str, event: &Object) {
        self.events += 1;
        let kind = event.read::<String>("type").unwrap_or_default();
        let place = (
            0,
            event
                .read("index")
                .or(event.read("output_index"))
                .unwrap_or(0),
        );
        let part = |name| event.object(name).unwrap_or_default();
        match (api, kind.as_str()) {
            _ if kind == "error" || has(event, "error") => {
                (self.is_closed, self.has_failed) = (true, true)
            }
            (Api::Chat, _) if data.trim() == "[DONE]" => self.close(),
            (Api::Chat, _) => self.read_chat(event),
            (Api::Responses, "response.output_item.added" | "response.output_item.done") => {
                self.read_item(place, &part("item"))
            }
            (Api::Responses, "response.completed" | "response.incomplete" | "response.failed") => {
                self.read_response(&part("response"));
                self.has_failed |= kind == "response.failed";
                self.close();
            }
            (Api::Messages, "message_start") => self.read_message(&part("message")),
            (Api::Messages, "content_block_start") => {
                self.read_block(place, &part("content_block"))
            }
            (Api::Messages, "content_block_delta") => self.extend(
                place,
                &part("delta")
                    .read::<String>("partial_json")
                    .unwrap_or_default(),
            ),
            (Api::Messages, "message_delta") => {
                self.read_usage(event);
                self.read_reason(&part("delta"), "stop_reason");
            }
            (Api::Messages, "message_stop") => self.close(),
            _ => {}
        }
    }

    pub(super) fn all_input_tokens(&self) -> Option<u64> {
        self.input_tokens
            .map(|tokens| tokens + self.cached_tokens.iter().sum::<u64>())
    }

    /// A caller must not get tokens for nothing by hanging up before the count. An event has at least one.
    pub(super) fn charge(&self, request_bytes: usize, reply_bytes: usize) -> u64 {
        let input = self
            .all_input_tokens()
            .unwrap_or(estimate_tokens(request_bytes));
        let output = self.output_tokens.unwrap_or(0);
        input
            + if self.has_final_count {
                output
            } else {
                output.max(self.events).max(estimate_tokens(reply_bytes))
            }
    }

    pub(super) fn asks(&self) -> Vec<Asked> {
        let named = self.calls.values().filter(|call| !call.tool.is_empty());
        named
            .map(|call| Asked {
                id: call.id.clone(),
                tool: call.tool.clone(),
                arguments_digest: call.digest(),
            })
            .collect()
    }

    fn close(&mut self) {
        (self.is_closed, self.has_final_count) = (true, self.input_tokens.is_some());
    }

    fn read_chat(&mut self, reply: &Object) {
        self.read_usage(reply);
        for choice in list(reply, "choices") {
            self.read_reason(&choice, "finish_reason");
            let message = choice
                .object("delta")
                .or(choice.object("message"))
                .unwrap_or_default();
            for (position, call) in (0..).zip(list(&message, "tool_calls")) {
                let place = (
                    choice.read("index").unwrap_or(0),
                    call.read("index").unwrap_or(position),
                );
                let function = call
                    .object("function")
                    .or(call.object("custom"))
                    .unwrap_or_default();
                self.name(place, call.read("id"), function.read("name"));
                self.extend(
                    place,
                    &function
                        .read::<String>("arguments")
                        .or(function.read("input"))
                        .unwrap_or_default(),
                );
            }
        }
    }

    fn read_response(&mut self, response: &Object) {
        self.read_usage(response);
        self.read_reason(response, "status");
        self.read_reason(
            &response.object("incomplete_details").unwrap_or_default(),
            "reason",
        );
        for (position, item) in (0..).zip(list(response, "output")) {
            self.read_item((0, position), &item);
        }
    }

    /// Only what the client is to run has a `call_id`.
    fn read_item(&mut self, place: (u64, u64), item: &Object) {
        if let Some(id) = item.read("call_id") {
            self.name(place, Some(id), item.read("name").or(item.read("type")));
            self.replace(
                place,
                &item
                    .read::<String>("arguments")
                    .or(item.read("input"))
                    .or(item.get("action").map(Json::to_string))
                    .unwrap_or_default(),
            );
        }
    }

    fn read_message(&mut self, message: &Object) {
        self.read_usage(message);
        self.read_reason(message, "stop_reason");
        for (position, block) in (0..).zip(list(message, "content")) {
            self.read_block((0, position), &block);
        }
    }

    fn read_block(&mut self, place: (u64, u64), block: &Object) {
        if block.read::<String>("type").as_deref() == Some("tool_use") {
            self.name(place, block.read("id"), block.read("name"));
            self.replace(
                place,
                block
                    .get("input")
                    .map(Json::get)
                    .filter(|input| *input != "{}")
                    .unwrap_or_default(),
            );
        }
    }

    /// The counts are totals so far.
    fn read_usage(&mut self, holder: &Object) {
        let usage = holder.object("usage").unwrap_or_default();
        let count = |name: &str| usage.read::<u32>(name).map(u64::from);
        self.input_tokens = count("prompt_tokens")
            .or(count("input_tokens"))
            .or(self.input_tokens);
        self.output_tokens = count("completion_tokens")
            .or(count("output_tokens"))
            .or(self.output_tokens);
        for (tokens, name) in self.cached_tokens.iter_mut().zip(CACHED_INPUT) {
            *tokens = count(name).unwrap_or(*tokens);
        }
    }

    fn read_reason(&mut self, holder: &Object, member: &str) {
        self.finish_reason = short(holder.read(member)).or(self.finish_reason.take());
    }

    fn name(&mut self, place: (u64, u64), id: Option<String>, tool: Option<String>) {
        if self.calls.len() < MAX_ASKS || self.calls.contains_key(&place) {
            let call = self.calls.entry(place).or_default();
            call.id = short(id).or(call.id.take());
            if let Some(tool) = short(tool).filter(|_| call.tool.is_empty()) {
                self.new_tools.push(tool.clone());
                call.tool = tool;
            }
        }
    }

    fn replace(&mut self, place: (u64, u64), arguments: &str) {
        self.argument_bytes -= self
            .calls
            .get_mut(&place)
            .map_or(0, |call| std::mem::take(&mut call.arguments).len());
        self.extend(place, arguments);
    }

    fn extend(&mut self, place: (u64, u64), piece: &str) {
        if let Some(call) = self.calls.get_mut(&place) {
            call.is_cut |= self.argument_bytes + piece.len() > MAX_ARGUMENT_BYTES;
            if !call.is_cut {
                call.arguments.push_str(piece);
                self.argument_bytes += piece.len();
            }
        }
    }
}

impl Piecemeal {
    fn digest(&self) -> Digest {
        let arguments = (!self.arguments.trim().is_empty()).then(|| {
            Json::from_string(self.arguments.clone()).unwrap_or(Json::of(&self.arguments))
        });
        arguments_digest(arguments.as_ref())
            .ok()
            .filter(|_| !self.is_cut)
            .unwrap_or(Digest::ZERO)
    }
}

/// The last chunk of a chat that was asked for its count.
pub(super) fn is_only_usage(event: &Object) -> bool {
    has(event, "usage") && list(event, "choices").is_empty()
}

fn has(holder: &Object, member: &str) -> bool {
    holder
        .get(member)
        .is_some_and(|value| value.get() != "null")
}

fn list(holder: &Object, member: &str) -> Vec<Object> {
    holder.read(member).unwrap_or_default()
}

fn short(text: Option<String>) -> Option<String> {
    text.filter(|text| (1..=MAX_NAME_BYTES).contains(&text.len()))
}
