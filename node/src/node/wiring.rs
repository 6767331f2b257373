//! Starts a node's parts, each on those before it.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use async_trait::async_trait;
use parking_lot::Mutex;
use tenzro_access::Access;
use tenzro_consensus::{Chain, ConsensusError, Peers};
use tenzro_console::Console;
use tenzro_genesis::DEV_CHAIN_ID;
use tenzro_identity::{
    Location, MachineSigner, SecretFile, SecretKind, SoftwareKey, load_signing_key,
};
use tenzro_mcp_gateway::Gateway;
use tenzro_primitives::{Clock, Did, IdentityLevel};
use tenzro_recorder::{Mode, Recorder, Submitter};
use tenzro_rpc::server::{Forensics, ForensicsSetup, Server};
use tenzro_runtime::{
    Applied, Transaction,
    state::{State, keys},
};
use tenzro_sandbox::Sandbox;
use tenzro_store::Store;
use tokio::task::JoinHandle;

use super::{
    admin_log,
    clock::SteadyClock,
    clock_check::ClockCheck,
    enrolment::{enrol_alone, upgrade_alone},
    policy_file::{self, PolicyFile},
    soundness::Loss,
    webhook,
};
use crate::{
    certificates,
    data_dir::DataDir,
    settings::{Network, Records, Settings, web_url},
};

pub struct Node {
    pub did: Did,
    pub validator: Did,
    pub data_dir: DataDir,
    pub store: Arc<Store>,
    pub chain: Arc<Chain>,
    pub recorder: Arc<Recorder>,
    pub access: Arc<Access>,
    pub policy_status: Arc<Mutex<policy_file::Status>>,
    pub upstreams_problem: super::upstream_files::Problem,
    pub checkpoints_problem: super::upstream_files::Problem,
    pub rpc: Arc<Server>,
    pub gateway: Arc<Gateway>,
    pub clock: Arc<dyn Clock>,
    pub forensics: Arc<Forensics>,
    pub dev_root: Option<Arc<dyn MachineSigner>>,
}

struct ChainSubmitter {
    chain: Arc<Chain>,
    clock_check: Arc<ClockCheck>,
}

impl Node {
    /// The task ends only when the chain cannot go on.
    pub async fn start(
        data_dir: &DataDir,
        store: Arc<Store>,
        settings: &Settings,
        upstreams: super::UpstreamFiles,
        given_up: &[Loss],
    ) -> Result<(Arc<Self>, JoinHandle<ConsensusError>)> {
        let identity = settings.open_identity(data_dir)?;
        let mode = settings.mode(store.has_recorded()?);
        let did = identity.did();
        let validator_key = load_signing_key(&data_dir.validator_key())?;
        let is_dev = store.anchor().chain_id == DEV_CHAIN_ID;
        let clock: Arc<dyn Clock> = Arc::new(SteadyClock::new(
            store.log_time()?.max(store.tip().time),
            store.watch_tip(),
        ));
        let first_height = store.tip().height;
        let max_state_age = settings.network.as_ref().map(|_| settings.max_state_age);
        let (chain, halt) = Chain::start(tenzro_consensus::Setup {
            store: store.clone(),
            clock: clock.clone(),
            validator_key: validator_key.clone(),
            wal_path: data_dir.consensus_log(),
            peers: settings
                .network
                .as_ref()
                .map(|network| peers(data_dir, network))
                .transpose()?,
        })
        .await?;
        let chain = Arc::new(chain);
        if let Some(limit) = max_state_age {
            tokio::spawn(keep_current(
                store.clone(),
                chain.clone(),
                clock.clone(),
                limit / 2,
            ));
        }
        if settings.network.is_none() {
            upgrade_alone(&store, &chain, &validator_key, clock.now()).await?;
        }
        if mode == Mode::Record {
            enrol_alone(&store, &chain, &*identity, &validator_key, clock.now()).await?;
        }
        let recorder = Arc::new(Recorder::start(tenzro_recorder::Setup {
            store: store.clone(),
            clock: clock.clone(),
            submitter: Arc::new(ChainSubmitter {
                chain: chain.clone(),
                clock_check: ClockCheck::new(store.clone(), chain.clone(), clock.clone()),
            }),
            identity: identity.clone(),
            mode,
            key_directory: data_dir.keys(),
            key_life: settings.rotate_keys_every,
            max_state_age,
        }));
        if settings.network.is_none() {
            recorder.first_attempt().await?;
        }
        let root = data_dir
            .root_key()
            .exists()
            .then(|| SoftwareKey::load(&data_dir.root_key()))
            .transpose()?;
        let access = settings.access(
            data_dir,
            did,
            root.as_ref().map(|root| root.did()),
            &store,
            &clock,
            &recorder,
        )?;
        let policy = settings.policy.clone().map(PolicyFile::read).transpose()?;
        let forensics = Forensics::new(ForensicsSetup {
            node: did,
            store: store.clone(),
            clock: clock.clone(),
            access: access.clone(),
            key_file: data_dir.package_key(),
            may_replace_key: given_up.contains(&Loss::PackageKey) || store.restore()?.is_some(),
            directory: data_dir.packages(),
            timestamp_authority: settings
                .timestamp_url
                .as_deref()
                .map(|url| web_url(url, "timestamp_url"))
                .transpose()?,
        })?;
        let rpc = Server::new(tenzro_rpc::server::Setup {
            forensics: forensics.clone(),
            snapshots: data_dir.snapshots(),
            node: did,
            store: store.clone(),
            clock: clock.clone(),
            chain: chain.clone(),
            recorder: recorder.clone(),
            access: access.clone(),
            identity: (mode == Mode::Record).then_some(identity),
        })?;
        let first = upstreams.read()?;
        let sandbox = Sandbox::new(first.protected);
        let setup = tenzro_mcp_gateway::Setup {
            sandbox: sandbox.clone(),
            access: access.clone(),
            recorder: recorder.clone(),
            checker: rpc.clone(),
            logins: data_dir.keys(),
        };
        access.announce_unrecorded()?;
        if policy.is_none() {
            access.announce_no_policy();
        }
        let gateway = Gateway::start(setup, first.config);
        let policy_status = policy
            .map(|policy| policy.follow(access.clone(), gateway.clone()))
            .unwrap_or_default();
        let node = Arc::new(Self {
            did,
            validator: validator_key.public().validator_did(),
            data_dir: data_dir.clone(),
            store,
            chain,
            recorder,
            access,
            policy_status,
            upstreams_problem: upstreams.follow(gateway.clone(), sandbox),
            checkpoints_problem: Arc::default(),
            rpc,
            gateway,
            clock,
            forensics,
            dev_root: root.filter(|_| is_dev).map(|root| Arc::new(root) as _),
        });
        tokio::spawn(
            node.forensics
                .clone()
                .check_on_schedule(settings.verify_every),
        );
        tokio::spawn(admin_log::follow_chain(node.clone(), first_height));
        tokio::spawn(super::upkeep::prune_state(
            node.store.clone(),
            node.clock.clone(),
            settings.keep_state_for,
        ));
        if let Some(restore) = node.store.restore()? {
            tokio::spawn(super::restored::account(node.clone(), restore));
        }
        tokio::spawn(node.access.clone().keep_announcing());
        tokio::spawn(super::checkpoints::write_on_schedule(
            node.store.clone(),
            data_dir.checkpoints(),
            settings.checkpoint_every,
            node.checkpoints_problem.clone(),
        ));
        if settings.webhook.is_some() {
            tokio::spawn(webhook::watch_expiries(node.access.clone()));
        }
        Ok((node, halt))
    }

