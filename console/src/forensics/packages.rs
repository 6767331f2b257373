//! Packages are made once, kept as files, and handed out as they are.

use std::{io, num::NonZeroU32, path::PathBuf, sync::Arc, time::Duration};

use axum::{
    Extension, Json,
    body::Body,
    extract::{Path, Query, State},
    http::{
        StatusCode,
        header::{CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_TYPE, LOCATION},
    },
    response::{IntoResponse, Response},
};
use serde::{Deserialize, Serialize};
use tenzro_access::{MAX_PURPOSE_BYTES, Tenant};
use tenzro_audit::{AdminAction, SessionId};
use tenzro_evidence::{Package, PackageCover, PackageScope, Period, ScopeError, Sha256Name};
use tenzro_export::{ExportError, Records, Window};
use tenzro_primitives::{Did, Digest, Timestamp};
use tenzro_rpc::request_timestamp;
use tenzro_store::ListedPackage;
use tokio::task::block_in_place;
use tokio_util::io::ReaderStream;

use super::{Forensics, not_completed};
use crate::RpcError;

use tokio_util::sync::CancellationToken;

/// Of one tenant. Each stays on disk for good.
pub(super) const EXPORTS_A_MINUTE: NonZeroU32 = NonZeroU32::MIN.saturating_add(119);
/// It takes in the longest month.
const DEFAULT_WINDOW: Duration = Duration::from_secs(31 * 24 * 3600);
const PAGE: usize = 100;
const ID_PREFIX: &str = "epkg_";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Order {
    purpose: String,
    from: Option<String>,
    to: Option<String>,
    sequence_id: Option<SessionId>,
}

#[derive(Deserialize)]
pub(super) struct Page {
    before: Option<String>,
}

#[derive(Serialize)]
pub(crate) struct Summary {
    package_id: String,
    record_count: u64,
    chain_intact: bool,
    package_hash: Sha256Name,
    public_key_fingerprint: Sha256Name,
}

#[derive(Serialize)]
pub(crate) struct Exported {
    #[serde(flatten)]
    summary: Summary,
    #[serde(skip_serializing_if = "Option::is_none")]
    warning: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    timestamp_error: Option<String>,
}

#[derive(Serialize)]
pub(crate) struct Listed {
    #[serde(flatten)]
    summary: Summary,
    created_at: Timestamp,
    purpose: String,
    from: Timestamp,
    to: Timestamp,
    sequence_id: Option<SessionId>,
    timestamped: bool,
    complete: bool,
}

#[derive(Serialize)]
pub(crate) struct Listing {
    packages: Vec<Listed>,
    next: Option<String>,
}

#[derive(Serialize)]
pub(crate) struct TooLarge {
    error: RpcError,
    record_count: u64,
    split: Option<[Window; 2]>,
}

pub(super) async fn export(
    State(forensics): State<Arc<Forensics>>,
    Extension(tenant): Extension<Tenant>,
    body: String,
) -> Result<Response, RpcError> {
    let order: Order =
        serde_json::from_str(&body).map_err(|error| RpcError::new(RpcError::BAD_PARAMS, error))?;
    if order.purpose.trim().is_empty() || order.purpose.len() > MAX_PURPOSE_BYTES {
        return Err(RpcError::new(
            RpcError::BAD_PARAMS,
            format!("\"purpose\" says why, in 1 to {MAX_PURPOSE_BYTES} bytes"),
        ));
    }
    let window = forensics.window(&order)?;
    if !forensics.exports.admits(&tenant.root) {
        return Err(RpcError::new(
            RpcError::OVER_LIMIT,
            format!("a root exports at most {EXPORTS_A_MINUTE} packages a minute"),
        ));
    }
    // A caller who hangs up has cancelled the export, unless it is being kept by then.
    let cancelled = CancellationToken::new();
    let _on_leaving = cancelled.clone().drop_guard();
    forensics
        .clone()
        .in_turn(
            tenant.root,
            forensics.export(tenant, order, window, cancelled),
        )
        .await
}

