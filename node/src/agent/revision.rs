//! The next version of some agents' Terms: what it changes, and putting it on chain.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tenzro_primitives::{Did, Height, MachineKey, printable};
use tenzro_runtime::{Action, Terms};

use crate::{consent::Consent, health::Health, remote::Remote, root::Root};

/// Only the agents whose Terms change.
#[derive(Default)]
pub struct Revision(Vec<(Option<Terms>, Terms)>);

impl Revision {
    /// The order of a list, and the version of `wanted`, mean nothing.
    pub fn add(&mut self, before: Option<Terms>, mut wanted: Terms) -> Result<()> {
        for globs in [
            &mut wanted.allow,
            &mut wanted.skills,
            &mut wanted.models,
            &mut wanted.needs_approval,
        ] {
            tidy(globs);
        }
        tidy(&mut wanted.nodes);
        tidy(&mut wanted.approvers);
        tidy(&mut wanted.pins);
        wanted.version = before.as_ref().map_or(1, |before| before.version + 1);
        wanted
            .validate()
            .with_context(|| format!("the Terms of {:?}", wanted.name))?;
        if before.as_ref().map(clauses) != Some(clauses(&wanted)) {
            self.0.push((before, wanted));
        }
        Ok(())
    }

    pub fn agents(&self) -> Vec<Did> {
        self.0.iter().map(|(_, terms)| terms.agent_did()).collect()
    }

    pub fn diff(&self) -> String {
        let mut lines = Vec::new();
        for (before, after) in &self.0 {
            let (old, new) = (
                before.as_ref().map(clauses).unwrap_or_default(),
                clauses(after),
            );
            let change = if before.is_some() {
                format!("version {}", after.version)
            } else {
                "new".into()
            };
            lines.push(printable(&format!(
                "{:?} ({change}) {}",
                after.name,
                after.agent_did()
            )));
            lines.extend(old.difference(&new).map(|clause| format!("  - {clause}")));
            lines.extend(new.difference(&old).map(|clause| format!("  + {clause}")));
        }
        let created = self.0.iter().filter(|(before, _)| before.is_none()).count();
        lines.push(format!(
            "Agents: {created} new, {} changed.",
            self.0.len() - created
        ));
        lines.join("\n")
    }

    /// Clients list a tool as `files__write`, and Terms know it as `files/write`. In `needs_approval` that slip would let calls through.
    pub async fn check_names(&self, remote: &Remote) -> Result<()> {
        let Ok(health) = Health::of(&remote.client).await else {
            return Ok(());
        };
        let names: Vec<String> = health
            .upstreams
            .into_keys()
            .chain(health.a2a_agents)
            .collect();
        let mut warnings = BTreeSet::new();
        for (_, terms) in &self.0 {
            for (glob, is_guard) in terms
                .allow
                .iter()
                .map(|glob| (glob, false))
                .chain(terms.needs_approval.iter().map(|glob| (glob, true)))
            {
                if let Some(advice) = tenzro_mcp_gateway::advice_on_glob(glob, &names) {
                    ensure!(!is_guard, "in the Terms of {:?}, {advice}", terms.name);
                    warnings.insert(advice);
                } else if let Some((upstream, _)) = glob.split_once('/').filter(|(upstream, _)| {
                    !upstream.contains(['*', '?']) && names.iter().all(|name| name != upstream)
                }) {
                    warnings.insert(format!("the node asked has no server {upstream:?}"));
                }
            }
        }
        warnings
            .iter()
            .for_each(|warning| eprintln!("warning: {}", printable(warning)));
        Ok(())
    }

    /// All of it goes in one transaction, with one signature. With `consent`, the diff is shown first.
    pub async fn put(
        self,
        remote: &Remote,
        root: &Root,
        consent: Option<Consent>,
    ) -> Result<Option<Height>> {
        if self.0.is_empty() {
            return Ok(None);
        }
        let diff = self.diff();
        consent
            .map(|consent| consent.ask(root, &diff))
            .transpose()?;
        let action = Action::PutTerms(self.0.into_iter().map(|(_, terms)| terms).collect());
        Ok(Some(
            remote
                .submit(root, action, &format!("Set these Terms.\n\n{diff}"))
                .await?
                .height,
        ))
    }
}

/// One line for each thing that the Terms say, safe for a terminal.
pub fn clauses(terms: &Terms) -> BTreeSet<String> {
    let Terms {
        root_did: _,
        name: _,
        version: _,
        allow,
        skills,
        pins,
        nodes,
        models,
        expires_at,
        calls_per_hour,
        spending,
        needs_approval,
        approvers,
        keys,
    } = terms;
    let pins: Vec<_> = pins
        .iter()
        .map(|pin| format!("{}/{} as {}", pin.upstream, pin.tool, pin.digest))
        .collect();
    let members = json!({
        "allow": allow, "skills": skills, "pin": pins, "nodes": nodes, "models": models, "needs_approval": needs_approval,
        "approvers": approvers, "keys": keys.iter().map(MachineKey::did).collect::<Vec<_>>(),
        "expires": [expires_at], "calls_per_hour": [calls_per_hour], "spending": [spending],
    });
    let values = members
        .as_object()
        .into_iter()
        .flatten()
        .flat_map(|(name, values)| {
            values
                .as_array()
                .into_iter()
                .flatten()
                .map(move |value| (name, value))
        });
    values
        .filter(|(_, value)| **value != Value::Null)
        .map(|(name, value)| printable(&format!("{name} {value}")))
        .collect()
}

fn tidy<T: Ord>(items: &mut Vec<T>) {
    items.sort();
    items.dedup();
}
