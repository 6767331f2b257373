//! A node with a long history of tool calls.
//!
//! It has an agent for every hundred entries. The first makes half of the calls and all share the rest, so that a larger
//! archive has both more sessions and a longer one.

use std::time::Duration;

use anyhow::Result;
use tenzro_primitives::{Did, Timestamp};
use tenzro_rpc::{Client, methods::GetAuditProof};
use tenzro_runtime::check::Item;
use tokio::time::sleep;

use crate::{bench::Bench, exchange::Target, load::Load, node::Node, report::count, root::now};

/// More than are measured with, so that more entries share a sync.
const FILL_CONNECTIONS: usize = 256;
const CALLS_A_STEP: u64 = 100_000;

pub struct Archive<'a> {
    pub node: Node<'a>,
    pub period: Period,
    /// At least so many entries of the first agent are committed.
    busy_entries: u64,
}

/// A time in the middle of the history in which only the first agent called, as often in any archive.
pub struct Period {
    pub from: Timestamp,
    pub to: Timestamp,
    pub calls: u64,
}

impl<'a> Archive<'a> {
    pub async fn fill(bench: &'a Bench, entries: u64) -> Result<Self> {
        let entries = bench.scaled(entries);
        let period_calls = bench.scaled(10_000);
        let agents = entries / 100;
        bench.progress(format!(
            "filling a node: {} entries of {} agents",
            count(entries),
            count(agents)
        ));
        let node = Node::new(bench, agents, &[]).await?;
        let busy = node.calls_by_first(1);
        // Each agent's token is an entry too.
        let quarter = (entries - agents - period_calls) / 4;
        let half = async || {
            fill(bench, node.calls(), quarter).await?;
            fill(bench, busy.clone(), quarter).await?;
            node.commit().await
        };
        half().await?;
        let from = quiet_moment().await;
        fill(bench, busy.clone(), period_calls).await?;
        let to = quiet_moment().await;
        node.commit().await?;
        half().await?;
        Ok(Self {
            node,
            period: Period {
                from,
                to,
                calls: period_calls,
            },
            busy_entries: 2 * quarter + period_calls,
        })
    }

    pub fn busy_agent(&self) -> Did {
        self.node.agents[0].did
    }

    /// Successive numbers give entries that lie far apart, so that no cache holds the next.
    pub async fn proof(&self, client: &Client, number: u64) -> Result<Item> {
        let seq = number * 2_654_435_761 % self.busy_entries;
        Ok(client
            .call(&GetAuditProof::new(self.busy_agent(), seq))
            .await?)
    }
}

pub async fn fill(bench: &Bench, target: Target, requests: u64) -> Result<()> {
    let answered = target.answered.clone();
    let goal = answered.get() + requests;
    let mut load = Load::open(target, FILL_CONNECTIONS.min(requests as usize)).await?;
    while answered.get() < goal {
        load.send(CALLS_A_STEP.min(goal - answered.get())).await?;
        bench.progress(format!("  {} answered", count(answered.get())));
    }
    Ok(())
}

/// A time with no entry near it, since the node keeps a clock of its own.
async fn quiet_moment() -> Timestamp {
    const MARGIN: Duration = Duration::from_millis(50);
    let moment = now().plus(MARGIN);
    sleep(2 * MARGIN).await;
    moment
}
