//! Tells a caller where its entry is, and reads what a caller says to the node itself.

use serde::Serialize;
use tenzro_audit::{MAX_APPROVAL_BYTES, SignedEntry};
use tenzro_primitives::{Digest, Json};

use crate::{
    protocol::meta::OWN_PREFIX,
    wire::{error::ErrorReply, object::Object},
};

pub(crate) const RECEIPT_KEY: &str = "tenzro/receipt";
pub(crate) const APPROVAL_KEY: &str = "tenzro/approval";
const ENTRY_KEY: &str = "tenzro/entry";
const RECORDING_KEY: &str = "tenzro/recording";

/// Tells the caller where its entry is, or that there is none.
#[derive(Clone, Serialize)]
pub(crate) struct Stamp(Object);

impl Stamp {
    pub(crate) fn new(
        entry: Option<SignedEntry>,
        wants_receipt: bool,
        reference: Option<Digest>,
    ) -> Self {
        let mut stamp = match &entry {
            Some(entry) => Object::default().with(ENTRY_KEY, &entry.reference()),
            None => Object::default().with(RECORDING_KEY, &false),
        };
        stamp.extend(
            entry
                .filter(|_| wants_receipt)
                .map(|entry| (RECEIPT_KEY.into(), Json::of(&entry))),
        );
        stamp.extend(reference.map(|reference| (APPROVAL_KEY.into(), Json::of(&reference))));
        Self(stamp)
    }

    /// JSON-RPC gives an error no `_meta`, so one gets it only on request.
    pub(crate) fn on_error(&self, error: ErrorReply) -> ErrorReply {
        match Object::parse(&error.object).unwrap_or_default() {
            object if self.0.contains_key(RECEIPT_KEY) || object.contains_key("_meta") => {
                ErrorReply {
                    object: Json::of(&self.put_in(object, "_meta")),
                    ..error
                }
            }
            _ => error,
        }
    }

    /// An upstream cannot speak in the node's name.
    pub(crate) fn put_in(&self, mut payload: Object, member: &str) -> Object {
        let mut meta: Object = payload.object(member).unwrap_or_default();
        meta.retain(|key, _| !key.starts_with(OWN_PREFIX));
        meta.extend(self.0.clone());
        payload.set_object(member, &meta);
        payload
    }
}

/// A string is kept as its content, and anything else as its JSON text.
pub(crate) fn presented_approval(holder: &Object) -> Result<Option<String>, ErrorReply> {
    let presented = holder
        .get(APPROVAL_KEY)
        .map(|value| value.get())
        .filter(|text| *text != "null");
    let approval =
        presented.map(|text| holder.read(APPROVAL_KEY).unwrap_or_else(|| text.to_owned()));
    if approval
        .as_ref()
        .is_some_and(|approval| approval.len() > MAX_APPROVAL_BYTES)
    {
        return Err(ErrorReply::invalid_params(format!(
            "an approval has at most {MAX_APPROVAL_BYTES} bytes"
        )));
    }
    Ok(approval)
}
