//! An A2A agent behind the gateway, its card, and the words of A2A.

pub(crate) mod card;
mod discovery;
pub(crate) mod peer;
pub(crate) mod protocol;
