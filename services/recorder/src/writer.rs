//! Gives each entry its place in its session, and puts it into a batch. `pipeline.rs` brings the batches to the disk.

use std::{
    collections::{HashMap, hash_map},
    sync::Arc,
};

use tenzro_audit::{
    ChainRecord, Completion, Ending, Entry, Event, Openings, Particulars, Session, SignedEntry,
    ToolCall,
};
use tenzro_primitives::{Height, IdentityLevel, Scheme, Timestamp};
use tenzro_runtime::state::{State, keys};
use tenzro_store::{Intent, IntentId, LogBatch};

use crate::{
    RecorderError, Shared,
    group::{Group, Reply},
    keyring::CertifiedKey,
    linked::{Linked, sign_into},
    salts::Salts,
    standing,
    tail::Tail,
};

pub(crate) enum Command {
    /// The reply hands the call back.
    Intend {
        session: Session,
        call: Box<(ToolCall, Particulars)>,
        reply: Reply<Box<Intent>>,
    },
    Append {
        session: Session,
        draft: Box<(Event, Particulars)>,
        intent: Option<IntentId>,
        reply: Reply<SignedEntry>,
    },
    Seal {
        reply: Reply<Seal>,
    },
    /// These sessions are committed up to these sizes.
    Settle {
        sizes: Vec<(Session, u64)>,
        reply: Reply<()>,
    },
}

/// The end of an epoch. Every entry that is not within these sizes is later than `closed_through`.
pub(crate) struct Seal {
    pub(crate) closed_through: Timestamp,
    pub(crate) sizes: Vec<(Session, u64)>,
}

pub(crate) struct Writer {
    shared: Arc<Shared>,
    /// The sessions that were touched since they were last committed.
    tails: HashMap<Session, Tail>,
    /// The earliest time that the next entry may have, whatever the clock says.
    log_time: Timestamp,
    next_intent: u64,
    salts: Salts,
    signing: Option<Signing>,
}

/// How entries are signed while one block is the latest.
#[derive(Clone)]
struct Signing {
    height: Height,
    block_time: Timestamp,
    key: Arc<CertifiedKey>,
    scheme: Scheme,
    identity: IdentityLevel,
    /// Whether the chain takes entries of format 2.
    hides: bool,
    takes_calls: Result<(), RecorderError>,
}

impl Writer {
    /// Each call that a crash cut short has its entry once this returns.
    pub(crate) fn open(shared: Arc<Shared>) -> Result<Self, RecorderError> {
        let store = &shared.setup.store;
        let closed_through = store
            .latest_state()
            .require(keys::Node { node: shared.node })?
            .closed_through;
        let log_time = store.log.time()?.max(closed_through.plus_millis(1));
        let mut writer = Self {
            shared,
            tails: HashMap::new(),
            log_time,
            next_intent: 0,
            salts: Salts::default(),
            signing: None,
        };
        writer.recover()?;
        Ok(writer)
    }

    fn recover(&mut self) -> Result<(), RecorderError> {
        let store = self.shared.setup.store.clone();
        let mut pending = store.log.pending_sessions()?;
        let mut intents = store.log.intents()?;
        let node = self.shared.node;
        self.next_intent = intents.last().map_or(0, |intent| intent.id.0 + 1);
        if let Some(session) = pending
            .iter()
            .chain(intents.iter().map(|intent| &intent.session))
            .find(|session| session.node != node)
        {
            tracing::warn!(identity = %session.node, "an earlier identity has calls that are not committed; start the node with it once more, and retire it");
        }
        pending.retain(|session| session.node == node);
        intents.retain(|intent| intent.session.node == node);
        for session in pending {
            self.tail(session)?.is_pending = true;
            self.shared.grew.notify_one();
        }
        let mut batch = store.log.batch();
        let mut entries = Vec::new();
        for Intent {
            id,
            session,
            call,
            particulars,
        } in intents
        {
            let event = Event::ToolCall(call.ended(Ending::new(Completion::Interrupted, None)));
            // After a restore, that session takes no more entries.
            let session = store.lineage.session(session.subject, node);
            entries.push(self.link(&mut batch, session, (event, particulars), Some(id))?);
        }
        sign_into(&mut batch, entries)?;
        Ok(batch.sync()?)
    }

    pub(crate) fn stage(&mut self, group: &mut Group<'_>, command: Command) {
        match command {
            Command::Intend {
                session,
                call,
                reply,
            } => {
                let staged = self.attempt(|writer| writer.intend(&mut group.batch, session, *call));
                group.answer(reply, staged);
            }
            Command::Append {
                session,
                draft,
                intent,
                reply,
            } => {
                match self.attempt(|writer| writer.link(&mut group.batch, session, *draft, intent))
                {
                    Ok(linked) => group.answer_with_entry(reply, linked),
                    Err(error) => group.answer(reply, Err(error)),
                }
            }
            Command::Seal { reply } => {
                let staged = self.attempt(|writer| writer.seal(&mut group.batch));
                group.answer(reply, staged);
            }
            Command::Settle { sizes, reply } => {
                let staged = self.attempt(|writer| writer.settle(&mut group.batch, &sizes));
                group.answer(reply, staged);
            }
        }
    }

