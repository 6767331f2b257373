//! A witness for the logs of others. It cosigns a head only if that extends the last one that it has cosigned.

use std::{
    collections::HashMap,
    io,
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use axum::{
    Router, extract,
    extract::{DefaultBodyLimit, State},
    http::{StatusCode, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use parking_lot::Mutex;
use tenzro_audit::tree::TreeHead;
use tenzro_identity::{SecretFile, SecretKind, replace_durably};
use tenzro_notes::{MAX_HEAD_BYTES, NoteKey, NoteSigner, SignatureLine, SignedHead};
use tenzro_primitives::Digest;

use crate::{
    WitnessError,
    request::{AddCheckpoint, ROUTE},
};

pub struct WitnessServer {
    signer: NoteSigner,
    /// By the SHA-256 of the origin.
    logs: HashMap<Digest, Watched>,
}

struct Watched {
    keys: Vec<NoteKey>,
    file: PathBuf,
    /// Held from the look at it until the next one is on disk.
    latest: Mutex<Option<SignedHead>>,
}

enum Refusal {
    Malformed,
    UnknownLog,
    Unsigned,
    /// With the size that the witness has.
    Conflict(u64),
    Inconsistent,
    Unstored,
}

impl WitnessServer {
    /// `directory` has the witness's key, and the latest head of each log. Without a name, the witness gets one from its key.
    pub fn open(
        directory: &Path,
        name: Option<&str>,
        log_keys: Vec<NoteKey>,
    ) -> Result<Arc<Self>, WitnessError> {
        let seed =
            SecretFile::new(&directory.join("witness.key"), SecretKind::Ed25519).read_or_draw()?;
        let fingerprint = Digest::of(NoteSigner::of_witness("witness", &seed)?.key.public());
        let name = kept_name(
            directory,
            name,
            format!("tenzro-witness/{:.16}", fingerprint.to_string()),
        )?;
        let mut logs = HashMap::new();
        for key in log_keys {
            let origin = Digest::of(key.name().as_bytes());
            let file = directory.join(format!("{origin}.checkpoint"));
            let latest = Mutex::new(read_head(&file, key.name())?);
            logs.entry(origin)
                .or_insert(Watched {
                    keys: Vec::new(),
                    file,
                    latest,
                })
                .keys
                .push(key);
        }
        Ok(Arc::new(Self {
            signer: NoteSigner::of_witness(&name, &seed)?,
            logs,
        }))
    }

    pub fn key(&self) -> &NoteKey {
        &self.signer.key
    }

    pub fn router(self: Arc<Self>) -> Router {
        Router::new()
            .route(ROUTE, post(add_checkpoint))
            .route("/{origin}/checkpoint", get(latest))
            .layer(DefaultBodyLimit::max(MAX_HEAD_BYTES))
            .with_state(self)
    }

    fn cosign(&self, body: &str) -> Result<SignatureLine, Refusal> {
        let AddCheckpoint {
            old_size,
            proof,
            mut signed,
        } = AddCheckpoint::parse(body).ok_or(Refusal::Malformed)?;
        let log = self
            .logs
            .get(&Digest::of(signed.head.origin.as_bytes()))
            .ok_or(Refusal::UnknownLog)?;
        log.check_signature(&signed)?;
        if old_size > signed.head.size {
            return Err(Refusal::Malformed);
        }

        let mut latest = log.latest.lock();
        let known = latest.as_ref().map_or(TreeHead::EMPTY, tree_of);
        if old_size != known.size {
            return Err(Refusal::Conflict(known.size));
        }
        let offered = tree_of(&signed);
        if !offered.extends(&known, &proof) || (offered.size == 0 && offered != TreeHead::EMPTY) {
            tracing::error!(
                log = signed.head.origin,
                checkpoint = signed.to_string(),
                "a log has signed a head that is not shown to extend the cosigned one"
            );
            return Err(Refusal::Inconsistent);
        }

        let cosignature = self.signer.cosign(&signed.head, SystemTime::now().into());
        let own_line = signed
            .lines
            .iter()
            .find(|line| log.keys.iter().any(|key| line.is_of(key)))
            .cloned();
        signed.lines = own_line.into_iter().chain([cosignature.clone()]).collect();
        if let Err(error) = replace_durably(&log.file, signed.to_string().as_bytes()) {
            tracing::error!(%error, "a head cannot be stored, and so is not cosigned");
            return Err(Refusal::Unstored);
        }
        *latest = Some(signed);
        Ok(cosignature)
    }
}

impl Watched {
    fn check_signature(&self, signed: &SignedHead) -> Result<(), Refusal> {
        let answers: Result<Vec<bool>, _> = self
            .keys
            .iter()
            .map(|key| signed.is_signed_by(key))
            .collect();
        answers
            .is_ok_and(|answers| answers.contains(&true))
            .then_some(())
            .ok_or(Refusal::Unsigned)
    }
}

/// The name is a part of the key that policies list, so the first one stays.
fn kept_name(
    directory: &Path,
    given: Option<&str>,
    default: String,
) -> Result<String, WitnessError> {
    let file = directory.join("name");
    let failed = |cause: String| WitnessError::File(file.clone(), cause);
    if !file.exists() {
        let name = given.unwrap_or(&default);
        NoteSigner::of_witness(name, &[0; 32])?;
        replace_durably(&file, name.as_bytes()).map_err(|error| failed(error.to_string()))?;
    }
    let kept = std::fs::read_to_string(&file).map_err(|error| failed(error.to_string()))?;
    match given {
        Some(given) if given != kept => Err(failed(format!(
            "this witness is named {kept:?}, and another name would change its key"
        ))),
        _ => Ok(kept),
    }
}

/// A witness that took a damaged file for none would cosign any history.
fn read_head(file: &Path, origin: &str) -> Result<Option<SignedHead>, WitnessError> {
    let failed = |cause: String| WitnessError::File(file.into(), cause);
    match std::fs::read_to_string(file) {
        Ok(text) => {
            let signed = text
                .parse()
                .ok()
                .filter(|signed: &SignedHead| signed.head.origin == origin);
            signed
                .map(Some)
                .ok_or_else(|| failed("it is damaged".into()))
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(failed(error.to_string())),
    }
}

fn tree_of(signed: &SignedHead) -> TreeHead {
    TreeHead {
        size: signed.head.size,
        root: signed.head.root,
    }
}

async fn add_checkpoint(
    State(server): State<Arc<WitnessServer>>,
    body: String,
) -> Result<String, Refusal> {
    tokio::task::block_in_place(|| server.cosign(&body)).map(|line| line.to_string())
}

async fn latest(
    State(server): State<Arc<WitnessServer>>,
    extract::Path(origin): extract::Path<Digest>,
) -> Result<String, Refusal> {
    let latest = server
        .logs
        .get(&origin)
        .and_then(|log| log.latest.lock().clone());
    latest
        .map(|signed| signed.to_string())
        .ok_or(Refusal::UnknownLog)
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        match self {
            Self::Conflict(size) => {
                return (
                    StatusCode::CONFLICT,
                    [(CONTENT_TYPE, "text/x.tlog.size")],
                    format!("{size}\n"),
                )
                    .into_response();
            }
            Self::Malformed => (
                StatusCode::BAD_REQUEST,
                "The request is malformed, or its old size is above the checkpoint's.\n",
            ),
            Self::UnknownLog => (StatusCode::NOT_FOUND, "This witness knows no such log.\n"),
            Self::Unsigned => (
                StatusCode::FORBIDDEN,
                "No key of that log has signed the checkpoint.\n",
            ),
            Self::Inconsistent => (
                StatusCode::UNPROCESSABLE_ENTITY,
                "The checkpoint is not shown to extend the one that this witness has cosigned.\n",
            ),
            Self::Unstored => (
                StatusCode::SERVICE_UNAVAILABLE,
                "This witness cannot store the checkpoint.\n",
            ),
        }
        .into_response()
    }
}
