//! The words of MCP that both sides share: the one towards agents, and the one towards servers.

pub(crate) mod backchannel;
pub(crate) mod capabilities;
pub(crate) mod meta;
pub(crate) mod output_schema;
pub(crate) mod param_headers;
pub(crate) mod primitive;
pub(crate) mod revision;
pub(crate) mod visit;
