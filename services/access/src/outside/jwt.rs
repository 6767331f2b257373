//! A JWT that somebody else has signed.

use std::time::Duration;

use jsonwebtoken::{Algorithm, DecodingKey, Header, TokenData, Validation, jwk::Jwk};
use serde_json::{Map, Value};
use tenzro_primitives::Timestamp;

/// None has a shared secret, so a public key cannot be passed off as one.
pub(crate) const ALGORITHMS: [Algorithm; 9] = [
    Algorithm::RS256,
    Algorithm::RS384,
    Algorithm::RS512,
    Algorithm::PS256,
    Algorithm::PS384,
    Algorithm::PS512,
    Algorithm::ES256,
    Algorithm::ES384,
    Algorithm::EdDSA,
];
/// By how much an issuer's clock may be ahead.
const CLOCK_LEAD: Duration = Duration::from_secs(60);
const MAX_SUBJECT_BYTES: usize = 512;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum JwtError {
    #[error("it is not a JWT that is signed with a known algorithm")]
    Malformed,
    #[error("its algorithm is not one that this issuer may use")]
    Algorithm,
    #[error("its issuer is not one that this node trusts for this")]
    Issuer,
    #[error("its signature is not by a key of its issuer")]
    Signature,
    #[error("its audience has to be {0}")]
    Audience(String),
    #[error("it has expired")]
    Expired,
    #[error("it is dated in the future; check both clocks")]
    Early,
    #[error("its {0} is missing or wrong")]
    Claim(&'static str),
    #[error("it has been used before, or is from before the node started")]
    Replayed,
}

/// Nothing in it is checked.
pub(crate) struct Jwt<'a> {
    text: &'a str,
    pub(crate) header: Header,
    claims: Map<String, Value>,
}

/// The claims of a JWT whose signature, audience and time hold. Only [`Jwt::check`] makes them.
pub(crate) struct Checked {
    pub(crate) subject: String,
    pub(crate) expires_at: Timestamp,
    pub(crate) issued_at: Option<Timestamp>,
    pub(crate) claims: Map<String, Value>,
}

/// What a JWT has to say.
pub(crate) struct Expected<'a> {
    pub(crate) issuer: &'a str,
    /// As an error names it.
    pub(crate) audience: &'a str,
    pub(crate) is_audience: &'a (dyn Fn(&str) -> bool + Sync),
    pub(crate) now: Timestamp,
}

impl<'a> Jwt<'a> {
    pub(crate) fn parse(text: &'a str) -> Result<Self, JwtError> {
        let text = text.trim();
        let TokenData { header, claims } =
            jsonwebtoken::dangerous::insecure_decode(text).map_err(|_| JwtError::Malformed)?;
        if !ALGORITHMS.contains(&header.alg) || header.crit.is_some() {
            return Err(JwtError::Algorithm);
        }
        Ok(Self {
            text,
            header,
            claims,
        })
    }

    pub(crate) fn claimed_issuer(&self) -> &str {
        self.claims
            .get("iss")
            .and_then(Value::as_str)
            .unwrap_or_default()
    }

    /// Those of the set that it could be signed with. A key that names its algorithm serves for no other.
    pub(crate) fn keys_among(&self, set: &[Jwk]) -> Vec<DecodingKey> {
        let fits = |key: &&Jwk| {
            let has_other_id = key
                .common
                .key_id
                .as_ref()
                .zip(self.header.kid.as_ref())
                .is_some_and(|(one, other)| one != other);
            !has_other_id
                && key
                    .common
                    .key_algorithm
                    .is_none_or(|named| named.to_string().parse().ok() == Some(self.header.alg))
        };
        set.iter()
            .filter(fits)
            .flat_map(DecodingKey::from_jwk)
            .collect()
    }

    pub(crate) fn check(
        self,
        keys: &[DecodingKey],
        expected: &Expected<'_>,
    ) -> Result<Checked, JwtError> {
        if self.claimed_issuer() != expected.issuer {
            return Err(JwtError::Issuer);
        }
        if !keys.iter().any(|key| self.is_signed_by(key)) {
            return Err(JwtError::Signature);
        }
        if !texts(self.claims.get("aud")).any(expected.is_audience) {
            return Err(JwtError::Audience(expected.audience.into()));
        }
        let expires_at = self.time("exp").ok_or(JwtError::Claim("exp"))?;
        if expires_at <= expected.now {
            return Err(JwtError::Expired);
        }
        if self.time("nbf").max(self.time("iat")) > Some(expected.now.plus(CLOCK_LEAD)) {
            return Err(JwtError::Early);
        }
        let subject = self.claims.get("sub").and_then(Value::as_str);
        let subject = subject
            .filter(|subject| (1..=MAX_SUBJECT_BYTES).contains(&subject.len()))
            .ok_or(JwtError::Claim("sub"))?;
        Ok(Checked {
            subject: subject.into(),
            expires_at,
            issued_at: self.time("iat"),
            claims: self.claims,
        })
    }

    /// The library checks only the signature here, since it would go by the system's clock and name no audience.
    fn is_signed_by(&self, key: &DecodingKey) -> bool {
        let mut validation = Validation::new(self.header.alg);
        validation.required_spec_claims.clear();
        validation.validate_exp = false;
        validation.validate_aud = false;
        key.family() == self.header.alg.family()
            && jsonwebtoken::decode::<Value>(self.text, key, &validation).is_ok()
    }

    fn time(&self, claim: &str) -> Option<Timestamp> {
        let seconds = self.claims.get(claim)?.as_f64()?;
        Some(Timestamp::from_millis((seconds * 1000.0) as u64))
    }
}

impl Checked {
    pub(crate) fn text(&self, claim: &str) -> Option<&str> {
        self.claims.get(claim)?.as_str()
    }
}

/// Many claims are one text or a list of them.
pub(crate) fn texts(claim: Option<&Value>) -> impl Iterator<Item = &str> {
    let listed = claim.and_then(Value::as_array).into_iter().flatten();
    listed.chain(claim).filter_map(Value::as_str)
}
