//! Tokens from a real authority, `openssl ts`, as they come and with one thing changed.
#![cfg(test)]

mod accepted;
mod authority;
mod chains;
mod draft;
mod refused;
mod replies;
mod roots;
