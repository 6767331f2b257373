//! MCP over stdio for a desktop client, relayed to a node with a token that renews itself.
//!
//! A model cannot set `_meta`, so the bridge keeps the reference of each held call, and presents it when
//! the model makes the same call again.

mod keeper;

use std::{io, path::PathBuf, sync::Arc};

use async_trait::async_trait;
use axum::http::StatusCode;
use futures::StreamExt;
use indexmap::IndexMap;
use parking_lot::Mutex;
use reqwest::{Client, Url};
use serde_json::value::RawValue;
use tenzro_primitives::{Digest, arguments_digest};
use tokio::{io::AsyncWriteExt, sync::Semaphore};
use tokio_util::codec::{AnyDelimiterCodec, FramedRead};

use crate::{
    MAX_MESSAGE_BYTES,
    call::{APPROVAL_KEY, RECEIPT_KEY},
    message::{self, Message, RpcError},
    object::{Object, raw},
    revision::{
        METHOD_HEADER, NAME_HEADER, SESSION_HEADER, VERSION_HEADER, VERSION_KEY, encode_header,
        header_name,
    },
};
use keeper::{Keeper, Recorded};

const MAX_IN_FLIGHT: u32 = 256;
const MAX_REFERENCES: usize = 1024;

#[async_trait]
pub trait TokenSource: Send + Sync {
    /// The error is a message for the user.
    async fn new_token(&self) -> Result<String, String>;
}

