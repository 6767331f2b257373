//! Transactions and evidence items, on the golden chain's state.

#![no_main]

use std::{hint::black_box, sync::LazyLock};

use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use parity_scale_codec::{Decode, DecodeAll, Encode};
use serde_json::json;
use tenzro_fuzz::{
    golden::{self, CHAIN, GENESIS, Machine},
    json, seed,
};
use tenzro_primitives::{Amount, Did, DidKind, Digest, Height, RootSignature, SecretKey};
use tenzro_runtime::{
    Action, Authorization, Body, Change, Execution, Header, Proposal, Setting, Transaction,
    check::{Item, answer},
    genesis_effects,
    state::{Changes, State, StateError, StateKey, StateValue, keys},
};

/// A height to start after, then transactions, each for a block of its own.
const AS_SENT: u8 = 0;
/// The same, but they are signed anew.
const SIGNED: u8 = 1;
const ITEM: u8 = 2;
const MAX_BLOCKS: usize = 8;

/// The state after each golden block.
static HISTORY: LazyLock<Vec<(Header, Changes)>> = LazyLock::new(replay);
static MACHINES: LazyLock<[Machine; 3]> =
    LazyLock::new(|| ["root", "identity", "agent"].map(Machine::load));
static KEYS: LazyLock<[SecretKey; 2]> = LazyLock::new(|| {
    ["validator", "session"].map(|name| SecretKey::from_bytes(&golden::secret(name)).unwrap())
});

struct Branch<'a> {
    tip: Header,
    base: &'a Changes,
    changes: Changes,
}

fuzz_target!(init: seeds(), |input: &[u8]| match input {
    [kind @ (AS_SENT | SIGNED), height, bytes @ ..] => _ = apply(*kind, *height, bytes),
    [ITEM, text @ ..] => _ = check(text),
    _ => {}
});
fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    json::mutate(data, size, max_size, seed)
});

/// How many were applied.
fn apply(kind: u8, height: u8, mut bytes: &[u8]) -> usize {
let mut branch = Branch::after(height.into());
let mut applied = 0;
    for _ in 0..MAX_BLOCKS {
        let before = bytes;
        let Ok(mut transaction) = Transaction::decode(&mut bytes) else {
            break;
        };
        assert_eq!(transaction.encode(), before[..before.len() - bytes.len()]);
        if kind == SIGNED {
            branch.sign(&mut transaction);
        }
        applied += usize::from(branch.extend(&transaction));
    }
    applied
}

fn check(text: &[u8]) -> Option<()> {
    let item = Item::parse(0, serde_json::from_slice(text).ok()?).ok()?;
    assert_eq!(Item::decode_all(&mut &*item.encode()).unwrap(), item);
    assert_eq!(serde_json::from_value::<Item>(json!(item)).unwrap(), item);
    let state = Branch::after(HISTORY.len() - 1);
    black_box(json!(answer(&CHAIN, &state, &state.tip, &[item]).unwrap()));
    Some(())
}

impl<'a> Branch<'a> {
    fn new(tip: &Header, base: &'a Changes) -> Self {
        Self {
            tip: tip.clone(),
            base,
            changes: Changes::new(),
        }
    }

    fn after(height: usize) -> Self {
        let (tip, base) = &HISTORY[height % HISTORY.len()];
        Self::new(tip, base)
    }

    fn extend(&mut self, transaction: &Transaction) -> bool {
        let time = self.tip.time.plus_millis(1000);
        let mut execution = match Execution::new(*CHAIN, &*self, &self.tip, time) {
            Err(StateError::UnknownProtocol(_)) => return false,
            execution => execution.unwrap(),
        };
        let outcome = execution.apply(transaction);
        match &outcome {
            Ok(_) => assert!(execution.apply(transaction).is_err(), "it applied twice"),
            Err(error) => _ = black_box(error.to_string()),
        }
        // An error here would halt the chain.
        let (block, effects) = execution.finish(|_| Ok(Digest::ZERO)).unwrap();
        for value in effects.changes.values() {
            // A proof carries the value as JSON, and is of its SCALE.
            let text = serde_json::to_string(value).unwrap();
            assert_eq!(&serde_json::from_str::<StateValue>(&text).unwrap(), value);
        }
        self.tip = block.header;
        self.changes.extend(effects.changes);
        outcome.is_ok()
    }

