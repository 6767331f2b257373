//! A node, as seen by someone who holds a root's or a validator's key.

use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use tenzro_access::Inventory;
use tenzro_genesis::Anchor;
use tenzro_identity::{load_signing_key, validator_transaction};
use tenzro_primitives::{Did, Statement, Tagged, Timestamp};
use tenzro_requests::{Pass, Right};
use tenzro_rpc::{
    Client,
    methods::{GetInventory, GetNodeInfo, GetState, NodeInfo, SubmitTransaction},
};
use tenzro_runtime::{
    Action, Applied, Authorization, Body, Terms, Transaction,
    state::{CertifiedState, Key, ProvenState, State, StateKey, keys},
};

use crate::{
    data_dir::{DataDir, load_agent_key},
    globals::Globals,
    root::Root,
};

/// How long a signed transaction or pass stays good.
pub const SIGNATURE_LIFE: Duration = Duration::from_secs(600);

const MAX_LEAD: Duration = Duration::from_secs(120);

pub struct Remote {
    pub client: Client,
    pub info: NodeInfo,
    data_dir: DataDir,
}

impl Remote {
    pub async fn connect(globals: &Globals) -> Result<Self> {
        let client = globals.client()?;
        let info = client.call(&GetNodeInfo {}).await?;
        let data_dir = globals.data_dir()?;
        ensure!(
            globals
                .expect_node
                .is_none_or(|expected| [info.node, info.name()].contains(&expected)),
            "the node asked says that it is {}",
            info.node
        );
        // Signatures are dated by these times, and a node must not make them last. One's own is trusted with that.
        let lead = info
            .time
            .max(info.block_time)
            .since(SystemTime::now().into());
        ensure!(
            lead <= MAX_LEAD || data_dir.database().exists(),
            "the node's time is {} s ahead of this machine's; check both clocks",
            lead.as_secs()
        );
        Ok(Self {
            client,
            info,
            data_dir,
        })
    }

    pub async fn root(&self) -> Result<Root> {
        self.anchor()?;
        Root::load(&self.data_dir, self).await
    }

    pub fn statement(&self, value: &impl Tagged) -> Result<Statement> {
        Ok(self.anchor()?.chain().statement(value))
    }

    /// This machine's time, unless the chain is ahead of it.
    pub fn now(&self) -> Timestamp {
        Timestamp::from(SystemTime::now()).max(self.info.block_time)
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
        Ok(self.get_all([key]).await?.pop().flatten())
    }

    pub async fn require<K: Key>(&self, key: K) -> Result<K::Value> {
        Ok(self.prove(vec![key.into()]).await?.0.require(key)?)
    }

    pub async fn get_all<K: Key>(
        &self,
        keys: impl IntoIterator<Item = K>,
    ) -> Result<Vec<Option<K::Value>>> {
        let keys: Vec<K> = keys.into_iter().collect();
        let mut values = Vec::new();
        for keys in keys.chunks(GetState::MAX_KEYS) {
            let (state, _) = self
                .prove(keys.iter().map(|key| (*key).into()).collect())
                .await?;
            values.extend(
                keys.iter()
                    .map(|key| state.get(*key))
                    .collect::<Result<Vec<_>, _>>()?,
            );
        }
        Ok(values)
    }

    /// The newest Terms of each agent.
    pub async fn terms(&self, agents: &[Did]) -> Result<Vec<Option<Terms>>> {
        let lists = self
            .get_all(agents.iter().map(|&subject| keys::Lists { subject }))
            .await?;
        let newest = agents.iter().zip(lists).map(|(&agent, lists)| keys::Terms {
            agent,
            version: lists.map_or(0, |lists| lists.terms_versions),
        });
        Ok(self
            .get_all(newest)
            .await?
            .into_iter()
            .map(|record| record.map(|record| record.terms))
            .collect())
    }

    pub async fn terms_of(&self, agent: Did) -> Result<Terms> {
        self.terms(&[agent])
            .await?
            .pop()
            .flatten()
            .with_context(|| format!("the chain knows no agent {agent}"))
    }

