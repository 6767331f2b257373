//! The entries that this node recorded, their trees, and the calls that have no entry yet.

use std::sync::Arc;

use parity_scale_codec::{Decode, Encode};
use tenzro_audit::{
    ChainHash, Line, Particulars, Payloads, ReceiptSignature, Session, SessionId, SignedEntry,
    ToolCall,
    tree::{HashSource, TreeError},
};
use tenzro_primitives::{Did, Digest, Timestamp};

use crate::{
    StoreError,
    batch::Batch,
    column::Column,
    contents,
    database::{Database, numbered, values},
    marks::{Mark, marking_rows},
    memo::Memo,
    timeline::Tallies,
};

const LOG_TIME_KEY: &[u8] = b"log_time";

pub(crate) const COMMITS_KEY: &[u8] = b"commits";

/// A call that is about to go upstream.
#[derive(Clone, Debug, Encode)]
pub struct Intent {
    pub id: IntentId,
    pub session: Session,
    pub call: ToolCall,
    pub particulars: Particulars,
}

/// An intent of format 1 ends after its call.
impl Decode for Intent {
    fn decode<I: parity_scale_codec::Input>(
        input: &mut I,
    ) -> Result<Self, parity_scale_codec::Error> {
        let (id, session, call) = Decode::decode(input)?;
        let particulars = match input.remaining_len()? {
            Some(0) => Particulars::default(),
            _ => Particulars::decode(input)?,
        };
        Ok(Self {
            id,
            session,
            call,
            particulars,
        })
    }
}

#[derive(Clone, Copy, Debug, Encode, Decode)]
pub struct IntentId(pub u64);

/// Writes that reach the disk together, with one sync.
pub struct LogBatch<'a> {
    database: &'a Database,
    batch: Batch<'a>,
    tallies: Tallies,
}

/// The stored tree of one session.
pub struct SessionTree<'a> {
    database: &'a Database,
    prefix: Vec<u8>,
}

#[derive(Clone)]
pub struct Log {
    pub(crate) database: Arc<Database>,
    /// A hash of a tree never changes, and the upper ones are in most proofs.
    pub(crate) proof_hashes: Arc<Memo<(SessionId, u64), Digest>>,
}

struct RememberedTree<'a> {
    session: SessionId,
    stored: SessionTree<'a>,
    hashes: &'a Memo<(SessionId, u64), Digest>,
}

impl HashSource for RememberedTree<'_> {
    fn hash(&self, index: u64) -> Result<Digest, TreeError> {
        self.hashes
            .get_or_make((self.session, index), || self.stored.hash(index))
    }
}

