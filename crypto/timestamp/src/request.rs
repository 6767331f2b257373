//! What is sent to an authority (RFC 3161, 2.4.1).

use der::{
    Encode, Sequence,
    asn1::{AnyRef, OctetStringRef, UintRef},
};
use tenzro_primitives::Digest;
use x509_cert::spki::AlgorithmIdentifierRef;

use crate::{TimestampError, algorithm::SHA_256, tst_info::MessageImprint};

#[derive(Sequence)]
struct TimeStampReq<'a> {
    version: u8,
    message_imprint: MessageImprint<'a>,
    nonce: UintRef<'a>,
    cert_req: bool,
}

/// A DER TimeStampReq for a SHA-256 imprint, with the nonce, that asks for the signer's certificate.
pub fn request(digest: Digest, nonce: [u8; 16]) -> Result<Vec<u8>, TimestampError> {
    encode(digest, nonce).map_err(|reason| TimestampError::Unencodable { reason })
}

fn encode(digest: Digest, nonce: [u8; 16]) -> der::Result<Vec<u8>> {
    TimeStampReq {
        version: 1,
        message_imprint: MessageImprint {
            algorithm: AlgorithmIdentifierRef {
                oid: SHA_256,
                parameters: Some(AnyRef::NULL),
            },
            hash: OctetStringRef::new(digest.as_bytes())?,
        },
        nonce: UintRef::new(&nonce)?,
        cert_req: true,
    }
    .to_der()
}
