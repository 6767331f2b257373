//! The params of a call, in a form that the upstream can read in only one way.

use tenzro_audit::{MAX_APPROVAL_BYTES, MAX_NAME_BYTES};
use tenzro_primitives::{Digest, arguments_digest};

use crate::{message::RpcError, object::Object, offer::Offer};

pub(super) const OWN_PREFIX: &str = "tenzro/";
pub(crate) const MAX_URI_BYTES: usize = 8192;
pub(crate) const RECEIPT_KEY: &str = "tenzro/receipt";
pub(crate) const APPROVAL_KEY: &str = "tenzro/approval";
/// The members that the decision and the entry rest on.
const CHECKED: [&str; 4] = ["name", "uri", "arguments", "_meta"];
/// These carry input, or lead to a result, that the entry would not cover.
const NOT_RELAYED: [&str; 3] = ["task", "inputResponses", "requestState"];

pub(super) struct CallRequest {
    pub(super) offer: Offer,
    /// The name or the URI, as it is listed.
    pub(super) key: String,
    pub(super) arguments_digest: Digest,
    pub(super) approval: Option<String>,
    pub(super) wants_receipt: bool,
    /// What goes upstream, but for the key. The `arguments` of a resource are only for the decision.
    pub(super) params: Object,
}

impl CallRequest {
    pub(super) fn parse(offer: Offer, mut params: Object) -> Result<Self, RpcError> {
        params.keys().try_for_each(|member| check_member(member))?;
        let most = if offer.is_named() {
            MAX_NAME_BYTES - offer.recorded_as("").len()
        } else {
            MAX_URI_BYTES
        };
        let key = params
            .read::<String>(offer.key())
            .filter(|key| (1..=most).contains(&key.len()));
        let key = key.ok_or_else(|| {
            RpcError::invalid_params(format!(
                "{:?} must be a string of 1 to {most} bytes",
                offer.key()
            ))
        })?;
        if !offer.is_named() {
            params.retain(|member, _| member == "_meta");
            params.set("arguments", &Object::default().with("uri", &key));
        }
        let arguments = params.take("arguments");
        if arguments
            .as_ref()
            .is_some_and(|arguments| !arguments.get().starts_with('{'))
        {
            return Err(RpcError::invalid_params("\"arguments\" must be an object"));
        }
        let arguments_digest = arguments_digest(arguments.as_deref()).map_err(|error| {
            RpcError::invalid_params(format!("\"arguments\" cannot be recorded: {error}"))
        })?;
        params.extend(arguments.map(|arguments| ("arguments".into(), arguments)));
        let meta = params
            .take("_meta")
            .map_or(Some(Object::default()), |meta| Object::parse(&meta));
        let mut meta = meta.ok_or_else(|| {
            RpcError::invalid_params("\"_meta\" must be an object without a repeated member")
        })?;
        let (approval, wants_receipt) = (approval(&meta)?, meta.read(RECEIPT_KEY) == Some(true));
        // Those of the protocol describe the caller's connection, not the gateway's own.
        meta.retain(|key, _| {
            !key.starts_with(OWN_PREFIX)
                && !key.starts_with("io.modelcontextprotocol/")
                && key != "progressToken"
        });
        if !meta.is_empty() {
            params.set("_meta", &meta);
        }
        Ok(Self {
            offer,
            key,
            arguments_digest,
            approval,
            wants_receipt,
            params,
        })
    }
}

/// Some JSON readers ignore case, and would take `Name` for the tool's name.
fn check_member(member: &str) -> Result<(), RpcError> {
    let folded = member.to_uppercase().to_lowercase();
    let resembles = |known: &&str| known.eq_ignore_ascii_case(&folded);
    if let Some(known) = NOT_RELAYED.into_iter().find(resembles) {
        return Err(RpcError::invalid_params(format!(
            "this node does not relay \"{known}\""
        )));
    }
    match CHECKED.into_iter().find(resembles) {
        Some(known) if known != member => Err(RpcError::invalid_params(format!(
            "a member could be mistaken for \"{known}\""
        ))),
        _ => Ok(()),
    }
}

/// A string is kept as its content, and anything else as its JSON text.
fn approval(meta: &Object) -> Result<Option<String>, RpcError> {
    let presented = meta
        .get(APPROVAL_KEY)
        .map(|value| value.get())
        .filter(|text| *text != "null");
    let approval = presented.map(|text| meta.read(APPROVAL_KEY).unwrap_or_else(|| text.to_owned()));
    if approval
        .as_ref()
        .is_some_and(|approval| approval.len() > MAX_APPROVAL_BYTES)
    {
        return Err(RpcError::invalid_params(format!(
            "an approval has at most {MAX_APPROVAL_BYTES} bytes"
        )));
    }
    Ok(approval)
}
