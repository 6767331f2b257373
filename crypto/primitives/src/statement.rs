//! Domain separation: whatever is hashed or signed goes behind a tag, and nearly all of it behind
//! the chain's identity too.

use parity_scale_codec::{Decode, Encode};

use crate::Digest;

/// A structure with a domain tag of its own. The tag ends in the format's version.
pub trait Tagged: Encode {
    const TAG: &'static str;

    /// `SHA-256(SCALE(tag, self))`, for the few things that exist before or apart from any chain.
    fn chainless_digest(&self) -> Digest {
        Digest::of(&(Self::TAG, self).encode())
    }
}

/// What tells one chain from every other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub struct ChainIdentity {
    pub chain_id: u32,
    pub genesis_hash: Digest,
}

/// The digest of a tagged value on one chain. Keys sign nothing else, so no signature can be
/// replayed as another kind of message or on another chain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Statement(Digest);

impl ChainIdentity {
    /// `SHA-256(SCALE(tag, chain id, genesis hash, value))`.
    pub fn statement<T: Tagged>(&self, value: &T) -> Statement {
        Statement(Digest::of(&(T::TAG, self, value).encode()))
    }
}

impl Statement {
    pub const fn digest(&self) -> Digest {
        self.0
    }

    pub const fn as_bytes(&self) -> &[u8; 32] {
        self.0.as_bytes()
    }
}