    fn sign(&mut self, transaction: &mut Transaction) {
let sender = transaction.body.sender;
let statement = CHAIN.statement(&transaction.body);
let [validator, session] = &*KEYS;
let [root, node, agent] = &*MACHINES;
        let scheme = self.require(keys::Committee {}).unwrap().scheme;
        match &mut transaction.authorization {
            Authorization::Validator { signature } => {
                *signature = validator.sign(&statement, scheme)
            }
            Authorization::SessionKey { key, signature } => {
                // The node has erased its earlier keys, so its last one takes their place.
let node = sender;
let number = *key;
                let place = keys::SessionKey { node, number };
                if let Some(mut record) = self.get(place).unwrap() {
                    record.key = session.public().clone();
                    self.changes.extend([keys::Key::entry(place, record)]);
                }
                *signature = session.sign(&statement, scheme);
            }
            Authorization::Root(signature) => {
                let signer = match sender.kind() {
                    DidKind::Agent => agent,
                    _ if sender == node.key().did() => node,
                    _ => root,
                };
                *signature = RootSignature::Machine {
                    key: signer.key(),
                    signature: signer.sign(statement.as_bytes()),
                };
            }
        }
    }
}

impl State for Branch<'_> {
    fn read(&self, key: &StateKey) -> Result<Option<StateValue>, StateError> {
        Ok(self.changes.get(key).or(self.base.get(key)).cloned())
    }
}

fn replay() -> Vec<(Header, Changes)> {
    let genesis = Header::genesis(&GENESIS, Digest::ZERO);
    let mut history = vec![(genesis, genesis_effects(&GENESIS).changes)];
    for block in golden::blocks() {
        let (tip, base) = history.last().unwrap();
let parent = Branch::new(tip, base);
let mut state = base.clone();
        let mut execution = Execution::new(*CHAIN, &parent, tip, block.header.time).unwrap();
        for transaction in &block.transactions {
            execution.apply(transaction).unwrap();
        }
        state.extend(execution.finish(|_| Ok(Digest::ZERO)).unwrap().1.changes);
        history.push((block.header, state));
    }
    history
}

fn seeds() {
    let mut applied = 0;
    for (height, block) in (0..).zip(golden::blocks()) {
        let bytes: Vec<u8> = block.transactions.iter().flat_map(Encode::encode).collect();
        seed(&[&[AS_SENT, height], &bytes]);
        seed(&[&[SIGNED, height], &bytes]);
        applied += apply(SIGNED, height, &bytes);
        for transaction in block.transactions {
            for action in others(&transaction.body) {
                let mut other = transaction.clone();
                other.body.action = action;
                seed(&[&[SIGNED, height], &other.encode(), &bytes]);
                seed(&[&[SIGNED, height], &bytes, &other.encode()]);
            }
        }
    }
    assert!(applied > 0);
let item = golden::json("item.json");
let digest = Digest::ZERO;
    for item in [
        json!({"terms": {"agent_did": item["audit"]["entry"]["subject"]}}),
        json!({"settlement": {"payment_id": digest}}),
        json!({"finality_proof": {"journal": "01", "seal": "02"}}),
        json!({"document": {"kind": "mandate", "digest": digest}}),
        golden::json("reading.json"),
        item,
    ] {
        check(item.to_string().as_bytes()).unwrap();
        seed(&[&[ITEM], item.to_string().as_bytes()]);
    }
}

/// Actions that the golden chain lacks, and that the same sender could take.
fn others(body: &Body) -> Vec<Action> {
    match &body.action {
        Action::CertifyKey(_) => vec![Action::RetireNode],
        Action::PutTerms(_) => vec![Action::RevokeRoot],
        Action::RegisterDevice(request) => vec![Action::RevokeDevice(request.device.key.did())],
        &Action::TakeTask { escrow_id, .. } => vec![Action::RefundEscrow { escrow_id }],
        Action::Propose(proposal) if matches!(proposal.change, Change::Set(_)) => {
let proposal = proposal.number;
let approve = true;
            let proposals = changes(body.sender).into_iter().flat_map(|change| {
                [None, Some(Height(40))].map(|at| Proposal {
                    number: proposal,
                    change: change.clone(),
                    at,
                })
            });
            let actions = proposals.map(|proposal| Action::Propose(proposal.into()));
            actions
                .chain([Action::Vote { proposal, approve }])
                .collect()
        }
        _ => Vec::new(),
    }
}

fn changes(validator: Did) -> [Change; 7] {
    [
        Change::Committee {
            remove: vec![validator],
            add: GENESIS.committee.members.clone(),
        },
        Change::Set(Setting::ProtocolVersion(2)),
        Change::Set(Setting::IdleBlockMs(60_000)),
        Change::Set(Setting::FeePerByte(Amount(2))),
        Change::Set(Setting::FreePerMinute(GENESIS.rules.free_per_minute)),
        Change::DistrustTpmRoot(GENESIS.tpm_roots[0].fingerprint()),
        Change::FinalityProgram(None),
    ]
}