impl Log {
    pub fn batch(&self) -> LogBatch<'_> {
        LogBatch {
            database: &self.database,
            batch: self.database.batch(),
            tallies: Tallies::default(),
        }
    }

    /// How far a session reaches by any trace of it, also where its last entries are gone or unreadable.
    pub fn stored_size(&self, session: SessionId) -> Result<u64, StoreError> {
        let last = |column| self.database.last_number(column, &session.encode());
        Ok(last(Column::Entries)?
            .max(last(Column::ChainHashes)?)
            .map_or(0, |seq| seq.saturating_add(1)))
    }

    pub fn chain_hash(
        &self,
        session: SessionId,
        seq: u64,
    ) -> Result<Option<ChainHash>, StoreError> {
        self.database
            .get(Column::ChainHashes, &numbered(&session.encode(), seq))
    }

    pub fn entry(&self, session: SessionId, seq: u64) -> Result<Option<SignedEntry>, StoreError> {
        self.database
            .get(Column::Entries, &numbered(&session.encode(), seq))
    }

    pub fn last_entry(&self, session: SessionId) -> Result<Option<SignedEntry>, StoreError> {
        self.database
            .at_or_before(Column::Entries, &session.encode(), u64::MAX)
    }

    /// A session's entries from `first` on, in order.
    pub fn entries(
        &self,
        session: SessionId,
        first: u64,
    ) -> Result<impl Iterator<Item = Result<SignedEntry, StoreError>>, StoreError> {
        let prefix = session.encode();
        Ok(values(self.database.scan(
            Column::Entries,
            &prefix,
            &numbered(&prefix, first),
        )?))
    }

    pub fn session_receipt(
        &self,
        session: SessionId,
        size: u64,
    ) -> Result<Option<ReceiptSignature>, StoreError> {
        self.database
            .get(Column::Receipts, &numbered(&session.encode(), size))
    }

    pub fn session_tree(&self, session: SessionId) -> SessionTree<'_> {
        SessionTree {
            database: &self.database,
            prefix: session.encode(),
        }
    }

    /// What a session's tree is built on at this size.
    pub fn peaks(&self, session: SessionId, size: u64) -> Result<Vec<Digest>, TreeError> {
        Ok(self
            .remembered_tree(session)
            .frontier(size)?
            .peaks()
            .to_vec())
    }

    fn remembered_tree(&self, session: SessionId) -> RememberedTree<'_> {
        RememberedTree {
            session,
            stored: self.session_tree(session),
            hashes: &self.proof_hashes,
        }
    }

    /// The path from an entry to its session's root at `size`.
    pub fn inclusion_path(
        &self,
        session: SessionId,
        seq: u64,
        size: u64,
    ) -> Result<Vec<Digest>, TreeError> {
        self.remembered_tree(session).inclusion_path(seq, size)
    }

    /// The intents that no entry has answered, oldest first.
    pub fn intents(&self) -> Result<Vec<Intent>, StoreError> {
        values(self.database.scan(Column::Intents, &[], &[])?).collect()
    }

    /// The sessions that may have entries which are not committed.
    pub fn pending_sessions(&self) -> Result<Vec<Session>, StoreError> {
        values(self.database.scan(Column::Pending, &[], &[])?).collect()
    }

    /// The earliest time that the next entry may have.
    pub fn time(&self) -> Result<Timestamp, StoreError> {
        Ok(self
            .database
            .get(Column::Meta, LOG_TIME_KEY)?
            .unwrap_or_default())
    }

    /// Whether any identity has ever written an entry here.
    pub fn has_recorded(&self) -> Result<bool, StoreError> {
        Ok(self.time()? > Timestamp::default())
    }

    /// Those that have entries here.
    pub fn held_sessions(&self) -> Result<Vec<Session>, StoreError> {
        let readable = |id: SessionId| {
            self.entries(id, 0)?
                .find_map(Result::ok)
                .ok_or_else(|| StoreError::Damaged(format!("every entry of session {id}")))
        };
        self.database
            .prefixes(Column::Entries)?
            .into_iter()
            .map(|id| Ok(readable(id)?.entry.session))
            .collect()
    }

    pub fn marked(&self, mark: Mark) -> Result<Option<SignedEntry>, StoreError> {
        let key = mark.encode();
        let own: Option<(SessionId, u64)> = self
            .database
            .raw_on_disk(Column::Marks, &key)?
            .map(|bytes| crate::database::decode(Column::Marks, &bytes))
            .transpose()?;
        let mut entries = Vec::new();
        for place in own
            .map(Ok)
            .into_iter()
            .chain(self.database.of_fellows(Column::Marks, &key))
        {
            let (session, seq) = place?;
            entries.extend(self.entry(session, seq)?);
        }
        Ok(entries.into_iter().max_by_key(|signed| signed.entry.time))
    }

    /// The latest entry about each subject that has ever been under one.
    pub fn legal_holds(&self) -> Result<Vec<SignedEntry>, StoreError> {
        self.all_marked(Mark::LEGAL_HOLD)
    }

    /// The latest entry about each upstream that has ever been served.
    pub fn upstreams_noted(&self) -> Result<Vec<SignedEntry>, StoreError> {
        self.all_marked(Mark::UPSTREAM)
    }

    pub(crate) fn all_marked(&self, kind: u8) -> Result<Vec<SignedEntry>, StoreError> {
        let mut entries = Vec::new();
        for row in self
            .database
            .scan::<(SessionId, u64)>(Column::Marks, &[kind], &[kind])?
        {
            entries.extend(self.marked(crate::database::decode(Column::Marks, &row?.0)?)?);
        }
        Ok(entries)
    }

    /// The agents and the entries' hashes of the calls that were held from `time` on, oldest first.
    pub fn held_since(
        &self,
        time: Timestamp,
    ) -> Result<impl Iterator<Item = Result<(Did, Digest), StoreError>>, StoreError> {
        Ok(values(self.database.scan(
            Column::Held,
            &[],
            &numbered(&[], time.as_millis()),
        )?))
    }
}

