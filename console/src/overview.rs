//! The node's health, and a tenant's calls over time.

use std::collections::BTreeMap;

use axum::{
    Json,
    extract::{Query, State},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tenzro_export::Log;
use tenzro_mcp_gateway::UpstreamStatus;
use tenzro_primitives::{Did, Timestamp};
use tenzro_runtime::state::{State as _, keys};
use tenzro_store::{StoreError, Tally};

use crate::{Answer, Console, Shared, sign_in::Tenant};

const MINUTE_MS: u64 = 60_000;

#[derive(Deserialize)]
pub(crate) struct Asked {
    range: Option<Range>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Range {
    Hour,
    Day,
    Month,
}

#[derive(Serialize)]
struct Bucket {
    time: Timestamp,
    #[serde(flatten)]
    calls: Tally,
}

pub(crate) async fn show(
    State(console): Shared,
    Tenant(root): Tenant,
    Query(asked): Query<Asked>,
) -> Answer {
    let state = console.store.latest_state();
    let tip = console.store.tip();
    let registration = state.get(keys::Node { node: console.node })?;
    let word = |status| match status {
        UpstreamStatus::Starting => "starting",
        UpstreamStatus::Up => "up",
        UpstreamStatus::Down { .. } => "down",
    };
    let upstreams: BTreeMap<_, _> = console
        .gateway
        .upstream_status()
        .into_iter()
        .map(|(name, status)| (name, word(status)))
        .collect();
    Ok(Json(json!({
        "recorder": {
            "problem": console.recorder.health().err().map(|error| error.to_string()),
            "identity": registration.as_ref().map(|node| node.identity),
            "closed_through": registration.map(|node| node.closed_through),
        },
        "chain": {
            "height": tip.height,
            "block_time": tip.time,
            "is_halted": console.chain.is_halted(),
            "peers": console.chain.peers(),
            "validators": state.require(keys::Committee {})?.members.len(),
        },
        "upstreams": upstreams,
        "agents": console.count_agents(root)?,
        "activity": tokio::task::block_in_place(|| console.activity(root, asked.range.unwrap_or(Range::Day)))?,
        "checks": {"forensics": console.forensics.latest_check(Log::Agents(root)), "audit": console.forensics.latest_check(Log::Of(root))},
    })))
}

impl Console {
    fn activity(&self, root: Did, range: Range) -> Result<Value, StoreError> {
        let (step_ms, count) = match range {
            Range::Hour => (MINUTE_MS, 60),
            Range::Day => (60 * MINUTE_MS, 24),
            Range::Month => (24 * 60 * MINUTE_MS, 30),
        };
        let first = (self.clock.now().as_millis() / step_ms + 1).saturating_sub(count);
        let start = |step| Timestamp::from_millis(step * step_ms);
        let mut buckets: Vec<_> = (first..first + count)
            .map(|step| Bucket {
                time: start(step),
                calls: Tally::default(),
            })
            .collect();
        for row in self.store.tallies(root, start(first))? {
            let (minute, calls) = row?;
            if let Some(bucket) = buckets.get_mut((minute.as_millis() / step_ms - first) as usize) {
                bucket.calls += calls;
            }
        }
        Ok(json!({"step_ms": step_ms, "buckets": buckets}))
    }
}
