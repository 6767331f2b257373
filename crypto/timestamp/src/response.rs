//! The status that an authority wraps around a token (RFC 3161, 2.4.2).

use der::{
    Decode, Encode, Sequence, Tag, Tagged,
    asn1::{AnyRef, BitStringRef},
};
use tenzro_primitives::printable;

use crate::{TimestampError, error::malformed};

/// With or without modifications. Either way, the token itself is checked against what was asked for.
const GRANTED: [u32; 2] = [0, 1];

#[derive(Sequence)]
struct TimeStampResp<'a> {
    status: StatusInfo<'a>,
    token: Option<AnyRef<'a>>,
}

#[derive(Sequence)]
struct StatusInfo<'a> {
    status: u32,
    texts: Option<Vec<AnyRef<'a>>>,
    failures: Option<BitStringRef<'a>>,
}

/// The token in a response, or the input itself if it is a bare token.
pub(crate) fn bare_token(der: &[u8]) -> Result<Vec<u8>, TimestampError> {
    let fields = Vec::<AnyRef>::from_der(der).map_err(malformed("outer structure"))?;
    if fields.first().map(Tagged::tag) == Some(Tag::ObjectIdentifier) {
        return Ok(der.to_vec());
    }
    let response = TimeStampResp::from_der(der).map_err(malformed("status"))?;
    if !GRANTED.contains(&response.status.status) {
        let reason = response.status.reason();
        return Err(TimestampError::NotGranted { reason });
    }
    let token = response.token.ok_or(TimestampError::NoToken)?;
    token.to_der().map_err(malformed("token"))
}

impl StatusInfo<'_> {
    fn reason(&self) -> String {
        let failures = self
            .failures
            .iter()
            .flat_map(|failures| failures.bits().enumerate())
            .filter_map(|(bit, is_set)| failure_name(bit).filter(|_| is_set))
            .map(String::from);
        let texts = self
            .texts
            .iter()
            .flatten()
            .map(|text| printable(&String::from_utf8_lossy(text.value())));
        let mut parts = vec![status_name(self.status)];
        parts.extend(failures.chain(texts));
        parts.join("; ")
    }
}

fn status_name(status: u32) -> String {
    match status {
        2 => "rejected".into(),
        3 => "waiting".into(),
        4 => "its certificate is about to be revoked".into(),
        5 => "its certificate is revoked".into(),
        _ => format!("status {status}"),
    }
}

fn failure_name(bit: usize) -> Option<&'static str> {
    Some(match bit {
        0 => "unsupported algorithm",
        2 => "request not permitted",
        5 => "wrong data format",
        14 => "time source not available",
        15 => "unsupported policy",
        16 => "unsupported extension",
        17 => "additional information not available",
        25 => "system failure",
        _ => return None,
    })
}
