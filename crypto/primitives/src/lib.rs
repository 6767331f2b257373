//! The values that every other crate speaks in: digests, DIDs, keys, signatures, times and
//! canonical JSON. Nothing here reads a clock, a file or the network.

mod canonical;
mod device;
mod did;
mod digest;
mod ed25519;
mod host;
mod hybrid;
mod json;
mod machine;
mod ml_dsa;
mod passkey;
mod passkey_key;
pub mod sparse;
mod statement;
mod text;
mod timestamp;
mod units;

pub use canonical::{
    Canonical, CanonicalError, MAX_JSON_DEPTH, answer_digest, arguments_digest, canonical_json,
    digest_without, json_digest, result_digest,
};
pub use device::{ClassicalKey, DeviceKey, DeviceSignature};
pub use did::{Did, DidError, DidKind};
pub use digest::{Digest, DigestError};
pub use host::is_this_machine;
pub use hybrid::{KeyError, PublicKey, Scheme, SecretKey, Signature, SignatureError};
pub use json::{Json, JsonText};
pub use machine::{IdentityLevel, MachineKey, MachineSignature};
pub use ml_dsa::holds_in_ml_dsa_44;
pub use passkey::{Assertion, Passkey, RootSignature, RootSignatureError};
pub use passkey_key::PasskeyKey;
pub use statement::{ChainIdentity, Statement, Tagged};
pub use text::printable;
pub use timestamp::{Clock, Timestamp, TimestampError};
pub use units::{Amount, Height};
