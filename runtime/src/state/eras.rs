//! The rules for recording, with all that they have been. An entry is judged by those of its height.

use parity_scale_codec::{Decode, Encode};
use serde::{Deserialize, Serialize};
use tenzro_primitives::{Height, IdentityLevel, Scheme, Timestamp};

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Eras {
    pub(crate) genesis: Era,
    /// Oldest first.
    pub(crate) later: Vec<Era>,
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Era {
    /// The block that began it.
    pub from: Height,
    pub time: Timestamp,
    /// The genesis has none.
    #[serde(deserialize_with = "Option::deserialize")]
    pub decision: Option<u32>,
    pub scheme: Scheme,
    /// The identities that may record.
    pub levels: Vec<IdentityLevel>,
}

impl Eras {
    /// The rules while `height` is a node's latest block.
    pub fn at(&self, height: Height) -> &Era {
        self.later
            .iter()
            .rfind(|era| era.from <= height)
            .unwrap_or(&self.genesis)
    }

    pub fn decisions(&self) -> impl Iterator<Item = u32> {
        [&self.genesis]
            .into_iter()
            .chain(&self.later)
            .filter_map(|era| era.decision)
    }

    pub(crate) fn last_that(&self, holds: impl Fn(&Era) -> bool) -> &Era {
        self.later
            .iter()
            .rfind(|era| holds(era))
            .unwrap_or(&self.genesis)
    }
}

impl Era {
    pub fn admits(&self, level: IdentityLevel) -> bool {
        self.levels.contains(&level)
    }
}
