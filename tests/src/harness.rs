//! What the tests of running nodes share.

mod browser;
mod company;
mod database;
mod forensics;
mod mcp;
mod models;
mod network;
mod node;
mod object_store;
mod pool;
mod process;
mod receiver;
mod surfer;
mod swtpm;

use std::{
    path::{Path, PathBuf},
    sync::LazyLock,
    time::{Duration, Instant},
};

pub use company::{Company, Provider, REDIRECT};
pub use database::{open_raw, options_of};
pub use forensics::{Api, failed_checks};
pub use mcp::{Events, Mcp, entry_of, outcome_of, text_of};
pub use models::{Model, PROVIDER_KEY, column};
pub use network::{decide, found, free_ports, network};
pub use node::{Agent, Node};
pub use object_store::Minio;
pub use pool::Pool;
pub use process::Process;
pub use receiver::Receiver;
use serde_json::{Value, json};
pub use surfer::{Page, Surfer};
pub use swtpm::Swtpm;
pub use tenzro_forge::{Case, assert_has, essence, store_log};

/// Only a test that has failed waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

/// Polls until `probe` gives something.
pub async fn eventually<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = probe().await {
            return value;
        }
        assert!(start.elapsed() < PATIENCE, "it never came true that {what}");
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

pub async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    eventually(what, async || holds().await.then_some(())).await
}

/// Built from the current source. Cargo would not do that for `cargo test -p tenzro-tests`.
pub fn binary(name: &str) -> PathBuf {
    static DIRECTORY: LazyLock<PathBuf> = LazyLock::new(|| {
        let directory = std::env::current_exe()
            .unwrap()
            .ancestors()
            .nth(2)
            .unwrap()
            .to_owned();
        // As `make test` builds them, so that after it there is nothing to do.
        let mut cargo = std::process::Command::new(env!("CARGO"));
        cargo
            .args([
                "test",
                "--workspace",
                "--all-features",
                "--no-run",
                "--quiet",
                "--test",
                "usage",
            ])
            .args(directory.ends_with("release").then_some("--release"));
        // Some build scripts run again when one of these changes.
        let is_of_this_package = |name: &String| {
            name.starts_with("CARGO_PKG_")
                || name.starts_with("CARGO_MANIFEST_")
                || name == "OUT_DIR"
        };
        for name in std::env::vars()
            .map(|(name, _)| name)
            .filter(is_of_this_package)
        {
            cargo.env_remove(name);
        }
        assert!(
            cargo.status().unwrap().success(),
            "the binaries do not build"
        );
        directory
    });
    DIRECTORY.join(name)
}

pub fn peer(path: &str) -> String {
    let path = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("peers")
        .join(path);
    assert!(
        path.exists(),
        "{} is missing; `make test` installs it",
        path.display()
    );
    path.display().to_string()
}

fn faketime_library() -> String {
    let output = std::process::Command::new("faketime")
        .args(["-m", "now", "printenv", "LD_PRELOAD"])
        .output();
    String::from_utf8(output.expect("`make test` installs faketime").stdout)
        .unwrap()
        .trim()
        .into()
}

pub fn python() -> String {
    peer(".venv/bin/python")
}

pub fn filesystem_server(directory: &Path) -> Value {
    json!({"command": "node", "args": [peer("node_modules/@modelcontextprotocol/server-filesystem/dist/index.js"), directory]})
}

pub fn everything_server() -> Value {
    json!({"command": "node", "args": [peer("node_modules/@modelcontextprotocol/server-everything/dist/index.js"), "stdio"]})
}

/// The conformance suite's fixture over HTTP, in `both` eras, the `new` or the `old`. The value is its configuration.
pub fn fixture(eras: &str) -> (Process, Value) {
    let (process, port) =
        Process::start(std::process::Command::new(python()).args([&peer("fixture.py"), eras]));
    (
        process,
        json!({"url": format!("http://127.0.0.1:{port}/mcp")}),
    )
}

/// A Python peer that prints its port, and its origin.
pub fn web_peer(script: &str, arguments: &[&Path]) -> (Process, String) {
    let (process, port) = Process::start(
        std::process::Command::new(python())
            .arg(peer(script))
            .args(arguments),
    );
    (process, format!("http://127.0.0.1:{port}"))
}

pub fn faulty_server(seen: &Path) -> Value {
    json!({"command": python(), "args": [peer("faulty_server.py"), seen]})
}

pub fn http() -> reqwest::Client {
    static CLIENT: LazyLock<reqwest::Client> = LazyLock::new(|| {
        // A pooled connection would belong to the runtime of whichever test opened it.
        reqwest::Client::builder()
            .no_proxy()
            .pool_max_idle_per_host(0)
            .timeout(PATIENCE)
            .build()
            .unwrap()
    });
    CLIENT.clone()
}

/// Runs an outside program, which has to succeed. The line is split at spaces.
#[track_caller]
pub fn outside(directory: &Path, line: &str) {
    let (program, arguments) = line.split_once(' ').unwrap();
    let mut command = std::process::Command::new(program);
    command
        .args(arguments.split(' '))
        .current_dir(directory)
        .env("SOFTHSM2_CONF", directory.join("softhsm.conf"));
    let output = command
        .output()
        .unwrap_or_else(|error| panic!("{program}: {error}; `make test` installs it"));
    assert!(output.status.success(), "{line}: {output:?}");
}

pub fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

/// Test data of other projects, which this repository does not hold.
pub fn outside_vectors() -> PathBuf {
    std::env::var_os("TENZRO_VECTORS")
        .expect("TENZRO_VECTORS is set")
        .into()
}
