//! What commands read from a node's `/health`.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tenzro_mcp_gateway::UpstreamStatus;
use tenzro_primitives::Did;
use tenzro_rpc::Client;

const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Deserialize)]
pub struct Health {
    pub problem: Option<String>,
    pub chain_halted: bool,
    pub peers: Option<usize>,
    pub policy: PolicyHealth,
    pub upstreams: BTreeMap<String, UpstreamStatus>,
    pub upstreams_problem: Option<String>,
    pub checkpoints_problem: Option<String>,
    pub a2a_agents: Vec<String>,
    pub replica: Option<ReplicaHealth>,
    pub pool: Option<PoolHealth>,
    #[serde(default)]
    pub witnesses: Vec<tenzro_witness::WitnessStatus>,
    #[serde(default)]
    pub receivers: BTreeMap<String, tenzro_telemetry::ReceiverStatus>,
}

#[derive(Serialize, Deserialize)]
pub struct ReplicaHealth {
    /// What the node has written in the last so many seconds may not be in the store.
    pub behind_s: u64,
    pub problem: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct PoolHealth {
    pub name: Did,
    pub members: BTreeMap<Did, MemberState>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MemberState {
    Ready,
    /// It answers, and takes no calls.
    Unready,
    Absent,
}

#[derive(Deserialize)]
pub struct PolicyHealth {
    pub problem: Option<String>,
    #[serde(default)]
    pub unknown_names: usize,
}

impl Health {
    pub async fn metrics(client: &Client) -> Result<String> {
        let (http, url) = client.route("/metrics")?;
        Ok(http.get(url).timeout(TIMEOUT).send().await?.text().await?)
    }

    /// Also of a node that is not healthy.
    pub async fn of(client: &Client) -> Result<Self> {
        let (http, url) = client.route("/health")?;
        let health = async { http.get(url).timeout(TIMEOUT).send().await?.json().await };
        health
            .await
            .map_err(reqwest::Error::without_url)
            .context("cannot read the node's health")
    }
}
