//! The next version of some agents' Terms: what it changes, and putting it on chain.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde_json::{Value, json};
use tenzro_access::Inventory;
use tenzro_primitives::{Did, Height, MachineKey, printable};
use tenzro_requests::Right;
use tenzro_runtime::{Action, Terms};

use crate::{consent::Consent, health::Health, remote::Remote, root::Root};

#[derive(Args, Clone, Copy, Default)]
pub struct Insistence {
    /// Take a glob in needs_approval although it matches nothing that the node asked serves now
    #[arg(long)]
    force: bool,
}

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
            &mut wanted.users,
        ] {
            tidy(globs);
        }
        tidy(&mut wanted.nodes);
        tidy(&mut wanted.approvers);
        tidy(&mut wanted.pins);
        tidy(&mut wanted.workloads);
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
            lines.extend(changes(before.as_ref(), after));
        }
        let created = self.0.iter().filter(|(before, _)| before.is_none()).count();
        lines.push(format!(
            "Agents: {created} new, {} changed.",
            self.0.len() - created
        ));
        lines.join("\n")
    }

    /// A glob in `needs_approval` that matches nothing would let the calls that it was meant for run unapproved.
    pub async fn check_names(
        &self,
        remote: &Remote,
        root: &Root,
        insistence: Insistence,
    ) -> Result<()> {
        let inventory = self.inventory(remote, root).await?;
        let mut warnings = BTreeSet::new();
        for (before, terms) in &self.0 {
            let known = before
                .as_ref()
                .map(|before| inventory.slips(before))
                .unwrap_or_default();
            for slip in inventory.slips(terms) {
                ensure!(
                    !slip.is_guard || insistence.force || known.contains(&slip),
                    "in the Terms of {:?}, needs_approval {slip}. No call would wait for it, so correct it, or pass --force if the tool is to come",
                    terms.name
                );
                warnings.insert(slip.to_string());
            }
        }
        warnings
            .iter()
            .for_each(|warning| eprintln!("warning: {}", printable(warning)));
        Ok(())
    }

    /// The tools' names take a pass, and the servers to have started. Without a guard, the servers' names will do.
    async fn inventory(&self, remote: &Remote, root: &Root) -> Result<Inventory> {
        let has_guards = self
            .0
            .iter()
            .any(|(_, terms)| !terms.needs_approval.is_empty());
        if has_guards {
            let client = match remote.info.open_records {
                true => remote.client.clone(),
                false => remote.with_pass(root, Right::Read).await?,
            };
            if let Ok(inventory) = Remote::inventory(&client).await {
                return Ok(inventory);
            }
        }
        let servers = Health::of(&remote.client)
            .await
            .map(|health| health.upstreams.into_keys().chain(health.a2a_agents));
        Ok(Inventory::of_servers(servers.into_iter().flatten()))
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

/// One line for each clause that goes or comes.
pub fn changes(before: Option<&Terms>, after: &Terms) -> Vec<String> {
    let (old, new) = (before.map(clauses).unwrap_or_default(), clauses(after));
    let gone = old.difference(&new).map(|clause| format!("  - {clause}"));
    gone.chain(new.difference(&old).map(|clause| format!("  + {clause}")))
        .collect()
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
        keep_payloads,
        payload_recipients,
        users,
        workloads,
        tokens_per_day,
    } = terms;
    let pins: Vec<_> = pins
        .iter()
        .map(|pin| format!("{}/{} as {}", pin.upstream, pin.tool, pin.digest))
        .collect();
    let members = json!({
        "allow": allow, "skills": skills, "pin": pins, "nodes": nodes, "models": models, "needs_approval": needs_approval,
        "approvers": approvers, "keys": keys.iter().map(MachineKey::did).collect::<Vec<_>>(),
        "expires": [expires_at], "calls_per_hour": [calls_per_hour], "spending": [spending],
        "keep_payloads": keep_payloads, "payload_recipients": payload_recipients, "users": users, "workloads": workloads,
        "tokens_per_day": [tokens_per_day],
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
