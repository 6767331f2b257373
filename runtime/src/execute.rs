//! The state transition.
//!
//! A transaction that is refused changes nothing and enters no block, so a block with one is invalid.

mod authorize;
mod commit;
mod error;
mod nodes;
mod overlay;
mod put_terms;

use parity_scale_codec::Encode;
use serde::{Deserialize, Serialize};
use tenzro_audit::{Line, SessionId};
use tenzro_genesis::{Committee, Genesis, Rules};
use tenzro_primitives::{Amount, ChainIdentity, Did, Digest, Height, IdentityLevel, Timestamp};

pub use error::{LineRefusal, TransactionError};
use overlay::Overlay;

use crate::{
    Action, Block, Header, MAX_BLOCK_BYTES, MAX_TRANSACTION_BYTES, Transaction, TransactionId,
    block::transactions_root,
    state::{Account, Changes, Key, Node, State, StateError, keys},
};

/// One block in the making. Proposers and validators run the same one.
pub struct Execution<'a, S> {
    context: Context,
    parent: Digest,
    committee_number: u32,
    state: Overlay<'a, S>,
    transactions: Vec<Transaction>,
    bytes: usize,
    commits: Vec<AcceptedCommit>,
}

/// What every action knows of its block.
struct Context {
    chain: ChainIdentity,
    height: Height,
    time: Timestamp,
    /// As they stood before the block.
    rules: Rules,
}

/// What came of a transaction.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Applied {
    pub transaction_id: TransactionId,
    pub height: Height,
    /// The lines of a commit that the chain did not take.
    pub refused_lines: Vec<(SessionId, LineRefusal)>,
}

/// What a block leaves for the store to write.
#[derive(Clone, Debug, Default)]
pub struct Effects {
    pub changes: Changes,
    pub commits: Vec<AcceptedCommit>,
    /// Set if the block hands over.
    pub new_committee: Option<Committee>,
}

/// State keeps only the root over these lines, so the store keeps them to prove them later.
#[derive(Clone, Debug)]
pub struct AcceptedCommit {
    pub node: Did,
    pub number: u64,
    pub lines: Vec<Line>,
}

impl<'a, S: State> Execution<'a, S> {
    /// Starts the block after `parent`, whose state is `state`.
    pub fn new(
        chain: ChainIdentity,
        state: &'a S,
        parent: &Header,
        time: Timestamp,
    ) -> Result<Self, StateError> {
        Ok(Self {
            context: Context {
                chain,
                height: parent.height.next(),
                time,
                rules: state.require(keys::Rules {})?,
            },
            parent: parent.hash(&chain),
            committee_number: state.require(keys::Committee {})?.number,
            state: Overlay::new(state),
            transactions: Vec::new(),
            bytes: 0,
            commits: Vec::new(),
        })
    }

    pub fn apply(&mut self, transaction: &Transaction) -> Result<Applied, TransactionError> {
        let bytes = transaction.encoded_size();
        if bytes > MAX_TRANSACTION_BYTES {
            return Err(TransactionError::TooLarge { bytes });
        }
        if self.bytes + bytes > MAX_BLOCK_BYTES {
            return Err(TransactionError::BlockFull);
        }
        if transaction.body.valid_until < self.context.time {
            return Err(TransactionError::Expired);
        }
        let (context, sender) = (&self.context, transaction.body.sender);
        let mut state = Overlay::new(&self.state);
        let transaction_id = authorize::authorize(context, &state, transaction)?;
        let mut refused_lines = Vec::new();
        match &transaction.body.action {
            Action::PutTerms(terms) => {
                charge(context, &mut state, sender, bytes)?;
                put_terms::put_terms(context, &mut state, sender, terms, transaction_id)?;
            }
            Action::CertifyKey(certificate) => {
                nodes::certify_key(context, &mut state, sender, certificate)?
            }
            Action::Commit(commit) => {
                let accepted =
                    commit::commit(context, &mut state, sender, commit, &mut refused_lines)?;
                self.commits.push(accepted);
            }
        }
        let changes = state.into_changes();
        self.state.extend(changes);
        self.transactions.push(transaction.clone());
        self.bytes += bytes;
        Ok(Applied {
            transaction_id,
            height: self.context.height,
            refused_lines,
        })
    }

    /// Ends the block. `root_after` gives the root that the state would have after some changes.
    pub fn finish(
        self,
        root_after: impl FnOnce(&Changes) -> Result<Digest, StateError>,
    ) -> Result<(Block, Effects), StateError> {
        let next_committee = self.state.require(keys::Committee {})?;
        let changes = self.state.into_changes();
        let header = Header {
            protocol_version: self.context.rules.protocol_version,
            height: self.context.height,
            time: self.context.time,
            parent: self.parent,
            transactions_root: transactions_root(&self.transactions),
            state_root: root_after(&changes)?,
            committee_number: self.committee_number,
            next_committee_root: next_committee.root(),
        };
        let new_committee =
            (next_committee.number != self.committee_number).then_some(next_committee);
        Ok((
            Block {
                header,
                transactions: self.transactions,
            },
            Effects {
                changes,
                commits: self.commits,
                new_committee,
            },
        ))
    }
}

/// The state that a chain starts with.
pub fn genesis_effects(genesis: &Genesis) -> Effects {
    let mut changes = Changes::from([
        keys::Rules {}.entry(genesis.rules.clone()),
        keys::Committee {}.entry(genesis.committee.clone()),
        keys::Fees {}.entry(Amount(0)),
    ]);
    changes.extend(genesis.allocations.iter().map(|allocation| {
        keys::Account {
            owner: allocation.owner,
        }
        .entry(Account {
            balance: allocation.balance,
        })
    }));
    changes.extend(genesis.nodes.iter().map(|node| {
        keys::Node {
            node: node.key.did(),
        }
        .entry(Node {
            key: node.key.clone(),
            identity: IdentityLevel::Software,
            session_keys: 0,
            commits: 0,
            closed_through: genesis.time,
        })
    }));
    Effects {
        changes,
        ..Effects::default()
    }
}

fn charge(
    context: &Context,
    state: &mut Overlay<'_, impl State>,
    owner: Did,
    bytes: usize,
) -> Result<(), TransactionError> {
    let fee = Amount(context.rules.fee_per_byte.0.saturating_mul(bytes as u128));
    let balance = state
        .get(keys::Account { owner })?
        .unwrap_or_default()
        .balance;
    let rest = balance
        .checked_sub(fee)
        .ok_or(TransactionError::Fee { fee, balance })?;
    // Genesis bounds the supply, and the fee comes out of it, so this sum cannot overflow.
    let collected = Amount(state.require(keys::Fees {})?.0 + fee.0);
    state.put(keys::Account { owner }, Account { balance: rest });
    state.put(keys::Fees {}, collected);
    Ok(())
}
