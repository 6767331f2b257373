//! The methods about the people who sign in.

use serde::{Deserialize, Serialize};
use tenzro_audit::Person;
use tenzro_primitives::Timestamp;

/// Gives up to [`Self::LIMIT`], those who were seen last first.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GetPeople {
    /// A part of an address or a subject.
    pub search: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct KnownPeople {
    pub people: Vec<KnownPerson>,
    /// Of all who fit.
    pub count: usize,
}

#[derive(Serialize, Deserialize)]
pub struct KnownPerson {
    pub person: Person,
    pub email: Option<String>,
    pub groups: Vec<String>,
    /// When their provider last vouched for them.
    pub seen_at: Timestamp,
    pub stopped: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SetPersonStopped {
    /// An e-mail address or a subject.
    pub person: String,
    pub stopped: bool,
}

/// Gives what stands for each in the caller's own Terms.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HideAddresses {
    pub addresses: Vec<String>,
}

impl GetPeople {
    pub const LIMIT: usize = 1000;
}

impl HideAddresses {
    pub const LIMIT: usize = 1024;
}
