//! The real runtime, store and exporter in the hands of an operator who holds every key.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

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

use crate::harness::Case;

const KEYS: [&str; 3] = ["root", "node", "other"];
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
        Self::in_directory(directory, self.validators.clone(), |_| {})
    }

    fn in_directory(
        directory: TempDir,
        validators: Vec<SecretKey>,
        edit: impl FnOnce(&mut Genesis),
    ) -> Self {
        let [root, node, other_node] =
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
            session_key: SecretKey::generate([9; 32]),
            log: Vec::new(),
            generation: 0,
            validators,
            root,
            node,
            other_node,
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
        let (state, header) = (self.store.latest_state(), self.store.tip());
        let recording = state::Recording::new(&state);
        let answer = check::answer(&self.store.chain(), &recording, &header, items).unwrap();
        let proof = check::AnswerProof {
            chain: self.store.chain_proof(header.height).unwrap(),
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
        let mut second = crate::harness::ask_second(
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
            .write_block(&DecidedBlock { block, certificate }, &effects)
            .unwrap();
    }

    /// The validators certify a block with changes that no transaction made.
    pub fn overrule(
        &self,
        changes: impl IntoIterator<Item = (state::StateKey, state::StateValue)>,
    ) {
        let (mut block, effects) = (
            self.ledger().propose(&[]).unwrap(),
            Effects {
                changes: changes.into_iter().collect(),
                ..Effects::default()
            },
        );
        block.header.state_root = self
            .store
            .latest_state()
            .root_after(&effects.changes)
            .unwrap();
        let certificate = self.certify(&block.header, &self.committee());
        self.store
            .write_block(&DecidedBlock { block, certificate }, &effects)
            .unwrap();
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

    pub fn session(&self) -> Session {
        Session {
            subject: self.terms.agent_did(),
            node: self.node.did(),
            generation: self.generation,
        }
    }

    /// Appends an honest entry, after `edit` has had its way with it.
    pub fn record(&mut self, edit: impl FnOnce(&mut Entry, &mut ToolCall)) {
        let (time, height, state) = (
            self.clock.now(),
            self.store.tip().height,
            self.store.latest_state(),
        );
        let mut call = ToolCall {
            decided_at: time,
            decided_height: height,
            upstream: "files".into(),
            tool: "read_file".into(),
            surface: Surface::Mcp,
            arguments_digest: Digest::of(b"{}"),
            principal: state
                .current_terms(self.terms.agent_did())
                .unwrap()
                .unwrap()
                .principal(),
            approval: None,
            policy: None,
            outcome: Outcome::ALLOWED,
            completion: Some(Completion::Ok),
            result_digest: Some(Digest::of(b"{}")),
            inputs_digest: None,
        };
        let mut entry = Entry {
            session: self.session(),
            seq: self.log.len() as u64,
            previous: self.log.last().map_or(Digest::ZERO, |last| last.hash),
            time,
            height,
            key: self.newest_key(self.node.did()),
            identity: IdentityLevel::Software,
            severity: Severity::Info,
            event: Event::ToolCall(call.clone()),
        };
        edit(&mut entry, &mut call);
        self.log.push(self.sign(Entry {
            event: Event::ToolCall(call),
            ..entry
        }));
    }

    pub fn record_event(&mut self, event: Event) {
        self.record(|_, _| {});
        let entry = self.log.pop().unwrap().entry;
        self.log.push(self.sign(Entry { event, ..entry }));
    }

    pub fn sign(&self, entry: Entry) -> SignedEntry {
        let scheme = self.get(keys::Eras {}).at(entry.height).scheme;
        entry.sign(&self.store.chain(), &self.session_key, scheme)
    }

    /// Records `count` honest calls, and commits them as one line.
    pub fn epoch(&mut self, count: usize) {
        (0..count).for_each(|_| self.record(|_, _| {}));
        self.commit_log();
    }

    pub fn commit_log(&self) {
        assert_eq!(
            self.commit(self.node.did(), |commit| commit
                .lines
                .push(self.next_line()))
                .unwrap()
                .refused_lines,
            []
        );
    }

    /// The line from the chain's head to the end of `log`.
    pub fn next_line(&self) -> CommitLine {
        let head = self
            .store
            .latest_state()
            .get(keys::Head {
                session: self.session().id(),
            })
            .unwrap();
        self.next_line_from(head.map_or(0, |head| head.size))
    }

    pub fn next_line_from(&self, first: u64) -> CommitLine {
        let session = self.session();
        let tree: MemoryTree = self.log.iter().map(|signed| signed.hash).collect();
        let TreeHead { size, root } = tree.head();
        let (first_time, last_time) = (
            self.log[first as usize].entry.time,
            self.log.last().unwrap().entry.time,
        );
        CommitLine {
            line: Line {
                session,
                first,
                count: size - first,
                root,
                first_time,
                last_time,
            },
            consistency: tree.consistency_path(first, size).unwrap(),
        }
    }

    /// A node's next commit. It is empty, but for what `edit` does.
    pub fn signed_commit(&self, node: Did, edit: impl FnOnce(&mut Commit)) -> Transaction {
        let number = self
            .store
            .latest_state()
            .require(keys::Node { node })
            .unwrap()
            .commits;
        let mut commit = Commit {
            number,
            closed_through: self.clock.now(),
            lines: Vec::new(),
        };
        edit(&mut commit);
        let (mut batch, height) = (self.store.log_batch(), self.store.tip().height);
        for CommitLine { line, .. } in &commit.lines {
            let receipt = line.sign_receipt(
                &self.store.chain(),
                height,
                self.newest_key(node),
                &self.session_key,
                self.get(keys::Eras {}).at(height).scheme,
            );
            if self
                .store
                .session_receipt(line.session.id(), line.end())
                .unwrap()
                .is_none()
            {
                batch.put_session_receipt(line, &receipt).unwrap();
            }
        }
        batch.sync().unwrap();
        let body = Body {
            sender: node,
            valid_until: self.clock.now().plus_millis(60_000),
            action: Action::Commit(commit),
        };
        let signature = self.session_key.sign(
            &self.store.chain().statement(&body),
            self.committee().scheme,
        );
        Transaction {
            body,
            authorization: Authorization::SessionKey {
                key: self.newest_key(node),
                signature,
            },
        }
    }

    pub fn commit(
        &self,
        node: Did,
        edit: impl FnOnce(&mut Commit),
    ) -> Result<Applied, TransactionError> {
        self.apply(self.signed_commit(node, edit))
    }

    /// Stores `log` as it stands, over whatever was there, and exports it.
    pub fn pack(&self) -> Value {
        self.pack_of(Scope::of_agent(self.terms.agent_did()))
    }

    pub fn pack_between(&self, from: Option<Timestamp>, to: Option<Timestamp>) -> Value {
        self.pack_of(Scope {
            period: Period { from, to },
            ..Scope::of_agent(self.terms.agent_did())
        })
    }

    pub fn pack_of(&self, scope: Scope) -> Value {
        crate::harness::store_log(&self.store, &self.log);
        let mut text = Vec::new();
        Export::prepare(&self.store, scope, self.store.tip().height, true)
            .unwrap()
            .write(&self.store, &mut text)
            .unwrap();
        serde_json::from_slice(&text).unwrap()
    }

    pub fn verify(&self, pack: &Value) -> Report {
        self.ask(pack, &Value::Null, None)
    }

    pub fn ask(&self, pack: &Value, asked: &Value, checkpoint: Option<&Value>) -> Report {
        let case = Case {
            pack,
            anchor: &serde_json::json!(self.store.anchor()),
            asked,
            checkpoint,
        };
        let report = case.verify();
        case.offer_as_vector(&report);
        report.unwrap()
    }

    /// The verdict with the last check, as in "Failed: signatures: …".
    pub fn judge(&self, pack: &Value) -> String {
        let report = self.verify(pack);
        let last = report.checks.last().unwrap();
        format!(
            "{:?}: {}: {}",
            report.verdict,
            <&str>::from(last.name),
            last.detail
        )
    }

    fn newest_key(&self, node: Did) -> KeyNumber {
        KeyNumber(
            self.store
                .latest_state()
                .require(keys::Node { node })
                .unwrap()
                .session_keys
                - 1,
        )
    }
}
