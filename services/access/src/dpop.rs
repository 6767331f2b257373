//! Proofs of possession, as RFC 9449 has them. The node hands out no nonces.

use std::{sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use http::request::Parts;
use jsonwebtoken::{Algorithm, DecodingKey, Validation, jwk::ThumbprintHash};
use serde::Deserialize;
use tenzro_primitives::{Digest, Timestamp};

use crate::{AccessError, recent::Recent, setup::Setup};

pub const DPOP_ALGORITHMS: [Algorithm; 5] = [
    Algorithm::ES256,
    Algorithm::ES384,
    Algorithm::EdDSA,
    Algorithm::PS256,
    Algorithm::RS256,
];
pub(crate) const PROOF_WINDOW: Duration = Duration::from_secs(60);
const MAX_PROOF_BYTES: usize = 8192;

#[derive(Deserialize)]
struct Proof {
    jti: String,
    htm: String,
    htu: String,
    /// In seconds, which may have a fraction.
    iat: f64,
    ath: Option<String>,
}

pub(crate) struct Proofs {
    setup: Arc<Setup>,
    used: Recent,
}

impl Proofs {
    pub(crate) fn new(setup: &Arc<Setup>) -> Arc<Self> {
        Arc::new(Self {
            used: Recent::new(PROOF_WINDOW),
            setup: setup.clone(),
        })
    }

    /// The thumbprint of the key that signed the request's proof, if it has one. `token` is what the proof has to be for.
    pub(crate) fn proven_key(
        &self,
        request: &Parts,
        token: Option<&str>,
    ) -> Result<Option<String>, AccessError> {
        let text = match request.headers.get_all("dpop").iter().collect::<Vec<_>>()[..] {
            [] => return Ok(None),
            [only] if only.len() <= MAX_PROOF_BYTES => only.as_bytes(),
            _ => return Err(AccessError::Proof("there are several, or it is too long")),
        };
        let (proof, thumbprint) = signed_proof(text).ok_or(AccessError::Proof(
            "it is not a dpop+jwt that its own key signed",
        ))?;
        let target = self.setup.base_url(request) + request.uri.path();
        if proof.htm != request.method.as_str()
            || !proof
                .htu
                .split(['?', '#'])
                .next()
                .is_some_and(|url| url.eq_ignore_ascii_case(&target))
        {
            return Err(AccessError::Proof(
                "it is for another method or URL; behind a proxy the node needs its public_url",
            ));
        }
        if token.is_some_and(|token| {
            proof.ath
                != Some(BASE64_URL_SAFE_NO_PAD.encode(Digest::of(token.as_bytes()).as_bytes()))
        }) {
            return Err(AccessError::Proof("it is for another token"));
        }
        let time = Timestamp::from_millis((proof.iat * 1000.0) as u64);
        let id = Digest::of((thumbprint.clone() + &proof.jti).as_bytes());
        self.used
            .use_once(time, id, self.setup.now())
            .map_err(|_| {
                AccessError::Proof("it was used before, or is over a minute from the node's time")
            })?;
        Ok(Some(thumbprint))
    }
}

fn signed_proof(text: &[u8]) -> Option<(Proof, String)> {
    let header = jsonwebtoken::decode_header(text).ok()?;
    let key = header.jwk.filter(|_| {
        header.typ.as_deref() == Some("dpop+jwt") && DPOP_ALGORITHMS.contains(&header.alg)
    })?;
    let mut validation = Validation::new(header.alg);
    validation.required_spec_claims.clear();
    let proof = jsonwebtoken::decode(text, &DecodingKey::from_jwk(&key).ok()?, &validation)
        .ok()?
        .claims;
    Some((proof, key.thumbprint(ThumbprintHash::SHA256).ok()?))
}
