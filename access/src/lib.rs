//! Who is calling, and whether they may. Every surface asks here.

mod decision;
mod pass;
mod token;

pub use decision::{Call, Decision, Mandate};
pub use pass::{Doorkeeper, Pass, PassRefusal, Right};
pub use token::{Caller, IssuedToken, SignedTokenRequest, TokenError, TokenRequest, Tokens};
