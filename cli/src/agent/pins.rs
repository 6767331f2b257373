//! Pinning tools, and seeing what has changed in them. The digests are worked out here, not taken from the node.

use std::{collections::BTreeMap, process::ExitCode};

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;
use serde_json::{Value, json};
use similar::TextDiff;
use tenzro_primitives::{Did, Digest, json_digest, printable};
use tenzro_requests::Right;
use tenzro_rpc::methods::{GetToolDefinitions, ToolDefinition, ToolDefinitions};
use tenzro_runtime::{Pin, Terms};

use super::revision::Revision;
use crate::{consent::Consent, globals::Globals, remote::Remote};

/// What is pinned of a server that has no tool for the agent.
const NO_TOOL: &str = "";

#[derive(Serialize)]
struct Comparison {
    upstream: String,
    tool: String,
    status: Status,
    diff: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Status {
    Unchanged,
    Changed,
    Gone,
    /// Its server does not answer.
    Unknown,
    Unpinned,
}

pub async fn pin(
    globals: &Globals,
    remote: &Remote,
    agents: &[Did],
    only: Option<&str>,
    consent: Consent,
) -> Result<()> {
    let root = remote.root().await?;
    let mut revision = Revision::default();
    let client = remote.with_pass(&root, Right::Read).await?;
    let is_meant = |upstream: &str| only.is_none_or(|only| only == upstream);
    for &agent_did in agents {
        let terms = remote.terms_of(agent_did).await?;
        let tools = client.call(&GetToolDefinitions { agent_did }).await?;
        ensure!(
            tools.upstreams.keys().any(|upstream| is_meant(upstream)),
            "the node has no such server"
        );
        if let Some((upstream, Some(problem))) = tools
            .upstreams
            .iter()
            .find(|(upstream, problem)| is_meant(upstream) && problem.is_some())
        {
            bail!("the server {upstream} does not list its tools: {problem}");
        }
        let mut pins: BTreeMap<_, _> = terms
            .pins
            .iter()
            .map(|pin| ((pin.upstream.clone(), pin.tool.clone()), pin.clone()))
            .collect();
        for offered in tools
            .offered
            .iter()
            .filter(|offered| is_meant(&offered.upstream))
        {
            pins.insert(
                (offered.upstream.clone(), offered.tool.clone()),
                pin_of(offered)?,
            );
        }
        // A server without a pin would be free to add any tool.
        for upstream in tools
            .upstreams
            .keys()
            .filter(|upstream| is_meant(upstream) && terms.may_reach(upstream))
        {
            if !pins.keys().any(|(pinned, _)| pinned == upstream) {
                let pin = Pin {
                    upstream: upstream.clone(),
                    tool: NO_TOOL.into(),
                    digest: Digest::ZERO,
                };
                pins.insert((upstream.clone(), NO_TOOL.into()), pin);
            }
        }
        revision.add(
            Some(terms.clone()),
            Terms {
                pins: pins.into_values().collect(),
                ..terms
            },
        )?;
    }
    let changed = revision.agents();
    let height = revision.put(remote, &root, Some(consent)).await?;
    globals.print(
        &json!({"changed": changed, "height": height}),
        height.map_or("All is pinned as it is.".into(), |height| {
            format!("On chain in block {height}.")
        }),
    )
}

pub async fn compare(globals: &Globals, remote: &Remote, agent_did: Did) -> Result<ExitCode> {
    let client = remote.with_pass(&remote.root().await?, Right::Read).await?;
    let terms = remote.terms_of(agent_did).await?;
    let tools = client.call(&GetToolDefinitions { agent_did }).await?;
    let mut comparisons: Vec<Comparison> = terms
        .pins
        .iter()
        .filter(|pin| pin.tool != NO_TOOL)
        .map(|pin| compare_one(pin, &tools))
        .collect();
    let unpinned = tools
        .offered
        .into_iter()
        .filter(|offered| terms.pin(&offered.upstream, &offered.tool).is_none());
    comparisons.extend(
        unpinned.map(|ToolDefinition { upstream, tool, .. }| Comparison {
            upstream,
            tool,
            status: Status::Unpinned,
            diff: None,
        }),
    );
    let lines = comparisons.iter().flat_map(
        |Comparison {
             upstream,
             tool,
             status,
             diff,
         }| {
            let heading = format!(
                "{:<10} {upstream}/{tool}",
                format!("{status:?}").to_lowercase()
            );
            [heading].into_iter().chain(
                diff.iter()
                    .flat_map(|diff| diff.lines())
                    .map(|line| format!("    {line}")),
            )
        },
    );
    globals.print(
        &comparisons,
        lines
            .map(|line| printable(&line))
            .collect::<Vec<_>>()
            .join("\n"),
    )?;
    Ok(ExitCode::from(u8::from(comparisons.iter().any(
        |comparison| ![Status::Unchanged, Status::Unpinned].contains(&comparison.status),
    ))))
}

fn compare_one(pin: &Pin, tools: &ToolDefinitions) -> Comparison {
    let is_it = |tool: &&ToolDefinition| pin_of(tool).is_ok_and(|its| its == *pin);
    let now = tools
        .offered
        .iter()
        .find(|offered| (&offered.upstream, &offered.tool) == (&pin.upstream, &pin.tool));
    let (status, diff) = match now {
        None if tools.upstreams.get(&pin.upstream) == Some(&None) => (Status::Gone, None),
        None => (Status::Unknown, None),
        Some(now) if is_it(&now) => (Status::Unchanged, None),
        Some(now) => {
            let before = tools.pinned.iter().find(is_it).map_or(
                "(this node has not seen it as it was pinned)\n".into(),
                laid_out,
            );
            (
                Status::Changed,
                Some(
                    TextDiff::from_lines(&before, laid_out(now))
                        .unified_diff()
                        .to_string(),
                ),
            )
        }
    };
    Comparison {
        upstream: pin.upstream.clone(),
        tool: pin.tool.clone(),
        status,
        diff,
    }
}

fn pin_of(
    ToolDefinition {
        upstream,
        tool,
        definition,
        ..
    }: &ToolDefinition,
) -> Result<Pin> {
    let digest =
        json_digest(definition).with_context(|| format!("{upstream}/{tool} cannot be pinned"))?;
    Ok(Pin {
        upstream: upstream.clone(),
        tool: tool.clone(),
        digest,
    })
}

fn laid_out(tool: &ToolDefinition) -> String {
    let mut definition = serde_json::from_str(tool.definition.get()).unwrap_or(Value::Null);
    definition.sort_all_objects();
    format!("{definition:#}\n")
}
