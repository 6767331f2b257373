//! A request to a server, whatever the transport.

use std::sync::Arc;

use axum::http::HeaderMap;

use crate::{
    protocol::{backchannel::Backchannel, revision::Era},
    wire::object::Object,
};

pub(super) struct Request<'a> {
    pub(super) method: &'a str,
    pub(super) params: Object,
    /// For a stateless server: what goes into `_meta`, beside what `params` has there.
    pub(super) meta: Object,
    pub(super) headers: HeaderMap,
    /// It gets what the server sends on this request's own stream.
    pub(super) backchannel: Option<Arc<Backchannel>>,
}

/// A request on its way out.
pub(super) struct Outgoing<'a> {
    pub(super) id: u64,
    pub(super) era: Era,
    pub(super) request: &'a Request<'a>,
    pub(super) text: String,
}

impl<'a> Request<'a> {
    pub(super) fn new(method: &'a str, params: Object) -> Self {
        Self {
            method,
            params,
            meta: Object::default(),
            headers: HeaderMap::new(),
            backchannel: None,
        }
    }
}
