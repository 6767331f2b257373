//! What one member asks of another. A question and its answer are SCALE, sealed under the pool's secret.

use std::{sync::Arc, time::Duration};

use axum::{Router, extract::Request, http::StatusCode, routing::post};
use futures::future::join_all;
use parity_scale_codec::{DecodeAll, Encode};
use tenzro_primitives::{Did, Digest};

use crate::{Members, PoolError, forwarding::MEMBER_HEADER};

/// Every question goes to a path below this.
pub const MESSAGES_PATH: &str = "/pool/";
/// Room for the arguments of a held call.
const MAX_MESSAGE_BYTES: usize = 32 << 20;

pub trait Question: Encode + DecodeAll + Send + Sync + 'static {
    const TOPIC: &'static str;
    const PATIENCE: Duration = Duration::from_secs(5);
    type Answer: Encode + DecodeAll + Send;
}

impl Members {
    pub async fn ask<Q: Question>(
        &self,
        member: Did,
        question: &Q,
    ) -> Result<Q::Answer, PoolError> {
        let silent = |cause: &str| PoolError::Silent {
            member,
            cause: cause.into(),
        };
        let url = self
            .url_of(member)
            .ok_or_else(|| silent("it has not said where it is"))?;
        let sealed = self
            .cipher
            .seal(&label::<Q>(member), question.encode())
            .ok_or_else(|| silent("the system gives no randomness"))?;
        let answer_label = answer_label(&sealed);
        let request = self
            .client
            .post(format!("{url}{MESSAGES_PATH}{}", Q::TOPIC))
            .header(MEMBER_HEADER, self.badge(None))
            .timeout(Q::PATIENCE)
            .body(sealed);

        let answer = async { request.send().await?.error_for_status()?.bytes().await }
            .await
            .map_err(|error| {
                if error.is_connect() {
                    self.note_silent(member);
                }
                silent(&error.without_url().to_string())
            })?;
        self.open(&answer_label, answer.into())
            .ok_or_else(|| silent("its answer does not open"))
    }

    /// Asks each other member that answers at all.
    pub async fn ask_all<Q: Question>(
        &self,
        question: &Q,
    ) -> Vec<(Did, Result<Q::Answer, PoolError>)> {
        let asked = self
            .answering()
            .into_iter()
            .map(|member| async move { (member, self.ask(member, question).await) });
        join_all(asked).await
    }

    /// The same, without those that fail.
    pub async fn answers<Q: Question>(&self, question: &Q) -> Vec<(Did, Q::Answer)> {
        self.ask_all(question)
            .await
            .into_iter()
            .filter_map(|(member, answer)| Some((member, answer.ok()?)))
            .collect()
    }

    /// The route on which this member answers one kind of question. Each answer is worked out to its end.
    pub fn answering_with<Q: Question, F>(
        self: &Arc<Self>,
        answer: impl Fn(Q) -> F + Clone + Send + Sync + 'static,
    ) -> Router
    where
        F: Future<Output = Q::Answer> + Send + 'static,
    {
        let members = self.clone();
        let serve = async move |request: Request| {
            // A stranger's body is not read at all.
            members
                .read_badge(request.headers())
                .ok_or(StatusCode::FORBIDDEN)?;
            let sealed = axum::body::to_bytes(request.into_body(), MAX_MESSAGE_BYTES)
                .await
                .map_err(|_| StatusCode::BAD_REQUEST)?;
            let answer_label = answer_label(&sealed);
            let question = members
                .open(&label::<Q>(members.node), sealed.into())
                .ok_or(StatusCode::FORBIDDEN)?;
            let answer = tokio::spawn(answer(question)).await.ok();
            answer
                .and_then(|answer| members.cipher.seal(&answer_label, answer.encode()))
                .ok_or(StatusCode::SERVICE_UNAVAILABLE)
        };
        Router::new().route(&format!("{MESSAGES_PATH}{}", Q::TOPIC), post(serve))
    }

    pub(crate) fn open<T: DecodeAll>(&self, label: &str, sealed: Vec<u8>) -> Option<T> {
        T::decode_all(&mut self.cipher.open(label, sealed)?.as_slice()).ok()
    }
}

/// A node that has taken over another's address cannot answer for it.
fn label<Q: Question>(member: Did) -> String {
    format!("{} to {member}", Q::TOPIC)
}

/// An answer fits only its own question.
fn answer_label(sealed_question: &[u8]) -> String {
    Digest::of(&sealed_question[sealed_question.len().saturating_sub(32)..]).to_string()
}
