//! The digest of a stream: that of the JSON array of its events' data. It takes no memory unless the Terms have it kept.

use sha2::{Digest as _, Sha256};
use tenzro_access::MAX_KEPT_BYTES;
use tenzro_primitives::{Canonical, Digest, Json};

#[derive(Default)]
pub(super) struct Transcript {
    hasher: Sha256,
    has_events: bool,
    kept: Option<String>,
}

impl Transcript {
    pub(super) fn keep(&mut self) {
        self.kept.get_or_insert_default();
    }

    pub(super) fn push(&mut self, data: &Canonical) {
        let separator = if std::mem::replace(&mut self.has_events, true) {
            ","
        } else {
            "["
        };
        self.hasher.update(separator);
        self.hasher.update(data.text());
        // Once it is too large to keep, the rest does not matter.
        if let Some(kept) = self
            .kept
            .as_mut()
            .filter(|kept| kept.len() <= MAX_KEPT_BYTES)
        {
            kept.extend([separator, data.text()]);
        }
    }

    pub(super) fn digest(&self) -> Option<Digest> {
        self.has_events
            .then(|| Digest::from_bytes(self.hasher.clone().chain_update("]").finalize().into()))
    }

    pub(super) fn kept(&self) -> Option<Canonical> {
        Canonical::whole(&Json::from_string(format!("{}]", self.kept.as_ref()?)).ok()?).ok()
    }
}

/// Text that is no JSON, or that has no canonical form, counts as a string. The object is there if it is one.
pub(super) fn read(text: &str) -> (Option<Canonical>, crate::wire::object::Object) {
    let json = Json::from_string(text.into()).ok();
    let canonical = json
        .as_ref()
        .and_then(|json| Canonical::whole(json).ok())
        .or_else(|| Canonical::whole(&Json::of(text)).ok());
    (
        canonical,
        json.as_ref()
            .and_then(crate::wire::object::Object::parse)
            .unwrap_or_default(),
    )
}
