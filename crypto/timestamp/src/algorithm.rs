//! The hashes and signatures that a token may use.

use aws_lc_rs::digest;
use der::asn1::{ObjectIdentifier, OctetStringRef};
use rustls_pki_types::SignatureVerificationAlgorithm;
use webpki::{RawPublicKeyEntity, aws_lc_rs as schemes};

use crate::{TimestampError, certificate::Certificate, signed_data::SignerInfo};

const SHA_1: ObjectIdentifier = oid("1.3.14.3.2.26");
pub(crate) const SHA_256: ObjectIdentifier = oid("2.16.840.1.101.3.4.2.1");
const SHA_384: ObjectIdentifier = oid("2.16.840.1.101.3.4.2.2");
const SHA_512: ObjectIdentifier = oid("2.16.840.1.101.3.4.2.3");
const RSA: ObjectIdentifier = oid("1.2.840.113549.1.1.1");
const RSA_SHA_256: ObjectIdentifier = oid("1.2.840.113549.1.1.11");
const RSA_SHA_384: ObjectIdentifier = oid("1.2.840.113549.1.1.12");
const RSA_SHA_512: ObjectIdentifier = oid("1.2.840.113549.1.1.13");
const ECDSA: ObjectIdentifier = oid("1.2.840.10045.2.1");
const ECDSA_SHA_256: ObjectIdentifier = oid("1.2.840.10045.4.3.2");
const ECDSA_SHA_384: ObjectIdentifier = oid("1.2.840.10045.4.3.3");
const ECDSA_SHA_512: ObjectIdentifier = oid("1.2.840.10045.4.3.4");

const fn oid(text: &str) -> ObjectIdentifier {
    ObjectIdentifier::new_unwrap(text)
}

#[derive(Clone, Copy)]
pub(crate) enum Hash {
    /// Names a certificate, and is never accepted in a signature.
    Sha1,
    Sha256,
    Sha384,
    Sha512,
}

impl Hash {
    pub fn named(oid: ObjectIdentifier) -> Result<Self, TimestampError> {
        match oid {
            SHA_1 => Ok(Self::Sha1),
            SHA_256 => Ok(Self::Sha256),
            SHA_384 => Ok(Self::Sha384),
            SHA_512 => Ok(Self::Sha512),
            _ => Err(TimestampError::UnsupportedHash {
                oid: oid.to_string(),
            }),
        }
    }

    pub fn matches(self, bytes: &[u8], expected: OctetStringRef<'_>) -> bool {
        let algorithm = match self {
            Self::Sha1 => &digest::SHA1_FOR_LEGACY_USE_ONLY,
            Self::Sha256 => &digest::SHA256,
            Self::Sha384 => &digest::SHA384,
            Self::Sha512 => &digest::SHA512,
        };
        digest::digest(algorithm, bytes).as_ref() == expected.as_bytes()
    }
}

pub(crate) fn check_signature(
    signer: &SignerInfo<'_>,
    hash: Hash,
    certificate: &Certificate,
) -> Result<(), TimestampError> {
    let message = signer.signed_bytes()?;
    let key = certificate.public_key()?;
    let key = RawPublicKeyEntity::try_from(&key).map_err(|_| TimestampError::UnsupportedKey)?;
    for scheme in schemes_for(signer.signature_algorithm.oid, hash)? {
        match key.verify_signature(scheme, &message, signer.signature.as_bytes()) {
            Ok(()) => return Ok(()),
            Err(webpki::Error::UnsupportedSignatureAlgorithmForPublicKeyContext(_)) => {}
            Err(_) => return Err(TimestampError::BadSignature),
        }
    }
    Err(TimestampError::UnsupportedKey)
}

/// An ECDSA identifier does not name its curve, so it stands for one scheme a curve.
fn schemes_for(
    oid: ObjectIdentifier,
    hash: Hash,
) -> Result<Vec<&'static dyn SignatureVerificationAlgorithm>, TimestampError> {
    Ok(match (oid, hash) {
        (_, Hash::Sha1) => return Err(TimestampError::Sha1Signature),
        (RSA | RSA_SHA_256, Hash::Sha256) => vec![schemes::RSA_PKCS1_2048_8192_SHA256],
        (RSA | RSA_SHA_384, Hash::Sha384) => vec![schemes::RSA_PKCS1_2048_8192_SHA384],
        (RSA | RSA_SHA_512, Hash::Sha512) => vec![schemes::RSA_PKCS1_2048_8192_SHA512],
        (ECDSA | ECDSA_SHA_256, Hash::Sha256) => {
            vec![schemes::ECDSA_P256_SHA256, schemes::ECDSA_P384_SHA256]
        }
        (ECDSA | ECDSA_SHA_384, Hash::Sha384) => {
            vec![schemes::ECDSA_P256_SHA384, schemes::ECDSA_P384_SHA384]
        }
        (ECDSA | ECDSA_SHA_512, Hash::Sha512) => {
            vec![schemes::ECDSA_P256_SHA512, schemes::ECDSA_P384_SHA512]
        }
        _ => {
            let oid = oid.to_string();
            return Err(TimestampError::UnsupportedSignature { oid });
        }
    })
}
