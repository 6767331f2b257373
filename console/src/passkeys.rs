//! New passkeys, and the key behind an assertion.

use axum::{Json, extract::State};
use p256::ecdsa::{Signature, VerifyingKey};
use serde::{Deserialize, Serialize};
use tenzro_primitives::{Assertion, Did, Digest, Passkey};
use tenzro_rpc::RpcError;
use tenzro_runtime::Action;

use crate::{
    Answer, Done, Shared,
    acts::SIGNATURE_LIFE,
    bad, from_hex,
    sign_in::{Site, Visitor},
    to_hex,
};

const CODE_PREFIX: &str = "passkey_";

#[derive(Deserialize)]
pub(crate) struct Created {
    #[serde(with = "const_hex::serde::no_prefix")]
    credential_id: Vec<u8>,
    #[serde(with = "const_hex::serde::no_prefix")]
    public_key: Vec<u8>,
}

/// The passkey that the console showed this code for. It is no secret.
pub fn parse_passkey_code(code: &str) -> Result<Passkey, &'static str> {
    let passkey = code.trim().strip_prefix(CODE_PREFIX).and_then(from_hex);
    passkey
        .filter(Passkey::is_well_formed)
        .ok_or("this is not the whole of a code that the console shows")
}

#[derive(Serialize)]
pub(crate) struct Code {
    root_did: Did,
    code: String,
}

pub(crate) async fn code(site: Site, Json(created): Json<Created>) -> Answer<Code> {
    let passkey = created.on(&site)?;
    Ok(Json(Code {
        root_did: passkey.did(),
        code: format!("{CODE_PREFIX}{}", to_hex(&passkey)),
    }))
}

pub(crate) async fn add(
    State(console): Shared,
    person: Visitor,
    Json(created): Json<Created>,
) -> Answer<Done> {
    let root = console
        .dev_root
        .as_ref()
        .filter(|root| root.did() == person.root && person.staff.is_none());
    let root = root.ok_or_else(|| {
        RpcError::new(
            RpcError::NOT_YOURS,
            "the node signs for no such root; use `tenzro root add-passkey`",
        )
    })?;
    let action = Action::AddPasskey(created.on(&person.site)?);
    let valid_until = console.clock.now().plus(SIGNATURE_LIFE);
    console
        .chain
        .submit(root.transaction(&console.store.chain(), action, valid_until)?)
        .await?;
    Ok(Json(Done {}))
}

/// The ES256 keys under which the assertion's signature holds. A browser tells a passkey's key only when it makes it.
pub(crate) fn recover(site: &Site, credential_id: &[u8], assertion: &Assertion) -> Vec<Passkey> {
    let Ok(signature) = Signature::from_der(&assertion.signature) else {
        return Vec::new();
    };
    let signed = [
        assertion.authenticator_data.as_slice(),
        Digest::of(&assertion.client_data_json).as_bytes(),
    ]
    .concat();
    let passkey = |parity: u8| {
        let key =
            VerifyingKey::recover_from_msg(&signed, &signature, parity.try_into().ok()?).ok()?;
        Passkey::of_public_key(
            site.0.clone(),
            credential_id.into(),
            key.to_encoded_point(false).as_bytes(),
        )
    };
    [0, 1].into_iter().filter_map(passkey).collect()
}

impl Created {
    fn on(self, site: &Site) -> Result<Passkey, RpcError> {
        Passkey::of_public_key(site.0.clone(), self.credential_id, &self.public_key)
            .ok_or_else(|| bad("the authenticator made neither an ES256 nor an RS256 passkey"))
    }
}

#[derive(Serialize)]
pub(crate) struct Listed {
    id: Digest,
    site: String,
    /// Absent for the one with which the root began.
    added_at: Option<tenzro_primitives::Timestamp>,
    is_in_use: bool,
}

/// Those of the root that are not dropped.
pub(crate) async fn list(State(console): Shared, person: Visitor) -> Answer<Vec<Listed>> {
    use tenzro_runtime::state::State as _;

    let mut listed = Vec::new();
    for held in console
        .store
        .latest_state()
        .root(person.root)?
        .passkeys
        .into_iter()
        .filter(|held| held.dropped.is_none())
    {
        listed.push(Listed {
            id: held.passkey.id(),
            added_at: console
                .store
                .blocks
                .get(held.added)?
                .map(|decided| decided.block.header.time),
            is_in_use: person.passkey.as_ref() == Some(&held.passkey),
            site: held.passkey.rp_id,
        });
    }
    Ok(Json(listed))
}
