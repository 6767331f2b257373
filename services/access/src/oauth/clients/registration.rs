//! Dynamic registration. The id that a client gets is its registration, sealed, so strangers can fill no table.

use parity_scale_codec::{Decode, Encode};
use serde_json::{Value, json};
use tenzro_primitives::{Tagged, Timestamp};

use super::{
    Redirect,
    client::{Client, Metadata, Origin, Proof},
};
use crate::{SignInError, sealer::Sealer};

const ID_PREFIX: &str = "tzr_";
const MAX_REDIRECTS: usize = 16;

#[derive(Encode, Decode)]
struct Registration {
    name: String,
    redirects: Vec<Redirect>,
    has_secret: bool,
}

impl Tagged for Registration {
    const TAG: &'static str = "tenzro/client-registration/1";
}

pub(super) fn register(
    sealer: &Sealer,
    metadata: Metadata,
    now: Timestamp,
) -> Result<Value, SignInError> {
    let uris = metadata
        .redirect_uris
        .as_deref()
        .filter(|uris| (1..=MAX_REDIRECTS).contains(&uris.len()));
    let uris = uris.ok_or(SignInError::Redirect("a client registers 1 to 16 of them"))?;
    let method = metadata
        .token_endpoint_auth_method
        .as_deref()
        .unwrap_or("client_secret_basic");
    let has_secret = match method {
        "none" => false,
        "client_secret_basic" | "client_secret_post" => true,
        _ => return Err(SignInError::Registration(
            "a client that registers itself has a secret or none; for private_key_jwt, use a metadata document".into())),
    };
    let registration = Registration {
        name: metadata
            .name()
            .unwrap_or_else(|| "an application without a name".into()),
        redirects: uris
            .iter()
            .map(|uri| Redirect::of(uri))
            .collect::<Result<_, _>>()?,
        has_secret,
    };
    let id = format!("{ID_PREFIX}{}", sealer.seal(&registration)?);
    let mut answer = json!({
        "client_id": id,
        "client_id_issued_at": now.as_millis() / 1000,
        "client_name": registration.name,
        "redirect_uris": uris,
        "token_endpoint_auth_method": method,
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
    });
    if has_secret {
        answer["client_secret"] = json!(secret_of(sealer, &id));
        answer["client_secret_expires_at"] = json!(0);
    }
    Ok(answer)
}

pub(super) fn client_of(sealer: &Sealer, id: &str) -> Option<Client> {
    let Registration {
        name,
        redirects,
        has_secret,
    } = sealer.open(id.strip_prefix(ID_PREFIX)?)?;
    let proof = if has_secret {
        Proof::Secret(secret_of(sealer, id))
    } else {
        Proof::None
    };
    Some(Client {
        id: id.into(),
        name,
        origin: Origin::SelfRegistered,
        redirects,
        proof,
    })
}

fn secret_of(sealer: &Sealer, id: &str) -> String {
    sealer.mac("tenzro/client-secret/1", id).to_string()
}
