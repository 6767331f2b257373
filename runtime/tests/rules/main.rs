//! The chain's rules, against the forge. No node runs.

#![allow(clippy::unwrap_used, clippy::panic, reason = "these are tests")]

mod commits;
mod escrows;
mod fellowship;
mod governance;
mod rotation;
