//! What of `_meta` is passed from one side of the gateway to the other.

use super::revision::CONNECTION_KEYS;
use crate::wire::object::Object;

pub(crate) const OWN_PREFIX: &str = "tenzro/";

/// Takes out of `_meta` what belongs to one connection, or speaks in the node's name.
pub(crate) fn clean_meta(object: &mut Object) {
    set_clean_meta(object, object.object("_meta").unwrap_or_default());
}

/// The same, for one that has been read already.
pub(crate) fn set_clean_meta(object: &mut Object, mut meta: Object) {
    object.remove("_meta");
    meta.retain(|key, _| !key.starts_with(OWN_PREFIX) && !CONNECTION_KEYS.contains(&key.as_str()));
    if !meta.is_empty() {
        object.set_object("_meta", &meta);
    }
}
