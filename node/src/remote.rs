//! A node, as seen by someone who holds a root key.

use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};
use tenzro_access::ReadPass;
use tenzro_identity::{MachineSigner, SoftwareKey};
use tenzro_primitives::Timestamp;
use tenzro_rpc::{
    Client,
    methods::{GetNodeInfo, NodeInfo, SubmitTransaction},
};
use tenzro_runtime::{Action, Applied};

use crate::{cli::Globals, data_dir::DataDir};

/// How long a signed transaction or pass stays good.
const SIGNATURE_LIFE: Duration = Duration::from_secs(300);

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
            "{data_dir} has no root key; pass the node's --data-dir"
        );
        let is_same_chain = data_dir
            .genesis()?
            .is_none_or(|genesis| genesis.anchor() == self.info.anchor);
        ensure!(
            is_same_chain,
            "the node runs another chain than the one in {data_dir}; check --rpc and --data-dir"
        );
        Ok(SoftwareKey::load(&data_dir.root_key())?)
    }

    /// Returns once the action is on chain.
    pub async fn submit(&self, sender: &dyn MachineSigner, action: Action) -> Result<Applied> {
        let valid_until = Timestamp::from(SystemTime::now()).plus(SIGNATURE_LIFE);
        let transaction = sender.transaction(&self.info.anchor.chain(), action, valid_until)?;
        Ok(self
            .client
            .call(&SubmitTransaction::new(&transaction))
            .await?)
    }

    /// A client that shows the root's pass, if there is a root here. Open records need none.
    pub fn reader(&self) -> Result<Client> {
        if !self.data_dir.root_key().exists() {
            return Ok(self.client.clone());
        }
        let root = SoftwareKey::load(&self.data_dir.root_key())?;
        let pass = ReadPass {
            node: self.info.node,
            expires_at: self.info.time.plus(SIGNATURE_LIFE),
        };
        let signature = root.sign(&self.info.anchor.chain().statement(&pass))?;
        Ok(self
            .client
            .clone()
            .with_bearer(pass.with_signature(&root.key(), &signature)))
    }
}
