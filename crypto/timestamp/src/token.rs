//! A token, and what it proves once it is verified.

use tenzro_primitives::{Digest, Timestamp};

use crate::{
    Roots, TimestampError, chain, response, signed_data::SignedData, signer, tst_info::TstInfo,
};

pub const MAX_TOKEN_BYTES: usize = 64 << 10;

/// Parsed, not trusted. The signature does not cover all of its bytes, so different tokens can
/// prove the same thing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Token(Vec<u8>);

/// A trusted authority saw the digest at this time. Only [`Token::verify`] makes one.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stamp {
    /// Rounded down to the millisecond.
    pub time: Timestamp,
    /// The subject of the signer's certificate, safe to print.
    pub authority: String,
}

impl Token {
    /// Reads a DER TimeStampResp (a `.tsr` file) or a bare token. A status that grants nothing is
    /// an error that gives the authority's reason.
    pub fn parse(der: &[u8]) -> Result<Self, TimestampError> {
        if der.len() > MAX_TOKEN_BYTES {
            return Err(TimestampError::TooLarge { bytes: der.len() });
        }
        let token = Self(response::bare_token(der)?);
        let (_, info) = token.contents()?;
        info.time()?;
        Ok(token)
    }

    /// Reads the authority's reply to [`request`](crate::request). The imprint, the nonce and the
    /// signature by the enclosed certificate must hold. Anyone can make such a reply: only
    /// [`verify`](Self::verify) says whose it is.
    pub fn answering(
        reply: &[u8],
        digest: Digest,
        nonce: [u8; 16],
    ) -> Result<Self, TimestampError> {
        let token = Self::parse(reply)?;
        let (data, info) = token.contents()?;
        signer::authenticate(&data, &data.certificates())?;
        info.check_imprint(digest)?;
        info.check_nonce(nonce)?;
        Ok(token)
    }

    /// The bare token (ContentInfo).
    pub fn as_der(&self) -> &[u8] {
        &self.0
    }

    /// Checks that an authority under one of `roots` stamped `digest`. Revocation is not checked.
    pub fn verify(&self, digest: Digest, roots: &Roots) -> Result<Stamp, TimestampError> {
        let (data, info) = self.contents()?;
        let mut certificates = data.certificates();
        certificates.extend_from_slice(&roots.certificates);
        let signer = signer::authenticate(&data, &certificates)?;
        info.check_imprint(digest)?;
        let time = info.time()?;
        chain::check(signer, &certificates, roots, time)?;
        Ok(Stamp {
            time,
            authority: signer.subject(),
        })
    }

    fn contents(&self) -> Result<(SignedData<'_>, TstInfo<'_>), TimestampError> {
        let data = SignedData::parse(&self.0)?;
        let info = TstInfo::parse(data.encoded_tst_info()?)?;
        Ok((data, info))
    }
}
