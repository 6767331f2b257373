//! Starts a node's parts, each on those before it.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result};
use tenzro_access::Access;
use tenzro_cli::{certificates, data_dir::DataDir, url::web_url};
use tenzro_consensus::{Chain, ConsensusError};
use tenzro_console::{Forensics, ForensicsSetup};
use tenzro_export::{Checker, ErasureLedger, LogChecks, PackageSigner};
use tenzro_genesis::DEV_CHAIN_ID;
use tenzro_identity::{
    Location, MachineSigner, SecretFile, SecretKind, SoftwareKey, load_signing_key,
};
use tenzro_mcp_gateway::Gateway;
use tenzro_primitives::{Clock, Did};
use tenzro_recorder::{Mode, Recorder};
use tenzro_rpc::server::Server;
use tenzro_sandbox::Sandbox;
use tenzro_store::Store;
use tokio::task::JoinHandle;

use super::{
    admin_log,
    clock::SteadyClock,
    clock_check::ClockCheck,
    company::Company,
    enrolment::{enrol_alone, upgrade_alone},
    node::Node,
    policy_file::PolicyFile,
    reporting::Receivers,
    soundness::Loss,
    submitter::ChainSubmitter,
};
use crate::settings::{Records, Settings};

struct Parts<'a> {
    store: &'a Arc<Store>,
    clock: &'a Arc<dyn Clock>,
    recorder: &'a Arc<Recorder>,
    company: &'a Company,
    receivers: &'a Receivers,
    url: &'a str,
}

/// What lies outside the node, and has been checked before anything is started.
pub struct Surroundings<'a> {
    /// Where it listens.
    pub url: &'a str,
    pub upstreams: super::UpstreamFiles,
    pub company: Company,
    pub receivers: Receivers,
}

