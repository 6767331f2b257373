//! A running node's parts.

use std::sync::Arc;

use anyhow::Result;
use tenzro_access::Access;
use tenzro_cli::{banner::Banner, data_dir::DataDir};
use tenzro_consensus::Chain;
use tenzro_console::{Console, Forensics};
use tenzro_export::LogChecks;
use tenzro_identity::MachineSigner;
use tenzro_mcp_gateway::Gateway;
use tenzro_primitives::{Clock, Did, IdentityLevel};
use tenzro_recorder::Recorder;
use tenzro_rpc::server::Server;
use tenzro_runtime::state::{State, keys};
use tenzro_store::Store;

use super::{policy_file, watch::Problem};

pub struct Node {
    pub did: Did,
    pub validator: Did,
    pub data_dir: DataDir,
    pub store: Arc<Store>,
    pub chain: Arc<Chain>,
    pub recorder: Arc<Recorder>,
    pub access: Arc<Access>,
    pub policy_status: policy_file::Status,
    pub upstreams_problem: Problem,
    pub checkpoints_problem: Problem,
    pub belonging_problem: Problem,
    pub company: super::company::Company,
    pub rpc: Arc<Server>,
    pub gateway: Gateway,
    pub clock: Arc<dyn Clock>,
    pub forensics: Arc<Forensics>,
    pub checks: Arc<LogChecks>,
    pub log: Arc<tenzro_witness::PublicLog>,
    pub witnesses: Arc<tenzro_witness::Witnesses>,
    pub receivers: super::reporting::Receivers,
    pub dev_root: Option<Arc<dyn MachineSigner>>,
}

impl Node {
    pub fn console(&self) -> Console {
        Console {
            node: self.did,
            store: self.access.setup.records.clone(),
            clock: self.clock.clone(),
            chain: self.chain.clone(),
            recorder: self.recorder.clone(),
            access: self.access.clone(),
            upstreams: self.gateway.upstreams().clone(),
            checks: self.checks.clone(),
            dev_root: self.dev_root.clone(),
        }
    }

    pub fn banner(&self, url: &str) -> Result<Banner> {
        let link = self
            .dev_root
            .as_ref()
            .map(|root| self.access.console.link(root.did()))
            .transpose()?;
        Ok(Banner {
            console: self.access.setup.console_url.clone() + link.as_deref().unwrap_or("/console"),
            rpc: url.into(),
            mcp: format!("{url}/mcp"),
            anchor: self.store.anchor(),
            node: self.did,
            identity: self.level(),
            problem: self.recorder.health().err().map(|error| error.to_string()),
            validator: self.validator,
            data_dir: self.data_dir.to_string(),
            upstreams: self.gateway.upstreams().status().into_keys().collect(),
            a2a_agents: self.gateway.upstreams().a2a_agents(),
        })
    }

    pub fn level(&self) -> Option<IdentityLevel> {
        Some(
            self.store
                .latest_state()
                .get(keys::Node { node: self.did })
                .ok()??
                .identity,
        )
    }
}
