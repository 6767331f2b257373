//! The check that a signer was, at the time it stamped, an authority under a trusted root.

use std::time::Duration;

use rustls_pki_types::UnixTime;
use tenzro_primitives::Timestamp;
use webpki::{ALL_VERIFICATION_ALGS, EndEntityCert, Error, KeyUsage, VerifiedPath};

use crate::{
    Roots, TimestampError,
    certificate::{Certificate, TIME_STAMPING},
};

pub(crate) fn check(
    signer: &Certificate,
    candidates: &[Certificate],
    roots: &Roots,
    time: Timestamp,
) -> Result<(), TimestampError> {
    signer.check_may_stamp()?;
    let unix_time = UnixTime::since_unix_epoch(Duration::from_millis(time.as_millis()));
    let mut trusted = roots.trusted.iter();
    // A pinned signer needs no path, and webpki would refuse one that is marked as a CA.
    let outcome = if trusted.any(|root| root.certificate.der() == signer.der()) {
        signer.check_valid_at(unix_time)
    } else {
        find_path(signer, candidates, roots, unix_time)
    };
    outcome.map_err(|error| explain(error, signer, time))
}

fn find_path(
    signer: &Certificate,
    candidates: &[Certificate],
    roots: &Roots,
    time: UnixTime,
) -> Result<(), Error> {
    let anchors = Vec::from_iter(roots.trusted.iter().map(|root| root.anchor.clone()));
    let intermediates = Vec::from_iter(candidates.iter().map(|candidate| candidate.der().clone()));
    EndEntityCert::try_from(signer.der())?
        .verify_for_usage(
            ALL_VERIFICATION_ALGS,
            &anchors,
            &intermediates,
            time,
            // Issuers need not name a purpose. The signer must, which `check_may_stamp` has seen to.
            KeyUsage::required_if_present(TIME_STAMPING.as_bytes()),
            None,
            Some(&|path| check_intermediates(path).and_then(|()| check_root(path, roots, time))),
        )
        .map(drop)
}

/// webpki does not read an issuer's key usage.
fn check_intermediates(path: &VerifiedPath<'_>) -> Result<(), Error> {
    for (below, intermediate) in path.intermediate_certificates().enumerate() {
        let issuer = Certificate::parse(intermediate.der().to_vec()).map_err(|_| Error::BadDer)?;
        if !issuer.may_issue(below) {
            return Err(Error::EndEntityUsedAsCa);
        }
    }
    Ok(())
}

/// webpki takes a root for a name and a key, without its dates or its right to issue.
fn check_root(path: &VerifiedPath<'_>, roots: &Roots, time: UnixTime) -> Result<(), Error> {
    let below = path.intermediate_certificates().count();
    // A renewed root shares its name and key with the old one, and either will do.
    roots
        .trusted
        .iter()
        .filter(|root| root.anchor == *path.anchor() && root.certificate.may_issue(below))
        .map(|root| root.certificate.check_valid_at(time))
        .reduce(Result::or)
        .unwrap_or(Err(Error::EndEntityUsedAsCa))
}

fn explain(error: Error, signer: &Certificate, time: Timestamp) -> TimestampError {
    match error {
        Error::CertExpired { .. } | Error::CertNotValidYet { .. } => {
            TimestampError::OutsideValidity { time }
        }
        Error::EndEntityUsedAsCa
        | Error::PathLenConstraintViolated
        | Error::RequiredEkuNotFoundContext(_) => TimestampError::IssuerNotAllowed,
        Error::InvalidSignatureForPublicKey => TimestampError::BadCertificateSignature,
        Error::UnknownIssuer => unknown(signer),
        Error::CaUsedAsEndEntity if signer.is_self_issued() => unknown(signer),
        other => TimestampError::BadChain {
            reason: other.to_string(),
        },
    }
}

fn unknown(signer: &Certificate) -> TimestampError {
    TimestampError::UnknownAuthority {
        authority: signer.subject(),
    }
}
