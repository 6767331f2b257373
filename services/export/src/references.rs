//! Turns the reference that a call has returned into an item of evidence.

use std::time::Duration;

use serde::Deserialize;
use serde_json::value::{RawValue, to_raw_value};
use tenzro_access::{Access, PersonId, Seat, Sender};
use tenzro_audit::{AuditItem, EntryReference, SignedEntry};
use tenzro_runtime::{check::Item, state::State};

use crate::{ExportError, audit_item};

const COMMIT_PATIENCE: Duration = Duration::from_secs(30);
/// No other item is this short and has these members.
const MAX_REFERENCE_BYTES: usize = 512;

#[derive(Deserialize)]
#[serde(untagged)]
enum Reference {
    Bare(EntryReference),
    Keyed { audit: EntryReference },
}

/// Any other item comes back as it is.
pub(crate) async fn resolve(
    access: &Access,
    sender: Sender,
    item: Box<RawValue>,
) -> Result<Box<RawValue>, ExportError> {
    let short = Some(item.get()).filter(|text| text.len() <= MAX_REFERENCE_BYTES);
    let Some(Reference::Bare(reference) | Reference::Keyed { audit: reference }) =
        short.and_then(|text| serde_json::from_str(text).ok())
    else {
        return Ok(item);
    };
    let EntryReference { session, seq, hash } = reference;
    let store = &access.setup.records;
    let signed = store
        .log
        .entry(session, seq)?
        .filter(|signed| signed.hash == hash);
    let entry =
        match signed
            .map(|signed| store.contents.open(signed))
            .transpose()?
        {
            Some(signed) if may_read(access, sender, &signed)? => signed,
            _ => return Err(ExportError::BadQuestion(
                "this node has no such entry that you may read; send the token that made the call"
                    .into(),
            )),
        };
    if audit_item(store, session, seq)?.is_none() {
        // If that fails, the answer says that the entry is not committed.
        _ = tokio::time::timeout(COMMIT_PATIENCE, access.setup.recorder.commit_now()).await;
    }
    let inclusion = audit_item(store, session, seq)?.and_then(|item| item.inclusion);
    to_raw_value(&Item::Audit(Box::new(AuditItem { entry, inclusion })))
        .map_err(|error| ExportError::BadQuestion(error.to_string()))
}

/// A pack shows the hashes of entries that it withholds, so knowing a hash is not enough.
fn may_read(access: &Access, sender: Sender, signed: &SignedEntry) -> Result<bool, ExportError> {
    let subject = signed.entry.session.subject;
    let seat = Seat::of(subject, signed.person().as_ref().map(PersonId::of));
    let is_erased = signed.hides(tenzro_audit::Part::Person);
    let root = access.setup.store.latest_state().owner(subject)?.tenant;
    let is_theirs = |reader| reader == root || (reader == seat.did() && !is_erased);
    Ok(access.tenancy.has_open_records()
        || matches!(sender, Sender::Known(reader) if is_theirs(reader)))
}
