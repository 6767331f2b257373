//! Posts notices in order, signed as Standard Webhooks specifies. They wait in the database.

use std::{
    path::Path,
    sync::Arc,
    time::{Duration, SystemTime},
};

use aws_lc_rs::hmac;
use base64::prelude::*;
use parking_lot::Mutex;
use tenzro_primitives::{Digest, Timestamp};
use tenzro_store::{Deliveries, Post};
use tokio::sync::Notify;

use crate::{
    Receiver, TelemetryError,
    receiver::{Failure, pause_after},
};

const KEY_PREFIX: &str = "whsec_";
const MIN_KEY_BYTES: usize = 24;
const MAX_WAITING: u64 = 100_000;
const MAX_AGE: Duration = Duration::from_secs(3 * 24 * 3600);
/// A post that the receiver objects to must not keep the later ones waiting.
const MAX_REJECTIONS: u32 = 3;

pub struct Webhook {
    pub receiver: Arc<Receiver>,
    deliveries: Deliveries,
    key: hmac::Key,
    /// The numbers of the posts that wait.
    waiting: Mutex<std::ops::Range<u64>>,
    came: Notify,
}

impl Webhook {
    /// If there is no `key_file`, it is made with `new_key`.
    pub fn start(
        receiver: Arc<Receiver>,
        deliveries: Deliveries,
        key_file: &Path,
        new_key: [u8; 32],
    ) -> Result<Arc<Self>, TelemetryError> {
        let end = deliveries.last_post_number()?.map_or(0, |last| last + 1);
        let start = deliveries.next_post(0)?.map_or(end, |post| post.number);
        let key = hmac::Key::new(hmac::HMAC_SHA256, &read_key(key_file, new_key)?);
        let webhook = Arc::new(Self {
            receiver,
            deliveries,
            key,
            waiting: Mutex::new(start..end),
            came: Notify::new(),
        });
        tokio::spawn(webhook.clone().keep_posting());
        Ok(webhook)
    }

    /// Posts about the same thing have the same `subject`, and so the same id.
    pub fn post(&self, subject: Digest, body: String) -> Result<(), TelemetryError> {
        let mut waiting = self.waiting.lock();
        if waiting.end - waiting.start >= MAX_WAITING {
            return Err(TelemetryError::TooManyPosts(MAX_WAITING));
        }
        let id = format!("msg_{:.32}", subject.to_string());
        self.deliveries.add_post(&Post {
            number: waiting.end,
            id,
            time: SystemTime::now().into(),
            body,
        })?;
        waiting.end += 1;
        self.came.notify_one();
        Ok(())
    }

    async fn keep_posting(self: Arc<Self>) {
        loop {
            if let Err(error) = self.post_next().await {
                self.receiver.note_problem(Some(error.to_string()));
                pause_after(u32::MAX).await;
            }
        }
    }

    async fn post_next(&self) -> Result<(), TelemetryError> {
        let oldest = self.waiting.lock().start;
        let post = self.deliveries.next_post(oldest)?;
        self.receiver
            .note_oldest_waiting(post.as_ref().map(|post| post.time));
        let Some(post) = post else {
            self.came.notified().await;
            return Ok(());
        };
        if !self.deliver(&post).await {
            tracing::warn!(id = post.id, "a post to the webhook is given up");
        }
        self.deliveries.remove_post(post.number)?;
        self.waiting.lock().start = post.number + 1;
        Ok(())
    }

    async fn deliver(&self, post: &Post) -> bool {
        let mut rejections = 0;
        for failures in 1.. {
            let now = Timestamp::from(SystemTime::now());
            let Err(failure) = self.receiver.send(self.signed(post, now)).await else {
                return true;
            };
            rejections += u32::from(failure == Failure::Rejected);
            if rejections == MAX_REJECTIONS || now.since(post.time) > MAX_AGE {
                break;
            }
            pause_after(failures).await;
        }
        false
    }

    fn signed(&self, Post { id, body, .. }: &Post, now: Timestamp) -> reqwest::RequestBuilder {
        let seconds = now.as_millis() / 1000;
        let signature = hmac::sign(&self.key, format!("{id}.{seconds}.{body}").as_bytes());
        self.receiver
            .request("application/json", body)
            .header("webhook-id", id)
            .header("webhook-timestamp", seconds)
            .header(
                "webhook-signature",
                format!("v1,{}", BASE64_STANDARD.encode(signature)),
            )
    }
}

fn read_key(path: &Path, new_key: [u8; 32]) -> Result<Vec<u8>, TelemetryError> {
    if !path.exists() {
        let text = format!("{KEY_PREFIX}{}", BASE64_STANDARD.encode(new_key));
        tenzro_identity::write_durably(path, text.as_bytes())
            .map_err(|error| TelemetryError::Write(path.into(), error))?;
    }
    let text =
        tenzro_evidence::files::decode(&tenzro_identity::read_private(path)?).unwrap_or_default();
    let key = text
        .trim()
        .strip_prefix(KEY_PREFIX)
        .and_then(|encoded| BASE64_STANDARD.decode(encoded).ok());
    key.filter(|key| key.len() >= MIN_KEY_BYTES)
        .ok_or_else(|| TelemetryError::WebhookKey(path.into()))
}
