//! `/metrics`, for Prometheus. Anyone may read it, so no label names a tenant or an agent. `docs/guides/monitoring.md` describes each.

use std::{fmt::Write, sync::Arc, time::Duration};

use anyhow::Result;
use axum::{Router, http::header::CONTENT_TYPE, routing::get};
use metrics::{counter, describe_counter, describe_gauge, describe_histogram};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use tenzro_mcp_gateway::UpstreamStatus;

use super::node::Node;

use tenzro_witness::WitnessStatus;

const SYNC_BUCKETS_S: [f64; 10] = [
    0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5,
];
const CALL_BUCKETS_S: [f64; 10] = [0.005, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 30.0, 120.0, 600.0];
/// The library keeps every sample of a histogram until it is told to fold them.
const FOLD_EVERY: Duration = Duration::from_secs(5);

pub struct Metrics(PrometheusHandle);

impl Metrics {
    /// What is counted before this is lost.
    pub fn install() -> Result<Self> {
        let handle = PrometheusBuilder::new()
            .set_buckets(&SYNC_BUCKETS_S)?
            .set_buckets_for_metric(
                metrics_exporter_prometheus::Matcher::Full("tenzro_upstream_seconds".into()),
                &CALL_BUCKETS_S,
            )?
            .install_recorder()?;
        describe_gauge!(
            "tenzro_chain_intact",
            "0 if the latest check of some tenant's log found a break"
        );
        describe_gauge!(
            "tenzro_integrity_checked_timestamp_seconds",
            "When the scheduled check of all logs last ended"
        );
        describe_counter!("tenzro_calls_total", "Recorded calls, by outcome");
        describe_counter!("tenzro_refusals_total", "Recorded refusals, by reason");
        describe_counter!(
            "tenzro_calls_failed_to_record_total",
            "Calls that were turned away, or whose result was withheld, for want of an entry"
        );
        describe_counter!(
            "tenzro_requests_shed_total",
            "Requests and connections that met a limit of the listener"
        );
        describe_counter!(
            "tenzro_equivocations_total",
            "Blocks for which some validator signed two different things"
        );
        describe_histogram!(
            "tenzro_fsync_seconds",
            "How long a batch of the log took to reach the disk"
        );
        describe_histogram!(
            "tenzro_upstream_seconds",
            "How long a call took, from its decision to its entry"
        );
        describe_counter!(
            "tenzro_upstream_failures_total",
            "Calls that ended in an error, or were interrupted"
        );
        // An alert on an increase needs the zero before it.
        for name in [
            "tenzro_calls_failed_to_record_total",
            "tenzro_equivocations_total",
        ] {
            counter!(name).absolute(0);
        }
        for outcome in ["allowed", "refused", "held"] {
            counter!("tenzro_calls_total", "outcome" => outcome).absolute(0);
        }
        let folded = handle.clone();
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(FOLD_EVERY).await;
                folded.run_upkeep();
            }
        });
        Ok(Self(handle))
    }

    pub fn router(self, node: Arc<Node>) -> Router {
        let handle = self.0;
        let counts = Arc::new(Counts::default());
        Router::new().route(
            "/metrics",
            get(async move || {
                (
                    [(CONTENT_TYPE, "text/plain; version=0.0.4")],
                    handle.render()
                        + &tokio::task::block_in_place(|| readings(&node) + &counts.text(&node)),
                )
            }),
        )
    }
}

