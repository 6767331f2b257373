//! The requests that are sent, and what their replies must be.

use std::{
    cell::Cell,
    net::SocketAddr,
    rc::Rc,
    sync::atomic::{AtomicU64, Ordering},
};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{json, value::RawValue};
use tenzro_audit::EntryReference;
use tenzro_primitives::Digest;
use tokio::net::TcpStream;

use crate::http::{Connection, Message};

pub const ITEMS_A_CHECK: usize = 16;

const STATELESS_META: &str = r#","_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}"#;

/// No two requests of a run are alike, so no cache and no compression can flatter a figure.
static NEXT_ID: AtomicU64 = AtomicU64::new(1);

#[derive(Clone)]
pub struct Target {
    pub address: SocketAddr,
    pub path: &'static str,
    pub work: Work,
    /// The process that serves it, unless that is the benchmark itself.
    pub process: Option<u32>,
    pub least_reply_bytes: usize,
    /// Requests take them in turn.
    pub tokens: Vec<String>,
    pub answered: Rc<Cell<u64>>,
    /// Those of them that had the first token.
    pub answered_first: Rc<Cell<u64>>,
}

#[derive(Clone)]
pub enum Work {
    Call {
        tool: &'static str,
        revision: Revision,
        is_recorded: bool,
    },
    Append,
    /// `tenzro_verifyEvidence`, with each of these params in turn.
    Check(Vec<String>),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Revision {
    /// 2026-07-28.
    Stateless,
    /// 2025-11-25, with a session for each connection.
    Sessions,
}

pub struct Caller {
    target: Rc<Target>,
    connection: Connection,
    head: String,
}

#[derive(Deserialize)]
struct Reply<T> {
    id: u64,
    result: T,
}

#[derive(Deserialize)]
struct Called<'a> {
    #[serde(borrow)]
    content: Vec<Text<'a>>,
    #[serde(default, rename = "isError")]
    is_error: bool,
    #[serde(rename = "_meta")]
    meta: Option<Meta>,
}

#[derive(Deserialize)]
struct Text<'a> {
    #[serde(borrow)]
    text: &'a RawValue,
}

#[derive(Deserialize)]
struct Meta {
    #[serde(rename = "tenzro/entry")]
    entry: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Checked {
    items: [Item; ITEMS_A_CHECK],
}

#[derive(Deserialize)]
struct Item {
    verified_on_chain: bool,
}

impl Target {
    /// An MCP endpoint that takes no token and records nothing.
    pub fn open(
        address: SocketAddr,
        path: &'static str,
        tool: &'static str,
        revision: Revision,
    ) -> Self {
        Self {
            address,
            path,
            work: Work::Call {
                tool,
                revision,
                is_recorded: false,
            },
            tokens: Vec::new(),
            process: None,
            least_reply_bytes: 0,
            answered: Rc::default(),
            answered_first: Rc::default(),
        }
    }
}

impl Caller {
    pub async fn connect(target: Rc<Target>) -> Result<Self> {
        let Target { address, path, .. } = *target;
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        let mut caller = Self {
            target: target.clone(),
            connection: Connection::new(stream),
            head: format!(
                "POST {path} HTTP/1.1\r\nhost: {address}\r\naccept: application/json, text/event-stream\r\n"
            ),
        };
        if let Work::Call { tool, revision, .. } = target.work {
            match revision {
                Revision::Sessions => caller.begin_session().await?,
                Revision::Stateless => {
                    caller.head += &format!(
                        "mcp-protocol-version: 2026-07-28\r\nmcp-method: tools/call\r\nmcp-name: {tool}\r\n"
                    );
                }
            }
        }
        Ok(caller)
    }

    /// One request, whose reply is checked.
    pub async fn exchange(&mut self) -> Result<()> {
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        let target = &self.target;
        let head = match in_turn(&target.tokens, id) {
            Some(token) => &format!("{}authorization: Bearer {token}\r\n", self.head),
            None => &self.head,
        };
        self.connection.send(head, &target.work.request(id)).await?;
        let Message { head, body } = &self.connection.receive().await?;
        ensure!(
            head.starts_with("HTTP/1.1 200")
                && body.len() >= target.least_reply_bytes
                && target.work.accepts(id, last_event(body)),
            "request {id} got a wrong reply:\n{head}{body:.2000}"
        );
        target.answered.update(|count| count + 1);
        if id.is_multiple_of(target.tokens.len() as u64) {
            target.answered_first.update(|count| count + 1);
        }
        Ok(())
    }

    async fn begin_session(&mut self) -> Result<()> {
        let params = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}});
        let request = json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params});
        self.connection
            .send(&self.head, &request.to_string())
            .await?;
        let reply = self.connection.receive().await?;
        let session = reply
            .header("mcp-session-id")
            .with_context(|| format!("no session began:\n{}{}", reply.head, reply.body))?;
        self.head += &format!("mcp-protocol-version: 2025-11-25\r\nmcp-session-id: {session}\r\n");
        let note = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
        self.connection.send(&self.head, &note.to_string()).await?;
        self.connection.receive().await.map(drop)
    }
}

impl Work {
    fn request(&self, id: u64) -> String {
        let (method, params) = match self {
            Self::Call { tool, revision, .. } => {
                let text = text_of(id);
                let meta = match revision {
                    Revision::Stateless => STATELESS_META,
                    Revision::Sessions => "",
                };
                let params =
                    format!(r#"{{"name":"{tool}","arguments":{{"text":"{text}"}}{meta}}}"#);
                ("tools/call", params)
            }
            Self::Append => {
                let [input, output] = [id, !id].map(|number| Digest::of(&number.to_le_bytes()));
                let params = format!(
                    r#"{{"kind":"decision","action":"echo","input_hash":"{input}","output_hash":"{output}"}}"#
                );
                ("tenzro_recordAuditEntry", params)
            }
            Self::Check(params) => (
                "tenzro_verifyEvidence",
                in_turn(params, id).cloned().unwrap_or_default(),
            ),
        };
        format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"{method}","params":{params}}}"#)
    }

    fn accepts(&self, id: u64, reply: &str) -> bool {
        match self {
            Self::Call { is_recorded, .. } => result::<Called>(id, reply).is_some_and(|called| {
                !called.is_error
                    && called
                        .content
                        .first()
                        .is_some_and(|part| part.text.get().trim_matches('"') == text_of(id))
                    && called.meta.and_then(|meta| meta.entry).is_some() == *is_recorded
            }),
            Self::Append => result::<EntryReference>(id, reply).is_some(),
            Self::Check(_) => result::<Checked>(id, reply)
                .is_some_and(|checked| checked.items.iter().all(|item| item.verified_on_chain)),
        }
    }
}

fn result<'a, T: Deserialize<'a>>(id: u64, reply: &'a str) -> Option<T> {
    let reply: Reply<T> = serde_json::from_str(reply).ok()?;
    (reply.id == id).then_some(reply.result)
}

/// A body that is no stream is its own.
fn last_event(body: &str) -> &str {
    let mut lines = body.lines().rev();
    lines
        .find_map(|line| line.strip_prefix("data:"))
        .unwrap_or(body)
}

fn text_of(id: u64) -> String {
    format!("the quick brown fox jumps over the lazy dog, number {id}")
}

fn in_turn(choices: &[String], id: u64) -> Option<&String> {
    choices.get((id as usize).checked_rem(choices.len())?)
}
