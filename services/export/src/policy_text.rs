//! Puts a policy's text together from the parts in a node's admin log.

use tenzro_audit::AdminAction;
use tenzro_evidence::{MAX_RECORD_BYTES, Record};
use tenzro_primitives::{Did, Digest};
use tenzro_store::{Mark, Store, StoreError};

/// Other entries can come between the parts, and this many before the last part are searched.
const MAX_SEARCHED: u64 = 256;

/// `None` if the log no longer has all of the text, or if that is too long for a record.
pub(crate) fn record(
    store: &Store,
    node: Did,
    digest: Digest,
) -> Result<Option<Record>, StoreError> {
    let Some(last) = store.log.marked(Mark::PolicyText(node, digest))? else {
        return Ok(None);
    };
    let mut whole = String::new();
    for signed in store.log.entries(
        last.entry.session.id(),
        last.entry.seq.saturating_sub(MAX_SEARCHED),
    )? {
        let entry = signed?.entry;
        if let Some(AdminAction::PolicyText {
            policy, part, text, ..
        }) = entry.admin_action()
            && *policy == digest
        {
            // A crash may have cut an earlier attempt short.
            if *part == 1 {
                whole.clear();
            }
            whole += text;
        }
        if entry.seq >= last.entry.seq {
            break;
        }
    }
    let record = (Digest::of(whole.as_bytes()) == digest).then_some(Record::Policy(whole));
    // Half, so that it still fits once a tool has reformatted the pack.
    Ok(record.filter(|record| {
        serde_json::to_vec(record).is_ok_and(|text| text.len() <= MAX_RECORD_BYTES / 2)
    }))
}
