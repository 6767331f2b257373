//! Raw MCP and A2A requests, for what the official clients would not send.

use std::num::NonZeroUsize;

use futures::{StreamExt, stream::BoxStream};
use serde_json::{Value, json};
use sse_core::SseEvent;

/// The messages of a reply, which may be a stream.
pub struct Events(BoxStream<'static, Value>);

impl Events {
    pub async fn of(request: reqwest::RequestBuilder) -> Self {
        let response = request
            .header("accept", "application/json, text/event-stream")
            .send()
            .await
            .unwrap();
        if response.headers()["content-type"] == "application/json" {
            return Self(futures::stream::iter([response.json().await.unwrap()]).boxed());
        }
        let decoder = sse_core::SseDecoder::with_limit(NonZeroUsize::MAX);
        let mut events = sse_core::SseStream::with_decoder(decoder);
        events.attach(Box::pin(response.bytes_stream()));
        Self(
            events
                .filter_map(async |event| match event.unwrap() {
                    SseEvent::Message(message) => serde_json::from_str(&message.data).ok(),
                    SseEvent::Retry(_) => None,
                })
                .boxed(),
        )
    }

    /// Null at the end.
    pub async fn next(&mut self) -> Value {
        self.0.next().await.unwrap_or_default()
    }

    pub async fn rest(self) -> Vec<Value> {
        self.0.collect().await
    }
}

#[derive(Clone)]
pub struct Mcp {
    pub url: String,
    pub token: Option<String>,
}

impl Mcp {
    /// The same caller at `/mcp/NAME`.
    pub fn at(&self, name: &str) -> Self {
        Self {
            url: format!("{}/{name}", self.url),
            ..self.clone()
        }
    }

    pub fn request(&self, body: impl ToString) -> reqwest::RequestBuilder {
        let request = super::http()
            .post(&self.url)
            .header("content-type", "application/json")
            .body(body.to_string());
        match &self.token {
            Some(token) => request.bearer_auth(token),
            None => request,
        }
    }

    /// A request of 2026-07-28.
    pub fn stateless(
        &self,
        method: &str,
        mut params: Value,
        capabilities: Value,
    ) -> reqwest::RequestBuilder {
        params["_meta"]["io.modelcontextprotocol/protocolVersion"] = json!("2026-07-28");
        params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = capabilities;
        let request =
            self.request(json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}));
        let request = request
            .header("mcp-protocol-version", "2026-07-28")
            .header("mcp-method", method);
        request.header(
            "mcp-name",
            params["name"]
                .as_str()
                .or(params["taskId"].as_str())
                .unwrap_or_default(),
        )
    }

    /// A request of A2A 1.0.
    pub async fn stream(&self, method: &str, params: Value) -> Events {
        Events::of(
            self.request(json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}))
                .header("a2a-version", "1.0"),
        )
        .await
    }

    pub async fn ask(&self, method: &str, params: Value) -> Value {
        self.stream(method, params).await.next().await
    }

    /// The id of a new session.
    pub async fn session(&self, capabilities: Value) -> String {
        let request = self.request(json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"capabilities": capabilities}}));
        request.send().await.unwrap().headers()["mcp-session-id"]
            .to_str()
            .unwrap()
            .into()
    }

    pub async fn in_session(&self, session: &str, method: &str, params: Value) -> Events {
        Events::of(
            self.request(json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}))
                .header("mcp-session-id", session),
        )
        .await
    }

    pub async fn listen(&self, session: &str) -> Events {
        Events::of(
            super::http()
                .get(&self.url)
                .bearer_auth(self.token.as_ref().unwrap())
                .header("mcp-session-id", session),
        )
        .await
    }

    /// The HTTP status and the whole reply, or `None` if the node went away.
    pub async fn try_send(&self, method: &str, params: Value) -> Option<(u16, Value)> {
        let response = self
            .request(json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}))
            .send()
            .await
            .ok()?;
        Some((response.status().as_u16(), response.json().await.ok()?))
    }

    pub async fn try_call(&self, tool: &str, arguments: Value) -> Option<(u16, Value)> {
        self.try_send("tools/call", json!({"name": tool, "arguments": arguments}))
            .await
    }

    /// The HTTP status of a call.
    pub async fn status_of(&self, tool: &str, arguments: Value) -> u16 {
        self.try_call(tool, arguments).await.unwrap().0
    }

    pub async fn result(&self, method: &str, params: Value) -> Value {
        let (_, mut reply) = self.try_send(method, params).await.unwrap();
        assert!(reply["result"].is_object(), "{reply}");
        reply["result"].take()
    }

    pub async fn call(&self, tool: &str, arguments: Value) -> Value {
        self.result("tools/call", json!({"name": tool, "arguments": arguments}))
            .await
    }

    /// Makes a call that has to be held, and returns its reference.
    pub async fn held(&self, tool: &str, arguments: &Value) -> String {
        let result = self
            .result(
                "tools/call",
                json!({"name": tool, "arguments": arguments, "_meta": {"tenzro/receipt": true}}),
            )
            .await;
        assert_eq!(
            (
                outcome_of(&result["_meta"]["tenzro/receipt"]),
                &result["isError"]
            ),
            ("held".into(), &json!(true))
        );
        result["_meta"]["tenzro/approval"].as_str().unwrap().into()
    }

    pub async fn outcome(&self, tool: &str, arguments: &Value) -> String {
        self.outcome_with(tool, arguments, None::<&str>).await
    }

    /// What the entry of a call that presents this approval says.
    pub async fn outcome_with(
        &self,
        tool: &str,
        arguments: &Value,
        approval: impl serde::Serialize,
    ) -> String {
        let meta = json!({"tenzro/receipt": true, "tenzro/approval": approval});
        let result = self
            .result(
                "tools/call",
                json!({"name": tool, "arguments": arguments, "_meta": meta}),
            )
            .await;
        let outcome = outcome_of(&result["_meta"]["tenzro/receipt"]);
        assert_eq!(result["isError"] == true, outcome != "allowed");
        outcome
    }

    pub async fn tool_names(&self) -> Vec<String> {
        let listed = self.result("tools/list", json!({})).await;
        listed["tools"]
            .as_array()
            .unwrap()
            .iter()
            .map(|tool| tool["name"].as_str().unwrap().into())
            .collect()
    }
}

pub fn entry_of(result: &Value) -> &Value {
    &result["_meta"]["tenzro/entry"]
}

pub fn text_of(result: &Value) -> &str {
    result["content"][0]["text"].as_str().unwrap()
}

/// The status, the reason and the rule, as far as there are any.
pub fn outcome_of(entry: &Value) -> String {
    ["status", "reason", "rule"]
        .iter()
        .filter_map(|name| entry["outcome"][name].as_str())
        .collect::<Vec<_>>()
        .join(" ")
}
