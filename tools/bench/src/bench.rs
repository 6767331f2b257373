//! What all workloads share.

use std::{
    env,
    fmt::Display,
    net::SocketAddr,
    path::PathBuf,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;
use tokio::process::Command;

use crate::{Options, echo, report::Report, workloads::Workload};

pub const ROUNDS: usize = 5;
pub const CONNECTIONS: usize = 64;

pub struct Bench {
    pub options: Options,
    pub report: Report,
    pub echo: SocketAddr,
    pub tls_echo: SocketAddr,
    pub echo_certificate: String,
    binaries: PathBuf,
    started: Instant,
}

impl Bench {
    pub fn new(options: Options) -> Result<Self> {
        let (tls_echo, echo_certificate) = echo::start_with_tls()?;
        Ok(Self {
            options,
            tls_echo,
            echo_certificate,
            report: Report::default(),
            echo: echo::start(None)?,
            binaries: env::current_exe()?.with_file_name(""),
            started: Instant::now(),
        })
    }

    pub fn wants(&self, workload: Workload) -> bool {
        self.options.only.is_empty() || self.options.only.contains(&workload)
    }

    /// How long a rate is measured at a time.
    pub fn round(&self) -> Duration {
        Duration::from_millis(match self.options.only[..] {
            _ if self.options.quick => 300,
            // Tuning runs this one again and again.
            [Workload::Calls] => 2000,
            _ => 3000,
        })
    }

    pub fn scaled(&self, count: u64) -> u64 {
        count.div_ceil(if self.options.quick { 100 } else { 1 })
    }

    pub fn progress(&self, step: impl Display) {
        let seconds = self.started.elapsed().as_secs();
        eprintln!("{:2}:{:02} {step}", seconds / 60, seconds % 60);
    }

    /// Beside the binaries, since the system's temporary directory may be in memory, where a sync costs nothing.
    pub fn scratch(&self) -> Result<TempDir> {
        Ok(TempDir::with_prefix_in("bench-", &self.binaries)?)
    }

    pub fn command(&self, binary: &str) -> Command {
        let mut command = Command::new(self.binaries.join(binary));
        for variable in ["TENZRO_DATA_DIR", "TENZRO_RPC", "TENZRO_EXPECT_NODE"] {
            command.env_remove(variable);
        }
        command
    }

    /// `None` if the peers are left out.
    pub fn peer(&self, program: &str) -> Result<Option<Command>> {
        if self.options.no_peers {
            return Ok(None);
        }
        let cache = env::var_os("XDG_CACHE_HOME")
            .map(PathBuf::from)
            .or_else(|| Some(env::home_dir()?.join(".cache")));
        let peers = self.options.peers.clone();
        let path = peers
            .or(cache.map(|cache| cache.join("tenzro-evidence/peers")))
            .context("there is no home directory; pass --peers")?
            .join(program);
        ensure!(
            path.exists(),
            "there is no {}; run tools/scripts/bench, or pass --no-peers",
            path.display()
        );
        let mut command = Command::new(std::path::absolute(path)?);
        // They take settings and proxies from the environment.
        command.env_clear();
        Ok(Some(command))
    }
}
