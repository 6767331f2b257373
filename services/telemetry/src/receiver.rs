//! A service that the node posts to. Its URL may hold a secret, so that reaches no log.

use std::{
    path::Path,
    sync::Arc,
    time::{Duration, SystemTime},
};

use parking_lot::Mutex;
use reqwest::{
    Client, RequestBuilder, StatusCode, Url,
    header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue},
    redirect,
};
use serde::{Deserialize, Serialize};
use tenzro_primitives::{Timestamp, is_this_machine};

use crate::TelemetryError;

const TIMEOUT: Duration = Duration::from_secs(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

pub struct Receiver {
    /// That of its setting.
    pub name: &'static str,
    url: Url,
    client: Client,
    standing: Mutex<Standing>,
}

#[derive(Default)]
struct Standing {
    oldest_waiting: Option<Timestamp>,
    problem: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct ReceiverStatus {
    /// The age of the oldest thing that it has not taken.
    pub behind_s: u64,
    pub problem: Option<String>,
}

#[derive(PartialEq)]
pub(crate) enum Failure {
    /// It objects to the very request.
    Rejected,
    Unavailable,
}

impl Receiver {
    /// `headers` is a file of lines such as `Authorization: Bearer TOKEN`.
    pub fn new(
        name: &'static str,
        url: Url,
        headers: Option<&Path>,
    ) -> Result<Arc<Self>, TelemetryError> {
        let headers = headers.map(read_headers).transpose()?.unwrap_or_default();
        let builder = Client::builder()
            .timeout(TIMEOUT)
            .redirect(redirect::Policy::none())
            .default_headers(headers);
        let client = if url.host_str().is_some_and(is_this_machine) {
            builder.no_proxy()
        } else {
            builder
        }
        .build()?;
        Ok(Arc::new(Self {
            name,
            url,
            client,
            standing: Mutex::default(),
        }))
    }

    pub fn status(&self) -> ReceiverStatus {
        let standing = self.standing.lock();
        let now = Timestamp::from(SystemTime::now());
        ReceiverStatus {
            behind_s: standing
                .oldest_waiting
                .map_or(0, |oldest| now.since(oldest).as_secs()),
            problem: standing.problem.clone(),
        }
    }

    pub(crate) fn note_oldest_waiting(&self, time: Option<Timestamp>) {
        self.standing.lock().oldest_waiting = time;
    }

    /// Only a change is logged.
    pub(crate) fn note_problem(&self, problem: Option<String>) {
        let before = std::mem::replace(&mut self.standing.lock().problem, problem.clone());
        match problem {
            Some(cause) if before.as_ref() != Some(&cause) => tracing::warn!(
                receiver = self.name,
                cause,
                "a receiver does not take what the node sends"
            ),
            None if before.is_some() => tracing::info!(
                receiver = self.name,
                "a receiver takes what the node sends again"
            ),
            _ => {}
        }
    }

    pub(crate) fn request(&self, kind: &'static str, body: &str) -> RequestBuilder {
        self.client
            .post(self.url.clone())
            .header(CONTENT_TYPE, kind)
            .body(body.to_owned())
    }

    pub(crate) async fn send(&self, request: RequestBuilder) -> Result<(), Failure> {
        let (cause, failure) = match request.send().await.map(|response| response.status()) {
            Ok(status) if status.is_success() => {
                self.note_problem(None);
                return Ok(());
            }
            Ok(
                status @ (StatusCode::BAD_REQUEST
                | StatusCode::PAYLOAD_TOO_LARGE
                | StatusCode::UNPROCESSABLE_ENTITY),
            ) => (format!("it answers {status}"), Failure::Rejected),
            Ok(status) => (format!("it answers {status}"), Failure::Unavailable),
            Err(error) if error.is_timeout() => {
                ("it does not answer in time".into(), Failure::Unavailable)
            }
            Err(_) => ("it cannot be reached".into(), Failure::Unavailable),
        };
        self.note_problem(Some(cause));
        Err(failure)
    }
}

/// Waits before another try. It is a second after the first failure, and then twice as long each time.
pub(crate) async fn pause_after(failures: u32) {
    let pause = Duration::from_secs(2_u64.saturating_pow(failures.saturating_sub(1)));
    tokio::time::sleep(pause.min(LONGEST_PAUSE)).await;
}

fn read_headers(path: &Path) -> Result<HeaderMap, TelemetryError> {
    let bytes = tenzro_identity::read_private(path)?;
    let header = |line: &str| {
        let (name, value) = line.split_once(':')?;
        let mut value = HeaderValue::try_from(value.trim()).ok()?;
        value.set_sensitive(true);
        Some((HeaderName::try_from(name.trim()).ok()?, value))
    };
    let text = tenzro_evidence::files::decode(&bytes).ok();
    let headers = text.and_then(|text| {
        text.lines()
            .filter(|line| !line.trim().is_empty())
            .map(header)
            .collect()
    });
    headers.ok_or_else(|| TelemetryError::Headers(path.into()))
}
