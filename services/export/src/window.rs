//! A span of time that records are asked for.

use tenzro_primitives::Timestamp;

/// Both ends belong to it.
#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct Window {
    pub from: Timestamp,
    pub to: Timestamp,
}
