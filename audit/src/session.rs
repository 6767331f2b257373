//! A session is one subject's log on one node.

use std::{fmt, str::FromStr};

use parity_scale_codec::{Decode, Encode};
use serde::{Deserialize, Serialize};
use tenzro_primitives::{Did, Digest, DigestError, Tagged, Timestamp};

/// It lives across restarts and key rotations. Only a restore opens another generation: its time, in seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Session {
    pub subject: Did,
    pub node: Did,
    pub generation: u32,
}

/// The short name of a session: the digest of its three parts.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode, Serialize, Deserialize,
)]
pub struct SessionId(Digest);

impl Tagged for Session {
    const TAG: &'static str = "tenzro/session/1";
}

impl Session {
    pub fn id(&self) -> SessionId {
        SessionId(self.chainless_digest())
    }

    /// When its node was restored, or the start of time if it never was.
    pub fn restored_at(&self) -> Timestamp {
        Timestamp::from_millis(u64::from(self.generation) * 1000)
    }
}

impl FromStr for SessionId {
    type Err = DigestError;

    fn from_str(text: &str) -> Result<Self, DigestError> {
        text.parse().map(Self)
    }
}

impl fmt::Display for SessionId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}
