//! The params of a call, in a form that the upstream can read in only one way.

use axum::http::HeaderMap;
use tenzro_access::Cause;
use tenzro_audit::MAX_NAME_BYTES;
use tenzro_primitives::{Digest, Json, arguments_digest};

use crate::{
    call::{
        envelope_digest,
        stamp::{RECEIPT_KEY, presented_approval},
    },
    protocol::{meta::set_clean_meta, primitive::Primitive, revision::Era},
    wire::{error::ErrorReply, message::check_spelling, object::Object, trace},
};

pub(crate) const MAX_URI_BYTES: usize = 8192;
/// The members that the decision and the entry rest on.
const CHECKED: [&str; 7] = [
    "name",
    "uri",
    "arguments",
    "_meta",
    "task",
    "inputResponses",
    "requestState",
];

pub(super) struct CallRequest {
    pub(super) primitive: Primitive,
    /// The name or the URI, as it is listed.
    pub(super) key: String,
    pub(super) arguments_digest: Digest,
    /// The digest of all else that the caller has the server get, once [`Self::with_trace`] has completed that.
    pub(super) envelope: Option<Digest>,
    pub(super) approval: Option<String>,
    pub(super) wants_receipt: bool,
    pub(super) cause: Cause,
    pub(super) is_task: bool,
    /// It makes this the next round of a call.
    pub(super) state: Option<Json>,
    /// What goes upstream, but for the key. The `arguments` of a resource are only for the decision.
    pub(super) params: Object,
}

impl CallRequest {
    pub(super) fn parse(
        primitive: Primitive,
        era: Era,
        mut params: Object,
    ) -> Result<Self, ErrorReply> {
        check_spelling(&params, &CHECKED)?;
        let is_task =
            params.take("task").is_some() && era == Era::Handshake && primitive == Primitive::Tools;
        let state = params.take("requestState");
        let responses = params
            .take("inputResponses")
            .filter(|_| era == Era::Stateless);
        if responses
            .as_ref()
            .is_some_and(|responses| Object::parse(responses).is_none())
        {
            return Err(ErrorReply::invalid_params(
                "\"inputResponses\" must be an object",
            ));
        }
        let most = if primitive.is_named() {
            MAX_NAME_BYTES - primitive.recorded_as("").len()
        } else {
            MAX_URI_BYTES
        };
        let key = params
            .read::<String>(primitive.key())
            .filter(|key| (1..=most).contains(&key.len()));
        let key = key.ok_or_else(|| {
            ErrorReply::invalid_params(format!(
                "{:?} must be a string of 1 to {most} bytes",
                primitive.key()
            ))
        })?;
        if !primitive.is_named() {
            params.retain(|member, _| member == "_meta");
            params.set("arguments", &Object::default().with("uri", &key));
        }
        let arguments = params.take("arguments");
        if arguments
            .as_ref()
            .is_some_and(|arguments| !arguments.get().starts_with('{'))
        {
            return Err(ErrorReply::invalid_params(
                "\"arguments\" must be an object",
            ));
        }
        let arguments_digest = arguments_digest(arguments.as_ref()).map_err(|error| {
            ErrorReply::invalid_params(format!("\"arguments\" cannot be recorded: {error}"))
        })?;
        params.extend(arguments.map(|arguments| ("arguments".into(), arguments)));
        params.extend(responses.map(|responses| ("inputResponses".into(), responses)));
        let meta = params
            .take("_meta")
            .map_or(Some(Object::default()), |meta| Object::parse(&meta));
        let meta = meta.ok_or_else(|| {
            ErrorReply::invalid_params("\"_meta\" must be an object without a repeated member")
        })?;
        let approval = presented_approval(&meta)?;
        let wants_receipt = meta.read(RECEIPT_KEY) == Some(true);
        let cause = trace::cause(&meta, &HeaderMap::new());
        set_clean_meta(&mut params, meta);
        Ok(Self {
            is_task,
            state,
            primitive,
            key,
            arguments_digest,
            approval,
            wants_receipt,
            params,
            envelope: None,
            cause,
        })
    }

    pub(super) fn with_trace(mut self, trace: &HeaderMap) -> Result<Self, ErrorReply> {
        trace::put_in(&mut self.params, trace);
        let of_headers = trace::cause(&Default::default(), trace);
        self.cause.run = self.cause.run.or(of_headers.run);
        self.cause.parent = self.cause.parent.or(of_headers.parent);
        let mut rest = self.params.clone();
        rest.retain(|member, _| {
            !["name", "uri", "arguments", "inputResponses"].contains(&member.as_str())
        });
        self.envelope = envelope_digest(&rest)?;
        Ok(self)
    }
}
