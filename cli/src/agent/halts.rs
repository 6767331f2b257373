//! Halting an agent: on chain by its root, or on one node by that node's operator.

use anyhow::{Context, Result};
use serde_json::json;
use tenzro_primitives::Did;
use tenzro_requests::Right;
use tenzro_rpc::methods::SetAgentStopped;
use tenzro_runtime::{Action, HaltKind, Terms, state::keys};

use crate::{globals::Globals, remote::Remote};

const TERMS_PATIENCE: std::time::Duration = std::time::Duration::from_secs(2);

pub async fn halt(globals: &Globals, remote: &Remote, agent: Did, kind: HaltKind) -> Result<()> {
    let number = remote
        .get(keys::Lists { subject: agent })
        .await?
        .with_context(|| format!("the chain knows no agent {agent}"))?
        .halts;
    let (what, done) = match kind {
        HaltKind::Quarantine => ("Quarantine", "is quarantined"),
        HaltKind::LiftQuarantine => ("Lift the quarantine of", "is out of its root's quarantine"),
        HaltKind::Revoke => ("Revoke, for good,", "is revoked"),
    };
    let height = remote
        .submit(
            &remote.root().await?,
            Action::Halt {
                agent,
                number,
                kind,
            },
            &format!("{what} {agent}."),
        )
        .await?
        .height;
    globals.print(
        &json!({"agent_did": agent, "height": height}),
        format!("{agent} {done} from block {height}."),
    )
}

pub async fn set_stopped(
    globals: &Globals,
    remote: &Remote,
    agent_did: Did,
    stopped: bool,
) -> Result<()> {
    remote
        .as_operator(Right::Operate)
        .await?
        .call(&SetAgentStopped { agent_did, stopped })
        .await?;
    // A stop must not wait for the chain, nor fail with it.
    let terms = tokio::time::timeout(TERMS_PATIENCE, remote.terms_of(agent_did))
        .await
        .ok()
        .and_then(Result::ok);
    let caveat = terms
        .filter(|_| stopped)
        .and_then(|terms| served_elsewhere(&terms, remote));
    let state = if stopped {
        "is stopped"
    } else {
        "is not stopped"
    };
    globals.print(
        &json!({"agent_did": agent_did, "stopped": stopped}),
        [format!("{agent_did} {state} {}.", remote.place())]
            .into_iter()
            .chain(caveat)
            .collect::<Vec<_>>()
            .join("\n"),
    )
}

/// For an order that holds only on the node asked.
pub fn served_elsewhere(terms: &Terms, remote: &Remote) -> Option<String> {
    let others: Vec<String> = terms
        .nodes
        .iter()
        .filter(|node| ![remote.info.node, remote.info.name()].contains(node))
        .map(Did::to_string)
        .collect();
    (!others.is_empty()).then(|| {
        format!(
            "It is still served by {}. `tenzro agent quarantine` holds on every node.",
            others.join(", ")
        )
    })
}
