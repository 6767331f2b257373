//! A node's JSON-RPC methods, with a typed client. The feature `server` adds the node's side.

mod authority;
mod client;
mod error;
pub mod methods;
#[cfg(feature = "server")]
pub mod server;

pub use authority::{AuthorityError, request_timestamp};
pub use client::{Client, ClientError, PackStream};
pub use error::RpcError;

/// Takes the params of `tenzro_exportEvidencePack`, and streams a pack of any size.
const PACK_ROUTE: &str = "/v1/evidence/pack";
/// On a streamed pack: how many entries it has, with those that other nodes hold.
const ENTRIES_HEADER: &str = "tenzro-entries";
/// Why the pack that follows is incomplete. It is empty if that is whole.
const INCOMPLETE_HEADER: &str = "tenzro-incomplete";
/// `true` if that pack has entries of format 1, whose digests cannot be hidden.
const FORMAT_1_HEADER: &str = "tenzro-format-1";
/// It names the witnesses whose cosignatures the pack lacks.
const UNWITNESSED_HEADER: &str = "tenzro-unwitnessed";
/// Gives the state after one block, in pages of SCALE.
pub const SNAPSHOT_ROUTE: &str = "/v1/snapshot";
/// Has a member of a pool take over from another that is gone.
pub const CLOSE_OUT_ROUTE: &str = "/v1/pool/close-out";