pub(super) async fn list(
    State(forensics): State<Arc<Forensics>>,
    Extension(tenant): Extension<Tenant>,
    Query(page): Query<Page>,
) -> Result<Json<Listing>, RpcError> {
    let mut packages =
        forensics
            .store
            .packages
            .of(tenant.root, page.before.as_deref(), PAGE + 1)?;
    let next = (packages.len() > PAGE).then(|| packages[PAGE - 1].id.clone());
    packages.truncate(PAGE);
    let view = |package: &ListedPackage| {
        Ok::<_, RpcError>(Listed {
            summary: summary(package),
            created_at: package.created_at,
            purpose: package.purpose.clone(),
            from: package.from,
            to: package.to,
            sequence_id: package.sequence,
            timestamped: package.is_timestamped,
            complete: !forensics.store.packages.has_gaps(package)?,
        })
    };
    Ok(Json(Listing {
        packages: packages.iter().map(view).collect::<Result<Vec<_>, _>>()?,
        next,
    }))
}

/// It does not ask the database, so nothing that happens to that changes the answer.
pub(super) async fn download(
    State(forensics): State<Arc<Forensics>>,
    Extension(tenant): Extension<Tenant>,
    Path(id): Path<String>,
) -> Result<Response, RpcError> {
    let id = id.to_ascii_lowercase();
    let unknown = || RpcError::new(RpcError::NOT_FOUND, "you have no such package on this node");
    if !id.strip_prefix(ID_PREFIX).is_some_and(|digits| {
        digits.len() == 32 && digits.bytes().all(|digit| digit.is_ascii_hexdigit())
    }) {
        return Err(unknown());
    }
    let path = forensics.path_of(tenant.root, &id);
    if !path.exists()
        && let Some(bytes) = forensics.package_elsewhere(tenant.root, &id).await
    {
        return Ok((
            [
                (CONTENT_TYPE, "application/json".into()),
                (
                    CONTENT_DISPOSITION,
                    format!("attachment; filename=\"{id}.json\""),
                ),
            ],
            bytes,
        )
            .into_response());
    }
    let file = tokio::fs::File::open(path).await;
    let file = file.map_err(|error| {
        if error.kind() == io::ErrorKind::NotFound {
            unknown()
        } else {
            not_completed(error)
        }
    })?;
    let headers = [
        (CONTENT_TYPE, "application/json".into()),
        (
            CONTENT_LENGTH,
            file.metadata()
                .await
                .map_err(not_completed)?
                .len()
                .to_string(),
        ),
        (
            CONTENT_DISPOSITION,
            format!("attachment; filename=\"{id}.json\""),
        ),
    ];
    Ok((headers, Body::from_stream(ReaderStream::new(file))).into_response())
}

impl Forensics {
    fn now(&self) -> Result<Timestamp, RpcError> {
        Ok(self
            .setup
            .access
            .setup
            .clock
            .now()
            .max(self.store.log.time()?))
    }

    fn window(&self, order: &Order) -> Result<Window, RpcError> {
        let now = self.now()?;
        let to = order
            .to
            .as_deref()
            .map(Period::parse_to)
            .transpose()?
            .unwrap_or(now);
        let from = order
            .from
            .as_deref()
            .map(Period::parse_from)
            .transpose()?
            .unwrap_or(to.min(now).minus(DEFAULT_WINDOW));
        if from > to.min(now) {
            Err(ScopeError::Backwards.into())
        } else {
            Ok(Window { from, to })
        }
    }

