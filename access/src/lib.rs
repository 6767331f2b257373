//! Who is calling, and whether they may. Every surface asks here.

mod decision;
mod readers;
mod token;

pub use decision::{Call, Decision, Mandate};
pub use readers::{ReadPass, ReadRefusal, Readers};
pub use token::{Caller, IssuedToken, SignedTokenRequest, TokenError, TokenRequest, Tokens};
