//! What the readers of JSON and of TOML both give, and both take.

use serde_json::{Map, Value};

pub(super) const PROJECTS: &str = "projects";

/// An entry, and the members that lead to it.
pub(super) type Found = (Vec<String>, Value);

/// What either syntax gives.
pub(super) struct Contents {
    pub(super) whole: Value,
    pub(super) servers: Vec<Found>,
    pub(super) agents: Vec<Found>,
}

/// The members that lead from a file's root to an entry.
pub(super) type Place = [String];

pub(super) enum Edit<'a> {
    /// With the entry as it is now.
    Entry {
        before: &'a Map<String, Value>,
        after: Map<String, Value>,
    },
    /// An entry of another file, as it was typed there.
    Original { text: &'a str, place: &'a Place },
}