impl LogBatch<'_> {
    /// `hashes` are what the session's tree gained by this entry.
    pub fn put_entry(
        &mut self,
        entry: &SignedEntry,
        hashes: &[(u64, Digest)],
        tenant: Did,
        chain_hash: ChainHash,
    ) -> Result<(), StoreError> {
        self.index_entry(entry, hashes, tenant)?;
        let key = contents::key_of(entry);
        contents::stage_openings(&mut self.batch, &key, entry)?;
        self.batch.put(Column::ChainHashes, &key, &chain_hash)?;
        self.batch.put(Column::Entries, &key, entry)
    }

    pub fn put_payloads(
        &mut self,
        entry: &SignedEntry,
        payloads: &Payloads,
    ) -> Result<(), StoreError> {
        if *payloads == Payloads::default() {
            return Ok(());
        }
        self.batch
            .put(Column::Payloads, &contents::key_of(entry), payloads)
    }

    /// All that derives from an entry.
    pub(crate) fn index_entry(
        &mut self,
        entry: &SignedEntry,
        hashes: &[(u64, Digest)],
        tenant: Did,
    ) -> Result<(), StoreError> {
        marking_rows(entry)
            .try_for_each(|(column, key, value)| self.batch.put_raw(column, &key, &value))?;
        self.index_unmarked(entry, hashes, tenant)
    }

    pub(crate) fn index_unmarked(
        &mut self,
        entry: &SignedEntry,
        hashes: &[(u64, Digest)],
        tenant: Did,
    ) -> Result<(), StoreError> {
        self.tallies.add(&mut self.batch, tenant, &entry.entry)?;
        let prefix = entry.entry.session.id().encode();
        hashes.iter().try_for_each(|(index, hash)| {
            self.batch
                .put(Column::Hashes, &numbered(&prefix, *index), hash)
        })
    }

    /// Its hashes stay.
    pub(crate) fn delete_entry(
        &mut self,
        entry: &SignedEntry,
        tenant: Did,
    ) -> Result<(), StoreError> {
        self.tallies.remove(&mut self.batch, tenant, &entry.entry)?;
        marking_rows(entry).try_for_each(|(column, key, _)| self.batch.delete(column, &key))?;
        self.batch.delete(
            Column::Entries,
            &numbered(&entry.entry.session.id().encode(), entry.entry.seq),
        )
    }

    pub fn put_commits_signed(&mut self, node: Did, count: u64) -> Result<(), StoreError> {
        self.batch
            .put(Column::Meta, &commits_key(node), &(node, count))
    }

    pub fn put_session_receipt(
        &mut self,
        line: &Line,
        receipt: &ReceiptSignature,
    ) -> Result<(), StoreError> {
        self.batch.put(
            Column::Receipts,
            &numbered(&line.session.id().encode(), line.end()),
            receipt,
        )
    }

    pub fn put_intent(&mut self, intent: &Intent) -> Result<(), StoreError> {
        self.batch
            .put(Column::Intents, &numbered(&[], intent.id.0), intent)
    }

    pub fn delete_intent(&mut self, id: IntentId) -> Result<(), StoreError> {
        self.batch.take_back(Column::Intents, &numbered(&[], id.0))
    }

    pub fn put_pending(&mut self, session: &Session) -> Result<(), StoreError> {
        self.batch
            .put(Column::Pending, &session.id().encode(), session)
    }

    pub fn delete_pending(&mut self, session: &Session) -> Result<(), StoreError> {
        self.batch.delete(Column::Pending, &session.id().encode())
    }

    pub fn put_log_time(&mut self, time: Timestamp) -> Result<(), StoreError> {
        self.batch.put(Column::Meta, LOG_TIME_KEY, &time)
    }

    /// Returns once all of it is on disk.
    pub fn sync(mut self) -> Result<(), StoreError> {
        self.tallies.finish(self.database, &mut self.batch)?;
        self.batch.sync()
    }
}

impl HashSource for SessionTree<'_> {
    fn hash(&self, index: u64) -> Result<Digest, TreeError> {
        let hash = self
            .database
            .get(Column::Hashes, &numbered(&self.prefix, index));
        hash.map_err(|error| TreeError(error.to_string()))?
            .ok_or_else(|| TreeError(format!("hash {index} is missing")))
    }
}

pub(crate) fn commits_key(node: Did) -> Vec<u8> {
    [COMMITS_KEY, &node.encode()].concat()
}
