//! The state transition.
//!
//! A transaction that is refused changes nothing and enters no block, so a block with one is invalid.

mod accounts;
mod agenda;
mod authorize;
mod commit;
mod devices;
mod enact;
mod error;
mod escrows;
mod fees;
mod fellowship;
mod genesis;
mod heirs;
mod money_error;
mod nodes;
mod overlay;
mod payments;
mod put_terms;
mod roots;
mod strangers;
mod voting;

pub use error::{ChangeError, LineRefusal, TransactionError};
pub use genesis::genesis_effects;
pub use money_error::MoneyError;
use overlay::Overlay;
use parity_scale_codec::Encode;
use serde::{Deserialize, Serialize};
pub use strangers::CLAIM_TIME;
use tenzro_audit::{Line, SessionId};
use tenzro_genesis::{Committee, PROTOCOL_VERSION, Rules};
use tenzro_primitives::{ChainIdentity, Did, Digest, Height, Timestamp};

use crate::{
    Action, Block, Header, MAX_BLOCK_BYTES, MAX_TRANSACTION_BYTES, Transaction, TransactionId,
    block::transactions_root,
    state::{Changes, History, Moment, State, StateError, keys},
};

/// The rest of a block is kept for free transactions, so that money cannot crowd out the evidence.
const MAX_PAID_BYTES: usize = MAX_BLOCK_BYTES / 2;

/// One block in the making. Proposers and validators run the same one.
pub struct Execution<'a, S> {
    context: Context,
    parent: Digest,
    state: Overlay<'a, S>,
    transactions: Vec<Transaction>,
    bytes: usize,
    paid_bytes: usize,
    commits: Vec<AcceptedCommit>,
}

/// What every action knows of its block.
struct Context {
    chain: ChainIdentity,
    height: Height,
    time: Timestamp,
    /// As they stood before the block, so that an old block replays under its own.
    rules: Rules,
    /// The one that certifies the block.
    committee: Committee,
}

/// What came of a transaction.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Applied {
    pub transaction_id: TransactionId,
    pub height: Height,
    /// Whether it came out of its sender's free quota.
    pub free: bool,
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

impl Context {
    /// Whether the block has the rules that protocol version 2 added.
    fn guards_money(&self) -> bool {
        self.rules.protocol_version >= 2
    }

    fn require_version_2(&self) -> Result<(), MoneyError> {
        self.guards_money()
            .then_some(())
            .ok_or(MoneyError::NeedsVersion2)
    }

