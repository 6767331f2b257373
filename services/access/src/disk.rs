//! Each sender's share of the disk, so that no flood of entries can fill it.
//!
//! A sender may write an eighth of the free space in a day. The share shrinks with the space, so the
//! sender that floods runs out long before the disk does, and the others go on.

use std::{collections::HashMap, path::Path, time::Duration};

use tenzro_primitives::{Did, Timestamp};

use crate::AccessError;

/// What an entry takes, with its index and its part of a commit.
const ENTRY_BYTES: u64 = 1024;
const SHARES: u64 = 8;
/// Every sender has this much, however full the disk is.
const LEAST_SHARE_BYTES: u64 = 1 << 20;
/// For the database's compactions and the chain. On a small disk it is a twentieth.
const RESERVE_BYTES: u64 = 512 << 20;
const DAY: Duration = Duration::from_secs(24 * 3600);
const MEASURE_EVERY: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct DiskShares {
    share_bytes: u64,
    measured: Option<Timestamp>,
    /// Those who come without credentials have one between them.
    written: HashMap<Option<Did>, Written>,
}

/// It fades, to about a third in a day.
struct Written {
    bytes: f64,
    time: Timestamp,
}

impl DiskShares {
    /// Counts an entry that the sender is about to cause. `text_bytes` is the free text in it.
    pub(crate) fn count_entry(
        &mut self,
        database: &Path,
        sender: Option<Did>,
        text_bytes: usize,
        now: Timestamp,
    ) -> Result<(), AccessError> {
        if self
            .measured
            .is_none_or(|measured| now.since(measured) >= MEASURE_EVERY)
        {
            self.share_bytes = share_of(database);
            self.measured = Some(now);
        }
        self.take(sender, ENTRY_BYTES + text_bytes as u64, now)
    }

    pub(crate) fn overdraw(&mut self, sender: Option<Did>, bytes: usize) {
        self.written
            .entry(sender)
            .and_modify(|written| written.bytes += bytes as f64);
    }

    fn take(&mut self, sender: Option<Did>, bytes: u64, now: Timestamp) -> Result<(), AccessError> {
        let written = self.written.entry(sender).or_insert(Written {
            bytes: 0.0,
            time: now,
        });
        let days = now.since(written.time).div_duration_f64(DAY);
        let total = written.bytes * (-days).exp() + bytes as f64;
        if total > self.share_bytes as f64 {
            metrics::counter!("tenzro_requests_shed_total", "limit" => "disk").increment(1);
            return Err(AccessError::DiskShareUsed);
        }
        *written = Written {
            bytes: total,
            time: now,
        };
        Ok(())
    }
}

/// A disk that cannot be measured sets no limit. If it has failed, the write says so.
fn share_of(database: &Path) -> u64 {
    rustix::fs::statvfs(database).map_or(u64::MAX, |disk| {
        let reserve = RESERVE_BYTES.min(disk.f_blocks * disk.f_frsize / 20);
        let spare = (disk.f_bavail * disk.f_frsize).saturating_sub(reserve);
        LEAST_SHARE_BYTES.max(spare / SHARES)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_used_share_comes_back_with_time() {
        let mut disk = DiskShares {
            share_bytes: 1000,
            ..DiskShares::default()
        };
        let start = Timestamp::from_millis(1);
        assert!(disk.take(None, 1000, start).is_ok());
        assert!(disk.take(None, 1, start).is_err());
        assert!(disk.take(None, 700, start.plus(DAY)).is_err());
        assert!(disk.take(None, 600, start.plus(DAY)).is_ok());
    }
}
