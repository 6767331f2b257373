//! What every surface does around a call that runs: its bounds, its entry, and telling the caller of that.

use axum::http::StatusCode;
use serde::Serialize;
use tenzro_access::{AccessError, Caller};
use tenzro_audit::{Completion, Ending, MAX_APPROVAL_BYTES, MAX_CALL_TIME, SignedEntry};
use tenzro_primitives::Digest;
use tenzro_recorder::OpenCall;

use crate::{
    Gateway,
    in_flight::Place,
    message::RpcError,
    object::{Object, raw},
};

pub(crate) const OWN_PREFIX: &str = "tenzro/";
pub(crate) const RECEIPT_KEY: &str = "tenzro/receipt";
pub(crate) const APPROVAL_KEY: &str = "tenzro/approval";
const ENTRY_KEY: &str = "tenzro/entry";
const RECORDING_KEY: &str = "tenzro/recording";

/// Tells the caller where its entry is, or that there is none.
#[derive(Clone, Serialize)]
pub(crate) struct Stamp(Object);

impl Gateway {
    /// The error says how the call was cut short.
    pub(crate) async fn bounded<T>(
        &self,
        caller: &Caller,
        place: &Place,
        call: impl Future<Output = T>,
    ) -> Result<T, (Completion, String)> {
        tokio::select! {
            biased;
            () = place.cancelled.cancelled() => Err((Completion::Cancelled, "The call was cancelled".into())),
            cause = self.setup.access.halted(caller) => Err((Completion::Cancelled, format!("The call was cancelled, since {cause}"))),
            outcome = call => Ok(outcome),
            () = self.stopping.cancelled() => Err((Completion::Interrupted, "The node is stopping".into())),
            () = tokio::time::sleep(MAX_CALL_TIME) => Err((Completion::Interrupted, "No result came within an hour".into())),
        }
    }

    pub(crate) async fn finish(
        &self,
        open: OpenCall,
        ending: Ending,
    ) -> Result<Option<SignedEntry>, RpcError> {
        let entry = self.setup.recorder.finish(open, ending).await;
        entry
            .map_err(AccessError::from)
            .map_err(unrecorded("may have run, and its result is withheld"))
    }
}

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
                .map(|entry| (RECEIPT_KEY.into(), raw(&entry))),
        );
        stamp.extend(reference.map(|reference| (APPROVAL_KEY.into(), raw(&reference))));
        Self(stamp)
    }

    /// JSON-RPC gives an error no `_meta`, so one gets it only on request.
    pub(crate) fn on_error(&self, error: RpcError) -> RpcError {
        match Object::parse(&error.object).unwrap_or_default() {
            object if self.0.contains_key(RECEIPT_KEY) || object.contains_key("_meta") => {
                RpcError {
                    object: raw(&self.put_in(object, "_meta")),
                    ..error
                }
            }
            _ => error,
        }
    }

    /// An upstream cannot speak in the node's name.
    pub(crate) fn put_in(&self, mut payload: Object, member: &str) -> Object {
        let mut meta: Object = payload.read(member).unwrap_or_default();
        meta.retain(|key, _| !key.starts_with(OWN_PREFIX));
        meta.extend(self.0.clone());
        payload.set(member, &meta);
        payload
    }
}

/// A string is kept as its content, and anything else as its JSON text.
pub(crate) fn presented_approval(holder: &Object) -> Result<Option<String>, RpcError> {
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
        return Err(RpcError::invalid_params(format!(
            "an approval has at most {MAX_APPROVAL_BYTES} bytes"
        )));
    }
    Ok(approval)
}

pub(crate) fn unrecorded(fate: &'static str) -> impl Fn(AccessError) -> RpcError {
    move |error| {
        if matches!(error, AccessError::DiskShareUsed) {
            return RpcError::new(
                StatusCode::SERVICE_UNAVAILABLE,
                -32005,
                format!("{error}; the call {fate}"),
            );
        }
        tracing::warn!(%error, "a call cannot be recorded");
        metrics::counter!("tenzro_calls_failed_to_record_total").increment(1);
        RpcError::new(
            StatusCode::SERVICE_UNAVAILABLE,
            -32000,
            format!("the node cannot record, so the call {fate}; tell its operator"),
        )
    }
}
