//! End-to-end tests: the real binaries against real peers, and the real runtime against forgeries.

mod clients;
mod commands;
mod durability;
mod figures;
mod forge;
mod forgeries;
mod gateway;
mod golden;
mod governance;
mod hardware;
mod harness;
mod keys;
mod methods;
mod network;
mod operating;
mod partition;
mod runtime;
mod tampering;
