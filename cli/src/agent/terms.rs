//! The commands that read and set Terms.

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde_json::json;
use tenzro_identity::{MachineSigner, SoftwareKey};
use tenzro_primitives::{Did, Height, MachineKey};
use tenzro_runtime::{Terms, state::keys};

use super::{
    file,
    revision::{Insistence, Revision},
    users::Hider,
};
use crate::{consent::Consent, globals::Globals, remote::Remote};

#[derive(Args)]
pub struct Create {
    /// A name that no other agent of this root has
    name: String,
    /// The tools that it may call, as `read_*` or `files/read_*`. Quote them against the shell
    #[arg(long, required = true, num_args = 1.., value_name = "GLOB")]
    allow: Vec<String>,
    /// Those of them whose every call the root has to approve
    #[arg(long, num_args = 1.., value_name = "GLOB")]
    needs_approval: Vec<String>,
    /// The people who may sign in and act as it, as `*@example.com`, `name@example.com` or `group:NAME`
    #[arg(long, num_args = 1.., value_name = "WHO")]
    users: Vec<String>,
    /// Another node that may serve it, beside the node asked
    #[arg(long, value_name = "DID")]
    node: Vec<Did>,
    /// When its Terms end, such as 30d [default: never]
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    expires_in: Option<Duration>,
    #[command(flatten)]
    insistence: Insistence,
}

#[derive(serde::Serialize)]
pub struct Created {
    agent_did: Did,
    root_did: Did,
    height: Option<Height>,
}

#[derive(Args)]
pub struct Apply {
    /// NAME.toml for each agent, or directories of such files. Agents without a file stay as they are
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Only show what would change
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    insistence: Insistence,
    #[command(flatten)]
    consent: Consent,
}

impl Create {
    pub fn allowing(name: String, allow: Vec<String>) -> Self {
        Self {
            name,
            allow,
            needs_approval: Vec::new(),
            users: Vec::new(),
            node: Vec::new(),
            expires_in: None,
            insistence: Insistence::default(),
        }
    }

    pub async fn run(self, globals: &Globals, remote: &Remote) -> Result<()> {
        let created = self.put(globals, remote).await?;
        globals.print(&created, created.agent_did)
    }

    /// Gives an agent that exists these tools too.
    pub async fn extend(self, remote: &Remote, before: Terms) -> Result<()> {
        let mut revision = Revision::default();
        let allow = [before.allow.clone(), self.allow].concat();
        revision.add(Some(before.clone()), Terms { allow, ..before })?;
        revision
            .put(remote, &remote.root().await?, None)
            .await
            .map(drop)
    }

    pub async fn put(self, globals: &Globals, remote: &Remote) -> Result<Created> {
        let root = remote.root().await?;
        let blank = Terms::new(root.did(), self.name);
        let agent_did = blank.agent_did();
        ensure!(
            remote.terms(&[agent_did]).await? == [None],
            "this root has an agent {:?} already: {agent_did}",
            blank.name
        );
        let terms = Terms {
            allow: self.allow,
            needs_approval: self.needs_approval,
            users: self.users,
            nodes: [self.node, vec![remote.info.name()]].concat(),
            expires_at: self.expires_in.map(|life| remote.info.time.plus(life)),
            keys: vec![local_key(globals, agent_did)?],
            ..blank
        };
        for &node in &terms.nodes {
            if !node.is_pool() && remote.get(keys::Node { node }).await?.is_none() {
                eprintln!("warning: {node} is not enrolled, so it records nothing");
            }
        }
        let mut revision = Revision::default();
        revision.add(None, Hider::new(remote, &root).hide_in(terms).await?)?;
        revision.check_names(remote, &root, self.insistence).await?;
        let height = revision.put(remote, &root, None).await?;
        Ok(Created {
            agent_did,
            root_did: root.did(),
            height,
        })
    }
}

impl Apply {
    pub async fn run(self, globals: &Globals, remote: &Remote) -> Result<()> {
        let files = file::read_all(&self.paths)?;
        let root = remote.root().await?;
        let mut revision = Revision::default();
        let first = |name: &String| Terms {
            nodes: vec![remote.info.name()],
            ..Terms::new(root.did(), name.clone())
        };
        let dids: Vec<Did> = files.keys().map(|name| first(name).agent_did()).collect();
        let agents: serde_json::Map<_, _> = files
            .keys()
            .cloned()
            .zip(dids.iter().map(|did| json!(did)))
            .collect();
        let mut hider = Hider::new(remote, &root);
        for ((name, file), before) in files.into_iter().zip(remote.terms(&dids).await?) {
            let mut base = before.clone().unwrap_or_else(|| first(&name));
            if before.is_none() && !file.names_keys() && !self.dry_run {
                base.keys.push(local_key(globals, base.agent_did())?);
            }
            let terms = async { hider.hide_in(file.into_terms(base)?).await }.await;
            revision.add(before, terms.with_context(|| format!("{name}.toml"))?)?;
        }
        revision.check_names(remote, &root, self.insistence).await?;
        let changed = revision.agents();
        let diff = revision.diff();
        let height = if self.dry_run {
            None
        } else {
            revision.put(remote, &root, Some(self.consent)).await?
        };
        let text = height.map_or(diff.clone(), |height| {
            format!("On chain in block {height}.")
        });
        globals.print(
            &json!({"agents": agents, "changed": changed, "diff": diff, "height": height}),
            text,
        )
    }
}

pub async fn move_agents(globals: &Globals, remote: &Remote, from: Did) -> Result<()> {
    let root = remote.root().await?;
    let to = remote.info.name();
    let mut revision = Revision::default();
    ensure!(
        from != to,
        "{from} is the node asked; ask the node that is to serve the agents"
    );
    for terms in agents_of(remote, root.did()).await? {
        if terms.nodes.contains(&from) && !remote.is_revoked(terms.agent_did()).await? {
            let nodes = terms
                .nodes
                .iter()
                .map(|node| if *node == from { to } else { *node })
                .collect();
            revision.add(Some(terms.clone()), Terms { nodes, ..terms })?;
        }
    }
    let moved = revision.agents();
    revision.put(remote, &root, None).await?;
    globals.print(
        &json!({"moved": moved, "node": to}),
        format!(
            "Agents moved to {to}: {}. Each needs a new token.",
            moved.len()
        ),
    )
}

pub async fn agents_of(remote: &Remote, root: Did) -> Result<Vec<Terms>> {
    let count = remote
        .get(keys::Account { owner: root })
        .await?
        .unwrap_or_default()
        .agents;
    let agents: Vec<Did> = remote
        .get_all((0..count).map(|index| keys::RootAgent { root, index }))
        .await?
        .into_iter()
        .flatten()
        .collect();
    Ok(remote.terms(&agents).await?.into_iter().flatten().collect())
}

/// The key with which `tenzro mcp connect` signs the agent in.
fn local_key(globals: &Globals, agent: Did) -> Result<MachineKey> {
    let data_dir = globals.data_dir()?;
    data_dir.create()?;
    Ok(SoftwareKey::load_or_create(&data_dir.agent_key(agent))?.key())
}
