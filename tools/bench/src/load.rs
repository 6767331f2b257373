//! The ways to pace requests.

use std::{
    cell::Cell,
    rc::Rc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use futures::{TryStreamExt, future::try_join_all, stream::FuturesUnordered};
use tokio::sync::{Mutex, mpsc};

use crate::{
    exchange::{Caller, Target},
    process::processor_seconds,
    samples::Samples,
    samples::interleave,
};

/// How long a server may take over the last requests of a round, before it counts as stuck.
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Load {
    callers: Vec<Caller>,
    process: Option<u32>,
    /// The processor time that the server took for a request, in each round of [`Self::rate`].
    pub processor_us: Samples,
}

impl Load {
    /// Each connection and each token is used once, so that no round pays for a first time.
    pub async fn open(target: Target, connections: usize) -> Result<Self> {
        let first_uses = connections.max(target.tokens.len());
        let target = Rc::new(target);
        let callers = (0..connections).map(|_| Caller::connect(target.clone()));
        let mut load = Self {
            callers: try_join_all(callers).await?,
            process: target.process,
            processor_us: Samples::default(),
        };
        load.send(first_uses as u64).await?;
        Ok(load)
    }

    /// As fast as they are answered.
    pub async fn send(&mut self, requests: u64) -> Result<()> {
        let limit = Duration::from_millis(requests);
        self.send_while(limit, |sent| sent < requests)
            .await
            .map(drop)
    }

    /// Replies a second, with each connection sending as soon as it is answered.
    pub async fn rate(&mut self, duration: Duration) -> Result<f64> {
        let process = self.process;
        let used = || process.map_or(Ok(f64::NAN), processor_seconds);
        let used_before = used()?;
        let start = Instant::now();
        let replies = self.latencies(duration).await?.len() as f64;
        self.processor_us
            .push((used()? - used_before) * 1e6 / replies);
        Ok(replies / start.elapsed().as_secs_f64())
    }

    /// In microseconds, under the same load as [`Self::rate`].
    pub async fn latencies(&mut self, duration: Duration) -> Result<Samples> {
        let start = Instant::now();
        self.send_while(duration, |_| start.elapsed() < duration)
            .await
    }

    /// In microseconds from when each request was due, so that a stall counts for all whom it holds up.
    pub async fn latencies_at(&mut self, rate: f64, duration: Duration) -> Result<Samples> {
        let schedule = Mutex::new(schedule(rate, duration));
        self.drive(duration, async || schedule.lock().await.recv().await)
            .await
    }

    async fn send_while(
        &mut self,
        limit: Duration,
        goes_on: impl Fn(u64) -> bool,
    ) -> Result<Samples> {
        let sent = Cell::new(0);
        let next = async || goes_on(sent.replace(sent.get() + 1)).then(Instant::now);
        self.drive(limit, next).await
    }

    /// `next` gives the time at which the next request is due, once it is.
    async fn drive(
        &mut self,
        limit: Duration,
        next: impl AsyncFn() -> Option<Instant>,
    ) -> Result<Samples> {
        let callers = self.callers.iter_mut().map(async |caller| {
            let mut latencies = Vec::new();
            while let Some(due) = next().await {
                caller.exchange().await?;
                latencies.push(due.elapsed().as_secs_f64() * 1e6);
            }
            anyhow::Ok(latencies)
        });
        let all = callers.collect::<FuturesUnordered<_>>().try_concat();
        let latencies = tokio::time::timeout(limit + PATIENCE, all).await;
        Ok(latencies
            .context("the server has stopped answering")??
            .into_iter()
            .collect())
    }
}

/// A thread keeps it, since tokio's timers are up to a millisecond late, which is more than a call takes.
fn schedule(rate: f64, duration: Duration) -> mpsc::UnboundedReceiver<Instant> {
    let (sender, receiver) = mpsc::unbounded_channel();
    std::thread::spawn(move || {
        let start = Instant::now();
        (0..(rate * duration.as_secs_f64()) as u32).try_for_each(|number| {
            let due = start + Duration::from_secs_f64(f64::from(number) / rate);
            std::thread::sleep(due.saturating_duration_since(Instant::now()));
            sender.send(due)
        })
    });
    receiver
}

/// Replies a second, round after round. A peer that is left out has no numbers.
pub async fn rates<const COUNT: usize>(
    loads: [&mut Option<Load>; COUNT],
    round: Duration,
) -> Result<[Samples; COUNT]> {
    interleave(loads, async |load| match load {
        Some(load) => load.rate(round).await,
        None => Ok(f64::NAN),
    })
    .await
}
