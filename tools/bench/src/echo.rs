//! The upstream of every gateway: an MCP server with one tool, which returns its `text`.
//!
//! It speaks 2026-07-28 and 2025-11-25, keeps no sessions, and has a thread of its own. The path says how it replies.

use std::{
    net::{Ipv4Addr, SocketAddr},
    sync::{Arc, LazyLock},
};

use anyhow::Result;
use serde::Deserialize;
use serde_json::{json, value::RawValue};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpListener,
};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{ServerConfig, crypto::aws_lc_rs, pki_types::PrivateKeyDer},
};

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

pub const LARGE_PATH: &str = "/large";
pub const STREAMED_PATH: &str = "/streamed";
pub const LARGE_BYTES: usize = 1_000_000;

/// A second part for a result, like a file that a tool has read.
static LARGE_PART: LazyLock<String> = LazyLock::new(|| {
    let line = "    let name = \"a line of some file, of the usual length\"; // and a remark\n";
    format!(
        ",{}",
        json!({"type": "text", "text": line.repeat(LARGE_BYTES / line.len() + 1)})
    )
});

pub fn start(tls: Option<TlsAcceptor>) -> Result<SocketAddr> {
    let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    listener.set_nonblocking(true)?;
    let address = listener.local_addr()?;
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_io()
        .build()?;
    std::thread::spawn(move || runtime.block_on(accept(listener, tls)));
    Ok(address)
}

/// With the certificate that its clients have to trust, in PEM.
pub fn start_with_tls() -> Result<(SocketAddr, String)> {
    let made = rcgen::generate_simple_self_signed([Ipv4Addr::LOCALHOST.to_string()])?;
    let key = PrivateKeyDer::Pkcs8(made.key_pair.serialize_der().into());
    let config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(vec![made.cert.der().clone()], key)?;
    Ok((start(Some(Arc::new(config).into()))?, made.cert.pem()))
}

/// Until its input ends.
pub fn serve_stdio() -> Result<()> {
    for line in std::io::stdin().lines() {
        if let Some(reply) = reply(&serde_json::from_str(&line?)?, "") {
            println!("{reply}");
        }
    }
    Ok(())
}

async fn accept(listener: std::net::TcpListener, tls: Option<TlsAcceptor>) -> Result<()> {
    let listener = TcpListener::from_std(listener)?;
    loop {
        let (stream, _) = listener.accept().await?;
        stream.set_nodelay(true)?;
        match tls.clone() {
            Some(tls) => tokio::spawn(async move { serve(tls.accept(stream).await?).await }),
            None => tokio::spawn(serve(stream)),
        };
    }
}

async fn serve(stream: impl AsyncRead + AsyncWrite + Unpin) -> Result<()> {
    const OK: &str = "HTTP/1.1 200 OK\r\n";
    let mut connection = Connection::new(stream);
    loop {
        let message = connection.receive().await?;
        let Some(path) = message.head.strip_prefix("POST ") else {
            connection
                .send("HTTP/1.1 405 Method Not Allowed\r\n", "")
                .await?;
            continue;
        };
        let more = if path.starts_with(LARGE_PATH) {
            &LARGE_PART
        } else {
            ""
        };
        match reply(&serde_json::from_str(&message.body)?, more) {
            Some(body) if path.starts_with(STREAMED_PATH) => {
                connection.send_as_event(OK, &body).await?
            }
            Some(body) => connection.send(OK, &body).await?,
            None => connection.send("HTTP/1.1 202 Accepted\r\n", "").await?,
        }
    }
}

/// `None` for a notification.
fn reply(request: &Request, more: &str) -> Option<String> {
    let id = request.id?;
    Some(match result(request, more) {
        Some(result) => format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#),
        None => json!({"jsonrpc": "2.0", "id": id, "error": {"code": -32601, "message": "Method not found"}})
            .to_string(),
    })
}

/// `more` follows the text in the result of a call.
fn result(request: &Request, more: &str) -> Option<String> {
    let result = match request.method {
        "tools/call" => {
            let text = request.params.as_ref()?.arguments.as_ref()?.text;
            return Some(format!(
                r#"{{"resultType":"complete","content":[{{"type":"text","text":{text}}}{more}]}}"#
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
