//! The real runtime, store and exporter in the hands of an operator who holds every key.

pub mod items;
mod meter;
mod packs;
pub mod payments;
mod recording;
pub mod tampering;
mod verifiers;

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

pub use meter::Meter;
pub use packs::store_log;
use serde_json::Value;
use tempfile::TempDir;
use tenzro_audit::{tree::*, *};
use tenzro_consensus::Ledger;
use tenzro_evidence::{Period, Report, Scope};
use tenzro_export::Export;
use tenzro_genesis::*;
use tenzro_identity::{MachineSigner, SoftwareKey};
use tenzro_primitives::*;
use tenzro_runtime::{
    state::{State, keys},
    *,
};
use tenzro_store::{DecidedBlock, Store};
pub use verifiers::{Case, ask_second, assert_second_agrees, essence, vectors};

const KEYS: [&str; 4] = ["root", "node", "other", "other root"];
pub const START: Timestamp = Timestamp::from_millis(1_800_000_000_000);

/// Each reading is one millisecond later.
pub struct Ticks(pub AtomicU64);

pub struct Forge {
    pub store: Arc<Store>,
    pub clock: Arc<Ticks>,
    pub validators: Vec<SecretKey>,
    pub root: SoftwareKey,
    pub node: SoftwareKey,
    /// Registered, and named by no Terms.
    pub other_node: SoftwareKey,
    /// The chain has not heard of it.
    pub other_root: SoftwareKey,
    pub session_key: SecretKey,
    pub terms: Terms,
    pub generation: u32,
    /// The agent's session on `node`.
    pub log: Vec<SignedEntry>,
    directory: TempDir,
}

impl Clock for Ticks {
    fn now(&self) -> Timestamp {
        START.plus_millis(self.0.fetch_add(1, Ordering::Relaxed) + 1)
    }
}

impl Default for Forge {
    fn default() -> Self {
        Self::new()
    }
}

impl Forge {
    /// Four validators, a node with its session key, and an agent that may call `read_*`.
    pub fn new() -> Self {
        Self::with(|_| {})
    }

    pub fn with(edit: impl FnOnce(&mut Genesis)) -> Self {
        Self::in_directory(
            TempDir::new().unwrap(),
            (1..=4)
                .map(|seed| SecretKey::generate([seed; 32]))
                .collect(),
            SecretKey::generate([9; 32]),
            edit,
        )
    }

    /// The same genesis and keys, and a chain that starts again.
    pub fn rebuilt(&self) -> Self {
        let directory = TempDir::new().unwrap();
        KEYS.iter().for_each(|name| {
            _ = std::fs::copy(
                self.directory.path().join(name),
                directory.path().join(name),
            )
            .unwrap()
        });
        Self::in_directory(
            directory,
            self.validators.clone(),
            self.session_key.clone(),
            |genesis| genesis.rules.fee_per_byte = self.get(keys::Rules {}).fee_per_byte,
        )
    }

    fn in_directory(
        directory: TempDir,
        validators: Vec<SecretKey>,
        session_key: SecretKey,
        edit: impl FnOnce(&mut Genesis),
    ) -> Self {
        let [root, node, other_node, other_root] =
            KEYS.map(|name| SoftwareKey::load_or_create(&directory.path().join(name)).unwrap());
        let members = validators
            .iter()
            .map(|key| Member {
                key: key.public().clone(),
                power: 1,
            })
            .collect();
        let mut genesis = Genesis {
            version: Genesis::VERSION,
            chain_id: 7,
            time: START,
            committee: Committee {
                number: 0,
                scheme: Scheme::Classical,
                members,
            },
            rules: Rules::default(),
            recording_levels: IdentityLevel::ALL.into(),
            tpm_roots: Vec::new(),
            nodes: [&node, &other_node]
                .map(|node| GenesisNode {
                    key: node.key(),
                    identity: IdentityLevel::Software,
                })
                .into(),
            allocations: vec![Allocation {
                owner: root.did(),
                balance: Amount(1_000_000),
            }],
        };
        edit(&mut genesis);
        let terms = Terms {
            allow: vec!["read_*".into()],
            nodes: vec![node.did()],
            ..Terms::new(root.did(), "a".into())
        };
        let forge = Self {
            store: Arc::new(Store::open(&directory.path().join("db"), &genesis).unwrap()),
            clock: Arc::new(Ticks(0.into())),
            session_key,
            log: Vec::new(),
            generation: 0,
            validators,
            root,
            node,
            other_node,
            other_root,
            terms,
            directory,
        };
        for node in [&forge.node, &forge.other_node] {
            forge
                .submit(node, Action::CertifyKey(forge.key_certificate(0)))
                .unwrap();
        }
        forge
            .submit(&forge.root, Action::PutTerms(vec![forge.terms.clone()]))
            .unwrap();
        forge
    }

