//! Holds the engine's log of votes against the store, before the engine reads it.
//!
//! The engine drops whatever follows damage in its log, and would then vote anew at that height. So the store notes the
//! latest vote that has left the node, and a log that lacks it is refused.
//!
//! The log is a version (4 bytes) and its height (8), and then entries: a flag (1), a length (8), a CRC-32 (4) and the
//! content. Numbers are big-endian.

use std::{
    fs::{self, File},
    io,
    path::Path,
    sync::Arc,
};

use malachite::app::{
    consensus::SignedConsensusMsg,
    engine::util::events::{Event, RxEvent},
};
use parity_scale_codec::Encode;
use tenzro_primitives::Height;
use tenzro_store::{SentVote, Store};
use tokio::sync::broadcast::error::RecvError;

use crate::{ConsensusError, Setup, codec::Wire, context::Tenzro};

const VERSION: u32 = 1;
const HEADER_BYTES: usize = 12;
const ENTRY_HEADER_BYTES: usize = 13;

/// The part of a log that holds.
struct Intact<'a> {
    height: Height,
    entries: Vec<&'a [u8]>,
    /// Whether a whole entry fails its checksum and is not the last. No crash leaves that.
    is_spoilt_inside: bool,
}

/// The block that the node was last voting on, by the log at this path.
pub fn voting_height(path: &Path) -> Option<Height> {
    Some(Intact::of(&fs::read(path).ok()?)?.height).filter(|height| *height > Height::GENESIS)
}

/// Leaves a log that the engine can read, unless it has lost a vote that peers may hold.
///
/// Without peers nobody has seen a vote for a block that is not in the store, so none can be contradicted.
pub(crate) fn prepare(setup: &Setup) -> Result<(), ConsensusError> {
    let path = &setup.wal_path;
    let open = setup.store.tip().height.next();
    let failed = |error: io::Error| ConsensusError::Start(format!("{}: {error}", path.display()));
    let bytes = if path.exists() {
        fs::read(path).map_err(failed)?
    } else {
        Vec::new()
    };
    let log = Intact::of(&bytes);
    let current = log.as_ref().filter(|log| log.height == open);
    let sent = setup
        .store
        .votes
        .latest()?
        .filter(|vote| vote.height == open);
    let lacks_vote = sent.is_some_and(|vote| !current.is_some_and(|log| log.has(&vote.bytes)));
    if setup.peers.is_some() && (lacks_vote || current.is_some_and(|log| log.is_spoilt_inside)) {
        return Err(ConsensusError::LostVotes {
            path: path.clone(),
            height: open,
        });
    }
    cut(path, log.map_or(0, |log| log.bytes())).map_err(failed)
}

/// The engine tells of a vote only once its log has it on disk.
pub(crate) async fn note_votes(store: Arc<Store>, mut events: RxEvent<Tenzro>) {
    loop {
        match events.recv().await {
            Ok(Event::Published(SignedConsensusMsg::Vote(vote))) => {
                let sent = SentVote {
                    height: vote.message.height.0,
                    bytes: vote.to_form().encode(),
                };
                if let Err(error) = tokio::task::block_in_place(|| store.votes.note(&sent)) {
                    tracing::warn!(%error, "a vote is not noted in the database");
                }
            }
            Ok(_) | Err(RecvError::Lagged(_)) => {}
            Err(RecvError::Closed) => return,
        }
    }
}

/// The engine cannot open a file with half a header, and never syncs the file's name.
fn cut(path: &Path, bytes: usize) -> io::Result<()> {
    let file = File::options().append(true).create(true).open(path)?;
    if file.metadata()?.len() != bytes as u64 {
        file.set_len(bytes as u64)?;
    }
    File::open(std::path::absolute(path)?.parent().unwrap_or(path))?.sync_all()
}

impl<'a> Intact<'a> {
    fn of(bytes: &'a [u8]) -> Option<Self> {
        let (height, mut rest) = bytes
            .strip_prefix(&VERSION.to_be_bytes())?
            .split_first_chunk()?;
        let mut log = Self {
            height: Height(u64::from_be_bytes(*height)),
            entries: Vec::new(),
            is_spoilt_inside: false,
        };
        while let Some((content, holds, after)) = split_entry(rest) {
            if !holds {
                log.is_spoilt_inside = split_entry(after).is_some_and(|(_, holds, _)| holds);
                break;
            }
            log.entries.push(content);
            rest = after;
        }
        Some(log)
    }

    fn has(&self, vote: &[u8]) -> bool {
        self.entries.iter().any(|entry| entry.ends_with(vote))
    }

    fn bytes(&self) -> usize {
        HEADER_BYTES
            + self
                .entries
                .iter()
                .map(|entry| ENTRY_HEADER_BYTES + entry.len())
                .sum::<usize>()
    }
}

/// An entry's content, whether it holds, and what follows it.
fn split_entry(bytes: &[u8]) -> Option<(&[u8], bool, &[u8])> {
    let (is_compressed, rest) = bytes.split_first()?;
    let (length, rest) = rest.split_first_chunk()?;
    let (checksum, rest) = rest.split_first_chunk()?;
    let (content, rest) = rest.split_at_checked(u64::from_be_bytes(*length).try_into().ok()?)?;
    let holds = *is_compressed == 0
        && !content.is_empty()
        && crc32fast::hash(content).to_be_bytes() == *checksum;
    Some((content, holds, rest))
}
