//! A person's passkey, and the WebAuthn assertions that it makes.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use parity_scale_codec::{Decode, Encode};
use serde::{Deserialize, Serialize};

use crate::{Did, DidKind, Digest, MachineKey, MachineSignature, PasskeyKey, Statement, Tagged};

const MAX_PART_BYTES: usize = 1024;
const USER_PRESENT_AND_VERIFIED: u8 = 0b101;

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Passkey {
    /// The site that it belongs to.
    pub rp_id: String,
    #[serde(with = "const_hex::serde::no_prefix")]
    pub credential_id: Vec<u8>,
    pub key: PasskeyKey,
}

/// What a browser returns from `navigator.credentials.get`, with a statement as the challenge.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Assertion {
    #[serde(with = "const_hex::serde::no_prefix")]
    pub authenticator_data: Vec<u8>,
    #[serde(with = "const_hex::serde::no_prefix")]
    pub client_data_json: Vec<u8>,
    #[serde(with = "const_hex::serde::no_prefix")]
    pub signature: Vec<u8>,
}

/// A signature with its key. Whether the key speaks for some DID is for the chain to say.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum RootSignature {
    Machine {
        key: MachineKey,
        signature: MachineSignature,
    },
    Passkey {
        passkey: Passkey,
        assertion: Assertion,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RootSignatureError {
    #[error("the signature does not hold; was it made for another chain?")]
    Signature,
    #[error("the passkey or its assertion is malformed")]
    Malformed,
    #[error("the passkey was not asked for an assertion")]
    Ceremony,
    #[error("the passkey signed something else, or for another chain")]
    Challenge,
    #[error("the page that asked is not the passkey's own site, or was framed by another")]
    Origin,
    #[error("the assertion is for another site")]
    Site,
    #[error("the authenticator did not verify its user")]
    User,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ClientData {
    r#type: String,
    challenge: String,
    origin: String,
    #[serde(default)]
    cross_origin: bool,
}

impl Tagged for Passkey {
    const TAG: &'static str = "tenzro/passkey/1";
}

impl Passkey {
    /// `public_key` is a SubjectPublicKeyInfo, or anything else that ends in the point.
    pub fn of_public_key(rp_id: String, credential_id: Vec<u8>, public_key: &[u8]) -> Option<Self> {
        Some(Self {
            rp_id,
            credential_id,
            key: PasskeyKey::of_public_key(public_key)?,
        })
        .filter(Self::is_well_formed)
    }

    /// The DID of the root whose first passkey this is.
    pub fn did(&self) -> Did {
        Did::new(DidKind::Human, self.id())
    }

    pub fn id(&self) -> Digest {
        self.chainless_digest()
    }

    pub fn is_well_formed(&self) -> bool {
        let is_host = self.rp_id.bytes().all(|byte| {
            byte.is_ascii_lowercase() || byte.is_ascii_digit() || b".-".contains(&byte)
        });
        is_host
            && (1..=253).contains(&self.rp_id.len())
            && (1..=MAX_PART_BYTES).contains(&self.credential_id.len())
            && self.key.is_well_formed()
    }

    /// The signature counter is not checked: a synced passkey has none, and each statement holds once.
    pub fn check(
        &self,
        statement: &Statement,
        assertion: &Assertion,
    ) -> Result<(), RootSignatureError> {
        use RootSignatureError::*;
        let Assertion {
            authenticator_data,
            client_data_json,
            signature,
        } = assertion;
        if !self.is_well_formed()
            || authenticator_data.len().max(client_data_json.len()) > MAX_PART_BYTES
        {
            return Err(Malformed);
        }
        let signed = [
            authenticator_data.as_slice(),
            Digest::of(client_data_json).as_bytes(),
        ]
        .concat();
        if !self.key.has_signed(&signed, signature) {
            return Err(Signature);
        }
        let client: ClientData = serde_json::from_slice(client_data_json).map_err(|_| Malformed)?;
        let Some((site, [flags, _, _, _, _, ..])) = authenticator_data.split_first_chunk() else {
            return Err(Malformed);
        };
        if client.r#type != "webauthn.get" {
            Err(Ceremony)
        } else if client.challenge != BASE64_URL_SAFE_NO_PAD.encode(statement.as_bytes()) {
            Err(Challenge)
        } else if client.cross_origin || !self.is_own_origin(&client.origin) {
            Err(Origin)
        } else if site != Digest::of(self.rp_id.as_bytes()).as_bytes() {
            Err(Site)
        } else if flags & USER_PRESENT_AND_VERIFIED != USER_PRESENT_AND_VERIFIED {
            Err(User)
        } else {
            Ok(())
        }
    }

    fn is_own_origin(&self, origin: &str) -> bool {
        let plain = || {
            origin
                .strip_prefix("http://")
                .filter(|_| self.rp_id == "localhost")
        };
        let port = origin
            .strip_prefix("https://")
            .or_else(plain)
            .and_then(|rest| rest.strip_prefix(&self.rp_id));
        port.is_some_and(|port| {
            port.is_empty()
                || port
                    .strip_prefix(':')
                    .is_some_and(|port| port.parse::<u16>().is_ok())
        })
    }
}

impl RootSignature {
    pub fn check(&self, statement: &Statement) -> Result<(), RootSignatureError> {
        match self {
            Self::Machine { key, signature } => key
                .has_signed(statement, signature)
                .then_some(())
                .ok_or(RootSignatureError::Signature),
            Self::Passkey { passkey, assertion } => passkey.check(statement, assertion),
        }
    }
}

#[cfg(test)]
mod tests {
    use aws_lc_rs::{
        rand::SystemRandom,
        signature::{ECDSA_P256_SHA256_ASN1_SIGNING, EcdsaKeyPair, KeyPair},
    };

    use super::{RootSignatureError::*, *};
    use crate::ChainIdentity;

    #[test]
    fn each_part_of_an_assertion_is_checked() {
        let pair = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_ASN1_SIGNING).unwrap();
        let passkey = Passkey {
            rp_id: "localhost".into(),
            credential_id: vec![1],
            key: PasskeyKey::of_public_key(pair.public_key().as_ref()).unwrap(),
        };
        let on_chain = |chain_id| {
            ChainIdentity {
                chain_id,
                genesis_hash: Digest::ZERO,
            }
            .statement(&passkey)
        };
        let challenge = BASE64_URL_SAFE_NO_PAD.encode(on_chain(1).as_bytes());
        let client = format!(
            r#"{{"type":"webauthn.get","challenge":"{challenge}","origin":"http://localhost:5000","crossOrigin":false,"new":1}}"#
        );
        let assert = |site: &str, flags: u8, client: &str| {
            let authenticator_data = [
                Digest::of(site.as_bytes()).as_bytes().as_slice(),
                &[flags, 0, 0, 0, 0],
            ]
            .concat();
            let signed = [
                authenticator_data.as_slice(),
                Digest::of(client.as_bytes()).as_bytes(),
            ]
            .concat();
            Assertion {
                authenticator_data,
                client_data_json: client.into(),
                signature: pair
                    .sign(&SystemRandom::new(), &signed)
                    .unwrap()
                    .as_ref()
                    .into(),
            }
        };
        let good = assert("localhost", 5, &client);
        let with = |old, new| assert("localhost", 5, &client.replace(old, new));
        assert_eq!(
            (
                passkey.check(&on_chain(1), &good),
                passkey.check(&on_chain(2), &good)
            ),
            (Ok(()), Err(Challenge))
        );
        for (assertion, error) in [
            (
                Assertion {
                    signature: with("5000", "5001").signature,
                    ..good
                },
                Signature,
            ),
            (
                with("\"new\":1", "\"origin\":\"https://localhost\""),
                Malformed,
            ),
            (
                with("\"new\":1", &format!("\"new\":{}", "1".repeat(1024))),
                Malformed,
            ),
            (with("webauthn.get", "webauthn.create"), Ceremony),
            (with(":5000", ".example"), Origin),
            (with("http://", "ftp://"), Origin),
            (with("false", "true"), Origin),
            (assert("example.com", 5, &client), Site),
            (assert("localhost", 1, &client), User),
            (assert("localhost", 4, &client), User),
        ] {
            assert_eq!(passkey.check(&on_chain(1), &assertion), Err(error));
        }
    }
}
