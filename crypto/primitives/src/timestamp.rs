//! Points in time, to the millisecond.

use std::{fmt, str::FromStr, time::Duration};

use parity_scale_codec::{Decode, Encode};
use serde_with::{DeserializeFromStr, SerializeDisplay};

/// Milliseconds since 1970 in UTC. In JSON it is RFC 3339 text.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Encode,
    Decode,
    SerializeDisplay,
    DeserializeFromStr,
)]
pub struct Timestamp(u64);

/// Tells the time to code that must not read it for itself.
pub trait Clock: Send + Sync {
    fn now(&self) -> Timestamp;
}

#[derive(Debug, thiserror::Error)]
pub enum TimestampError {
    #[error("a time needs a date, a clock time and an offset, as in 2026-09-01T00:00:00Z")]
    Malformed,
    #[error("a time is a whole number of milliseconds after 1970")]
    OutOfRange,
}

impl Timestamp {
    /// 9999-01-01. Later times have no four-digit year in every zone, so the chain refuses them.
    pub const MAX: Self = Self(253_370_764_800_000);

    pub const fn from_millis(milliseconds: u64) -> Self {
        Self(milliseconds)
    }

    pub const fn as_millis(self) -> u64 {
        self.0
    }

    pub fn plus(self, duration: Duration) -> Self {
        let milliseconds = u64::try_from(duration.as_millis()).unwrap_or(u64::MAX);
        self.plus_millis(milliseconds)
    }

    pub fn minus(self, duration: Duration) -> Self {
        Self(
            self.0
                .saturating_sub(u64::try_from(duration.as_millis()).unwrap_or(u64::MAX)),
        )
    }

    pub const fn plus_millis(self, milliseconds: u64) -> Self {
        Self(self.0.saturating_add(milliseconds))
    }

    /// The time from `earlier` to this, or zero if `earlier` is later.
    pub const fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0))
    }

    /// The time between the two, whichever is first.
    pub const fn distance(self, other: Self) -> Duration {
        Duration::from_millis(self.0.abs_diff(other.0))
    }
}

impl From<std::time::SystemTime> for Timestamp {
    fn from(time: std::time::SystemTime) -> Self {
        Self(0).plus(
            time.duration_since(std::time::UNIX_EPOCH)
                .unwrap_or_default(),
        )
    }
}

impl Timestamp {
    /// For a time that a person or a clock gives, which may be finer than a millisecond.
    pub fn floor(text: &str) -> Result<Self, TimestampError> {
        Self::floor_of(text.parse().map_err(|_| TimestampError::Malformed)?)
    }

    fn floor_of(time: jiff::Timestamp) -> Result<Self, TimestampError> {
        u64::try_from(time.as_millisecond())
            .map(Self)
            .map_err(|_| TimestampError::OutOfRange)
    }
}

impl FromStr for Timestamp {
    type Err = TimestampError;

    fn from_str(text: &str) -> Result<Self, TimestampError> {
        let time: jiff::Timestamp = text.parse().map_err(|_| TimestampError::Malformed)?;
        // Rounding would let two different texts pass for one signed time.
        if time.subsec_nanosecond() % 1_000_000 != 0 {
            return Err(TimestampError::OutOfRange);
        }
        Self::floor_of(time)
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match i64::try_from(self.0).map(jiff::Timestamp::from_millisecond) {
            Ok(Ok(time)) => write!(formatter, "{time:.3}"),
            _ => write!(formatter, "{} ms after 1970", self.0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_an_instant_reads_the_same() {
        for text in [
            "2026-09-01T00:00:00.250Z",
            "2026-09-01T02:00:00.25+02:00",
            "2026-09-01 00:00:00.2500000z",
        ] {
            let time: Timestamp = text.parse().unwrap();
            assert_eq!(time.to_string(), "2026-09-01T00:00:00.250Z");
        }
    }

    #[test]
    fn a_time_that_would_need_a_guess_or_rounding_is_refused() {
        for text in [
            "2026-09-01T00:00:00",
            "01/09/2026",
            "2026-09-01T00:00:00.0001Z",
            "1969-01-01T00:00:00Z",
        ] {
            assert!(text.parse::<Timestamp>().is_err(), "{text}");
        }
    }
}
