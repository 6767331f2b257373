//! A chain's funded root, which makes agents in bulk.

use std::{
    path::Path,
    time::{Duration, SystemTime},
};

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use tenzro_identity::{MachineSigner, SoftwareKey, random_bytes};
use tenzro_primitives::{ChainIdentity, Did, Digest, Timestamp};
use tenzro_requests::{Pass, Right, SignedTokenRequest, TokenRequest};
use tenzro_rpc::{
    Client,
    methods::{GetNodeInfo, SubmitTransaction},
};
use tenzro_runtime::{Action, Terms};

use crate::bench::CONNECTIONS;

const TERMS_A_TRANSACTION: usize = 1000;
const TOKEN_LIFE: Duration = Duration::from_secs(24 * 3600);
const SIGNATURE_LIFE: Duration = Duration::from_secs(600);

pub struct Root {
    key: SoftwareKey,
    chain: ChainIdentity,
    client: Client,
    node: Did,
}

#[derive(Clone)]
pub struct Agent {
    pub did: Did,
    pub token: String,
}

impl Root {
    pub async fn of(data_dir: &Path, client: Client) -> Result<Self> {
        let info = client.call(&GetNodeInfo {}).await?;
        Ok(Self {
            key: SoftwareKey::load(&data_dir.join("keys/root.key"))?,
            chain: info.anchor.chain(),
            client,
            node: info.node,
        })
    }

    pub fn did(&self) -> Did {
        self.key.did()
    }

    /// A client that shows the root's pass.
    pub fn client(&self, right: Right) -> Result<Client> {
        let pass = Pass {
            holder: self.did(),
            node: self.node,
            right,
            expires_at: deadline(),
        };
        let signature = self.key.sign_as_root(&self.chain.statement(&pass))?;
        Ok(self
            .client
            .clone()
            .with_bearer(pass.with_signature(&signature)))
    }

    /// Agents of the root's own node, each with a token.
    pub async fn agents(&self, count: u64) -> Result<Vec<Agent>> {
        let dids = self.put_terms(count, &[self.node]).await?;
        let agents = stream::iter(dids).map(|did| self.sign_in(did));
        agents.buffered(CONNECTIONS).try_collect().await
    }

    pub async fn put_terms(&self, count: u64, nodes: &[Did]) -> Result<Vec<Did>> {
        let terms_of = |number| Terms {
            allow: vec!["echo".into()],
            nodes: nodes.into(),
            ..Terms::new(self.did(), format!("agent-{number}"))
        };
        let terms: Vec<_> = (0..count).map(terms_of).collect();
        for some in terms.chunks(TERMS_A_TRANSACTION) {
            self.submit(Action::PutTerms(some.into())).await?;
        }
        Ok(terms.iter().map(Terms::agent_did).collect())
    }

    async fn sign_in(&self, did: Did) -> Result<Agent> {
        let request = TokenRequest {
            agent_did: did,
            node: self.node,
            client_secret: false,
            expires_in: TOKEN_LIFE.as_secs(),
            time: now(),
            nonce: Digest::from_bytes(random_bytes()?),
        };
        let signature = self.key.sign_as_root(&self.chain.statement(&request))?;
        let request = SignedTokenRequest { request, signature };
        let token = self.client.call(&request).await?.access_token;
        Ok(Agent { did, token })
    }

    async fn submit(&self, action: Action) -> Result<()> {
        let transaction = self.key.transaction(&self.chain, action, deadline())?;
        self.client
            .call(&SubmitTransaction::new(&transaction))
            .await?;
        Ok(())
    }
}

pub fn now() -> Timestamp {
    SystemTime::now().into()
}

/// For what is signed now.
pub fn deadline() -> Timestamp {
    now().plus(SIGNATURE_LIFE)
}
