//! Keeps each call's receipt and payloads on the caller's side, one file a call.

use std::{fs::DirBuilder, io, os::unix::fs::DirBuilderExt, path::PathBuf, time::SystemTime};

use tenzro_evidence::{KeptCall, KeptReply, Receipt};
use tenzro_primitives::{Digest, Json, Timestamp};

use crate::{
    call::stamp::RECEIPT_KEY,
    protocol::primitive::{Primitive, is_compact_call},
    wire::{message::Reply, object::Object},
};

pub(super) struct Keeper(PathBuf);

/// A request that the node records, in the terms of its entry.
pub(super) struct Recorded {
    upstream: Option<String>,
    pub(super) tool: String,
    pub(super) arguments: Json,
}

impl Recorded {
    pub(super) fn of(method: &str, params: &Object, endpoint: Option<&str>) -> Option<Self> {
        let is_compact = endpoint == Some("compact");
        let primitive = Primitive::used_by(method)?;
        let mut params = params.clone();
        if is_compact {
            params
                .read::<String>("name")
                .filter(|name| name == "call")?;
            params = params.read("arguments").filter(is_compact_call)?;
        }
        let key: String = params.read(primitive.key())?;
        let arguments = if primitive.is_named() {
            params.take("arguments")
        } else {
            Some(Json::of(&Object::default().with("uri", &key)))
        };
        Some(Self {
            upstream: endpoint.filter(|_| !is_compact).map(String::from),
            tool: primitive.recorded_as(&key),
            arguments: arguments.unwrap_or_else(|| Json::of(&Object::default())),
        })
    }
}

impl Keeper {
    pub(super) fn open(directory: PathBuf) -> io::Result<Self> {
        let made = DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&directory);
        made.map_err(|error| {
            io::Error::other(format!("cannot make {}: {error}", directory.display()))
        })?;
        Ok(Self(directory))
    }

    /// Returns the reply without its receipt, once the file is on disk.
    pub(super) async fn keep(&self, call: Recorded, reply: Reply) -> Result<Reply, String> {
        let (Ok(payload) | Err(payload)) = &reply;
        let mut object = Object::parse(payload).unwrap_or_default();
        let mut meta: Object = object.object("_meta").unwrap_or_default();
        let entry = meta.read(RECEIPT_KEY);
        // The node turned the request away, and says that it did not record it.
        if entry.is_none() && reply.is_err() {
            return Ok(reply);
        }
        let payload = match entry {
            Some(_) => {
                meta.take(RECEIPT_KEY);
                object.set("_meta", &meta);
                Json::of(&object)
            }
            None => payload.clone(),
        };
        let kept = if reply.is_ok() {
            KeptReply::Result(payload.clone())
        } else {
            KeptReply::Error(payload.clone())
        };
        let directory = self.0.clone();
        let write = move || {
            let id = Digest::from_bytes(tenzro_identity::random_bytes().map_err(io::Error::other)?);
            let now = Timestamp::from(SystemTime::now());
            let call = KeptCall {
                id,
                received_at: now,
                upstream: call.upstream,
                tool: call.tool,
                arguments: call.arguments,
                reply: kept,
            };
            let name = format!("{}-{:.12}.json", now.as_millis(), id.to_string());
            tenzro_identity::write_durably(
                &directory.join(name),
                &serde_json::to_vec(&Receipt::new(entry, Some(call)))?,
            )
        };
        let written = tokio::task::spawn_blocking(write)
            .await
            .unwrap_or_else(|error| Err(error.into()));
        written.map_err(|error| format!("the call may have run, and its result is withheld, since its receipt cannot be kept in {}: {error}", self.0.display()))?;
        Ok(if reply.is_ok() {
            Ok(payload)
        } else {
            Err(payload)
        })
    }
}
