//! The node's time. It never goes back, and it does not follow a jump of the system's clock.
//!
//! Entries cannot go back in time, so one written during a jump forward would pin its session in
//! the future. The node therefore counts on from the last reading that it trusted, until the
//! system's clock returns, a block of the chain agrees with it, or the node is restarted.

use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use rustix::time::{ClockId, clock_gettime};
use tenzro_primitives::{Clock, Timestamp};
use tenzro_runtime::Header;
use tokio::sync::watch;

/// A smaller step is a correction, and is followed.
const TOLERANCE: Duration = Duration::from_secs(10);
/// It goes on counting while the machine sleeps.
#[cfg(target_os = "linux")]
const UPTIME: ClockId = ClockId::Boottime;
#[cfg(not(target_os = "linux"))]
const UPTIME: ClockId = ClockId::Monotonic;

pub struct SteadyClock {
    tip: watch::Receiver<Header>,
    reckoning: Mutex<Reckoning>,
}

struct Reckoning {
    trusted: Reading,
    latest: Timestamp,
    is_astray: bool,
}

#[derive(Clone, Copy)]
struct Reading {
    wall: Timestamp,
    uptime: Duration,
}

impl SteadyClock {
    /// `floor` is the latest time that the node has used before.
    pub fn new(floor: Timestamp, tip: watch::Receiver<Header>) -> Self {
        let trusted = Reading::take();
        if floor.since(trusted.wall) > TOLERANCE {
            tracing::warn!(system = %trusted.wall, node = %floor, "the node has used a later time than the system's, so its own stands still until then");
        }
        Self {
            tip,
            reckoning: Mutex::new(Reckoning {
                trusted,
                latest: floor,
                is_astray: false,
            }),
        }
    }
}

impl Clock for SteadyClock {
    fn now(&self) -> Timestamp {
        let block_time = self.tip.borrow().time;
        self.reckoning.lock().advance(Reading::take(), block_time)
    }
}

impl Reading {
    fn take() -> Self {
        Self {
            wall: SystemTime::now().into(),
            uptime: clock_gettime(UPTIME).try_into().unwrap_or_default(),
        }
    }
}

impl Reckoning {
    fn advance(&mut self, reading: Reading, block_time: Timestamp) -> Timestamp {
        let counted = self
            .trusted
            .wall
            .plus(reading.uptime.saturating_sub(self.trusted.uptime));
        let is_confirmed = block_time > counted && reading.wall.distance(block_time) <= TOLERANCE;
        let is_astray = reading.wall.distance(counted) > TOLERANCE && !is_confirmed;
        if is_astray && !self.is_astray {
            tracing::warn!(system = %reading.wall, node = %counted, "the system's clock has jumped, and the node keeps its own time; restart the node if the system is right");
        }
        if !is_astray {
            self.trusted = reading;
        }
        self.is_astray = is_astray;
        self.latest = self
            .latest
            .max(if is_astray { counted } else { reading.wall });
        self.latest
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seconds(count: u64) -> Timestamp {
        Timestamp::from_millis(count * 1000)
    }

    /// The node's times for readings of (wall clock, uptime, block time), from a start at 1000.
    fn times<const N: usize>(floor: u64, readings: [(u64, u64, u64); N]) -> [u64; N] {
        let reading = |wall, uptime| Reading {
            wall: seconds(wall),
            uptime: Duration::from_secs(uptime),
        };
        let mut reckoning = Reckoning {
            trusted: reading(1000, 0),
            latest: seconds(floor),
            is_astray: false,
        };
        readings.map(|(wall, uptime, block)| {
            reckoning
                .advance(reading(wall, uptime), seconds(block))
                .as_millis()
                / 1000
        })
    }

    #[test]
    fn a_jump_either_way_is_not_followed() {
        assert_eq!(
            times(
                0,
                [
                    (9000, 1, 1000),
                    (1002, 2, 1000),
                    (5, 3, 1000),
                    (1004, 4, 1000)
                ]
            ),
            [1001, 1002, 1003, 1004]
        );
    }

    #[test]
    fn a_jump_that_the_chain_confirms_is_followed() {
        assert_eq!(times(0, [(9000, 1, 1000), (9001, 2, 9000)]), [1001, 9001]);
    }

    #[test]
    fn time_stands_still_until_a_slow_clock_reaches_what_was_used_before() {
        assert_eq!(
            times(1005, [(1001, 1, 0), (1006, 6, 0), (1004, 7, 0)]),
            [1005, 1006, 1006]
        );
    }
}
