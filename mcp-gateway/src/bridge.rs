//! MCP over stdio for a desktop client, relayed to a node.

mod keeper;
mod memory;
mod node;

use std::{io, path::PathBuf, sync::Arc, time::Duration};

use futures::StreamExt;
use keeper::Keeper;
use memory::Memory;
use node::Node;
pub use node::TokenSource;
use reqwest::{Client, StatusCode, Url};
use tenzro_primitives::Json;
use tokio::{io::AsyncWriteExt, sync::Semaphore};
use tokio_util::{
    codec::{AnyDelimiterCodec, FramedRead},
    sync::CancellationToken,
    task::TaskTracker,
};

use crate::{
    call::stamp::RECEIPT_KEY,
    wire::{
        error::ErrorReply,
        message,
        message::{MAX_MESSAGE_BYTES, Message, Reply, one_line},
        object::Object,
        web,
        web::Response,
    },
};

const MAX_IN_FLIGHT: usize = 256;
/// Room for the largest reply with its receipt.
const MAX_REPLY_BYTES: usize = 2 * MAX_MESSAGE_BYTES;
const RECONNECT_PAUSE: Duration = Duration::from_secs(3);

pub struct Bridge {
    node: Node,
    memory: Memory,
    keeper: Option<Keeper>,
    places: Semaphore,
    /// The client has closed its output.
    ended: CancellationToken,
    output: tokio::sync::Mutex<tokio::io::Stdout>,
}

impl Bridge {
    /// Serves standard input until it ends, and then waits for the calls in flight.
    ///
    /// `keep` is the directory for receipts.
    pub async fn run(
        http: Client,
        url: Url,
        source: Box<dyn TokenSource>,
        keep: Option<PathBuf>,
    ) -> io::Result<()> {
        let bridge = Arc::new(Self {
            memory: Memory::new(url.path().rsplit_once("/mcp/").map(|(_, name)| name.into())),
            node: Node::new(http, url, source)?,
            keeper: keep.map(Keeper::open).transpose()?,
            places: Semaphore::new(MAX_IN_FLIGHT),
            ended: CancellationToken::new(),
            output: tokio::io::stdout().into(),
        });
        let tasks = TaskTracker::new();
        let codec =
            AnyDelimiterCodec::new_with_max_length(b"\n".into(), Vec::new(), MAX_MESSAGE_BYTES);
        let mut lines = FramedRead::new(tokio::io::stdin(), codec);
        while let Some(line) = lines.next().await {
            let bridge = bridge.clone();
            let line = line
                .map_err(|_| io::Error::other("the client sent a message of more than 16 MiB"))?;
            tasks.spawn(async move { bridge.serve(&line).await });
        }
        bridge.ended.cancel();
        tasks.close();
        tasks.wait().await;
        Ok(())
    }

    async fn serve(&self, line: &[u8]) {
        match Message::parse(line) {
            Ok(Message::Request { id, method, params }) => {
                let reply = match self.places.try_acquire() {
                    Ok(_place) if method == "subscriptions/listen" => {
                        self.ended
                            .run_until_cancelled(self.request(&id, &method, params))
                            .await
                    }
                    Ok(_place) => Some(self.request(&id, &method, params).await),
                    Err(_) => Some(Err(format!(
                        "the client has {MAX_IN_FLIGHT} requests in flight; this one did not run"
                    ))),
                };
                if let Some(reply) = reply {
                    self.write(&message::response(
                        &id,
                        &reply.unwrap_or_else(|cause| Err(ErrorReply::internal(cause).object)),
                    ))
                    .await;
                }
            }
            Ok(Message::Notification { method, params }) => {
                _ = self.node.post(None, &method, &params).await;
                if method == "notifications/initialized" {
                    self.ended.run_until_cancelled(self.listen()).await;
                }
            }
            Ok(Message::Response {
                id: Some(id),
                reply,
            }) => _ = self.node.answer(message::response(&id, &reply)).await,
            Err(error) if !line.trim_ascii().is_empty() => {
                self.write(&message::response(&Json::NULL, &Err(error.object)))
                    .await
            }
            _ => {}
        }
    }

    async fn request(&self, id: &Json, method: &str, mut params: Object) -> Result<Reply, String> {
        let call = self.memory.before(method, &params);
        params.set_meta(
            RECEIPT_KEY,
            (call.is_some() && self.keeper.is_some()).then_some(true),
        );
        let response = self.node.post(Some(id), method, &params).await?;
        let reply =
            if web::is_stream(&response) {
                self.relay(response)
                    .await
                    .ok_or("the node's answer broke off, and a call may have run")?
            } else {
                match Message::parse(
                    &web::body(response, MAX_REPLY_BYTES, None)
                        .await
                        .map_err(node::unread)?,
                ) {
                    Ok(Message::Response { reply, .. }) => reply,
                    _ => return Err(
                        "the node did not answer as one does, and a call may have run; check --rpc"
                            .into(),
                    ),
                }
            };
        match (
            self.memory.after(call, method, &params, &reply),
            &self.keeper,
        ) {
            (Some((call, end)), Some(keeper)) if method == "tasks/get" => {
                keeper.keep(call, end).await.map(|_| reply)
            }
            (Some((call, end)), Some(keeper)) => keeper.keep(call, end).await,
            _ => Ok(reply),
        }
    }

    /// Passes on what the node says between calls, also after it has been away.
    async fn listen(&self) {
        loop {
            match self.node.listen().await {
                Ok(response) if web::is_stream(&response) => {
                    // A node that has restarted knows nothing of the session.
                    for (method, params) in self.memory.settings() {
                        _ = self.node.post(Some(&Json::of(&0)), method, &params).await;
                    }
                    self.relay(response).await;
                }
                Ok(response) if response.status() == StatusCode::METHOD_NOT_ALLOWED => return,
                _ => {}
            }
            tokio::time::sleep(RECONNECT_PAUSE).await;
        }
    }

    /// Writes out a stream's messages up to its reply.
    async fn relay(&self, response: Response) -> Option<Reply> {
        let mut texts = web::EventStream::new(response, MAX_REPLY_BYTES, None).into_texts();
        let mut has_asked = false;
        loop {
            // Once the client has gone, nobody is left to answer.
            let text = if has_asked {
                self.ended.run_until_cancelled(texts.next()).await??
            } else {
                texts.next().await?
            };
            match Message::parse(text.as_bytes()).ok()? {
                Message::Response { reply, .. } => return Some(reply),
                message => {
                    has_asked |= matches!(message, Message::Request { .. });
                    self.write(&text).await;
                }
            }
        }
    }

    /// If the client has gone, its output ends too.
    async fn write(&self, text: &str) {
        let mut output = self.output.lock().await;
        _ = output.write_all((one_line(text) + "\n").as_bytes()).await;
        _ = output.flush().await;
    }
}
