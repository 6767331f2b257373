//! Each call as a span, by OpenTelemetry's conventions for MCP and for generative AI, in OTLP's JSON.

use std::{
    sync::Arc,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use serde_json::{Value, json};
use tenzro_audit::{Completion, Outcome, SignedEntry, Surface, ToolCall};
use tenzro_runtime::{PROMPT_PREFIX, READ_RESOURCE, state::State};
use tenzro_store::Store;
use tokio::sync::mpsc;

use crate::{
    Receiver,
    receiver::{Failure, pause_after},
};

const MAX_WAITING: usize = 16_384;
const MAX_OF_A_REQUEST: usize = 512;
/// How long a request waits for more spans.
const GATHERING: Duration = Duration::from_millis(200);
const SERVER_KIND: u8 = 2;
const ERROR_STATUS: u8 = 2;

pub struct Span {
    pub entry: Box<SignedEntry>,
    /// The caller's `traceparent`, which is well formed.
    pub parent: Option<String>,
    pub address: Option<String>,
    /// Whether a model call asks for embeddings, which its entry does not say.
    pub is_embedding: bool,
    pub started: SystemTime,
    pub duration: Duration,
}

#[derive(Clone)]
pub struct Spans(mpsc::Sender<Span>);

impl Spans {
    pub fn start(store: Arc<Store>, receiver: Arc<Receiver>) -> Self {
        let (sender, waiting) = mpsc::channel(MAX_WAITING);
        metrics::counter!("tenzro_spans_dropped_total").absolute(0);
        tokio::spawn(keep_sending(store, receiver, waiting));
        Self(sender)
    }

    pub fn add(&self, span: Span) {
        if self.0.try_send(span).is_err() {
            count_dropped(1);
        }
    }
}

fn count_dropped(count: usize) {
    metrics::counter!("tenzro_spans_dropped_total").increment(count as u64);
}

async fn keep_sending(
    store: Arc<Store>,
    receiver: Arc<Receiver>,
    mut waiting: mpsc::Receiver<Span>,
) {
    let mut spans = Vec::new();
    while waiting.recv_many(&mut spans, MAX_OF_A_REQUEST).await > 0 {
        receiver.note_oldest_waiting(spans.first().map(|span| span.entry.entry.time));
        let body = tokio::task::block_in_place(|| request_of(&store, &spans).to_string());
        for failures in 1.. {
            match receiver
                .send(receiver.request("application/json", &body))
                .await
            {
                Ok(()) => break,
                Err(Failure::Rejected) => {
                    count_dropped(spans.len());
                    break;
                }
                Err(Failure::Unavailable) => pause_after(failures).await,
            }
        }
        receiver.note_oldest_waiting(None);
        spans.clear();
        if waiting.len() < MAX_OF_A_REQUEST {
            tokio::time::sleep(GATHERING).await;
        }
    }
}

fn request_of(store: &Store, spans: &[Span]) -> Value {
    let node = spans.first().map(|span| span.entry.entry.session.node);
    let resource = attributes([
        ("service.name", json!("tenzro")),
        ("service.version", json!(env!("CARGO_PKG_VERSION"))),
        ("service.instance.id", json!(node)),
    ]);
    let spans: Vec<Value> = spans
        .iter()
        .filter_map(|span| span.to_json(store))
        .collect();
    json!({"resourceSpans": [{"resource": {"attributes": resource}, "scopeSpans": [{"scope": {"name": "tenzro"}, "spans": spans}]}]})
}

impl Span {
    /// Its ids are parts of the entry's hash.
    fn to_json(&self, store: &Store) -> Option<Value> {
        let call = self.entry.entry.event.call()?;
        let hash = self.entry.hash.to_string();
        let mut ids = self
            .parent
            .iter()
            .flat_map(|parent| parent.split('-').skip(1));
        let (name, of_kind) = name_and_attributes(call, self);
        let nanoseconds = |time: SystemTime| {
            time.duration_since(UNIX_EPOCH)
                .unwrap_or_default()
                .as_nanos()
                .to_string()
        };
        Some(json!({
            "traceId": ids.next().unwrap_or(&hash[32..]),
            "parentSpanId": ids.next().unwrap_or_default(),
            "spanId": &hash[..16],
            "name": name,
            "kind": SERVER_KIND,
            "startTimeUnixNano": nanoseconds(self.started),
            "endTimeUnixNano": nanoseconds(self.started + self.duration),
            "attributes": attributes(of_kind.into_iter().chain(self.common_attributes(store, call))),
            "status": {"code": error_type(call).map_or(0, |_| ERROR_STATUS)},
        }))
    }

    fn common_attributes(&self, store: &Store, call: &ToolCall) -> [(&'static str, Value); 10] {
        let entry = &self.entry.entry;
        let agent = store.latest_state().owner(entry.session.subject).ok();
        [
            ("gen_ai.agent.id", json!(entry.session.subject)),
            ("gen_ai.agent.name", json!(agent.map(|agent| agent.role))),
            (
                "gen_ai.conversation.id",
                json!(
                    entry
                        .context
                        .as_ref()
                        .and_then(|context| context.run.as_ref())
                ),
            ),
            ("client.address", json!(self.address)),
            ("error.type", json!(error_type(call))),
            ("tenzro.upstream", json!(call.upstream)),
            ("tenzro.outcome", json!(call.outcome)["status"].take()),
            ("tenzro.entry.session", json!(entry.session.id())),
            ("tenzro.entry.seq", json!(entry.seq)),
            ("tenzro.entry.hash", json!(self.entry.hash)),
        ]
    }
}

type Attributes = Vec<(&'static str, Value)>;

fn name_and_attributes(call: &ToolCall, span: &Span) -> (String, Attributes) {
    let tool = call.tool.as_str();
    let of_tool = [
        ("gen_ai.operation.name", json!("execute_tool")),
        ("gen_ai.tool.name", json!(tool)),
    ];
    let method = |name: &str| ("mcp.method.name", json!(name));
    match (call.surface, tool.strip_prefix(PROMPT_PREFIX)) {
        (Surface::Llm, _) => of_model(call, span),
        (Surface::Client, _) => (format!("execute_tool {tool}"), of_tool.into()),
        (Surface::A2a, _) => (
            format!("invoke_agent {}", call.upstream),
            vec![("gen_ai.operation.name", json!("invoke_agent"))],
        ),
        (_, Some(prompt)) => (
            format!("prompts/get {prompt}"),
            vec![method("prompts/get"), ("gen_ai.prompt.name", json!(prompt))],
        ),
        _ => match other_method(tool) {
            Some(name) => (name.into(), vec![method(name)]),
            None => (
                format!("tools/call {tool}"),
                [method("tools/call")].into_iter().chain(of_tool).collect(),
            ),
        },
    }
}

/// The MCP method that an entry's tool stands for, unless that is the call of a tool.
fn other_method(tool: &str) -> Option<&'static str> {
    match tool {
        READ_RESOURCE => Some("resources/read"),
        tenzro_runtime::SUBSCRIPTION => Some("resources/subscribe"),
        tenzro_runtime::ROOTS => Some("roots/list"),
        _ => (tool.starts_with(tenzro_runtime::COMPLETION_PREFIX)
            && tenzro_runtime::is_reserved_tool(tool))
        .then_some("completion/complete"),
    }
}

fn of_model(call: &ToolCall, span: &Span) -> (String, Attributes) {
    let operation = if span.is_embedding {
        "embeddings"
    } else {
        "chat"
    };
    let context = span.entry.entry.context.clone().unwrap_or_default();
    let model = call
        .tool
        .strip_prefix(tenzro_runtime::MODEL_PREFIX)
        .unwrap_or(&call.tool);
    let attributes = vec![
        ("gen_ai.operation.name", json!(operation)),
        ("gen_ai.provider.name", json!(call.upstream)),
        ("gen_ai.request.model", json!(model)),
        ("gen_ai.usage.input_tokens", json!(context.input_tokens)),
        ("gen_ai.usage.output_tokens", json!(context.output_tokens)),
    ];
    (format!("{operation} {model}"), attributes)
}

fn error_type(call: &ToolCall) -> Option<&'static str> {
    match (&call.outcome, call.completion) {
        (Outcome::Refused { .. }, _) => Some("refused"),
        (_, Some(Completion::Error)) if call.surface == Surface::Llm => Some("provider_error"),
        (_, Some(Completion::Error)) => Some("tool_error"),
        (_, Some(Completion::Cancelled)) => Some("cancelled"),
        (_, Some(Completion::Interrupted)) => Some("interrupted"),
        _ => None,
    }
}

/// A null is left out.
fn attributes(pairs: impl IntoIterator<Item = (&'static str, Value)>) -> Vec<Value> {
    let attribute = |(key, value): (&str, Value)| match value {
        Value::Null => None,
        Value::Number(number) => {
            Some(json!({"key": key, "value": {"intValue": number.to_string()}}))
        }
        text => Some(json!({"key": key, "value": {"stringValue": text}})),
    };
    pairs.into_iter().filter_map(attribute).collect()
}
