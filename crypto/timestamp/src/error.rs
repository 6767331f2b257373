//! Why a token, or a file of roots, is refused.

use tenzro_primitives::{Digest, Timestamp};

use crate::MAX_TOKEN_BYTES;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TimestampError {
    #[error("the timestamp request could not be encoded: {reason}")]
    Unencodable { reason: der::Error },
    #[error("the timestamp is {bytes} bytes long, and the limit is {MAX_TOKEN_BYTES}")]
    TooLarge { bytes: usize },
    #[error("this is not an RFC 3161 timestamp in DER: its {part} is malformed ({reason})")]
    Malformed {
        part: &'static str,
        reason: der::Error,
    },
    #[error("the authority did not grant the timestamp: {reason}")]
    NotGranted { reason: String },
    #[error("the authority granted the timestamp but sent no token")]
    NoToken,
    #[error("the token is not CMS signed data")]
    NotSignedData,
    #[error("what the token signs is not a timestamp (TSTInfo)")]
    NotTstInfo,
    #[error("the token has version {version}, and only version 1 is known")]
    UnknownVersion { version: u8 },
    #[error("the token has the critical extension {oid}, which is not understood")]
    CriticalExtension { oid: String },
    #[error("the token's time is not a UTC time after 1970, written YYYYMMDDhhmmss[.s]Z")]
    BadTime,
    #[error("the token has {signers} signers, and must have exactly one")]
    SignerCount { signers: usize },
    #[error("the token has no signed {name} attribute")]
    MissingAttribute { name: &'static str },
    #[error("the token's signed {name} attribute must appear once, with one value")]
    AmbiguousAttribute { name: &'static str },
    #[error("the token's signature was made for something other than a timestamp")]
    WrongContentType,
    #[error("the token's contents were changed after it was signed")]
    ContentChanged,
    #[error("the token lacks its signer's certificate; ask the authority to include it")]
    NoSignerCertificate,
    #[error("the signer's certificate is not the one that the token's signature names")]
    WrongSignerCertificate,
    #[error("the token is signed with SHA-1, which can be forged; use another authority")]
    Sha1Signature,
    #[error("the token uses the hash {oid}, which is not SHA-256, SHA-384 or SHA-512")]
    UnsupportedHash { oid: String },
    #[error("the token's signature algorithm {oid} is not RSA PKCS#1 v1.5 or ECDSA with its hash")]
    UnsupportedSignature { oid: String },
    #[error("the signer's key is not an RSA, P-256 or P-384 key that fits the token's signature")]
    UnsupportedKey,
    #[error("the token's signature is wrong, or made by an RSA key outside 2048 to 8192 bits")]
    BadSignature,
    #[error("the token does not stamp a SHA-256 digest")]
    ImprintNotSha256,
    #[error("the token stamps the digest {stamped}, not {expected}")]
    WrongDigest { stamped: Digest, expected: Digest },
    #[error("the reply does not repeat the request's nonce, so it may be an old one")]
    WrongNonce,
    #[error(
        "the signer's certificate is not for timestamps: its extended key usage must be \
         timeStamping alone, marked critical"
    )]
    NotForTimestamping,
    #[error("the key usage of the signer's certificate does not allow signatures")]
    NotForSigning,
    #[error("a certificate in the authority's chain was not valid at the token's time, {time}")]
    OutsideValidity { time: Timestamp },
    #[error(
        "the authority {authority} is under none of the trusted roots; check that the file of \
         roots holds its root and any intermediate certificates"
    )]
    UnknownAuthority { authority: String },
    #[error("a certificate in the authority's chain was issued by one that may not issue it")]
    IssuerNotAllowed,
    #[error("a certificate in the authority's chain was not signed by the issuer that it names")]
    BadCertificateSignature,
    #[error("the authority's certificate chain is refused: {reason}")]
    BadChain { reason: String },
    #[error("the file of roots holds no certificate; give PEM text or one DER certificate")]
    NoCertificates,
    #[error("certificate {position} in the file of roots is malformed: {reason}")]
    MalformedRoot { position: usize, reason: String },
    #[error("the file of roots holds no self-signed certificate; add the authority's root")]
    NoRoot,
}

pub(crate) fn malformed(part: &'static str) -> impl Fn(der::Error) -> TimestampError {
    move |reason| TimestampError::Malformed { part, reason }
}