/// The task ends only when the chain cannot go on.
pub async fn start(
    data_dir: &DataDir,
    store: Arc<Store>,
    settings: &Settings,
    given_up: &[Loss],
    Surroundings {
        url,
        upstreams,
        company,
        receivers,
    }: Surroundings<'_>,
) -> Result<(Arc<Node>, JoinHandle<ConsensusError>)> {
    // Before anyone can read what a restore has brought back, or a crash has left.
    tokio::task::block_in_place(|| anyhow::Ok(ErasureLedger::of(data_dir.path())?.apply(&store)?))
        .context("the erasures cannot be applied; put erasures.json back from a backup")?;
    let identity = settings.open_identity(data_dir)?;
    let mode = settings.mode(store.log.has_recorded()?);
    let did = identity.did();
    let validator_key = load_signing_key(&data_dir.validator_key())?;
    let is_dev = store.anchor().chain_id == DEV_CHAIN_ID;
    let clock: Arc<dyn Clock> = Arc::new(SteadyClock::new(
        store.log.time()?.max(store.tip().time),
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
            .map(|network| network.peers(data_dir))
            .transpose()?,
        before_showing: company.replica.clone().map(wait_for),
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
            replica: company.replica.clone(),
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
    let peer_key = settings
        .network
        .as_ref()
        .map(|_| tenzro_primitives::Digest::from_bytes(validator_key.public().legs().0));
    let parts = Parts {
        store: &store,
        clock: &clock,
        recorder: &recorder,
        company: &company,
        receivers: &receivers,
        url,
    };
    let access = settings.access(data_dir, did, root.as_ref().map(|root| root.did()), parts)?;
    let policy = settings.policy.clone().map(PolicyFile::read).transpose()?;
    let may_replace_key =
        given_up.contains(&Loss::PackageKey) || store.lineage.restore()?.is_some();
    let package_signer = PackageSigner::load(
        data_dir.package_key(),
        store.clone(),
        clock.clone(),
        may_replace_key,
    )?;
    let checks = LogChecks::new(access.clone())?;
    let forensics = Forensics::new(ForensicsSetup {
        access: access.clone(),
        signer: package_signer.clone(),
        checks: checks.clone(),
        directory: data_dir.packages(),
        timestamp_authority: settings
            .timestamp_url
            .as_deref()
            .map(|url| web_url(url, "timestamp_url"))
            .transpose()?,
    });
    let checker = Checker::new(access.clone(), chain.clone())?;
    let log = tenzro_witness::PublicLog::new(store.clone(), &validator_key)?;
    let witnesses = super::witnesses::start(settings, log.clone(), access.clone())?;
    receivers.start_feed(&store)?;
    let first = upstreams.read()?;
    let sandbox = Sandbox::new(first.protected);
    let setup = tenzro_mcp_gateway::Setup {
        sandbox: sandbox.clone(),
        access: access.clone(),
        checker: checker.clone(),
        logins: data_dir.keys(),
        approval_wait: settings.approval_wait,
        models: settings.providers()?,
        spans: receivers.start_spans(&store),
    };
    access.announcements.announce_unrecorded()?;
    if policy.is_none() {
        access.announcements.announce_no_policy();
    }
    let gateway = Gateway::start(setup, first.config);
    let rpc = Server::new(tenzro_rpc::server::Setup {
        upstreams: gateway.upstreams().clone(),
        client_calls: gateway.client_calls().clone(),
        checker,
        witnesses: witnesses.clone(),
        feeds_a_siem: settings.siem.is_some(),
        package_signer,
        snapshots: data_dir.snapshots(),
        records: company.records(&store),
        peer_key,
        directory: data_dir.path().into(),
        node: did,
        store: store.clone(),
        clock: clock.clone(),
        chain: chain.clone(),
        recorder: recorder.clone(),
        access: access.clone(),
        identity: (mode == Mode::Record).then_some(identity.clone()),
    })?;
    let policy_status = policy
        .map(|policy| policy.follow(access.clone(), gateway.upstreams().clone()))
        .unwrap_or_default();
    let node = Arc::new(Node {
        did,
        validator: validator_key.public().validator_did(),
        data_dir: data_dir.clone(),
        store,
        chain,
        recorder,
        access,
        policy_status,
        upstreams_problem: upstreams.follow(gateway.upstreams().clone(), sandbox),
        checkpoints_problem: Arc::default(),
        belonging_problem: Arc::default(),
        company,
        rpc,
        gateway,
        clock,
        forensics,
        checks,
        log,
        witnesses,
        receivers,
        dev_root: root.filter(|_| is_dev).map(|root| Arc::new(root) as _),
    });
    tokio::spawn(node.checks.clone().run_on_schedule(settings.verify_every));
    if let Some(peer_key) = peer_key {
        tokio::spawn(super::belonging::declare(
            node.clone(),
            identity,
            peer_key,
            node.belonging_problem.clone(),
        ));
    }
    if let Some(pool) = &node.company.pool {
        let member = node.clone();
        pool.members
            .ready_when(move || super::health::problem(&member).is_none());
    }
    if node.company.replica.is_some() {
        tokio::spawn(super::upkeep::shelve_old_rows(
            node.store.clone(),
            node.clock.clone(),
            settings.keep_local,
        ));
    }
    tokio::spawn(super::halts::follow(node.access.clone(), first_height));
    tokio::spawn(admin_log::follow_chain(node.clone(), first_height));
    tokio::spawn(super::upkeep::prune_state(
        node.store.clone(),
        node.clock.clone(),
        settings.keep_state_for,
    ));
    if let Some(restore) = node.store.lineage.restore()? {
        tokio::spawn(super::restored::account(node.clone(), restore));
    }
    tokio::spawn(node.access.announcements.clone().keep_writing());
    tokio::spawn(super::checkpoints::write_on_schedule(
        node.store.clone(),
        data_dir.checkpoints(),
        settings.checkpoint_every,
        node.checkpoints_problem.clone(),
    ));
    if settings.webhook.is_some() {
        tokio::spawn(super::reporting::watch_expiries(node.access.clone()));
    }
    Ok((node, halt))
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
        Parts {
            store,
            clock,
            recorder,
            company,
            receivers,
            url,
        }: Parts<'_>,
    ) -> Result<Arc<Access>> {
        let operators: Vec<Did> = self.operators.iter().copied().chain(root).collect();
        let public_url = self
            .public_url
            .as_deref()
            .map(|url| web_url(url, "public_url"))
            .transpose()?;
        let public_url: Option<String> =
            public_url.map(|url| url.as_str().trim_end_matches('/').into());
        Ok(Access::new(tenzro_access::Setup {
            node,
            database: data_dir.database(),
            records: company.records(store),
            replica: company.replica.clone(),
            pool: company.pool.clone(),
            store: store.clone(),
            clock: clock.clone(),
            recorder: recorder.clone(),
            secret: SecretFile::new(&data_dir.token_key(), SecretKind::HmacSha256)
                .read_or_draw()?,
            people_secret: SecretFile::new(&data_dir.people_key(), SecretKind::HmacSha256)
                .read_or_draw()?,
            sign_in: self.sign_in(),
            roots: (store.anchor().chain_id != DEV_CHAIN_ID)
                .then(|| [&*operators, &self.roots].concat()),
            operators,
            has_open_records: self.records == Records::Open,
            has_models: !self.models.is_empty(),
            console_url: public_url
                .clone()
                .unwrap_or_else(|| tenzro_cli::console_url(url, "")),
            public_url,
            scheme: self.scheme(),
            webhook: receivers.start_webhook(store, data_dir, company.pool.is_some())?,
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

/// A node shows no block that the loss of its disk could take back. Without a peer, one that is fenced shows none at all.
fn wait_for(replica: Arc<tenzro_replica::Replica>) -> tenzro_consensus::WaitForCopy {
    const LOOK_FOR_PEERS_EVERY: Duration = Duration::from_millis(250);
    let runtime = tokio::runtime::Handle::current();
    Box::new(move |has_peer| {
        let peer_comes = async {
            while !has_peer() {
                tokio::time::sleep(LOOK_FOR_PEERS_EVERY).await;
            }
        };
        runtime.block_on(async {
            tokio::select! {
                Ok(()) = replica.caught_up() => {}
                () = peer_comes => {}
            }
        })
    })
}