    pub fn ledger(&self) -> Ledger {
        Ledger::new(self.store.clone(), self.clock.clone())
    }

    pub fn get<K: state::Key>(&self, key: K) -> K::Value {
        self.store.latest_state().require(key).unwrap()
    }

    pub fn balance(&self, owner: Did) -> u128 {
        self.store
            .latest_state()
            .get(keys::Account { owner })
            .unwrap()
            .unwrap_or_default()
            .balance
            .0
    }

    /// A node's reply to these items, with its proof and without a look at its own log.
    pub fn reply(&self, items: &[check::Item]) -> check::Answer {
        let state = self.store.latest_state();
        let header = self.store.tip();
        let recording = state::Recording::new(&state);
        let answer = check::answer(&self.store.chain(), &recording, &header, items).unwrap();
        let proof = check::AnswerProof {
            chain: self.store.blocks.chain_proof(header.height).unwrap(),
            state: recording.into_witnesses().unwrap(),
            items: items.into(),
        };
        check::Answer {
            proof: Some(proof),
            ..answer
        }
    }

    /// What `tenzro_verifyEvidence` says of an item. The SDK has to work out the same from the proof, in its own words.
    #[track_caller]
    pub fn check(&self, item: check::Item) -> check::ItemAnswer {
        let mut reply = self.reply(std::slice::from_ref(&item));
        let mut second = ask_second(
            &serde_json::json!({"items": [item], "anchor": self.store.anchor(), "reply": reply}),
        );
        let answer = reply.items.remove(0);
        if let (Some(words), Some(reason)) = (second.pointer_mut("/items/0/reason"), &answer.reason)
        {
            *words = reason.as_str().into();
        }
        assert_eq!(second["items"][0], serde_json::json!(answer), "{second}");
        answer
    }

    pub fn committee(&self) -> Committee {
        self.get(keys::Committee {})
    }

    pub fn pass_time(&self, duration: std::time::Duration) {
        self.clock
            .0
            .fetch_add(duration.as_millis() as u64, Ordering::Relaxed);
    }

    pub fn as_validator(&self, index: usize, action: Action) -> Result<Applied, TransactionError> {
        self.apply(self.validator_transaction(index, action))
    }

    pub fn validator_transaction(&self, index: usize, action: Action) -> Transaction {
        let valid_until = self.clock.now().plus_millis(60_000);
        tenzro_identity::validator_transaction(
            &self.validators[index],
            self.committee().scheme,
            &self.store.chain(),
            action,
            valid_until,
        )
    }

    /// The first validator proposes.
    pub fn propose(&self, change: Change, at: Option<Height>) -> Result<u32, TransactionError> {
        let number = self.get(keys::Governance {}).proposals;
        self.as_validator(
            0,
            Action::Propose(Box::new(Proposal { number, change, at })),
        )
        .map(|_| number)
    }

    pub fn vote(
        &self,
        index: usize,
        proposal: u32,
        approve: bool,
    ) -> Result<Applied, TransactionError> {
        self.as_validator(index, Action::Vote { proposal, approve })
    }

    pub fn status(&self, number: u32) -> state::ProposalStatus {
        self.get(keys::Proposal { number }).status
    }

