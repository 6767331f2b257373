//! What a running node says of itself.

use std::time::SystemTime;

use anyhow::{Context, Result};
use tenzro_cli::{data_dir::DataDir, globals::Globals, health::Health, policy, remote::Remote};
use tenzro_genesis::PROTOCOL_VERSION;
use tenzro_mcp_gateway::UpstreamStatus;
use tenzro_primitives::Timestamp;
use tenzro_runtime::state::keys;

use super::Diagnosis;
use crate::settings::Settings;

const MAX_CLOCK_DIFFERENCE_S: u64 = 10;

impl Diagnosis {
    pub(super) async fn running_node(
        &mut self,
        globals: &Globals,
        data_dir: &DataDir,
        settings: &Settings,
    ) {
        let own = format!("{}://{}", settings.scheme(), settings.listen);
        let globals = Globals {
            rpc: globals
                .rpc
                .clone()
                .or(settings.public_url.clone())
                .or(Some(own)),
            data_dir: Some(data_dir.path().into()),
            ..globals.clone()
        };
        let remedy = "pass the node's URL as --rpc. A restored node answers only once it has caught up, which its log shows";
        let Some((remote, health)) = self.tried(
            "node",
            reach(&globals).await,
            "it runs, and answers",
            remedy,
        ) else {
            return;
        };
        self.health(&health, settings);
        self.policy_names(&remote, &health, settings).await;
        let difference = remote
            .info
            .time
            .distance(Timestamp::from(SystemTime::now()))
            .as_secs();
        if difference > MAX_CLOCK_DIFFERENCE_S {
            self.problem(
                "clock",
                format!("the node's time is {difference} s from this machine's"),
                "synchronise the clock, and restart the node",
            );
        }
        self.outsiders(&health);
        if !health.chain_halted
            && health.witnesses.is_empty()
            && remote
                .require(keys::Committee {})
                .await
                .is_ok_and(|committee| committee.members.len() == 1)
        {
            self.warning(
                "chain",
                "it has one validator, so its evidence is this operator's word",
                "have outside witnesses cosign it; see docs/guides/witnesses.md",
            );
        }
        if remote
            .require(keys::Rules {})
            .await
            .is_ok_and(|rules| rules.protocol_version < PROTOCOL_VERSION)
        {
            self.warning(
                "chain",
                "it runs an earlier protocol version, under which escrows and mistaken payments do not return by themselves",
                format!("upgrade every node, and have the validators decide `protocol-version {PROTOCOL_VERSION}`"),
            );
        }
        if Health::metrics(&remote.client).await.is_ok_and(|text| {
            text.lines()
                .any(|line| line.starts_with("tenzro_chain_intact") && line.ends_with(" 0"))
        }) {
            self.problem(
                "log",
                "its latest check found a break",
                "run `tenzro db check`, which names the place",
            );
        }
    }

    fn outsiders(&mut self, health: &Health) {
        for witness in &health.witnesses {
            let remedy = if witness.disagrees {
                "see \"A witness disagrees\" in docs/guides/witnesses.md"
            } else {
                "check its url and key, and ask its operator"
            };
            witness.problem.iter().for_each(|problem| {
                self.problem("witness", format!("{}: {problem}", witness.name), remedy)
            });
        }
        for (name, receiver) in &health.receivers {
            let detail = |problem| format!("{name} is {} s behind: {problem}", receiver.behind_s);
            receiver.problem.iter().for_each(|problem| {
                self.problem("receiver", detail(problem), "check its URL and its headers")
            });
        }
    }

    /// Only an operator is told the names, so without the root's key there is only their number.
    async fn policy_names(&mut self, remote: &Remote, health: &Health, settings: &Settings) {
        let Some(path) = settings
            .policy
            .as_deref()
            .filter(|_| health.policy.unknown_names > 0)
        else {
            return;
        };
        let named = async { policy::doubts(&policy::read(path)?, remote).await };
        let counted = |_| {
            vec![format!(
                "{} of its names are not served here; the node's log has them",
                health.policy.unknown_names
            )]
        };
        for doubt in named.await.unwrap_or_else(counted) {
            self.problem(
                "policy",
                doubt,
                "correct the rule, or put @elsewhere before it",
            );
        }
    }

    fn health(&mut self, health: &Health, settings: &Settings) {
        match &health.problem {
            None => self.ok("recording", "calls are recorded"),
            Some(problem) => self.problem("recording", problem, "see docs/guides/runbook.md"),
        }
        if health.chain_halted {
            self.problem(
                "chain",
                "a block is overdue",
                "bring over two thirds of the validators back; see docs/guides/runbook.md",
            );
        }
        if let Some(problem) = &health.checkpoints_problem {
            self.problem(
                "checkpoints",
                problem,
                "make room in the data directory, or mend its permissions",
            );
        }
        match (
            health.peers,
            settings
                .network
                .as_ref()
                .map_or(0, |network| network.peers.len()),
        ) {
            (Some(0), 1..) => self.problem(
                "peers",
                "the node hears from none",
                "check `network.peers`, the firewall, and that they have the same genesis",
            ),
            (Some(heard), listed) if heard < listed => self.warning(
                "peers",
                format!("the node hears from {heard} of {listed}"),
                "check the others",
            ),
            (Some(heard), _) => self.ok("peers", format!("the node hears from {heard}")),
            (None, _) => {}
        }
        for (name, status) in &health.upstreams {
            match status {
                UpstreamStatus::Up => self.ok("upstream", format!("{name} is up")),
                UpstreamStatus::Personal if settings.oidc.is_some() => self.ok(
                    "upstream",
                    format!("{name} takes each person's own account"),
                ),
                UpstreamStatus::Personal => self.problem(
                    "upstream",
                    format!("{name} takes each person's own account, and no person can sign in"),
                    "add [oidc] to node.toml",
                ),
                UpstreamStatus::Starting => self.warning(
                    "upstream",
                    format!("{name} is starting"),
                    "wait, and ask again",
                ),
                UpstreamStatus::Down { reason } => self.problem(
                    "upstream",
                    format!("{name} is down: {reason}"),
                    "run it by hand; the node's log has what it printed",
                ),
            }
        }
        for (name, problem) in [
            ("mcp config", &health.upstreams_problem),
            ("policy", &health.policy.problem),
        ] {
            problem.iter().for_each(|problem| {
                self.problem(
                    name,
                    format!("the node keeps to an earlier one: {problem}"),
                    "correct the file",
                )
            });
        }
    }
}

async fn reach(globals: &Globals) -> Result<(Remote, Health)> {
    let remote = Remote::connect(globals).await.context("it is running")?;
    remote.anchor()?;
    let health = Health::of(&remote.client).await?;
    Ok((remote, health))
}