    fn moment(&self) -> Moment {
        Moment {
            height: self.height,
            time: self.time,
        }
    }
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
                rules: state.known_rules()?,
                committee: state.require(keys::Committee {})?,
            },
            parent: parent.hash(&chain),

            state: Overlay::new(state),
            transactions: Vec::new(),
            bytes: 0,
            paid_bytes: 0,
            commits: Vec::new(),
        })
    }

    /// For a trial alone. A node need not take a transaction that only its chain's older rules would let through.
    pub fn under_newest_rules(mut self) -> Self {
        self.context.rules.protocol_version = PROTOCOL_VERSION;
        self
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
        let context = &self.context;
        let sender = transaction.body.sender;
        let mut state = Overlay::new(&self.state);
        let transaction_id = authorize::authorize(context, &mut state, transaction)?;
        let was_stranger = strangers::note_signature(&mut state, sender)?;
        let mut refused_lines = Vec::new();
        let mut accepted = None;
        match &transaction.body.action {
            Action::PutTerms(batch) if batch.is_empty() => return Err(TransactionError::NoTerms),
            Action::PutTerms(batch) => batch.iter().try_for_each(|terms| {
                put_terms::put_terms(context, &mut state, sender, terms, transaction_id)
            })?,
            Action::Halt {
                agent,
                number,
                kind,
            } => roots::halt(context, &mut state, sender, *agent, *number, *kind)?,
            Action::RevokeRoot => roots::revoke(context, &mut state, sender)?,
            Action::RevokeRootFor(heir) => {
                roots::revoke(context, &mut state, sender)?;
                heirs::appoint(context, &mut state, sender, *heir)?
            }
            Action::Claim if was_stranger => {}
            Action::Claim => return Err(MoneyError::NothingToClaim.into()),
            Action::AddPasskey(passkey) => {
                roots::add_passkey(context, &mut state, sender, passkey)?
            }
            Action::RotateKey(key) => roots::rotate_key(context, &mut state, sender, key)?,
            Action::DropPasskey(id) => roots::drop_passkey(context, &mut state, sender, *id)?,
            Action::CertifyKey(certificate) => {
                nodes::certify_key(context, &mut state, sender, certificate)?
            }
            Action::Commit(commit) => {
                accepted = Some(commit::commit(
                    context,
                    &mut state,
                    sender,
                    commit,
                    &mut refused_lines,
                )?)
            }
            Action::EndKey {
                number,
                compromised_since,
            } => nodes::end_key(context, &mut state, sender, *number, *compromised_since)?,
            Action::RetireNode => nodes::retire(context, &mut state, sender)?,
            Action::JoinPool { pool, voucher } => {
                fellowship::join_pool(context, &mut state, sender, *pool, voucher)?
            }
            Action::IntroducePeer(peer) => {
                fellowship::introduce_peer(context, &mut state, sender, *peer)?
            }
            Action::Pay(payment) => payments::pay(context, &mut state, sender, payment)?,
            Action::OpenEscrow(offer) => escrows::open(context, &mut state, sender, offer)?,
            Action::TakeTask {
                escrow_id,
                worker,
                count,
            } => escrows::take(context, &mut state, sender, *escrow_id, *worker, *count)?,
            Action::ReleaseEscrow {
                escrow_id,
                evidence,
            } => escrows::release(
                context,
                &mut state,
                sender,
                *escrow_id,
                &evidence.without_openings(),
            )?,
            Action::ReleaseEscrowOpening(claim) => {
                escrows::release_opening(context, &mut state, sender, claim)?
            }
            Action::RefundEscrow { escrow_id } => escrows::refund(context, &mut state, *escrow_id)?,
            Action::RegisterDevice(request) => {
                devices::register(context, &mut state, sender, request)?
            }
            Action::RevokeDevice(device) => devices::revoke(context, &mut state, sender, *device)?,
            Action::Propose(proposal) => voting::propose(context, &mut state, sender, proposal)?,
            Action::Vote { proposal, approve } => {
                voting::vote(context, &mut state, sender, *proposal, *approve)?
            }
        }
        let free = fees::charge(context, &mut state, &transaction.body, bytes)?;
        // Only now, since the fee comes out of that balance.
        if let Action::RevokeRootFor(_) = transaction.body.action {
            heirs::pass_on(context, &mut state, sender)?;
        }
        let paid_bytes = self.paid_bytes + if free { 0 } else { bytes };
        if paid_bytes > MAX_PAID_BYTES {
            return Err(TransactionError::BlockFull);
        }
        let changes = state.into_changes();
        self.paid_bytes = paid_bytes;
        self.commits.extend(accepted);
        self.state.extend(changes);
        self.transactions.push(transaction.clone());
        self.bytes += bytes;
        Ok(Applied {
            transaction_id,
            height: self.context.height,
            free,
            refused_lines,
        })
    }

    fn extend_history(&mut self) -> Result<(), StateError> {
        let key = keys::History {};
        let parent = Height(self.context.height.0 - 1);
        let history = History::after(self.state.get(key)?, parent, self.parent);
        self.state.put(
            key,
            history.ok_or_else(|| StateError::WrongKind(Box::new(key.into())))?,
        );
        Ok(())
    }

    /// Ends the block. `root_after` gives the root that the state would have after some changes.
    pub fn finish(
        mut self,
        root_after: impl FnOnce(&Changes) -> Result<Digest, StateError>,
    ) -> Result<(Block, Effects), StateError> {
        agenda::work(&self.context, &mut self.state)?;
        voting::decide(&self.context, &mut self.state)?;
        if self.context.rules.protocol_version >= 2 {
            self.extend_history()?;
        }
        let committee_number = self.context.committee.number;
        let next_committee = self.state.require(keys::Committee {})?;
        let changes = self.state.into_changes();
        let header = Header {
            protocol_version: self.context.rules.protocol_version,
            height: self.context.height,
            time: self.context.time,
            parent: self.parent,
            transactions_root: transactions_root(&self.transactions),
            state_root: root_after(&changes)?,
            committee_number,
            next_committee_root: next_committee.root(),
        };
        let new_committee = (next_committee.number != committee_number).then_some(next_committee);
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
