//! End-to-end tests: the real binaries against real peers, and the real runtime against forgeries.

mod clients;
mod commands;
mod durability;
mod forge;
mod forgeries;
mod gateway;
mod harness;
mod methods;
mod runtime;
mod tampering;
