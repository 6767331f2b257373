//! A node, as seen by someone who holds a root's or a validator's key.

use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use tenzro_access::{Pass, Right};
use tenzro_genesis::Anchor;
use tenzro_identity::{MachineSigner, SoftwareKey, load_signing_key, validator_transaction};
use tenzro_primitives::{SecretKey, Timestamp};
use tenzro_rpc::{
    Client,
    methods::{GetNodeInfo, GetState, NodeInfo, SubmitTransaction},
};
use tenzro_runtime::{
    Action, Applied,
    state::{CertifiedState, Key, ProvenState, State, StateKey, keys},
};

use crate::{cli::Globals, data_dir::DataDir};

/// How long a signed transaction or pass stays good.
pub const SIGNATURE_LIFE: Duration = Duration::from_secs(300);

pub struct Remote {
    pub client: Client,
    pub info: NodeInfo,
    data_dir: DataDir,
}

impl Remote {
    pub async fn connect(globals: &Globals) -> Result<Self> {
        let client = globals.client()?;
        let info = client.call(&GetNodeInfo {}).await?;
        Ok(Self {
            client,
            info,
            data_dir: globals.data_dir()?,
        })
    }

    pub fn root(&self) -> Result<SoftwareKey> {
        let data_dir = &self.data_dir;
        ensure!(
            data_dir.root_key().exists(),
            "{data_dir} has no root key; pass the node's --data-dir, or make one with `tenzro account`"
        );
        self.anchor()?;
        Ok(SoftwareKey::load(&data_dir.root_key())?)
    }

    pub fn validator(&self) -> Result<SecretKey> {
        let data_dir = &self.data_dir;
        ensure!(
            data_dir.validator_key().exists(),
            "{data_dir} has no validator key; pass a validator's --data-dir"
        );
        Ok(load_signing_key(&data_dir.validator_key())?)
    }

    /// Some of the latest state, held against the anchor. With a genesis here, the node cannot make it up.
    pub async fn prove(&self, keys: Vec<StateKey>) -> Result<(ProvenState, CertifiedState)> {
        let proof = self.client.call(&GetState::new(keys)).await?;
        Ok((
            proven(&proof, &self.anchor()?).context("the node's answer does not hold")?,
            proof,
        ))
    }

    pub async fn get<K: Key>(&self, key: K) -> Result<Option<K::Value>> {
        Ok(self.prove(vec![key.into()]).await?.0.get(key)?)
    }

    pub async fn require<K: Key>(&self, key: K) -> Result<K::Value> {
        Ok(self.prove(vec![key.into()]).await?.0.require(key)?)
    }

    /// Returns once the action is on chain.
    pub async fn submit(&self, sender: &dyn MachineSigner, action: Action) -> Result<Applied> {
        let transaction =
            sender.transaction(&self.anchor()?.chain(), action, self.valid_until())?;
        Ok(self
            .client
            .call(&SubmitTransaction::new(&transaction))
            .await?)
    }

    pub async fn submit_as_validator(&self, action: Action) -> Result<Applied> {
        let scheme = self.require(keys::Committee {}).await?.scheme;
        let transaction = validator_transaction(
            &self.validator()?,
            scheme,
            &self.anchor()?.chain(),
            action,
            self.valid_until(),
        );
        Ok(self
            .client
            .call(&SubmitTransaction::new(&transaction))
            .await?)
    }

    /// A client that shows the root's pass, if there is a root here. Open records need none.
    pub fn client_for(&self, right: Right) -> Result<Client> {
        if !self.data_dir.root_key().exists() {
            return Ok(self.client.clone());
        }
        let root = SoftwareKey::load(&self.data_dir.root_key())?;
        let pass = Pass {
            node: self.info.node,
            right,
            expires_at: self.info.time.plus(SIGNATURE_LIFE),
        };
        let signature = root.sign(&self.info.anchor.chain().statement(&pass))?;
        Ok(self
            .client
            .clone()
            .with_bearer(pass.with_signature(&root.key(), &signature)))
    }

    fn valid_until(&self) -> Timestamp {
        Timestamp::from(SystemTime::now())
            .max(self.info.block_time)
            .plus(SIGNATURE_LIFE)
    }

    fn anchor(&self) -> Result<Anchor> {
        let data_dir = &self.data_dir;
        let is_same_chain = data_dir
            .genesis()?
            .is_none_or(|genesis| genesis.anchor() == self.info.anchor);
        ensure!(
            is_same_chain,
            "the node runs another chain than the one in {data_dir}; check --rpc and --data-dir"
        );
        Ok(self.info.anchor)
    }
}

pub fn proven(proof: &CertifiedState, anchor: &Anchor) -> Result<ProvenState> {
    Ok(ProvenState::new(
        proof.chain.verify(anchor)?,
        proof.state.clone(),
    )?)
}
