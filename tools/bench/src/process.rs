//! Child processes, which end with whatever holds them.

use std::{
    fs::{self, File},
    io::{Read, Seek},
    net::{Ipv4Addr, SocketAddr, TcpListener},
    process::Stdio,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use serde::de::DeserializeOwned;
use tokio::{
    process::{Child, Command},
    time::{sleep, timeout},
};

const START_TIMEOUT: Duration = Duration::from_secs(180);

pub struct Process {
    name: String,
    child: Child,
    output: File,
    errors: File,
}

pub struct Finished {
    pub seconds: f64,
    pub peak_megabytes: f64,
    output: String,
}

impl Process {
    pub fn start(command: &mut Command) -> Result<Self> {
        let name = command.as_std().get_program().display().to_string();
        let output = tempfile::tempfile()?;
        let errors = tempfile::tempfile()?;
        let child = command
            .stdin(Stdio::null())
            .stdout(output.try_clone()?)
            .stderr(errors.try_clone()?)
            .process_group(0)
            .spawn()
            .with_context(|| format!("cannot start {name}"))?;
        Ok(Self {
            name,
            child,
            output,
            errors,
        })
    }

    pub async fn until(&mut self, is_ready: impl AsyncFn() -> bool) -> Result<()> {
        let start = Instant::now();
        while !is_ready().await {
            ensure!(
                self.child.try_wait()?.is_none() && start.elapsed() < START_TIMEOUT,
                "{} did not start: {}",
                self.name,
                read(&self.errors)?
            );
            sleep(Duration::from_millis(2)).await;
        }
        Ok(())
    }

    /// The most resident memory so far. A process that has ended shows none.
    pub fn peak_megabytes(&self) -> Option<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id()?)).ok()?;
        let line = status.lines().find(|line| line.starts_with("VmHWM:"))?;
        let kibibytes: f64 = line.split_whitespace().nth(1)?.parse().ok()?;
        Some(kibibytes * 1024.0 / 1e6)
    }

    pub fn id(&self) -> Option<u32> {
        self.child.id()
    }

    pub async fn stop(&mut self) -> Result<()> {
        kill_process(self.pid().context("it had ended already")?, Signal::TERM)?;
        self.finish().await.map(drop)
    }

    async fn finish(&mut self) -> Result<Finished> {
        let start = Instant::now();
        let mut peak_megabytes = 0.0;
        let status = loop {
            match timeout(Duration::from_millis(10), self.child.wait()).await {
                Ok(status) => break status?,
                Err(_) => peak_megabytes = self.peak_megabytes().unwrap_or(peak_megabytes),
            }
        };
        let seconds = start.elapsed().as_secs_f64();
        let output = read(&self.output)?;
        ensure!(
            status.success(),
            "{} ended with {status}: {output}{}",
            self.name,
            read(&self.errors)?
        );
        Ok(Finished {
            seconds,
            peak_megabytes,
            output,
        })
    }

    fn pid(&self) -> Option<Pid> {
        Pid::from_raw(self.child.id()?.try_into().ok()?)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if let Some(group) = self.pid() {
            _ = kill_process_group(group, Signal::KILL);
        }
        // Until it is gone it may write to a directory that is about to be deleted.
        while matches!(self.child.try_wait(), Ok(None)) {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

impl Finished {
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(&self.output)
            .with_context(|| format!("a command printed {}", self.output))
    }
}

pub async fn run(command: &mut Command) -> Result<Finished> {
    Process::start(command)?.finish().await
}

pub fn free_address() -> Result<SocketAddr> {
    Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?)
}

fn read(mut file: &File) -> Result<String> {
    let mut text = String::new();
    file.rewind()?;
    file.read_to_string(&mut text)?;
    Ok(text)
}

/// What a process has used so far, in all of its threads and in the kernel.
pub fn processor_seconds(id: u32) -> Result<f64> {
    /// Where `utime` and `stime` are, counted from the end of the program's name.
    const TIMES: usize = 11;
    const TICKS_A_SECOND: f64 = 100.0;
    let status = fs::read_to_string(format!("/proc/{id}/stat"))?;
    let (_, fields) = status.rsplit_once(')').context("a process has no name")?;
    let ticks = fields
        .split_whitespace()
        .skip(TIMES)
        .take(2)
        .map(str::parse::<f64>);
    Ok(ticks.sum::<Result<f64, _>>()? / TICKS_A_SECOND)
}
