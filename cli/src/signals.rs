//! How a process is told to stop.

use anyhow::Result;
use rustix::process::{Pid, Signal, kill_process};
use tokio::{
    process::Child,
    signal::unix::{SignalKind, signal},
};

/// Resolves at SIGTERM or SIGINT.
pub fn stop_signal() -> Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

/// Lets a node that this process started end in good order.
pub async fn terminate(node: &mut Child) {
    if let Some(pid) = node.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
        _ = kill_process(pid, Signal::TERM);
    }
    _ = node.wait().await;
}