    async fn export(
        self: Arc<Self>,
        tenant: Tenant,
        Order {
            purpose,
            sequence_id,
            ..
        }: Order,
        window: Window,
        cancelled: CancellationToken,
    ) -> Result<Response, RpcError> {
        let store = self.store.clone();
        let node = self.setup.access.setup.node;
        // It cannot speak for the part of its window that is still to come.
        let signed_end = window.to.min(self.now()?);
        let Records {
            records,
            chain_intact,
            gaps,
        } = match self
            .setup
            .checks
            .threads
            .run(move || tenzro_export::records(&store, node, tenant.root, window, sequence_id))
            .await?
        {
            Ok(records) => records,
            Err(error @ ExportError::TooManyRecords { count, split }) => {
                let answer = TooLarge {
                    error: RpcError::from(error),
                    record_count: count,
                    split,
                };
                return Ok((StatusCode::UNPROCESSABLE_ENTITY, Json(answer)).into_response());
            }
            Err(error) => return Err(error.into()),
        };
        let created_at = self.setup.access.setup.clock.now();
        let count = records.len() as u64;
        let id = format!(
            "{ID_PREFIX}{:012x}{:.20}",
            created_at.as_millis(),
            Digest::from_bytes(tenzro_identity::random_bytes()?).to_string()
        );
        let cover = PackageCover {
            package_id: id.clone(),
            purpose: purpose.clone(),
            scope: PackageScope {
                tenant_id: tenant.root,
                from: window.from,
                to: signed_end,
                sequence_id,
            },
            gaps: gaps.clone(),
            chain_intact,
        };
        let mut package = block_in_place(|| self.setup.signer.sign(cover, records))?;
        let stamped = self.stamp(&mut package).await;
        let listed = ListedPackage {
            id,
            created_at,
            purpose,
            from: window.from,
            to: window.to,
            sequence: sequence_id,
            records: count,
            chain_intact,
            hash: package.hash().0,
            fingerprint: package.fingerprint().0,
            is_timestamped: stamped == Ok(true),
        };
        if cancelled.is_cancelled() {
            return Err(not_completed("the export was cancelled"));
        }
        self.keep(tenant, &package, &listed, !gaps.is_empty())
            .await?;
        let answer = Exported {
            summary: summary(&listed),
            warning: (!gaps.is_empty()).then(|| gaps.join("; ")),
            timestamp_error: stamped.err().inspect(|error| {
                tracing::warn!(package = listed.id, error, "the package has no timestamp")
            }),
        };
        Ok((
            StatusCode::CREATED,
            [(
                LOCATION,
                format!("/v1/forensics/packages/{}/download", listed.id),
            )],
            Json(answer),
        )
            .into_response())
    }

    /// False if the node has no authority to ask.
    async fn stamp(&self, package: &mut Package) -> Result<bool, String> {
        let Some(authority) = &self.setup.timestamp_authority else {
            return Ok(false);
        };
        package.attach(
            &request_timestamp(authority, package.hash().0)
                .await
                .map_err(|error| error.to_string())?
                .0,
        );
        Ok(true)
    }

    /// The admin log has it before anyone can find it.
    async fn keep(
        &self,
        tenant: Tenant,
        package: &Package,
        listed: &ListedPackage,
        has_gaps: bool,
    ) -> Result<(), RpcError> {
        let path = self.path_of(tenant.root, &listed.id);
        block_in_place(|| {
            let text = package.to_json().map_err(io::Error::other)?;
            path.parent()
                .map_or(Ok(()), tenzro_identity::create_directory_durably)?;
            tenzro_identity::write_durably(&path, text.get().as_bytes())?;
            self.store
                .fingerprints
                .put(&listed.id, Digest::of(text.get().as_bytes()))
                .map_err(io::Error::other)
        })
        .map_err(|error| not_completed(format!("the package cannot be kept: {error}")))?;
        let action = AdminAction::PackageExported {
            package_id: listed.id.clone(),
            package_hash: listed.hash,
            records: listed.records,
            by: tenant.api_key,
            purpose: listed.purpose.clone(),
        };
        self.setup
            .access
            .logs
            .note_for_root(tenant.root, action)
            .await?;
        Ok(block_in_place(|| {
            self.store.packages.put(tenant.root, listed, has_gaps)
        })?)
    }

    pub(super) fn path_of(&self, tenant: Did, id: &str) -> PathBuf {
        tenzro_export::package_path(&self.setup.directory, tenant, id)
    }
}

fn summary(package: &ListedPackage) -> Summary {
    Summary {
        package_id: package.id.clone(),
        record_count: package.records,
        chain_intact: package.chain_intact,
        package_hash: Sha256Name(package.hash),
        public_key_fingerprint: Sha256Name(package.fingerprint),
    }
}
