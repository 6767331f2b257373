//! End-to-end tests: the real binaries against real peers, and the real runtime against forgeries.

mod approvals;
mod clients;
mod commands;
mod durability;
mod figures;
mod forge;
mod forgeries;
mod gateway;
mod golden;
mod governance;
mod halts;
mod hardware;
mod harness;
mod keys;
mod methods;
mod misconduct;
mod network;
mod operating;
mod partition;
mod passkeys;
mod policy;
mod runtime;
mod sign_in;
mod tampering;
mod terms;
