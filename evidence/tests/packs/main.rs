//! The verifier, against the forge. No node runs.

#![allow(clippy::unwrap_used, clippy::panic, reason = "these are tests")]

mod forgeries;
mod hidden;
mod mandates;
mod misconduct;
mod pools;
mod vectors;
mod views;
mod witnessed;
