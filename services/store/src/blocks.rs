//! Decided blocks, and the lines that they committed.

use std::sync::Arc;

use parity_scale_codec::{Decode, Encode};
use tenzro_audit::{
    Line, Session, SessionId,
    tree::{HashSource, MemoryTree},
};
use tenzro_genesis::{Committee, Genesis};
use tenzro_primitives::{ChainIdentity, Digest, Height, Timestamp};
use tenzro_runtime::{
    AcceptedCommit, Block, Certificate, ChainProof, Effects, Handover, Header, genesis_effects,
};

use crate::{
    StoreError,
    batch::Batch,
    column::Column,
    database::{Database, numbered, values},
    passkeys, state,
    state::States,
};

const FORMAT: u32 = 2;
const FORMAT_KEY: &[u8] = b"format";
const GENESIS_KEY: &[u8] = b"genesis";
pub(crate) const TIP_KEY: &[u8] = b"tip";
pub(crate) const BASE_KEY: &[u8] = b"base";

#[derive(Clone, Debug, Encode, Decode)]
pub struct DecidedBlock {
    pub block: Block,
    pub certificate: Certificate,
}

/// A committed line, with its path to the root of its commit.
#[derive(Clone, Debug, Encode, Decode)]
pub struct StoredLine {
    pub line: Line,
    pub commit: u64,
    pub position: u64,
    pub path: Vec<Digest>,
}

#[derive(Clone)]
pub struct Blocks {
    pub(crate) database: Arc<Database>,
    pub(crate) states: States,
    pub(crate) chain: ChainIdentity,
    pub(crate) genesis_committee: Committee,
    /// A member that began at a snapshot lacks the older lines, which the others of its pool have.
    pub(crate) of_pool: Option<Arc<Database>>,
}

impl Blocks {
    /// Writes a block with its certificate, its state and the new tip, all or nothing.
    pub fn write(&self, decided: &DecidedBlock, effects: &Effects) -> Result<(), StoreError> {
        self.write_unshown(decided, effects)?;
        self.show(decided, effects);
        Ok(())
    }

    /// Makes a block that is written the latest.
    pub fn show(&self, decided: &DecidedBlock, effects: &Effects) {
        self.states.advance(&decided.block.header, &effects.changes);
    }

    /// Readers go on by the block before, until [`Self::show`] or a restart.
    pub fn write_unshown(
        &self,
        decided: &DecidedBlock,
        effects: &Effects,
    ) -> Result<(), StoreError> {
        let header = &decided.block.header;
        let key = numbered(&[], header.height.0);
        let mut batch = self.database.batch();
        state::stage(&self.database, &mut batch, header.height, &effects.changes)?;
        passkeys::stage(&mut batch, &effects.changes)?;
        crate::block_log::stage(
            &self.database,
            &mut batch,
            &self.chain,
            header,
            &effects.changes,
        )?;
        for commit in &effects.commits {
            self.stage_lines(&mut batch, commit)?;
        }
        if let Some(next_committee) = effects.new_committee.clone() {
            let handover = Handover {
                header: header.clone(),
                certificate: decided.certificate.clone(),
                next_committee,
            };
            batch.put(Column::Handovers, &key, &handover)?;
        }
        for row in self
            .database
            .scan::<Vec<u8>>(Column::Proposals, &key, &key)?
        {
            batch.delete(Column::Proposals, &row?.0)?;
        }
        batch.put(Column::Blocks, &key, decided)?;
        batch.put(Column::Meta, TIP_KEY, header)?;
        batch.sync()
    }

    /// The block whose snapshot this store began with. It has no earlier one.
    pub fn base(&self) -> Result<Height, StoreError> {
        Ok(self
            .database
            .get(Column::Meta, BASE_KEY)?
            .unwrap_or_default())
    }

    pub fn get(&self, height: Height) -> Result<Option<DecidedBlock>, StoreError> {
        self.database.get(Column::Blocks, &numbered(&[], height.0))
    }

    /// The way from the genesis anchor to a block that this store holds.
    pub fn chain_proof(&self, height: Height) -> Result<ChainProof, StoreError> {
        let decided = self
            .get(height)?
            .ok_or_else(|| StoreError::Damaged(format!("block {height}")))?;
        let mut handovers: Vec<Handover> =
            values(self.database.scan(Column::Handovers, &[], &[])?).collect::<Result<_, _>>()?;
        handovers.retain(|handover| handover.header.height < height);
        Ok(ChainProof {
            genesis_committee: self.genesis_committee.clone(),
            handovers,
            header: decided.block.header,
            certificate: decided.certificate,
        })
    }

