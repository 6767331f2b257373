//! A gateway as the chain sees it: a registered node that signs full commits.
//!
//! Its sessions all have the same leaves, so one tree gives every line its root and its proof. Validators check each all the same.

use anyhow::{Result, ensure};
use parity_scale_codec::Encode;
use tenzro_audit::{
    Commit, CommitLine, KeyNumber, Line, Session,
    tree::{HashSource, MemoryTree},
};
use tenzro_identity::{MachineSigner, SoftwareKey, random_bytes};
use tenzro_primitives::{ChainIdentity, Did, Digest, Scheme, SecretKey, Timestamp};
use tenzro_rpc::{
    Client,
    methods::{GetNodeInfo, SubmitTransaction},
};
use tenzro_runtime::{Action, Applied, Authorization, Body, KeyCertificate, Transaction};

use crate::root::{deadline, now};

/// A session's length sets that of its proofs.
const FIRST_ENTRIES: u64 = 10_000;
/// A call a second, at the default epoch.
const ENTRIES_A_LINE: u64 = 60;
const KEY: KeyNumber = KeyNumber(0);

pub struct Gateway<'a> {
    client: &'a Client,
    agents: &'a [Did],
    chain: ChainIdentity,
    did: Did,
    key: SecretKey,
    tree: MemoryTree,
    commits: u64,
    closed_through: Timestamp,
    last_commit_bytes: usize,
}

impl<'a> Gateway<'a> {
    /// Certifies a session key, and opens a session for each agent.
    pub async fn join(
        identity: &SoftwareKey,
        client: &'a Client,
        agents: &'a [Did],
    ) -> Result<Self> {
        let info = client.call(&GetNodeInfo {}).await?;
        let chain = info.anchor.chain();
        let key = SecretKey::generate(random_bytes()?);
        let certificate = Action::CertifyKey(KeyCertificate {
            number: KEY,
            key: key.public().clone(),
            from: info.height,
            until: info.height.plus(100_000),
        });
        let transaction = identity.transaction(&chain, certificate, deadline())?;
        client.call(&SubmitTransaction::new(&transaction)).await?;
        let mut gateway = Self {
            client,
            agents,
            chain,
            did: identity.did(),
            key,
            tree: MemoryTree::default(),
            commits: 0,
            closed_through: info.block_time,
            last_commit_bytes: 0,
        };
        gateway.commit_entries(FIRST_ENTRIES).await?;
        Ok(gateway)
    }

    /// Returns once the chain has taken every line.
    pub async fn commit(&mut self) -> Result<Applied> {
        self.commit_entries(ENTRIES_A_LINE).await
    }

    pub fn line_bytes(&self) -> f64 {
        self.last_commit_bytes as f64 / self.agents.len() as f64
    }

    async fn commit_entries(&mut self, count: u64) -> Result<Applied> {
        self.closed_through = now().max(self.closed_through.plus_millis(1));
        let commit = Commit {
            number: self.commits,
            closed_through: self.closed_through,
            lines: self.grow(count)?,
        };
        let body = Body {
            sender: self.did,
            valid_until: deadline(),
            action: Action::Commit(commit),
        };
        let signature = self
            .key
            .sign(&self.chain.statement(&body), Scheme::Classical);
        let authorization = Authorization::SessionKey {
            key: KEY,
            signature,
        };
        let transaction = Transaction {
            body,
            authorization,
        };
        let applied = self
            .client
            .call(&SubmitTransaction::new(&transaction))
            .await?;
        let refused = applied.refused_lines.first();
        ensure!(refused.is_none(), "the chain refused a line: {refused:?}");
        self.commits += 1;
        self.last_commit_bytes = transaction.encoded_size();
        Ok(applied)
    }

    fn grow(&mut self, count: u64) -> Result<Vec<CommitLine>> {
        let first = self.tree.head().size;
        (first..first + count).for_each(|seq| self.tree.push(&Digest::of(&seq.to_le_bytes())));
        let root = self.tree.head().root;
        let consistency = self.tree.consistency_path(first, first + count)?;
        let line_of = |&subject| CommitLine {
            line: Line {
                session: Session {
                    subject,
                    node: self.did,
                    generation: 0,
                },
                first,
                count,
                root,
                first_time: self.closed_through,
                last_time: self.closed_through,
            },
            consistency: consistency.clone(),
        };
        Ok(self.agents.iter().map(line_of).collect())
    }
}
