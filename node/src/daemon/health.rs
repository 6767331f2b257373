//! `/health`.

use std::sync::Arc;

use axum::{
    Json,
    extract::State,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde_json::json;
use tenzro_cli::health::{MemberState, PoolHealth, ReplicaHealth};
use tenzro_pool::Pool;
use tenzro_replica::Replica;

use super::node::Node;

pub async fn health(State(node): State<Arc<Node>>) -> Response {
    let is_halted = node.chain.is_halted();
    let problem = problem(&node);
    let status = if problem.is_none() {
        StatusCode::OK
    } else {
        StatusCode::SERVICE_UNAVAILABLE
    };
    let policy = &node.policy_status;
    let report = json!({
        "healthy": problem.is_none(),
        "problem": problem,
        "height": node.store.tip().height,
        "block_time": node.store.tip().time,
        "chain_halted": is_halted,
        "peers": node.chain.peers(),
        "policy": {"digest": node.access.mandates.policy_digest(), "problem": *policy.problem.lock(), "unknown_names": policy.doubts.lock().len()},
        "upstreams": node.gateway.upstreams().status(),
        "a2a_agents": node.gateway.upstreams().a2a_agents(),
        "upstreams_problem": *node.upstreams_problem.lock(),
        "replica": node.company.replica.as_deref().map(of_replica),
        "pool": node.company.pool.as_deref().map(of_pool),
        "checkpoints_problem": *node.checkpoints_problem.lock(),
        "witnesses": node.witnesses.status(),
        "receivers": node.receivers.status(),
    });
    (status, Json(report)).into_response()
}

/// Why the node should get no calls.
pub fn problem(node: &Node) -> Option<String> {
    // A network's halt counts once the state is stale, which the recorder knows. A lone node has nobody to wait for but its replica.
    let waits_for_replica = node
        .company
        .replica
        .as_ref()
        .is_some_and(|replica| replica.status().problem.is_some());
    let is_halted = node.chain.is_halted() && node.chain.peers().is_none() && !waits_for_replica;
    let halted = || is_halted.then(|| "the chain makes no blocks".into());
    let outside_its_pool = || match node.company.pool.as_ref()? {
        pool if pool.members.is_leaving() => Some("the node is stopping".into()),
        pool if pool.members.has_joined() => None,
        pool => Some(node.belonging_problem.lock().clone().unwrap_or_else(|| {
            format!(
                "the node has not joined {} yet, which takes protocol version 2",
                pool.name
            )
        })),
    };
    node.recorder
        .health()
        .err()
        .map(|error| error.to_string())
        .or_else(halted)
        .or_else(outside_its_pool)
}

fn of_replica(replica: &Replica) -> ReplicaHealth {
    let status = replica.status();
    ReplicaHealth {
        behind_s: status.behind.as_secs(),
        problem: status.problem,
    }
}

pub fn of_pool(pool: &Pool) -> PoolHealth {
    let state = |member| match pool.members.presence_of(member) {
        Some(presence) if presence.is_ready => MemberState::Ready,
        Some(_) => MemberState::Unready,
        None => MemberState::Absent,
    };
    let members = pool.members.others().into_iter().chain([pool.members.node]);
    PoolHealth {
        name: pool.name,
        members: members.map(|member| (member, state(member))).collect(),
    }
}
