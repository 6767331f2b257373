//! The way in for `tools/fuzz/` to the params of a call.

use tenzro_primitives::arguments_digest;

use super::CallRequest;
use crate::{
    protocol::{primitive::Primitive, revision::Era},
    wire::object::Object,
};

pub(crate) fn parse(method: &str, era: Era, params: Object) {
    let request = Primitive::used_by(method)
        .and_then(|primitive| CallRequest::parse(primitive, era, params).ok());
    if let Some(request) = request {
        let forwarded = request.params.get("arguments");
        assert_eq!(arguments_digest(forwarded), Ok(request.arguments_digest));
    }
}
