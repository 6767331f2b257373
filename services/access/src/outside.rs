//! Those whose word the node takes on who someone is: the company's identity provider, and the platforms of workloads.

pub(crate) mod discovery;
pub(crate) mod error;
pub(crate) mod fetch;
pub(crate) mod jwt;
pub(crate) mod key_set;
pub(crate) mod provider;
pub(crate) mod settings;
pub(crate) mod vouching;
