//! Messages as bytes, and HTTP on both sides. Nothing here knows MCP or A2A.

pub(crate) mod allowance;
pub(crate) mod caller;
pub(crate) mod error;
pub(crate) mod message;
pub(crate) mod object;
pub(crate) mod pool;
pub(crate) mod quiet;
pub(crate) mod quoting;
pub(crate) mod rejection;
pub(crate) mod reply;
pub(crate) mod trace;
pub(crate) mod web;
