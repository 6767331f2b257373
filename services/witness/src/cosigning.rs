//! Has each new head cosigned. Each witness has a task of its own, and nothing but an export ever waits for one.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use reqwest::{Client, Response, StatusCode, Url, redirect};
use serde::{Deserialize, Serialize};
use tenzro_audit::tree::HashSource;
use tenzro_evidence::Cosigned;
use tenzro_notes::{MAX_HEAD_BYTES, NoteKey, SignatureLine, SignedHead};
use tenzro_primitives::{Height, is_this_machine};
use tokio::{
    sync::{Notify, watch},
    time::timeout,
};

use crate::{
    PublicLog, WitnessError,
    request::{AddCheckpoint, ROUTE},
};

/// How long an export waits for cosignatures.
pub const COSIGNING_PATIENCE: Duration = Duration::from_secs(3);
const TIMEOUT: Duration = Duration::from_secs(10);
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// Other nodes of the chain can move the witness on between two requests.
const MAX_CONFLICTS: usize = 3;

pub struct Witness {
    pub url: Url,
    pub key: NoteKey,
}

pub struct Witnesses {
    log: Arc<PublicLog>,
    followers: Vec<Arc<Follower>>,
}

#[derive(Serialize, Deserialize)]
pub struct WitnessStatus {
    pub name: String,
    pub behind_blocks: u64,
    /// For how long it has had a head to cosign.
    pub behind_s: u64,
    pub problem: Option<String>,
    /// It has cosigned another history of this chain.
    pub disagrees: bool,
}

/// Hears the name of a witness that has begun to disagree.
type Alarm = Arc<dyn Fn(&str) + Send + Sync>;

struct Follower {
    log: Arc<PublicLog>,
    witness: Witness,
    client: Client,
    /// Without peers, nobody else can have shown the witness a longer log.
    is_alone: bool,
    progress: watch::Sender<Progress>,
    /// An export ends the pause after a failure.
    wanted: Notify,
}

#[derive(Default)]
struct Progress {
    latest: Option<SignedHead>,
    waiting_since: Option<Instant>,
    failure: Option<Failure>,
}

#[derive(Clone, PartialEq, thiserror::Error, Debug)]
enum Failure {
    #[error("it has cosigned another history of this chain")]
    AnotherHistory,
    #[error("{0}")]
    Other(String),
}

impl Witnesses {
    pub fn start(
        log: Arc<PublicLog>,
        witnesses: Vec<Witness>,
        is_alone: bool,
        alarm: Alarm,
    ) -> Result<Arc<Self>, WitnessError> {
        let mut followers = Vec::new();
        for witness in witnesses {
            let client = client_for(&witness.url)?;
            let follower = Arc::new(Follower {
                log: log.clone(),
                witness,
                client,
                is_alone,
                progress: watch::Sender::default(),
                wanted: Notify::new(),
            });
            tokio::spawn(follower.clone().follow(alarm.clone()));
            followers.push(follower);
        }
        Ok(Arc::new(Self { log, followers }))
    }

    pub fn log_key(&self) -> &NoteKey {
        self.log.key()
    }

    pub fn status(&self) -> Vec<WitnessStatus> {
        let size = self.log.size_at(self.log.store.tip().height).unwrap_or(0);
        self.followers
            .iter()
            .map(|follower| follower.status(size))
            .collect()
    }

    /// The cosignatures that come for this block in time, and the names of the witnesses that have given none.
    pub async fn cosigned(
        &self,
        height: Height,
    ) -> Result<(Vec<Cosigned>, Vec<String>), WitnessError> {
        let size = self.log.size_at(height)?;
        let answers = futures::future::join_all(
            self.followers
                .iter()
                .map(|follower| follower.head_from(size)),
        )
        .await;
        let mut heads = Vec::<SignedHead>::new();
        let mut silent = Vec::new();
        for (follower, answer) in self.followers.iter().zip(answers) {
            let Some(mut signed) = answer else {
                silent.push(follower.witness.key.name().into());
                continue;
            };
            match heads.iter_mut().find(|known| known.head == signed.head) {
                Some(known) => known.lines.extend(signed.lines.pop()),
                None => heads.push(signed),
            }
        }
        let cosigned = heads.iter().map(|signed| self.log.cosigned(height, signed));
        Ok((cosigned.collect::<Result<_, _>>()?, silent))
    }
}

impl Progress {
    fn size(&self) -> u64 {
        self.latest.as_ref().map_or(0, |signed| signed.head.size)
    }
}

impl Follower {
    fn status(&self, size: u64) -> WitnessStatus {
        let progress = self.progress.borrow();
        WitnessStatus {
            name: self.witness.key.name().into(),
            behind_blocks: size.saturating_sub(progress.size()),
            behind_s: progress
                .waiting_since
                .map_or(0, |since| since.elapsed().as_secs()),
            problem: progress.failure.as_ref().map(Failure::to_string),
            disagrees: progress.failure == Some(Failure::AnotherHistory),
        }
    }

    /// A cosigned head of at least this size, if one comes in time.
    async fn head_from(&self, size: u64) -> Option<SignedHead> {
        if size == 0 {
            return None;
        }
        self.wanted.notify_one();
        let mut progress = self.progress.subscribe();
        let is_settled = |progress: &Progress| {
            progress.size() >= size || progress.failure == Some(Failure::AnotherHistory)
        };
        let settled = timeout(COSIGNING_PATIENCE, progress.wait_for(is_settled)).await;
        let latest = settled.ok()?.ok()?.latest.clone();
        latest.filter(|signed| signed.head.size >= size)
    }

