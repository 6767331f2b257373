//! The records of a signed package.

use std::{collections::HashSet, ops::Range};

use tenzro_audit::{ChainRecord, Session, SessionId};
use tenzro_evidence::MAX_PACKAGE_RECORDS;
use tenzro_primitives::{Did, Timestamp};
use tenzro_store::{Store, StoreError};

use crate::{
    ExportError, Log, gaps_under,
    integrity::{CertifiedState, Sequence, check_range, sequences},
    window::Window,
};

pub struct Records {
    /// By time. One that cannot be read is left out.
    pub records: Vec<ChainRecord>,
    /// Whether these, and the record on either side of them, hold against their signatures and the chain.
    pub chain_intact: bool,
    /// Why the window may have had more.
    pub gaps: Vec<String>,
}

/// Those of the tenant's agents; or of one session, which may also be the tenant's admin log.
pub fn records(
    store: &Store,
    node: Did,
    tenant: Did,
    window: Window,
    only: Option<SessionId>,
) -> Result<Records, ExportError> {
    let logs = &[Log::Agents(tenant), Log::Of(tenant)][..if only.is_some() { 2 } else { 1 }];
    let certified = || CertifiedState::new(store, store.tip().height);
    let listed = certified().and_then(|state| sequences(store, &state, node, logs));
    let is_listed_truly = listed.is_ok();
    let (mut found, _) = listed.or_else(|_| sequences(store, &store.latest_state(), node, logs))?;
    if let Some(only) = only {
        found.retain(|sequence| sequence.session.id() == only);
        found.first().ok_or(ExportError::UnknownSequence)?;
    }
    let spans: Vec<_> = found
        .iter()
        .map(|sequence| (sequence, span(store, sequence, window)))
        .collect();
    let count = spans.iter().map(|(_, range)| range.end - range.start).sum();
    if count > MAX_PACKAGE_RECORDS {
        return Err(ExportError::TooManyRecords {
            count,
            split: split(store, tenant, &found, window)?,
        });
    }
    let mut records = Vec::new();
    for (sequence, range) in &spans {
        read(store, sequence, range.clone(), &mut records)?;
    }
    records.sort_by_key(|(time, _)| *time);
    let holds = |state| {
        spans.iter().all(|(sequence, range)| {
            let may_lack_lost = sequence.lost > 0
                && range.end == sequence.seqs.end
                && window.from <= sequence.last_time;
            !may_lack_lost && check_range(store, &state, sequence, sequence.around(range)).is_ok()
        })
    };
    let subject = only
        .and(found.first())
        .map(|sequence| sequence.session.subject);
    let mut gaps = gaps_under(store, tenant, subject, window)?;
    if let Some((only, subject)) = only.zip(subject) {
        let others = store
            .lineage
            .sessions_here(subject, node)?
            .into_iter()
            .filter(|session| session.id() != only);
        let reaches_in = |session: &Session| {
            Ok::<_, StoreError>(
                store
                    .log
                    .last_entry(session.id())?
                    .is_some_and(|last| window.from <= last.entry.time)
                    && session.restored_at() <= window.to,
            )
        };
        for session in others {
            gaps.extend(reaches_in(&session)?.then(|| {
                format!(
                    "the agent also has the session {} in this period",
                    session.id()
                )
            }));
        }
    }
    Ok(Records {
        gaps,
        records: records.into_iter().map(|(_, record)| record).collect(),
        chain_intact: is_listed_truly && certified().is_ok_and(holds),
    })
}

/// Time never goes back in a session. Where an entry is missing, the next one that is there stands in for it, so that a
/// gap at the window's edge is beside the span, and gets checked.
fn span(store: &Store, sequence: &Sequence, window: Window) -> Range<u64> {
    let time_of = |seq| {
        Some(
            store
                .log
                .entries(sequence.session.id(), seq)
                .ok()?
                .find_map(Result::ok)?
                .entry
                .time,
        )
    };
    let first_not = |mut low: u64, is_before: &dyn Fn(Timestamp) -> bool| {
        let mut high = sequence.seqs.end;
        while low < high {
            let middle = low.midpoint(high);
            (low, high) = if time_of(middle).is_some_and(is_before) {
                (middle + 1, high)
            } else {
                (low, middle)
            };
        }
        low
    };
    let first = first_not(sequence.seqs.start, &|time| time < window.from);
    first..first_not(first, &|time| time <= window.to)
}

/// The entry's hash is worked out anew and the chain hashes are as stored, so an edit to either shows in the package.
fn read(
    store: &Store,
    sequence: &Sequence,
    range: Range<u64>,
    records: &mut Vec<(Timestamp, ChainRecord)>,
) -> Result<(), StoreError> {
    let session = sequence.session.id();
    let mut time = Timestamp::default();
    let link = |seq| store.log.chain_hash(session, seq).ok().flatten();
    for seq in range {
        let entry = match store.log.entry(session, seq) {
            Ok(Some(signed)) => signed.entry,
            Ok(None) | Err(StoreError::Damaged(_)) => continue,
            Err(error) => return Err(error),
        };
        let record = ChainRecord::of(
            &entry,
            entry.statement(&store.chain()).digest(),
            &sequence.owner,
            seq.checked_sub(1).and_then(link),
        );
        // An edited time must not move a record out of its session's order.
        time = time.max(entry.time);
        records.push((
            time,
            ChainRecord {
                chain_hash: link(seq).map(|hash| hash.to_string()).unwrap_or_default(),
                ..record
            },
        ));
    }
    Ok(())
}

/// The longest first part that fits, and the rest. There is none if one millisecond has too many.
fn split(
    store: &Store,
    tenant: Did,
    sequences: &[Sequence],
    window: Window,
) -> Result<Option<[Window; 2]>, StoreError> {
    let sessions: HashSet<_> = sequences
        .iter()
        .map(|sequence| sequence.session.id())
        .collect();
    let mut times = store
        .timeline
        .forwards(tenant, window.from)?
        .flatten()
        .filter(|place| sessions.contains(&place.session))
        .map(|place| place.time);
    let first = times.next();
    let surplus = times
        .nth(MAX_PACKAGE_RECORDS as usize - 1)
        .filter(|time| Some(*time) > first);
    Ok(surplus.map(|from| {
        [
            Window {
                to: Timestamp::from_millis(from.as_millis() - 1),
                ..window
            },
            Window { from, ..window },
        ]
    }))
}
