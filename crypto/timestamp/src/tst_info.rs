//! What an authority signs: a digest and a time (RFC 3161, 2.4.2).

use der::{
    Decode, Encode, Sequence, Tag, Tagged,
    asn1::{AnyRef, IntRef, OctetStringRef, UintRef},
};
use tenzro_primitives::{Digest, Timestamp};
use x509_cert::{ext::Extensions, spki::AlgorithmIdentifierRef};

use crate::{TimestampError, algorithm::SHA_256, error::malformed};

#[derive(Sequence)]
pub(crate) struct TstInfo<'a> {
    version: u8,
    // `der`'s identifier type cannot hold every policy, such as one made from a UUID.
    policy: AnyRef<'a>,
    message_imprint: MessageImprint<'a>,
    serial_number: IntRef<'a>,
    // `der`'s time type refuses fractions of a second.
    gen_time: AnyRef<'a>,
    accuracy: Option<Vec<AnyRef<'a>>>,
    ordering: Option<bool>,
    nonce: Option<IntRef<'a>>,
    #[asn1(context_specific = "0", tag_mode = "EXPLICIT", optional = "true")]
    authority: Option<AnyRef<'a>>,
    #[asn1(context_specific = "1", tag_mode = "IMPLICIT", optional = "true")]
    extensions: Option<Extensions>,
}

#[derive(Sequence)]
pub(crate) struct MessageImprint<'a> {
    pub algorithm: AlgorithmIdentifierRef<'a>,
    pub hash: OctetStringRef<'a>,
}

impl<'a> TstInfo<'a> {
    pub fn parse(der: &'a [u8]) -> Result<Self, TimestampError> {
        let info = Self::from_der(der).map_err(malformed("TSTInfo"))?;
        let version = info.version;
        if version != 1 {
            return Err(TimestampError::UnknownVersion { version });
        }
        let mut extensions = info.extensions.iter().flatten();
        if let Some(extension) = extensions.find(|extension| extension.critical) {
            let oid = extension.extn_id.to_string();
            return Err(TimestampError::CriticalExtension { oid });
        }
        Ok(info)
    }

    pub fn check_imprint(&self, expected: Digest) -> Result<(), TimestampError> {
        let MessageImprint { algorithm, hash } = &self.message_imprint;
        let is_sha_256 =
            algorithm.oid == SHA_256 && algorithm.parameters.is_none_or(AnyRef::is_null);
        let stamped = match hash.as_bytes().try_into() {
            Ok(bytes) if is_sha_256 => Digest::from_bytes(bytes),
            _ => return Err(TimestampError::ImprintNotSha256),
        };
        if stamped != expected {
            return Err(TimestampError::WrongDigest { stamped, expected });
        }
        Ok(())
    }

    pub fn check_nonce(&self, nonce: [u8; 16]) -> Result<(), TimestampError> {
        let sent = UintRef::new(&nonce).and_then(|nonce| nonce.to_der());
        match (sent, self.nonce.map(|nonce| nonce.to_der())) {
            (Ok(sent), Some(Ok(repeated))) if sent == repeated => Ok(()),
            _ => Err(TimestampError::WrongNonce),
        }
    }

    pub fn time(&self) -> Result<Timestamp, TimestampError> {
        generalized_time(self.gen_time).ok_or(TimestampError::BadTime)
    }
}

fn generalized_time(time: AnyRef<'_>) -> Option<Timestamp> {
    time.tag().assert_eq(Tag::GeneralizedTime).ok()?;
    let text = str::from_utf8(time.value()).ok()?.strip_suffix('Z')?;
    let (whole, fraction) = text.split_once('.').unwrap_or((text, "0"));
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    if whole.len() != "YYYYMMDDhhmmss".len() || !is_digits(whole) || !is_digits(fraction) {
        return None;
    }
    let (date, clock) = whole.split_at_checked("YYYYMMDD".len())?;
    Timestamp::floor(&format!("{date}T{clock}.{fraction:.3}Z")).ok()
}
