//! The signed hash of the signer's certificate (RFC 2634, 5.4 and RFC 5035). Without it, another
//! certificate for the same key could be put in its place.

use der::{
    Sequence,
    asn1::{AnyRef, ObjectIdentifier, OctetStringRef},
};
use x509_cert::spki::AlgorithmIdentifierRef;

use crate::{
    TimestampError,
    algorithm::Hash,
    certificate::Certificate,
    signed_data::{AttributeType, SignerInfo},
};

const VERSION_1: AttributeType = AttributeType {
    name: "signing-certificate",
    oid: ObjectIdentifier::new_unwrap("1.2.840.113549.1.9.16.2.12"),
};
const VERSION_2: AttributeType = AttributeType {
    name: "signing-certificate-v2",
    oid: ObjectIdentifier::new_unwrap("1.2.840.113549.1.9.16.2.47"),
};

/// Both versions have this shape, but only the second may name its hash.
#[derive(Sequence)]
struct SigningCertificate<'a> {
    certificates: Vec<CertificateId<'a>>,
    policies: Option<AnyRef<'a>>,
}

#[derive(Sequence)]
struct CertificateId<'a> {
    algorithm: Option<AlgorithmIdentifierRef<'a>>,
    hash: OctetStringRef<'a>,
    // Not compared, since the hash covers both.
    issuer_and_serial: Option<AnyRef<'a>>,
}

/// One hash for each version that is present, and never none.
pub(crate) struct Binding<'a>(Vec<(Hash, OctetStringRef<'a>)>);

impl<'a> Binding<'a> {
    pub fn of(signer: &SignerInfo<'a>) -> Result<Self, TimestampError> {
        let mut hashes = Vec::new();
        for (version, default_hash) in [(VERSION_1, Hash::Sha1), (VERSION_2, Hash::Sha256)] {
            let Some(attribute) = signer.optional::<SigningCertificate>(version)? else {
                continue;
            };
            // The signer's comes first; the rest are hints for building a chain.
            let first = attribute.certificates.first();
            let first = first.ok_or(TimestampError::WrongSignerCertificate)?;
            let hash = match first.algorithm {
                Some(algorithm) => Hash::named(algorithm.oid)?,
                None => default_hash,
            };
            hashes.push((hash, first.hash));
        }
        if hashes.is_empty() {
            let name = VERSION_1.name;
            return Err(TimestampError::MissingAttribute { name });
        }
        Ok(Self(hashes))
    }

    pub fn holds_for(&self, certificate: &Certificate) -> bool {
        self.0
            .iter()
            .all(|(hash, expected)| hash.matches(certificate.der(), *expected))
    }
}
