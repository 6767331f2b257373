//! The checks of a package. All of them run, so that the report shows whether an edit came before the signature or after it.

use std::collections::HashMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use ed25519_dalek::{Signature, VerifyingKey};
use serde::Deserialize;
use serde_json::value::RawValue;
use tenzro_audit::ChainRecord;
use tenzro_primitives::{CanonicalError, canonical_json, digest_without};

use super::{
    Content, PackageReport, PackageScope, Seal, Sha256Name, TimestampProof, UNSIGNED, VERSION,
    merkle_root, report::LIMITS,
};
use crate::{Check, CheckName, Stamping, Status, Verdict, report::counted};

/// What the auditor knows from elsewhere.
#[non_exhaustive]
pub struct PackageRequest {
    /// The fingerprints of the keys that may have signed. With none, every package fails.
    pub signers: Vec<Sha256Name>,
    pub expected_hash: Option<Sha256Name>,
    pub stamping: Stamping,
}

/// The file gives nothing to judge.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PackageError {
    #[error("this cannot be read as a package: {0}")]
    Json(#[from] serde_json::Error),
    #[error("this cannot be read as a package: {0}")]
    Canonical(#[from] CanonicalError),
    #[error(
        "this is not a signed package: it has no \"package_id\" or no \"version\". A pack takes the genesis anchor, not a key"
    )]
    NotAPackage,
    #[error("package format {0} is unsupported: this program reads format {VERSION}")]
    Unsupported(u64),
}

#[derive(Deserialize)]
struct Heading {
    version: Option<u64>,
    package_id: Option<serde::de::IgnoredAny>,
}

#[derive(Deserialize)]
struct Attachments {
    signature: Seal,
    timestamp_proof: Option<TimestampProof>,
}

type Outcome = Result<String, String>;

impl PackageRequest {
    pub fn new(signers: Vec<Sha256Name>) -> Self {
        Self {
            signers,
            expected_hash: None,
            stamping: Stamping::default(),
        }
    }
}

pub fn verify_package(text: &str, request: &PackageRequest) -> Result<PackageReport, PackageError> {
    let json: &RawValue = serde_json::from_str(text)?;
    let heading = json
        .get()
        .starts_with('{')
        .then(|| serde_json::from_str(json.get()).ok())
        .flatten();
    match heading {
        Some(Heading {
            version: Some(VERSION),
            package_id: Some(_),
        }) => {}
        Some(Heading {
            version: Some(other),
            package_id: Some(_),
        }) => return Err(PackageError::Unsupported(other)),
        _ => return Err(PackageError::NotAPackage),
    }
    let (
        content,
        Attachments {
            signature,
            timestamp_proof,
        },
        hash,
    ) = match read(json) {
        Ok(parts) => parts,
        Err(cause) => {
            return Ok(conclude(
                vec![Check::of(CheckName::Format, Err(cause))],
                0,
                None,
            ));
        }
    };
    let mut checks = vec![
        Check::of(CheckName::Format, check_count(&content)),
        Check::of(
            CheckName::Signer,
            check_signer(&signature, &request.signers),
        ),
        Check::of(CheckName::Signature, check_signature(&signature, hash)),
    ];
    checks.extend(
        request
            .expected_hash
            .map(|expected| Check::of(CheckName::ExpectedHash, check_expected(expected, hash))),
    );
    checks.extend([
        Check::of(CheckName::RecordHashes, check_hashes(&content.records)),
        Check::of(CheckName::ChainLinks, check_links(&content.records)),
        Check::of(CheckName::MerkleRoot, check_root(&content)),
    ]);
    if !content.chain_intact {
        let detail = "the package itself says that the node found these records, or their neighbours, changed or missing";
        checks.push(Check::of(CheckName::ChainIntact, Err(detail.into())));
    }
    let own = timestamp_proof.map(|proof| request.stamping.check(token_in(&proof), hash.0));
    let stamps: Vec<Check> = own
        .into_iter()
        .chain(request.stamping.check_beside())
        .collect();
    checks.extend(if stamps.is_empty() {
        vec![request.stamping.without_token()]
    } else {
        stamps
    });
    Ok(with_scope(
        conclude(checks, content.records.len() as u64, Some(hash)),
        content,
    ))
}

/// Only a package that holds is believed about what it covers.
fn with_scope(mut report: PackageReport, Content { scope, gaps, .. }: Content) -> PackageReport {
    if report.verdict == Verdict::Failed {
        return report;
    }
    let records = counted(report.records, "record", "records");
    let extent = match &scope {
        None => format!("It has {records}, and does not state their period or scope"),
        Some(PackageScope {
            tenant_id,
            from,
            to,
            sequence_id,
        }) => {
            let whose =
                sequence_id.map_or("the agents".into(), |session| format!("session {session}"));
            format!("It has {records} of {whose} of {tenant_id}, from {from} through {to}")
        }
    };
    report.summary = format!("{}. {extent}", report.summary);
    if !gaps.is_empty() {
        report.verdict = Verdict::Incomplete;
        report.summary = format!(
            "the node says that records may be missing: {}. Otherwise {}",
            gaps.join("; "),
            report.summary
        );
        report
            .checks
            .push(Check::of(CheckName::Scope, Err(gaps.join("; "))));
    }
    PackageReport { scope, ..report }
}