    pub async fn is_revoked(&self, agent: Did) -> Result<bool> {
        let index = self
            .require(keys::Lists { subject: agent })
            .await?
            .halts
            .saturating_sub(1);
        Ok(self
            .get(keys::Halt { agent, index })
            .await?
            .is_some_and(|record| record.after.revoked))
    }

    /// Returns once the action is on chain. A person is shown `what`.
    pub async fn submit(&self, root: &Root, action: Action, what: &str) -> Result<Applied> {
        let body = Body {
            sender: root.did(),
            valid_until: self.now().plus(SIGNATURE_LIFE),
            action,
        };
        let what = format!(
            "{what}\n\nAs {}, on chain {}.",
            root.did(),
            self.info.anchor.chain_id
        );
        let authorization = Authorization::Root(root.sign(&self.statement(&body)?, &what).await?);
        Ok(self
            .client
            .call(&SubmitTransaction::new(&Transaction {
                body,
                authorization,
            }))
            .await?)
    }

    pub async fn submit_as_validator(&self, action: Action) -> Result<Applied> {
        let data_dir = &self.data_dir;
        let scheme = self.require(keys::Committee {}).await?.scheme;
        ensure!(
            data_dir.validator_key().exists(),
            "{data_dir} has no validator key; pass a validator's --data-dir"
        );
        let key = load_signing_key(&data_dir.validator_key())?;
        let transaction = validator_transaction(
            &key,
            scheme,
            &self.anchor()?.chain(),
            action,
            self.now().plus(SIGNATURE_LIFE),
        );
        Ok(self
            .client
            .call(&SubmitTransaction::new(&transaction))
            .await?)
    }

    /// A client that shows the root's pass.
    pub async fn with_pass(&self, root: &Root, right: Right) -> Result<Client> {
        self.with_pass_for(self.info.name(), root, right).await
    }

    /// Where an order holds, in words.
    pub fn place(&self) -> String {
        self.info
            .pool
            .map_or("on this node".into(), |pool| format!("in {pool}"))
    }

    async fn with_pass_for(&self, node: Did, root: &Root, right: Right) -> Result<Client> {
        let pass = Pass {
            holder: root.did(),
            node,
            right,
            expires_at: self.info.time.plus(SIGNATURE_LIFE),
        };
        let purpose = if right == Right::Read {
            "read from"
        } else {
            "give orders to"
        };
        let what = format!(
            "Sign in for ten minutes, to {purpose} the node {}.",
            pass.node
        );
        Ok(self.client.clone().with_bearer(
            pass.with_signature(
                &root
                    .sign(&self.info.anchor.chain().statement(&pass), &what)
                    .await?,
            ),
        ))
    }

    /// `client` shows a pass to read, unless records are open.
    pub async fn inventory(client: &Client) -> Result<Inventory> {
        Ok(serde_json::from_str(
            client.call(&GetInventory {}).await?.get(),
        )?)
    }

    /// A node's own operator is the machine key in its directory, so that comes first here.
    pub async fn as_operator(&self, right: Right) -> Result<Client> {
        self.with_pass(&self.operator().await?, right).await
    }

    /// For an order to this very node. Another member of its pool refuses it, so a balancer cannot misdirect it.
    pub async fn as_operator_of_node(&self, right: Right) -> Result<Client> {
        self.with_pass_for(self.info.node, &self.operator().await?, right)
            .await
    }

    async fn operator(&self) -> Result<Root> {
        if self.data_dir.root_key().exists() {
            Root::machine(&self.data_dir)
        } else {
            self.root().await
        }
    }

    /// Nobody is asked for a passkey to read what is open.
    pub async fn as_reader(&self) -> Result<Client> {
        if self.data_dir.passkey_root().exists() && !self.info.open_records {
            self.with_pass(&self.root().await?, Right::Read).await
        } else if self.data_dir.root_key().exists() {
            self.as_operator(Right::Read).await
        } else {
            Ok(self.client.clone())
        }
    }

    /// Signs as one of the root's agents, with the key that creating it left here.
    pub fn agent(&self, agent: Did) -> Result<Root> {
        Ok(Root::Agent {
            did: agent,
            key: Box::new(load_agent_key(&self.data_dir.agent_key(agent))?),
        })
    }

    pub fn anchor(&self) -> Result<Anchor> {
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
