//! obsigna 0.16.0: signed, chained receipts in SQLite. This is its Python library, not its Go daemon.
//!
//! `peers/obsigna_driver.py` calls it in the process, so it pays for no HTTP and no token, and parses its key only once.
//! SQLite is in WAL mode and syncs each receipt, as we do. One writer appends to one chain, which is in order by its
//! nature. For verification each core has a process and a chain of its own. Python's start is not counted.

use std::{fs, time::Duration};

use anyhow::Result;

use crate::{bench::Bench, process};

const DRIVER: &str = include_str!("../../peers/obsigna_driver.py");

/// Receipts a second. It is no number if the peers are left out.
pub async fn append_rate(bench: &Bench, duration: Duration) -> Result<f64> {
    rate(bench, "append", duration).await
}

/// The same, for reading and verifying the receipts that were appended in that time.
pub async fn verify_rate(bench: &Bench, duration: Duration) -> Result<f64> {
    rate(bench, "verify", duration).await
}

async fn rate(bench: &Bench, work: &str, duration: Duration) -> Result<f64> {
    let Some(mut command) = bench.peer("obsigna-0.16.0/bin/python")? else {
        return Ok(f64::NAN);
    };
    let directory = bench.scratch()?;
    fs::write(directory.path().join("driver.py"), DRIVER)?;
    command.current_dir(&directory);
    command.args(["driver.py", work, &duration.as_secs_f64().to_string()]);
    process::run(&mut command).await?.json()
}