    /// The committed line that holds `seq`.
    pub fn line_holding(
        &self,
        session: SessionId,
        seq: u64,
    ) -> Result<Option<StoredLine>, StoreError> {
        let in_database = |database: &Database| {
            database.at_or_before::<StoredLine>(Column::Lines, &session.encode(), seq)
        };
        let stored = match (in_database(&self.database)?, &self.of_pool) {
            (None, Some(pool)) => in_database(pool)?,
            (stored, _) => stored,
        };
        Ok(stored.filter(|stored| stored.line.seqs().contains(&seq)))
    }

    /// Of every node.
    pub fn committed_sessions(&self) -> Result<Vec<Session>, StoreError> {
        let mut sessions = Vec::new();
        for id in self.database.prefixes::<SessionId>(Column::Lines)? {
            let last: Option<StoredLine> =
                self.database
                    .at_or_before(Column::Lines, &id.encode(), u64::MAX)?;
            sessions.extend(last.map(|stored| stored.line.session));
        }
        Ok(sessions)
    }

    /// The latest block that is no later than `time`, or else `earliest`.
    pub fn height_at(&self, time: Timestamp, earliest: Height) -> Result<Height, StoreError> {
        let mut low = earliest.0;
        let mut high = self.states.tip().height.0;
        while low < high {
            let middle = (low + high).div_ceil(2);
            let is_early = self
                .get(Height(middle))?
                .is_some_and(|decided| decided.block.header.time <= time);
            (low, high) = if is_early {
                (middle, high)
            } else {
                (low, middle - 1)
            };
        }
        Ok(Height(low))
    }

    fn stage_lines(
        &self,
        batch: &mut Batch<'_>,
        commit: &AcceptedCommit,
    ) -> Result<(), StoreError> {
        let chain = self.chain;
        let tree: MemoryTree = commit
            .lines
            .iter()
            .map(|line| chain.statement(line).digest())
            .collect();
        for (position, line) in (0..).zip(&commit.lines) {
            let path = tree.inclusion_path(position, commit.lines.len() as u64)?;
            let stored = StoredLine {
                line: line.clone(),
                commit: commit.number,
                position,
                path,
            };
            batch.put(
                Column::Lines,
                &numbered(&line.session.id().encode(), line.first),
                &stored,
            )?;
        }
        Ok(())
    }
}

/// Returns the tip, after writing the genesis state if the database is new.
pub(crate) fn resume(database: &Database, genesis: &Genesis) -> Result<Header, StoreError> {
    let expected = genesis.anchor().genesis_hash;
    match database.get(Column::Meta, FORMAT_KEY)? {
        None => return write_genesis(database, genesis),
        Some(1..=FORMAT) => {}
        Some(format) => return Err(StoreError::Format(format)),
    }
    let missing = |what: &str| StoreError::Damaged(what.into());
    let found = database
        .get(Column::Meta, GENESIS_KEY)?
        .ok_or_else(|| missing("the genesis hash"))?;
    if found != expected {
        return Err(StoreError::AnotherGenesis { found, expected });
    }
    // Format 2 only adds rows and a column.
    if database.get(Column::Meta, FORMAT_KEY)? != Some(FORMAT) {
        let mut batch = database.batch();
        batch.put(Column::Meta, FORMAT_KEY, &FORMAT)?;
        batch.sync()?;
    }
    database
        .get(Column::Meta, TIP_KEY)?
        .ok_or_else(|| missing("the latest block"))
}

/// `None` if the database has not got as far as the genesis.
pub(crate) fn latest_height(database: &Database) -> Result<Option<Height>, StoreError> {
    if !database.has(Column::Meta) {
        return Ok(None);
    }
    match database.get(Column::Meta, FORMAT_KEY)? {
        Some(format) if format > FORMAT => Err(StoreError::Format(format)),
        _ => Ok(database
            .get::<Header>(Column::Meta, TIP_KEY)?
            .map(|tip| tip.height)),
    }
}

fn write_genesis(database: &Database, genesis: &Genesis) -> Result<Header, StoreError> {
    let mut batch = database.batch();
    let root = state::stage(
        database,
        &mut batch,
        Height::GENESIS,
        &genesis_effects(genesis).changes,
    )?;
    let header = Header::genesis(genesis, root);
    batch.put(Column::Meta, FORMAT_KEY, &FORMAT)?;
    batch.put(Column::Meta, GENESIS_KEY, &genesis.anchor().genesis_hash)?;
    batch.put(Column::Meta, TIP_KEY, &header)?;
    batch.sync()?;
    Ok(header)
}