fn read(json: &RawValue) -> Result<(Content, Attachments, Sha256Name), String> {
    let malformed = |cause: &dyn std::fmt::Display| format!("the package is malformed: {cause}");
    let canonical = canonical_json(json).map_err(|cause| malformed(&cause))?;
    let mut content: Content =
        serde_json::from_str(canonical.get()).map_err(|cause| malformed(&cause))?;
    for (index, record) in content.records.iter_mut().enumerate() {
        let time: jiff::Timestamp = record
            .created_at
            .parse()
            .map_err(|_| malformed(&format!("record {index} has no time with an offset")))?;
        record.created_at = format!("{time:.6}");
    }
    Ok((
        content,
        serde_json::from_str(canonical.get()).map_err(|cause| malformed(&cause))?,
        Sha256Name(digest_without(json, &UNSIGNED).map_err(|cause| malformed(&cause))?),
    ))
}

fn check_count(
    Content {
        record_count,
        records,
        ..
    }: &Content,
) -> Outcome {
    let found = counted(records.len(), "record", "records");
    if *record_count != records.len() as u64 {
        return Err(format!(
            "record_count is {record_count}, and the package has {found}"
        ));
    }
    Ok(format!("evidence package version {VERSION}, {found}"))
}

fn check_signer(seal: &Seal, pinned: &[Sha256Name]) -> Outcome {
    let fingerprint = Sha256Name::of(public_key(seal)?.as_bytes());
    if !pinned.contains(&fingerprint) {
        Err(format!(
            "it names the key {fingerprint}, which you did not pin"
        ))
    } else if seal.public_key_fingerprint != fingerprint {
        Err("public_key_fingerprint is not that of public_key".into())
    } else {
        Ok(format!("it names the pinned key {fingerprint}"))
    }
}

fn check_signature(seal: &Seal, hash: Sha256Name) -> Outcome {
    if seal
        .algorithm
        .as_ref()
        .is_some_and(|name| !name.eq_ignore_ascii_case("ed25519"))
    {
        return Err("the signature's algorithm is not ed25519".into());
    }
    if seal.package_hash != hash {
        return Err(format!(
            "the content has the hash {hash}, not the {} that was signed",
            seal.package_hash
        ));
    }
    let signature = Signature::from_bytes(
        &from_base64(&seal.value).ok_or("signature.value is not 64 bytes in base64")?,
    );
    match public_key(seal)?.verify_strict(hash.0.as_bytes(), &signature) {
        Ok(()) => Ok(format!(
            "the Ed25519 signature holds for the whole package, {hash}"
        )),
        Err(_) => Err("the Ed25519 signature does not hold".into()),
    }
}

fn check_expected(expected: Sha256Name, hash: Sha256Name) -> Outcome {
    if expected != hash {
        return Err(format!(
            "the package has the hash {hash}, and you expected {expected}"
        ));
    }
    Ok("it is the package whose hash you kept".into())
}

fn check_hashes(records: &[ChainRecord]) -> Outcome {
    if let Some(index) = records.iter().position(ChainRecord::is_ambiguous) {
        return Err(format!(
            "a value of record {index} holds a newline, so other values have the same hash"
        ));
    }
    let mut changed = records
        .iter()
        .enumerate()
        .filter(|(_, record)| record.hash().to_string() != record.chain_hash);
    match changed.next() {
        None => Ok(format!("{} of {0} give their chain hash", records.len())),
        Some((index, record)) => Err(format!(
            "{} changed since recording; the first is record {index}, of {}",
            counted(1 + changed.count(), "record has", "records have"),
            record.created_at
        )),
    }
}

/// The published format chains a tenant's records in one row. A node chains each session's by themselves.
fn check_links(records: &[ChainRecord]) -> Outcome {
    let is_one_row = records
        .windows(2)
        .all(|pair| pair[1].prev_chain_hash == pair[0].chain_hash);
    let mut last_of = HashMap::new();
    let unlinked = records.iter().position(|record| {
        last_of
            .insert(&record.sequence_id, &record.chain_hash)
            .is_some_and(|last| *last != record.prev_chain_hash)
    });
    match unlinked {
        Some(index) if !is_one_row => Err(format!(
            "record {index} does not link to the one before it in sequence {}",
            records[index].sequence_id
        )),
        _ => Ok(format!(
            "no record is missing between the first and the last of {}",
            counted(last_of.len(), "sequence", "sequences")
        )),
    }
}

fn check_root(content: &Content) -> Outcome {
    let root = merkle_root(&content.records);
    if root != content.merkle_root {
        return Err(format!(
            "the records give the root {root:?}, which is not the package's"
        ));
    }
    Ok(format!("the records give the root {root:?}"))
}

fn token_in(TimestampProof::Rfc3161 { token }: &TimestampProof) -> Result<Vec<u8>, String> {
    BASE64_STANDARD
        .decode(token)
        .map_err(|_| "the token is not in base64".into())
}

fn public_key(seal: &Seal) -> Result<VerifyingKey, String> {
    from_base64(&seal.public_key)
        .and_then(|bytes| VerifyingKey::from_bytes(&bytes).ok())
        .ok_or("signature.public_key is not an Ed25519 key in base64".into())
}

fn from_base64<const N: usize>(text: &str) -> Option<[u8; N]> {
    BASE64_STANDARD.decode(text).ok()?.try_into().ok()
}

fn conclude(checks: Vec<Check>, records: u64, package_hash: Option<Sha256Name>) -> PackageReport {
    let failed: Vec<&str> = checks
        .iter()
        .filter(|check| check.status == Status::Fail)
        .map(|check| check.name.into())
        .collect();
    let (verdict, summary) = if failed.is_empty() {
        let summary = "the package is intact and was signed by the pinned key. A package rests on the operator's key, while a pack rests on the chain";
        (Verdict::Verified, summary.into())
    } else {
        (
            Verdict::Failed,
            format!("this package does not pass {}", failed.join(", ")),
        )
    };
    PackageReport {
        verdict,
        summary,
        records,
        scope: None,
        package_hash,
        checks,
        does_not_prove: LIMITS,
    }
}