/// These are read at each scrape, so an upstream that is gone leaves no series behind.
fn readings(node: &Node) -> String {
    let tip = node.store.tip();
    let now = node.clock.now();
    let one = |value: Option<f64>| Vec::from_iter(value.map(|value| (String::new(), value)));
    let flag = |is_so: bool| one(Some(u8::from(is_so).into()));
    let upstreams = node.gateway.upstreams().status().into_iter();
    let upstreams = upstreams.map(|(name, status)| {
        (
            label("upstream", &name),
            u8::from(matches!(
                status,
                UpstreamStatus::Up | UpstreamStatus::Personal
            ))
            .into(),
        )
    });
    let lag = node
        .recorder
        .oldest_uncommitted()
        .ok()
        .map(|oldest| oldest.map_or(0.0, |time| now.since(time).as_secs_f64()));
    let free = rustix::fs::statvfs(node.data_dir.path())
        .ok()
        .map(|disk| disk.f_bavail as f64 * disk.f_frsize as f64);
    let witnesses = node.witnesses.status();
    let of_witnesses = |value: fn(&WitnessStatus) -> f64| {
        witnesses
            .iter()
            .map(|status| (label("witness", &status.name), value(status)))
            .collect()
    };
    let receivers = node
        .receivers
        .status()
        .into_iter()
        .map(|(name, status)| (label("receiver", name), status.behind_s as f64));
    let edits = [
        ("policy", &node.policy_status.problem),
        ("mcp_config", &node.upstreams_problem),
    ];
    let edits = edits.map(|(file, problem)| {
        (
            label("file", file),
            u8::from(problem.lock().is_some()).into(),
        )
    });
    gauges([
        (
            "witness_behind_seconds",
            "For how long the witness has had a head to cosign",
            of_witnesses(|status| status.behind_s as f64),
        ),
        (
            "witness_behind_blocks",
            "The blocks that the witness has not cosigned",
            of_witnesses(|status| status.behind_blocks as f64),
        ),
        (
            "witness_disagrees",
            "1 if the witness has cosigned another history",
            of_witnesses(|status| u8::from(status.disagrees).into()),
        ),
        (
            "receiver_behind_seconds",
            "The age of the oldest thing that the receiver has not taken",
            receivers.collect(),
        ),
        (
            "edit_rejected",
            "1 while the file's latest edit is not in force",
            edits.into(),
        ),
        (
            "recording",
            "1 while a call would be recorded",
            flag(node.recorder.health().is_ok()),
        ),
        (
            "commit_lag_seconds",
            "The age of the oldest entry that is not committed",
            one(lag),
        ),
        (
            "unrecorded_calls_total",
            "Calls that were served without an identity",
            one(node
                .store
                .agents
                .unrecorded(None)
                .ok()
                .map(|count| count as f64)),
        ),
        ("height", "The latest block", one(Some(tip.height.0 as f64))),
        (
            "block_age_seconds",
            "The age of the latest block",
            one(Some(now.since(tip.time).as_secs_f64())),
        ),
        (
            "chain_halted",
            "1 while a block is over 30 s overdue",
            flag(node.chain.is_halted()),
        ),
        (
            "peers",
            "The nodes that this one hears from, if it has a network",
            one(node.chain.peers().map(|peers| peers as f64)),
        ),
        (
            "upstream_up",
            "1 while the MCP server answers",
            upstreams.collect(),
        ),
        (
            "replica_behind_seconds",
            "What the node has written in this time may not be in its replica",
            one(node
                .company
                .replica
                .as_ref()
                .map(|replica| replica.status().behind.as_secs_f64())),
        ),
        (
            "pool_members_absent",
            "The members of the pool that do not answer",
            one(node
                .company
                .pool
                .as_ref()
                .map(|pool| pool.records.absent_members().len() as f64)),
        ),
        ("disk_free_bytes", "Where the data directory is", one(free)),
    ])
}

/// The readings that take a look at every agent or held call. Anyone may scrape, so they are worked out once a second at most.
#[derive(Default)]
struct Counts(parking_lot::Mutex<Option<(std::time::Instant, String)>>);

impl Counts {
    fn text(&self, node: &Node) -> String {
        let mut latest = self.0.lock();
        latest.take_if(|(time, _)| time.elapsed() > Duration::from_secs(1));
        let count = || {
            let one = |count: Option<usize>| {
                Vec::from_iter(count.map(|count| (String::new(), count as f64)))
            };
            gauges([
                (
                    "approvals_waiting",
                    "Held calls on which nobody has ruled",
                    one(node.access.approvals.count_waiting().ok()),
                ),
                (
                    "agents_halted",
                    "Agents that are stopped, quarantined or revoked",
                    one(super::halts::count(&node.access).ok()),
                ),
            ])
        };
        latest
            .get_or_insert_with(|| (std::time::Instant::now(), count()))
            .1
            .clone()
    }
}

fn label(name: &str, value: &str) -> String {
    format!(
        "{{{name}=\"{}\"}}",
        metrics_exporter_prometheus::formatting::sanitize_label_value(value)
    )
}

/// A name, its help, and a value for each set of labels.
type Reading<'a> = (&'a str, &'a str, Vec<(String, f64)>);

fn gauges<const COUNT: usize>(readings: [Reading; COUNT]) -> String {
    let mut text = String::new();
    for (name, help, series) in readings {
        let kind = if name.ends_with("_total") {
            "counter"
        } else {
            "gauge"
        };
        _ = writeln!(
            text,
            "# HELP tenzro_{name} {help}\n# TYPE tenzro_{name} {kind}"
        );
        series
            .into_iter()
            .for_each(|(labels, value)| _ = writeln!(text, "tenzro_{name}{labels} {value}"));
    }
    text
}
