//! The servers and A2A agents behind the gateway, and the connections to them.
//!
//! Over stdio, and in an HTTP session, nothing says which call a log message or a request is for. So
//! each agent, and each person who acts as one, gets a lane of its own: a process, or a session. The lane that the node opens at the
//! start has no owner, and from such a lane only what is known to belong to a call reaches an agent.

mod account;
pub(crate) mod agent;
mod connection;
mod conversation;
mod host;
mod http;
mod inbox;
mod inventory;
mod lane;
mod lanes;
mod listing;
mod request;
mod server;
mod site;
mod stdio;
mod switchboard;
mod table;
mod watching;

pub(crate) use account::Account;
pub(crate) use conversation::Conversation;
pub(crate) use host::{Audience, Host};
pub(crate) use lane::Lane;
pub(crate) use listing::Listing;
pub(crate) use server::Upstream;
pub use site::UpstreamStatus;
pub use table::Upstreams;
pub(crate) use table::{NO_SUCH_SERVER, current_definition};
pub(crate) use watching::Watch;
