//! The upstream of every gateway: an MCP server over Streamable HTTP with one tool, which returns its `text`.
//!
//! It speaks 2026-07-28 and 2025-11-25, keeps no sessions, and has a thread of its own.

use std::net::{Ipv4Addr, SocketAddr};

use anyhow::Result;
use serde::Deserialize;
use serde_json::{json, value::RawValue};
use tokio::net::{TcpListener, TcpStream};

use crate::http::Connection;

#[derive(Deserialize)]
struct Request<'a> {
    id: Option<&'a RawValue>,
    method: &'a str,
    params: Option<Params<'a>>,
}

#[derive(Deserialize)]
struct Params<'a> {
    #[serde(borrow)]
    arguments: Option<Arguments<'a>>,
}

#[derive(Deserialize)]
struct Arguments<'a> {
    #[serde(borrow)]
    text: &'a RawValue,
}

pub fn start() -> Result<SocketAddr> {
    let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    listener.set_nonblocking(true)?;
    let address = listener.local_addr()?;
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_io()
        .build()?;
    std::thread::spawn(move || runtime.block_on(accept(listener)));
    Ok(address)
}

async fn accept(listener: std::net::TcpListener) -> Result<()> {
    let listener = TcpListener::from_std(listener)?;
    loop {
        tokio::spawn(serve(listener.accept().await?.0));
    }
}

async fn serve(stream: TcpStream) -> Result<()> {
    let mut connection = Connection::new(stream)?;
    loop {
        let message = connection.receive().await?;
        let (head, body) = if message.head.starts_with("POST ") {
            match reply(&serde_json::from_str(&message.body)?) {
                Some(body) => ("HTTP/1.1 200 OK\r\n", body),
                None => ("HTTP/1.1 202 Accepted\r\n", String::new()),
            }
        } else {
            ("HTTP/1.1 405 Method Not Allowed\r\n", String::new())
        };
        connection.send(head, &body).await?;
    }
}

/// `None` for a notification.
fn reply(request: &Request) -> Option<String> {
    let id = request.id?;
    Some(match result(request) {
        Some(result) => format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#),
        None => json!({"jsonrpc": "2.0", "id": id, "error": {"code": -32601, "message": "Method not found"}})
            .to_string(),
    })
}

fn result(request: &Request) -> Option<String> {
    let result = match request.method {
        "tools/call" => {
            let text = request.params.as_ref()?.arguments.as_ref()?.text;
            return Some(format!(
                r#"{{"resultType":"complete","content":[{{"type":"text","text":{text}}}]}}"#
            ));
        }
        "server/discover" => json!({
            "resultType": "complete", "ttlMs": 3_600_000, "cacheScope": "public",
            "supportedVersions": ["2026-07-28", "2025-11-25"], "capabilities": {"tools": {}},
        }),
        "initialize" => json!({
            "protocolVersion": "2025-11-25", "capabilities": {"tools": {}},
            "serverInfo": {"name": "echo", "version": "1"},
        }),
        "tools/list" => json!({
            "resultType": "complete", "ttlMs": 3_600_000, "cacheScope": "public",
            "tools": [{
                "name": "echo", "description": "Returns its text",
                "inputSchema": {"type": "object", "properties": {"text": {"type": "string"}}},
            }],
        }),
        "ping" => json!({}),
        _ => return None,
    };
    Some(result.to_string())
}