    async fn follow(self: Arc<Self>, alarm: Alarm) {
        let mut tip = self.log.store.watch_tip();
        let mut known_size = 0;
        let mut pause = FIRST_PAUSE;
        loop {
            tip.mark_unchanged();
            self.progress.send_modify(|progress| {
                _ = progress.waiting_since.get_or_insert_with(Instant::now)
            });
            match self.have_cosigned(&mut known_size).await {
                Ok(latest) => {
                    self.progress.send_replace(Progress {
                        latest,
                        ..Progress::default()
                    });
                    pause = FIRST_PAUSE;
                    // The sender lives as long as the store does.
                    _ = tip.changed().await;
                }
                Err(failure) => {
                    self.note(failure, &alarm);
                    _ = timeout(pause, self.wanted.notified()).await;
                    pause = (pause * 2).min(LONGEST_PAUSE);
                }
            }
        }
    }

    /// A witness that has disagreed does so until it cosigns again, also while it is down.
    fn note(&self, failure: Failure, alarm: &Alarm) {
        let before = self.progress.borrow().failure.clone();
        if before == Some(Failure::AnotherHistory) || before.as_ref() == Some(&failure) {
            return;
        }
        let witness = self.witness.key.name();
        if failure == Failure::AnotherHistory {
            tracing::error!(
                witness,
                "a witness has cosigned another history of this chain"
            );
            alarm(witness);
        } else {
            tracing::warn!(witness, cause = %failure, "a witness does not cosign");
        }
        self.progress
            .send_modify(|progress| progress.failure = Some(failure));
    }

    /// The latest head with the log's line and then the witness's. `known_size` is what the witness has.
    async fn have_cosigned(&self, known_size: &mut u64) -> Result<Option<SignedHead>, Failure> {
        for _ in 0..MAX_CONFLICTS {
            let Some(signed) = self.log.head().map_err(other)? else {
                return Ok(None);
            };
            if *known_size > signed.head.size {
                // The witness is asked anew next time, since it may have been set back.
                *known_size = 0;
                return Err(if self.is_alone {
                    Failure::AnotherHistory
                } else {
                    other("it has later blocks than this node")
                });
            }
            let proof = self
                .log
                .store
                .block_log
                .consistency_path(*known_size, signed.head.size)
                .inspect_err(|_| *known_size = 0).map_err(|_| other("it is at a block from before this node's snapshot; list it on a node that has the older blocks"))?;
            let request = AddCheckpoint {
                old_size: *known_size,
                proof,
                signed,
            };
            let (status, body) = self.ask(&request).await?;
            if status != StatusCode::CONFLICT {
                let cosigned = self.take_answer(request.signed, status, &body)?;
                *known_size = cosigned.head.size;
                return Ok(Some(cosigned));
            }
            *known_size = body
                .trim()
                .parse()
                .map_err(|_| other("it answers 409 without its size"))?;
            // That is how version 1.0 of the protocol refuses another root at the same size.
            if *known_size == request.old_size {
                return Err(Failure::AnotherHistory);
            }
        }
        Err(other("its size keeps changing"))
    }

    async fn ask(&self, request: &AddCheckpoint) -> Result<(StatusCode, String), Failure> {
        let mut url = self.witness.url.clone();
        url.set_path(&format!(
            "{}{ROUTE}",
            self.witness.url.path().trim_end_matches('/')
        ));
        let response = self.client.post(url).body(request.to_string()).send().await;
        let response = response.map_err(|error| {
            other(if error.is_timeout() {
                "it does not answer in time"
            } else {
                "it cannot be reached"
            })
        })?;
        Ok((response.status(), text_of(response).await?))
    }

    fn take_answer(
        &self,
        mut signed: SignedHead,
        status: StatusCode,
        body: &str,
    ) -> Result<SignedHead, Failure> {
        match status {
            StatusCode::OK => {}
            StatusCode::UNPROCESSABLE_ENTITY => return Err(Failure::AnotherHistory),
            StatusCode::NOT_FOUND | StatusCode::FORBIDDEN => {
                return Err(other(format!(
                    "it does not know this node's log; give its operator the key {}",
                    self.log.key()
                )));
            }
            _ => return Err(other(format!("it answers {status}"))),
        }
        let lines =
            SignatureLine::parse_all(body).map_err(|_| other("its answer is no cosignature"))?;
        signed
            .lines
            .extend(lines.into_iter().find(|line| line.is_of(&self.witness.key)));
        match signed.cosigned_by(&self.witness.key).map_err(other)? {
            Some(_) => Ok(signed),
            None => Err(other(
                "it cosigns with another key than the one in the settings",
            )),
        }
    }
}

async fn text_of(mut response: Response) -> Result<String, Failure> {
    let mut body = Vec::new();
    while let Some(chunk) = response
        .chunk()
        .await
        .map_err(|_| other("its answer broke off"))?
    {
        body.extend(chunk);
        if body.len() > MAX_HEAD_BYTES {
            return Err(other("its answer is too long"));
        }
    }
    Ok(String::from_utf8_lossy(&body).into())
}

fn client_for(url: &Url) -> reqwest::Result<Client> {
    let builder = Client::builder()
        .timeout(TIMEOUT)
        .redirect(redirect::Policy::none());
    if url.host_str().is_some_and(is_this_machine) {
        builder.no_proxy()
    } else {
        builder
    }
    .build()
}

fn other(cause: impl ToString) -> Failure {
    Failure::Other(cause.to_string())
}
