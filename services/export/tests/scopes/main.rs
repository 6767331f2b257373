//! Packs of a period or a root, against the forge. No node runs.

#![allow(clippy::unwrap_used, clippy::panic, reason = "these are tests")]

mod scopes;