    /// Proposes a change, and has the members vote until it applies.
    pub fn decide(&self, change: Change) {
        let number = self.propose(change, None).unwrap();
        (1..self.validators.len()).for_each(|index| _ = self.vote(index, number, true));
        assert!(matches!(
            self.status(number),
            state::ProposalStatus::Applied(_)
        ));
    }

    pub fn key_certificate(&self, number: u32) -> KeyCertificate {
        let from = self.store.tip().height;
        KeyCertificate {
            number: KeyNumber(number),
            key: self.session_key.public().clone(),
            from,
            until: from.plus(self.get(keys::Rules {}).key_span_blocks - 1),
        }
    }

    pub fn signed(&self, sender: &dyn MachineSigner, action: Action) -> Transaction {
        sender
            .transaction(
                &self.store.chain(),
                action,
                self.clock.now().plus_millis(60_000),
            )
            .unwrap()
    }

    pub fn submit(
        &self,
        sender: &dyn MachineSigner,
        action: Action,
    ) -> Result<Applied, TransactionError> {
        self.apply(self.signed(sender, action))
    }

    /// Puts the transaction in a block of its own, unless the runtime refuses it.
    pub fn apply(&self, transaction: Transaction) -> Result<Applied, TransactionError> {
        let applied = self.ledger().try_out(&transaction)?;
        self.make_block(&[Arc::new(transaction)]);
        Ok(applied)
    }

    pub fn make_block(&self, transactions: &[Arc<Transaction>]) {
        let block = self.ledger().propose(transactions).unwrap();
        assert_eq!(block.transactions.len(), transactions.len());
        let (effects, _) = self.ledger().execute(&block).unwrap();
        let certificate = self.certify(&block.header, &self.committee());
        self.store
            .blocks
            .write(&DecidedBlock { block, certificate }, &effects)
            .unwrap();
    }

    /// The validators certify a block with changes that no transaction made.
    pub fn overrule(
        &self,
        changes: impl IntoIterator<Item = (state::StateKey, state::StateValue)>,
    ) {
        let mut block = self.ledger().propose(&[]).unwrap();
        let mut history = self.ledger().execute(&block).unwrap().0.changes;
        history.retain(|key, _| matches!(key, state::StateKey::History(_)));
        let effects = Effects {
            changes: history.into_iter().chain(changes).collect(),
            ..Effects::default()
        };
        block.header.state_root = self
            .store
            .latest_state()
            .root_after(&effects.changes)
            .unwrap();
        let certificate = self.certify(&block.header, &self.committee());
        self.store
            .blocks
            .write(&DecidedBlock { block, certificate }, &effects)
            .unwrap();
    }

    /// A new key that may come to speak for the root.
    pub fn next_root_key(&self, name: &str) -> SoftwareKey {
        SoftwareKey::load_or_create_for(&self.directory.path().join(name), Some(self.root.did()))
            .unwrap()
    }

    pub fn switch_to_new_agent(&mut self, name: &str) {
        (self.terms.name, self.log) = (name.into(), Vec::new());
        self.submit(&self.root, Action::PutTerms(vec![self.terms.clone()]))
            .unwrap();
    }

    pub fn time_of(&self, seq: usize) -> Timestamp {
        self.log[seq].entry.time
    }

    /// Every member of the committee signs.
    pub fn certify(&self, header: &Header, committee: &Committee) -> Certificate {
        let chain = self.store.chain();
        let vote = chain.statement(&Vote {
            kind: VoteKind::Precommit,
            height: header.height,
            round: 0,
            block: Some(header.hash(&chain)),
        });
        let signers = (0..)
            .zip(&committee.members)
            .map(|(member, Member { key, .. })| {
                let secret = self
                    .validators
                    .iter()
                    .find(|secret| secret.public() == key)
                    .unwrap();
                Signer {
                    member,
                    signature: secret.sign(&vote, committee.scheme),
                }
            });
        Certificate {
            round: 0,
            signers: signers.collect(),
        }
    }
}

#[track_caller]
pub fn assert_has(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "{part:?} is not in {text}");
}
