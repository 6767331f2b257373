//! The arguments of held calls, for their approvers.

use indexmap::IndexMap;
use tenzro_audit::HOLD_TIME;
use tenzro_primitives::{Digest, Json, Timestamp};

use crate::visitor::Seat;

/// Bytes and calls, of all agents and of one.
const MAX_KEPT: (usize, usize) = (64 << 20, 4096);

const MAX_KEPT_OF_ONE: (usize, usize) = (16 << 20, 256);

/// The arguments of held calls, oldest first. They never reach the disk.
#[derive(Default)]
pub(crate) struct KeptArguments(IndexMap<Digest, Kept>);

struct Kept {
    seat: Seat,
    time: Timestamp,
    arguments: Json,
}

impl KeptArguments {
    pub(crate) fn get(&self, reference: Digest) -> Option<Json> {
        self.0.get(&reference).map(|kept| kept.arguments.clone())
    }

    pub(crate) fn take(&mut self, reference: Digest) -> Option<Json> {
        self.0.shift_remove(&reference).map(|kept| kept.arguments)
    }

    /// A seat that floods loses its own first.
    pub(crate) fn keep(
        &mut self,
        seat: Seat,
        reference: Digest,
        arguments: Option<&Json>,
        time: Timestamp,
    ) {
        let none = || Json::from_string("{}".into()).unwrap_or_default();
        self.0.retain(|_, kept| time.since(kept.time) < HOLD_TIME);
        self.0.insert(
            reference,
            Kept {
                seat,
                time,
                arguments: arguments.map_or_else(none, Json::clone),
            },
        );
        self.trim(MAX_KEPT_OF_ONE, |kept| kept.seat == seat);
        self.trim(MAX_KEPT, |_| true);
    }

    fn trim(&mut self, (max_bytes, max_calls): (usize, usize), counts: impl Fn(&Kept) -> bool) {
        let sizes = self
            .0
            .values()
            .filter(|kept| counts(kept))
            .map(|kept| kept.arguments.get().len());
        let (mut bytes, mut calls) =
            sizes.fold((0, 0), |(bytes, calls), size| (bytes + size, calls + 1));
        self.0.retain(|_, kept| {
            let goes = counts(kept) && (bytes > max_bytes || calls > max_calls);
            if goes {
                (bytes, calls) = (bytes - kept.arguments.get().len(), calls - 1);
            }
            !goes
        });
    }
}
