//! Signed heads of a transparency log, their cosignatures, and witness policies, as C2SP specifies them.
//!
//! C2SP calls a signed head a checkpoint, which here is the name of another file. `docs/reference/cosignature-format.md` has the bytes.

mod head;
mod key;
mod policy;
mod signer;

pub use head::{HeadError, LogHead, MAX_HEAD_BYTES, SignatureLine, SignedHead, origin_of};
pub use key::{KeyError, KeyKind, NoteKey};
pub use policy::{PolicyError, Quorum, WitnessPolicy};
pub use signer::NoteSigner;
