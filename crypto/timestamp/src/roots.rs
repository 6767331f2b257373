//! The certificates that an auditor trusts.

use std::fmt::Display;

use rustls_pki_types::{CertificateDer, TrustAnchor, pem::PemObject};

use crate::{TimestampError, certificate::Certificate};

/// Windows editors write it, and it would hide the first certificate's opening line.
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// As with `openssl`, only certificates that name themselves as issuer are trusted. The others
/// help to reach them.
#[derive(Clone, Debug)]
pub struct Roots {
    pub(crate) trusted: Vec<Root>,
    pub(crate) certificates: Vec<Certificate>,
}

#[derive(Clone, Debug)]
pub(crate) struct Root {
    pub certificate: Certificate,
    pub anchor: TrustAnchor<'static>,
}

impl Roots {
    /// Reads PEM text with one or more certificates, or one DER certificate.
    pub fn parse(bytes: &[u8]) -> Result<Self, TimestampError> {
        let certificates = match Certificate::parse(bytes.to_vec()) {
            Ok(certificate) => vec![certificate],
            Err(_) => from_pem(bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes))?,
        };
        if certificates.is_empty() {
            return Err(TimestampError::NoCertificates);
        }
        let trusted = (1..)
            .zip(&certificates)
            .filter(|(_, certificate)| certificate.is_self_issued())
            .map(|(position, certificate)| Root::new(certificate).map_err(malformed_at(position)))
            .collect::<Result<Vec<_>, _>>()?;
        if trusted.is_empty() {
            return Err(TimestampError::NoRoot);
        }
        Ok(Self {
            trusted,
            certificates,
        })
    }
}

impl Root {
    fn new(certificate: &Certificate) -> Result<Self, webpki::Error> {
        Ok(Self {
            anchor: webpki::anchor_from_trusted_cert(certificate.der())?.to_owned(),
            certificate: certificate.clone(),
        })
    }
}

fn from_pem(text: &[u8]) -> Result<Vec<Certificate>, TimestampError> {
    (1..)
        .zip(CertificateDer::pem_slice_iter(text))
        .map(|(position, der)| {
            let der = der.map_err(malformed_at(position))?;
            Certificate::parse(der.to_vec()).map_err(malformed_at(position))
        })
        .collect()
}

fn malformed_at<E: Display>(position: usize) -> impl Fn(E) -> TimestampError {
    move |error| TimestampError::MalformedRoot {
        position,
        reason: error.to_string(),
    }
}
