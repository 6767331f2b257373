//! A node's account of committed entries that it no longer holds.

use std::ops::Range;

use parity_scale_codec::{Decode, Encode};
use serde::{Deserialize, Serialize};
use tenzro_primitives::{Did, Digest};

use crate::{AdminAction, Entry, Event, SessionId};

/// A session's first entries have gone into archives. It has all that it takes to go on from there.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pruning {
    pub session: SessionId,
    /// With those that were pruned earlier.
    pub entries: u64,
    pub last_hash: Digest,
    /// Of the session's tree at that size.
    pub frontier: Vec<Digest>,
    /// The SHA-256 of the file that has the latest of them.
    pub archive: Digest,
    pub by: Did,
}

/// A session's last entries were not in the backup that the node was restored from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Loss {
    pub session: SessionId,
    pub first: u64,
    pub count: u64,
}

/// What an admin entry says is missing, and why.
pub struct Gap {
    pub session: SessionId,
    pub seqs: Range<u64>,
    pub reason: String,
}

impl Entry {
    pub fn admin_action(&self) -> Option<&AdminAction> {
        match &self.event {
            Event::AdminAction(action) => Some(action),
            _ => None,
        }
    }

    pub fn gap(&self) -> Option<Gap> {
        let node = self.session.node;
        let time = self.time;
        match self.admin_action()? {
            AdminAction::Pruned(Pruning {
                session,
                entries,
                archive,
                ..
            }) => Some(Gap {
                session: *session,
                seqs: 0..*entries,
                reason: format!(
                    "{node} says that it archived and pruned the entries before {entries}, last at {time} into a file with the SHA-256 {archive}"
                ),
            }),
            AdminAction::Lost(Loss {
                session,
                first,
                count,
            }) => Some(Gap {
                session: *session,
                seqs: *first..first.saturating_add(*count),
                reason: format!(
                    "{node} says that the entries from {first} on were not in the backup that it was restored from, at {time}"
                ),
            }),
            _ => None,
        }
    }
}
