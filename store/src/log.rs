//! The entries that this node recorded, their trees, and the calls that have no entry yet.

use parity_scale_codec::{Decode, Encode};
use tenzro_audit::{
    Line, ReceiptSignature, Session, SessionId, SignedEntry, ToolCall,
    tree::{HashSource, TreeError},
};
use tenzro_primitives::{Digest, Timestamp};

use crate::{
    Store, StoreError,
    database::{Batch, Column, Database, numbered, values},
};

const LOG_TIME_KEY: &[u8] = b"log_time";

/// A call that is about to go upstream.
#[derive(Clone, Debug, Encode, Decode)]
pub struct Intent {
    pub id: IntentId,
    pub session: Session,
    pub call: ToolCall,
}

#[derive(Clone, Copy, Debug, Encode, Decode)]
pub struct IntentId(pub u64);

/// Writes that reach the disk together, with one sync.
pub struct LogBatch<'a>(Batch<'a>);

/// The stored tree of one session.
pub struct SessionTree<'a> {
    database: &'a Database,
    prefix: Vec<u8>,
}

impl Store {
    pub fn log_batch(&self) -> LogBatch<'_> {
        LogBatch(self.database.batch())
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

    /// The intents that no entry has answered, oldest first.
    pub fn intents(&self) -> Result<Vec<Intent>, StoreError> {
        values(self.database.scan(Column::Intents, &[], &[])?).collect()
    }

    /// The sessions that may have entries which are not committed.
    pub fn pending_sessions(&self) -> Result<Vec<Session>, StoreError> {
        values(self.database.scan(Column::Pending, &[], &[])?).collect()
    }

    /// The earliest time that the next entry may have.
    pub fn log_time(&self) -> Result<Timestamp, StoreError> {
        Ok(self
            .database
            .get(Column::Meta, LOG_TIME_KEY)?
            .unwrap_or_default())
    }
}

impl LogBatch<'_> {
    /// `hashes` are what the session's tree gained by this entry.
    pub fn put_entry(
        &mut self,
        entry: &SignedEntry,
        hashes: &[(u64, Digest)],
    ) -> Result<(), StoreError> {
        crate::oversight::stage_marks(&mut self.0, entry)?;
        let prefix = entry.entry.session.id().encode();
        for (index, hash) in hashes {
            self.0
                .put(Column::Hashes, &numbered(&prefix, *index), hash)?;
        }
        self.0
            .put(Column::Entries, &numbered(&prefix, entry.entry.seq), entry)
    }

    pub fn put_session_receipt(
        &mut self,
        line: &Line,
        receipt: &ReceiptSignature,
    ) -> Result<(), StoreError> {
        self.0.put(
            Column::Receipts,
            &numbered(&line.session.id().encode(), line.end()),
            receipt,
        )
    }

    pub fn put_intent(&mut self, intent: &Intent) -> Result<(), StoreError> {
        self.0
            .put(Column::Intents, &numbered(&[], intent.id.0), intent)
    }

    pub fn delete_intent(&mut self, id: IntentId) -> Result<(), StoreError> {
        self.0.delete(Column::Intents, &numbered(&[], id.0))
    }

    pub fn put_pending(&mut self, session: &Session) -> Result<(), StoreError> {
        self.0.put(Column::Pending, &session.id().encode(), session)
    }

    pub fn delete_pending(&mut self, session: &Session) -> Result<(), StoreError> {
        self.0.delete(Column::Pending, &session.id().encode())
    }

    pub fn put_log_time(&mut self, time: Timestamp) -> Result<(), StoreError> {
        self.0.put(Column::Meta, LOG_TIME_KEY, &time)
    }

    /// Returns once all of it is on disk.
    pub fn sync(self) -> Result<(), StoreError> {
        self.0.sync()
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
