//! `tenzro agent list` and `show`.

use anyhow::{Context, Result};
use serde_json::json;
use tenzro_primitives::{Did, printable};
use tenzro_rpc::methods::GetStoppedAgents;
use tenzro_runtime::{
    Terms,
    state::{Halt, TermsRecord, keys},
};

use super::{
    revision::{changes, clauses},
    terms::agents_of,
};
use crate::{globals::Globals, remote::Remote};

const ACTIVE: &str = "active";

pub async fn list(globals: &Globals, remote: &Remote) -> Result<()> {
    let terms = agents_of(remote, remote.root().await?.did()).await?;
    let mut agents = Vec::new();
    let mut lines = Vec::new();
    for (terms, status) in terms.iter().zip(statuses(remote, &terms).await?) {
        agents.push(json!({"agent_did": terms.agent_did(), "name": terms.name, "version": terms.version, "status": status}));
        let mark = if status == ACTIVE {
            String::new()
        } else {
            format!("  ({status})")
        };
        lines.push(format!(
            "{}  {}{mark}",
            terms.agent_did(),
            printable(&terms.name)
        ));
    }
    globals.print(
        &agents,
        if lines.is_empty() {
            "This root has no agents.".into()
        } else {
            lines.join("\n")
        },
    )
}

pub async fn show(
    globals: &Globals,
    remote: &Remote,
    agent: Did,
    version: Option<u32>,
) -> Result<()> {
    let current = remote.terms_of(agent).await?;
    let wanted = (1..=version.unwrap_or(current.version).min(current.version + 1))
        .map(|version| keys::Terms { agent, version });
    let records: Option<Vec<TermsRecord>> = remote.get_all(wanted).await?.into_iter().collect();
    let unknown = || format!("its Terms have the versions 1 to {}", current.version);
    let records = records.with_context(unknown)?;
    let (shown, earlier) = records.split_last().with_context(unknown)?;
    let status = statuses(remote, std::slice::from_ref(&current))
        .await?
        .concat();

    let terms = &shown.terms;
    let mut lines = vec![printable(&format!(
        "{:?}, version {}, under {}",
        terms.name, terms.version, terms.root_did
    ))];
    lines.extend(clauses(terms).iter().map(|clause| format!("  {clause}")));
    lines.push(format!(
        "This version is from {}. The agent is {status}.",
        shown.time
    ));
    for (before, after) in earlier.iter().zip(&records[1..]).rev() {
        lines.push(format!(
            "\nVersion {} replaced version {} at {}:",
            after.terms.version, before.terms.version, after.time
        ));
        lines.extend(changes(Some(&before.terms), &after.terms));
    }

    let mut value = json!(terms);
    value["status"] = json!(status);
    value["earlier"] = json!(earlier);
    globals.print(&value, lines.join("\n"))
}

/// A word for each of one root's agents. A stop is the word of the node asked.
async fn statuses(remote: &Remote, agents: &[Terms]) -> Result<Vec<&'static str>> {
    let Some(first) = agents.first() else {
        return Ok(Vec::new());
    };
    let is_root_revoked = remote
        .get(keys::Root {
            root: first.root_did,
        })
        .await?
        .is_some_and(|root| root.revoked.is_some());
    let stopped = remote.client.call(&GetStoppedAgents {}).await?;
    let lists = remote
        .get_all(agents.iter().map(|terms| keys::Lists {
            subject: terms.agent_did(),
        }))
        .await?;
    let last_halts = agents.iter().zip(lists).map(|(terms, lists)| keys::Halt {
        agent: terms.agent_did(),
        index: lists.unwrap_or_default().halts.saturating_sub(1),
    });
    let halts = remote
        .get_all(last_halts)
        .await?
        .into_iter()
        .map(|record| record.map(|record| record.after).unwrap_or_default());
    let status = |(terms, halt): (&Terms, Option<Halt>)| match halt {
        Some(Halt::Revoked | Halt::RootRevoked) => "revoked",
        Some(Halt::Quarantine | Halt::GovernanceQuarantine) => "quarantined",
        None if stopped.contains(&terms.agent_did()) => "stopped",
        None if terms.has_expired(remote.now()) => "expired",
        None => ACTIVE,
    };
    Ok(agents
        .iter()
        .zip(halts.map(|halts| halts.halt(is_root_revoked)))
        .map(status)
        .collect())
}
