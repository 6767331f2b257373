//! Which entries of a session one check reads. A scheduled check costs what is new, and goes round the old entries over time.

use std::ops::Range;

use tenzro_store::{Bookmark, Store};

use super::{Break, CertifiedState, Extent, Sequence, check_range};

/// So many old entries are read again even if none is new.
const MIN_OLD: u64 = 16_384;

pub(super) fn check(
    store: &Store,
    state: &CertifiedState<'_>,
    sequence: &Sequence,
    extent: Extent,
) -> Result<(), Break> {
    let session = sequence.session.id();
    let before = store.bookmarks.get(session).unwrap_or_default();
    let first = store.shelves.first_on_disk(session).unwrap_or_default();
    let (ranges, mut after) = match extent {
        Extent::Whole => ([0..0, sequence.seqs.clone()], before),
        Extent::New => plan(before, sequence, first),
    };
    let mut ranges = ranges
        .into_iter()
        .enumerate()
        .filter(|(place, range)| *place == 1 || !range.is_empty());
    let outcome = ranges.try_for_each(|(_, range)| check_range(store, state, sequence, range));
    // The next check has to find a break again, or its alarm would end.
    if let Err(Break { seq: Some(seq), .. }) = outcome {
        after = Bookmark {
            new_from: before.new_from.min(seq),
            ..before
        };
    }
    if after != before {
        _ = store.bookmarks.put(session, after);
    }
    outcome
}

/// The old stretch and the new one, and the bookmark after them. `first_on_disk` keeps the check off the object store.
fn plan(
    bookmark: Bookmark,
    sequence: &Sequence,
    first_on_disk: u64,
) -> ([Range<u64>; 2], Bookmark) {
    let seqs = &sequence.seqs;
    let new = bookmark
        .new_from
        .clamp(seqs.start, seqs.end.max(seqs.start))..seqs.end;
    let oldest = seqs.start.max(first_on_disk);
    let start = Some(bookmark.old_from)
        .filter(|start| (oldest..new.start).contains(start))
        .unwrap_or(oldest);
    let old = start
        ..new
            .start
            .min(start + MIN_OLD.max(new.end.saturating_sub(new.start)));
    // An entry that is not committed yet is checked once more, against the chain.
    let committed = sequence.head.map_or(0, |head| head.size);
    let after = Bookmark {
        new_from: committed.min(seqs.end),
        old_from: old.end,
    };
    ([old, new], after)
}
