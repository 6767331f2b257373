//! `/mcp/compact`: two tools that stand for all the others, so that a model's context holds only those it needs.

mod ranking;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::json;
use tenzro_primitives::Json;

use super::{
    calls::Calls,
    dialogue::{Dialogue, ending_with},
};
use crate::{
    call::in_flight::CallKey,
    open_tool::{error_result, structured_result},
    protocol::{
        primitive::{Primitive, is_compact_call},
        visit::Visit,
    },
    wire::{error::ErrorReply, object::Object},
};

const DEFAULT_LIMIT: usize = 5;
const MAX_LIMIT: usize = 100;
const MAX_QUERY_BYTES: usize = 4096;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Search {
    query: String,
    read_only: Option<bool>,
    limit: Option<usize>,
}

#[derive(Serialize)]
struct Match {
    name: String,
    description: String,
    read_only: bool,
    input_schema: Json,
    #[serde(skip)]
    title: String,
}

pub(crate) fn definitions() -> serde_json::Value {
    json!([
        {
            "name": "search",
            "description": "Finds the tools that you may call, best match first, each with its input schema. Search before you use `call`.",
            "inputSchema": {"type": "object", "required": ["query"], "properties": {
                "query": {"type": "string", "description": "What you want to do, in plain words, or a tool's name. Empty matches all."},
                "read_only": {"type": "boolean", "description": "If true, only tools that their server declares to change nothing."},
                "limit": {"type": "integer", "minimum": 1, "maximum": MAX_LIMIT, "default": DEFAULT_LIMIT},
            }},
            "annotations": {"readOnlyHint": true, "openWorldHint": false},
        },
        {
            "name": "call",
            "description": "Runs a tool that `search` has found.",
            "inputSchema": {"type": "object", "required": ["name"], "properties": {
                "name": {"type": "string", "description": "The tool's name, exactly as `search` gave it."},
                "arguments": {"type": "object", "additionalProperties": true, "description": "As the tool's input schema describes them."},
            }},
        },
    ])
}

pub(crate) async fn call(
    calls: &Arc<Calls>,
    visit: Visit,
    key: Option<CallKey>,
    mut params: Object,
) -> Result<Dialogue, ErrorReply> {
    let arguments = params
        .take("arguments")
        .unwrap_or_else(|| Json::of(&Object::default()));
    match params.read::<String>("name").as_deref() {
        Some("search") => Ok(ending_with(&visit, search(calls, &visit, &arguments).await)),
        Some("call") => {
            let inner = Object::parse(&arguments).filter(is_compact_call);
            let Some(inner) = inner else {
                let advice = "Nothing ran. Give the tool's \"name\", and put all of its arguments inside \"arguments\".";
                return Ok(ending_with(&visit, Ok(error_result(advice))));
            };
            params.extend(inner);
            calls.call(visit, key, Primitive::Tools, params).await
        }
        _ => Err(ErrorReply::invalid_params(
            "this endpoint has the tools \"search\" and \"call\"; run any other through \"call\"",
        )),
    }
}

async fn search(calls: &Calls, visit: &Visit, arguments: &Json) -> Result<Object, ErrorReply> {
    let search = serde_json::from_str(arguments.get())
        .ok()
        .filter(|search: &Search| search.query.len() <= MAX_QUERY_BYTES);
    let Some(Search {
        query,
        read_only,
        limit,
    }) = search
    else {
        return Ok(error_result(&format!(
            "Give \"query\", a text of at most {MAX_QUERY_BYTES} bytes, and nothing else but the boolean \"read_only\" and the number \"limit\"."
        )));
    };
    let _place = calls.pipeline.in_flight.enter(&visit.caller()?, None)?;
    let tools = calls.catalog.list(visit, Primitive::Tools).await?;
    let rank = move || {
        let tools: Vec<Match> = tools
            .iter()
            .map(Match::of)
            .filter(|tool| tool.read_only || read_only != Some(true))
            .collect();
        let order = ranking::rank(&query, &tools);
        let best = order
            .iter()
            .take(limit.unwrap_or(DEFAULT_LIMIT).clamp(1, MAX_LIMIT));
        let matches: Vec<&Match> = best.map(|index| &tools[*index]).collect();
        structured_result(
            &Object::default()
                .with("matches", &matches)
                .with("total", &order.len()),
        )
    };
    tokio::task::spawn_blocking(rank)
        .await
        .map_err(|_| ErrorReply::internal("the node is stopping"))
}

impl Match {
    fn of(tool: &Object) -> Self {
        let annotations: Object = tool.object("annotations").unwrap_or_default();
        Self {
            name: tool.read("name").unwrap_or_default(),
            description: tool.read("description").unwrap_or_default(),
            read_only: annotations.read("readOnlyHint") == Some(true),
            input_schema: tool
                .get("inputSchema")
                .cloned()
                .unwrap_or_else(|| Json::of(&Object::default())),
            title: tool
                .read("title")
                .or_else(|| annotations.read("title"))
                .unwrap_or_default(),
        }
    }
}
