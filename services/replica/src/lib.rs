//! A node's copy in an object store: everything in its data directory, encrypted, and at most a moment old.
//!
//! A **base** is the directory as of one moment, and the **journal** has each write since. Every start of the node takes the
//! next **term** by a conditional write. A process counts a write as stored only if no later term exists once it is stored,
//! so two copies of a node cannot both go on. `docs/reference/formats.md` lists the objects.

mod bucket;
mod error;
mod files;
mod layout;
mod location;
mod replica;
mod restoration;
mod shelves;
mod shipper;
mod terms;

pub use bucket::Bucket;
pub use error::ReplicaError;
pub use layout::Holder;
pub use location::Location;
pub use replica::{Listing, Replica, Setup, Status};
pub use restoration::Restoration;
pub use shelves::archive_of;
pub use terms::forget_term;
