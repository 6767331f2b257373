//! RFC 3161 timestamps: the request, and the check of the token that answers it. Nothing here
//! reads a clock, a file or the network.
//!
//! [`Token::verify`] shows that a timestamping certificate under one of the auditor's [`Roots`]
//! signed a digest and a time. Every certificate, the root too, must be valid at that time.
//!
//! **Revocation is not checked.** Whoever holds an authority's key, even a revoked or expired one,
//! can sign any time within its certificate's validity. The token's policy, its stated accuracy
//! and the name it gives its authority are not read either; the name reported is the certificate's.
//!
//! Refused here, though `openssl ts -verify` accepts them: BER, SHA-1
//! signatures, RSA keys under 2048 bits, critical extensions in the token, and chains that
//! `rustls-webpki` refuses, such as one with a critical certificate policy.

mod algorithm;
mod certificate;
mod chain;
mod error;
mod ess;
mod request;
mod response;
mod roots;
mod set;
mod signed_data;
mod signer;
mod token;
mod tst_info;

pub use error::TimestampError;
pub use request::request;
pub use roots::Roots;
pub use token::{MAX_TOKEN_BYTES, Stamp, Token};
