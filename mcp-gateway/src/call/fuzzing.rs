//! The way in for `tools/fuzz/` to the params of a call.

use tenzro_primitives::arguments_digest;

use super::CallRequest;
use crate::{object::Object, offer::Offer, revision::Era};

pub(crate) fn parse(method: &str, era: Era, params: Object) {
    let request =
        Offer::used_by(method).and_then(|offer| CallRequest::parse(offer, era, params).ok());
    if let Some(request) = request {
        let forwarded = request.params.get("arguments").map(AsRef::as_ref);
        assert_eq!(arguments_digest(forwarded), Ok(request.arguments_digest));
    }
}