    fn attempt<T>(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<T, RecorderError>,
    ) -> Result<T, RecorderError> {
        let staged = self.shared.check().and_then(|()| work(self));
        match &staged {
            Err(error) if !error.can_pass() => self.shared.fail(error.clone()),
            _ => {}
        }
        staged
    }

    fn intend(
        &mut self,
        batch: &mut LogBatch<'_>,
        session: Session,
        (call, particulars): (ToolCall, Particulars),
    ) -> Result<Box<Intent>, RecorderError> {
        // A call whose entry could not be written must not reach the tool.
        self.admit()?;
        self.tail(session)?;
        let id = IntentId(self.next_intent);
        self.next_intent += 1;
        let intent = Box::new(Intent {
            id,
            session,
            call,
            particulars,
        });
        batch.put_intent(&intent)?;
        Ok(intent)
    }

    fn link(
        &mut self,
        batch: &mut LogBatch<'_>,
        session: Session,
        (event, mut particulars): (Event, Particulars),
        intent: Option<IntentId>,
    ) -> Result<Linked, RecorderError> {
        if intent.is_none() {
            self.admit()?;
        }
        let Signing {
            height,
            block_time,
            key,
            scheme,
            identity,
            hides,
            ..
        } = self.signing()?;
        let decided_at = event.call().map(|call| call.decided_at).unwrap_or_default();
        let time = self
            .log_time
            .max(self.shared.setup.clock.now())
            .max(decided_at)
            .max(block_time);
        let chain = self.shared.setup.store.chain();
        let tail = self.tail(session)?;
        let mut entry = Entry {
            session,
            seq: tail.frontier.size(),
            previous: tail.last_hash,
            time,
            height,
            key: key.number,
            identity,
            severity: event.severity(),
            event,
            context: None,
        };
        let payloads = std::mem::take(&mut particulars.payloads);
        let openings = if hides {
            entry.hide(particulars, || self.salts.fresh())?
        } else {
            Openings::new()
        };
        let tail = self.tail(session)?;
        let statement = entry.statement(&chain);
        let hash = statement.digest();
        let linked = Linked {
            chain_hash: ChainRecord::of(&entry, hash, &tail.owner, tail.last_chain_hash).hash(),
            hashes: tail.frontier.push(&hash),
            tenant: tail.owner.tenant,
            entry,
            statement,
            key,
            scheme,
            openings,
            payloads,
        };
        (tail.last_hash, tail.last_chain_hash) = (hash, Some(linked.chain_hash));
        if !std::mem::replace(&mut tail.is_pending, true) {
            batch.put_pending(&session)?;
        }
        if let Some(intent) = intent {
            batch.delete_intent(intent)?;
        }
        self.advance_time(batch, time)?;
        self.shared.grew.notify_one();
        Ok(linked)
    }

    /// The new time goes to disk with the seal, or a restart with a slow clock could write into a
    /// period that a commit still on its way is about to close.
    fn seal(&mut self, batch: &mut LogBatch<'_>) -> Result<Seal, RecorderError> {
        let closed_through = self.log_time.max(self.shared.setup.clock.now());
        self.advance_time(batch, closed_through.plus_millis(1))?;
        let pending = self.tails.iter().filter(|(_, tail)| tail.is_pending);
        Ok(Seal {
            closed_through,
            sizes: pending
                .map(|(session, tail)| (*session, tail.frontier.size()))
                .collect(),
        })
    }

    fn settle(
        &mut self,
        batch: &mut LogBatch<'_>,
        sizes: &[(Session, u64)],
    ) -> Result<(), RecorderError> {
        for (session, size) in sizes {
            if self
                .tails
                .get(session)
                .is_some_and(|tail| tail.frontier.size() == *size)
            {
                self.tails.remove(session);
                batch.delete_pending(session)?;
            }
        }
        Ok(())
    }

    fn advance_time(
        &mut self,
        batch: &mut LogBatch<'_>,
        time: Timestamp,
    ) -> Result<(), RecorderError> {
        if time > self.log_time {
            self.log_time = time;
            batch.put_log_time(time)?;
        }
        Ok(())
    }

    fn tail(&mut self, session: Session) -> Result<&mut Tail, RecorderError> {
        Ok(match self.tails.entry(session) {
            hash_map::Entry::Occupied(slot) => slot.into_mut(),
            hash_map::Entry::Vacant(slot) => {
                slot.insert(Tail::load(&self.shared.setup.store, session)?)
            }
        })
    }

    fn admit(&mut self) -> Result<(), RecorderError> {
        standing::check_moment(&self.shared)?;
        self.signing()?.takes_calls
    }

    fn signing(&mut self) -> Result<Signing, RecorderError> {
        let tip = self.shared.setup.store.tip();
        let state = self.shared.setup.store.states.at(tip.height);
        let height = tip.height;
        let key = self.shared.keyring.key_at(height)?;
        if let Some(signing) = self
            .signing
            .as_ref()
            .filter(|signing| signing.height == height && signing.key.number == key.number)
        {
            return Ok(signing.clone());
        }
        let signing = Signing {
            height,
            block_time: tip.time,
            key,
            scheme: state.require(keys::Eras {})?.at(height).scheme,
            hides: state.require(keys::Rules {})?.protocol_version >= 2,
            takes_calls: standing::check_level(&self.shared),
            identity: state
                .require(keys::Node {
                    node: self.shared.node,
                })?
                .identity,
        };
        Ok(self.signing.insert(signing).clone())
    }
}