pub struct Bridge {
    http: Client,
    url: Url,
    source: Box<dyn TokenSource>,
    token: tokio::sync::Mutex<Option<String>>,
    /// It lets the node match a cancellation to its call.
    session: Digest,
    references: Mutex<IndexMap<(String, Digest), Box<RawValue>>>,
    keeper: Option<Keeper>,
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
        let session =
            Digest::from_bytes(tenzro_identity::random_bytes().map_err(io::Error::other)?);
        let bridge = Arc::new(Self {
            http,
            url,
            source,
            token: None.into(),
            session,
            references: Mutex::default(),
            keeper: keep.map(Keeper::open).transpose()?,
            output: tokio::io::stdout().into(),
        });
        let places = Arc::new(Semaphore::new(MAX_IN_FLIGHT as usize));
        let mut lines = FramedRead::new(
            tokio::io::stdin(),
            AnyDelimiterCodec::new_with_max_length(b"\n".into(), Vec::new(), MAX_MESSAGE_BYTES),
        );
        while let Some(line) = lines.next().await {
            let line = line
                .map_err(|_| io::Error::other("the client sent a message of more than 16 MiB"))?;
            let (bridge, place) = (bridge.clone(), places.clone().acquire_owned().await);
            tokio::spawn(async move { drop((bridge.serve(&line).await, place)) });
        }
        drop(places.acquire_many(MAX_IN_FLIGHT).await);
        Ok(())
    }

    async fn serve(&self, line: &[u8]) -> io::Result<()> {
        let reply = match Message::parse(line) {
            Ok(Message::Request { id, method, params }) => {
                let failed = |cause: String| Err(RpcError::internal(cause).object);
                message::response(
                    &id,
                    &self
                        .request(&id, &method, params)
                        .await
                        .unwrap_or_else(failed),
                )
            }
            Ok(Message::Notification { method, params }) => {
                _ = self.post(None, &method, &params).await;
                return Ok(());
            }
            Err(error) if !line.trim_ascii().is_empty() => {
                message::response(RawValue::NULL, &Err(error.object))
            }
            _ => return Ok(()),
        };
        let mut output = self.output.lock().await;
        output
            .write_all((reply.replace(['\n', '\r'], " ") + "\n").as_bytes())
            .await?;
        output.flush().await
    }

    async fn request(
        &self,
        id: &RawValue,
        method: &str,
        mut params: Object,
    ) -> Result<message::Reply, String> {
        let Some(recorded) =
            Recorded::of(method, &params, self.url.path().ends_with("/mcp/compact"))
        else {
            return self.exchange(id, method, &params).await;
        };
        let call = arguments_digest(Some(&recorded.arguments))
            .ok()
            .map(|digest| (recorded.tool.clone(), digest));
        let mut meta: Object = params.read("_meta").unwrap_or_default();
        if let Some(reference) = call
            .as_ref()
            .and_then(|call| self.references.lock().get(call).cloned())
        {
            meta.entry(APPROVAL_KEY.into()).or_insert(reference);
        }
        meta.extend(
            self.keeper
                .as_ref()
                .map(|_| (RECEIPT_KEY.into(), raw(&true))),
        );
        if !meta.is_empty() {
            params.set("_meta", &meta);
        }
        let reply = self.exchange(id, method, &params).await?;
        if let Some(call) = call {
            self.remember(call, &reply);
        }
        match &self.keeper {
            Some(keeper) => keeper.keep(recorded, reply).await,
            None => Ok(reply),
        }
    }

    async fn exchange(
        &self,
        id: &RawValue,
        method: &str,
        params: &Object,
    ) -> Result<message::Reply, String> {
        let body = self
            .post(Some(id), method, params)
            .await?
            .bytes()
            .await
            .map_err(lost)?;
        let Ok(Message::Response { reply, .. }) = Message::parse(&body) else {
            return Err("the node did not answer as one does; check --rpc".into());
        };
        Ok(reply)
    }

    fn remember(&self, call: (String, Digest), reply: &message::Reply) {
        let (payload, member) = match reply {
            Ok(result) => (result, "_meta"),
            Err(error) => (error, "data"),
        };
        let reference = Object::parse(payload)
            .and_then(|payload| payload.read::<Object>(member)?.take(APPROVAL_KEY));
        // A failure on the way says nothing about the held call.
        if reference.is_none() && reply.is_err() {
            return;
        }
        let mut references = self.references.lock();
        references.shift_remove(&call);
        references.extend(reference.map(|reference| (call, reference)));
        if references.len() > MAX_REFERENCES {
            references.shift_remove_index(0);
        }
    }

    /// A request that meets 401 has not run, so it is safe to send again.
    async fn post(
        &self,
        id: Option<&RawValue>,
        method: &str,
        params: &Object,
    ) -> Result<reqwest::Response, String> {
        let mut message = Object::default()
            .with("jsonrpc", &"2.0")
            .with("method", &method)
            .with("params", params);
        message.extend(id.map(|id| ("id".into(), id.to_owned())));
        let send = |token: &str| {
            let mut request = self
                .http
                .post(self.url.clone())
                .bearer_auth(token)
                .header(SESSION_HEADER, self.session.to_string());
            if let Some(version) = params
                .read::<Object>("_meta")
                .and_then(|meta| meta.read::<String>(VERSION_KEY))
            {
                request = request
                    .header(VERSION_HEADER, version)
                    .header(METHOD_HEADER, method);
                request = header_name(method, params)
                    .into_iter()
                    .fold(request, |request, name| {
                        request.header(NAME_HEADER, encode_header(&name))
                    });
            }
            request
                .header("content-type", "application/json")
                .body(raw(&message).get().to_owned())
                .send()
        };
        let token = self.token(None).await?;
        let response = send(&token).await.map_err(lost)?;
        if response.status() != StatusCode::UNAUTHORIZED {
            return Ok(response);
        }
        send(&self.token(Some(&token)).await?).await.map_err(lost)
    }

    async fn token(&self, refused: Option<&str>) -> Result<String, String> {
        let mut token = self.token.lock().await;
        match token
            .clone()
            .filter(|token| Some(token.as_str()) != refused)
        {
            Some(good) => Ok(good),
            None => Ok(token.insert(self.source.new_token().await?).clone()),
        }
    }
}

fn lost(error: reqwest::Error) -> String {
    let fate = if error.is_connect() {
        "nothing was sent"
    } else {
        "a call may have run"
    };
    format!(
        "no answer from the node, and {fate}: {}",
        error.without_url()
    )
}
