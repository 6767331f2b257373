//! `tenzro`: the node, and the commands that talk to one.

mod cli;
mod daemon;
mod db;
mod devnet;
mod doctor;
mod init;
mod replica;
mod settings;
mod upstream;
mod witness;

use std::{io::Write, process::ExitCode, time::Duration};

use tenzro_primitives::printable;
use tokio::runtime::Runtime;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The verdicts of the verifier take 0, 1 and 3, so that a script cannot mistake an error for one.
const ERROR: u8 = 2;
/// For threads that are still blocked at the end. One that waits for the replica would wait for ever.
const LAST_WAIT: Duration = Duration::from_secs(2);

fn main() {
    let code = tenzro_sandbox::run_helper_if_asked().unwrap_or_else(run_command);
    let status = (0..=u8::MAX).find(|status| ExitCode::from(*status) == code);
    _ = std::io::stdout().flush();
    // An ordinary exit runs RocksDB's destructors under its threads, which can abort the process.
    signal_hook::low_level::exit(status.unwrap_or(ERROR).into())
}

fn run_command() -> ExitCode {
    let outcome = Runtime::new().map_err(Into::into).and_then(|runtime| {
        let outcome = runtime.block_on(async { cli::Cli::read().await?.run().await });
        runtime.shutdown_timeout(LAST_WAIT);
        outcome
    });
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {}", printable(&format!("{error:#}")));
        ExitCode::from(ERROR)
    })
}