    pub fn console(&self) -> Console {
        Console {
            node: self.did,
            store: self.store.clone(),
            clock: self.clock.clone(),
            chain: self.chain.clone(),
            recorder: self.recorder.clone(),
            access: self.access.clone(),
            gateway: self.gateway.clone(),
            forensics: self.forensics.clone(),
            dev_root: self.dev_root.clone(),
        }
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

impl Settings {
    pub fn open_identity(&self, data_dir: &DataDir) -> Result<Arc<dyn MachineSigner>> {
        Ok(self.identity.open(
            &data_dir.keys(),
            certificates::read_all(&self.tpm_intermediates)?,
        )?)
    }

    fn mode(&self, has_recorded: bool) -> Mode {
        match (&self.identity, self.require_recording) {
            (Location::None, _) if has_recorded => Mode::Lapsed,
            (Location::None, true) => Mode::Refuse,
            (Location::None, false) => Mode::Count,
            _ => Mode::Record,
        }
    }

    fn access(
        &self,
        data_dir: &DataDir,
        node: Did,
        root: Option<Did>,
        store: &Arc<Store>,
        clock: &Arc<dyn Clock>,
        recorder: &Arc<Recorder>,
    ) -> Result<Arc<Access>> {
        let operators: Vec<Did> = self.operators.iter().copied().chain(root).collect();
        let public_url = self
            .public_url
            .as_deref()
            .map(|url| web_url(url, "public_url"))
            .transpose()?;
        Ok(Access::new(tenzro_access::Setup {
            node,
            database: data_dir.database(),
            store: store.clone(),
            clock: clock.clone(),
            recorder: recorder.clone(),
            secret: SecretFile::new(&data_dir.token_key(), SecretKind::HmacSha256)
                .read_or_draw()?,
            roots: (store.anchor().chain_id != DEV_CHAIN_ID)
                .then(|| [&*operators, &self.roots].concat()),
            operators,
            has_open_records: self.records == Records::Open,
            public_url: public_url.map(|url| url.as_str().trim_end_matches('/').into()),
            scheme: self.scheme(),
            notices: self
                .webhook
                .as_deref()
                .map(|url| webhook::start(web_url(url, "webhook")?, node))
                .transpose()?,
        })?)
    }
}

/// Asks for a block before the state turns stale, in case an idle network makes them less often than that.
async fn keep_current(store: Arc<Store>, chain: Arc<Chain>, clock: Arc<dyn Clock>, age: Duration) {
    loop {
        let rest = age.saturating_sub(clock.now().since(store.tip().time));
        if rest.is_zero() {
            _ = chain.fresh_block().await;
        }
        tokio::time::sleep(rest.max(Duration::from_secs(1))).await;
    }
}

pub(super) fn peers(data_dir: &DataDir, network: &Network) -> Result<Peers> {
    let seed = SecretFile::new(&data_dir.peer_key(), SecretKind::Ed25519).read_or_draw()?;
    Ok(Peers {
        listen: network.listen,
        dial: network.peers.clone(),
        seed,
    })
}

#[async_trait]
impl Submitter for ChainSubmitter {
    async fn caught_up(&self) {
        self.chain.caught_up().await;
        self.clock_check.clone().start().await;
    }

    fn clock_error_s(&self) -> Option<i64> {
        self.clock_check.error_s()
    }

    async fn submit(&self, transaction: Transaction) -> Result<Applied, String> {
        self.chain
            .submit(transaction)
            .await
            .map_err(|error| error.to_string())
    }
}
