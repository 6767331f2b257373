//! The node's health, and a tenant's calls over time.

use std::collections::BTreeMap;

use axum::{
    Json,
    extract::{Query, State},
};
use serde::{Deserialize, Serialize};
use tenzro_export::{Integrity, Log};
use tenzro_mcp_gateway::UpstreamStatus;
use tenzro_primitives::{Did, Height, IdentityLevel, Timestamp};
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

#[derive(Serialize)]
pub(crate) struct Overview {
    recorder: Recording,
    chain: ChainHealth,
    upstreams: BTreeMap<String, &'static str>,
    agents: u32,
    activity: Activity,
    checks: Checks,
}

#[derive(Serialize)]
pub(crate) struct Recording {
    problem: Option<String>,
    identity: Option<IdentityLevel>,
    closed_through: Option<Timestamp>,
}

#[derive(Serialize)]
pub(crate) struct ChainHealth {
    height: Height,
    block_time: Timestamp,
    is_halted: bool,
    peers: Option<usize>,
    validators: usize,
}

#[derive(Serialize)]
pub(crate) struct Activity {
    step_ms: u64,
    buckets: Vec<Bucket>,
}

#[derive(Serialize)]
pub(crate) struct Checks {
    forensics: Option<Integrity>,
    audit: Option<Integrity>,
}

pub(crate) async fn show(
    State(console): Shared,
    Tenant(root): Tenant,
    Query(asked): Query<Asked>,
) -> Answer<Overview> {
    let state = console.store.latest_state();
    let tip = console.store.tip();
    let registration = state.get(keys::Node { node: console.node })?;
    let word = |status| match status {
        UpstreamStatus::Starting => "starting",
        UpstreamStatus::Up | UpstreamStatus::Personal => "up",
        UpstreamStatus::Down { .. } => "down",
    };
    let upstreams: BTreeMap<_, _> = console
        .upstreams
        .status()
        .into_iter()
        .map(|(name, status)| (name, word(status)))
        .collect();
    Ok(Json(Overview {
        recorder: Recording {
            problem: console
                .recorder
                .health()
                .err()
                .map(|error| error.to_string()),
            identity: registration.as_ref().map(|node| node.identity),
            closed_through: registration.map(|node| node.closed_through),
        },
        chain: ChainHealth {
            height: tip.height,
            block_time: tip.time,
            is_halted: console.chain.is_halted(),
            peers: console.chain.peers(),
            validators: state.require(keys::Committee {})?.members.len(),
        },
        upstreams,
        agents: console.count_agents(root)?,
        activity: tokio::task::block_in_place(|| {
            console.activity(root, asked.range.unwrap_or(Range::Day))
        })?,
        checks: Checks {
            forensics: console.checks.latest(Log::Agents(root)),
            audit: console.checks.latest(Log::Of(root)),
        },
    }))
}

impl Console {
    fn activity(&self, root: Did, range: Range) -> Result<Activity, StoreError> {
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
        for row in self.store.timeline.tallies(root, start(first))? {
            let (minute, calls) = row?;
            if let Some(bucket) = buckets.get_mut((minute.as_millis() / step_ms - first) as usize) {
                bucket.calls += calls;
            }
        }
        Ok(Activity { step_ms, buckets })
    }
}
