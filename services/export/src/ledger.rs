//! `erasures.json`: all that has been erased, kept outside the database so that no restore brings it back.
//!
//! A node applies it at each start. A backup is older than what is erased after it, so it gets a copy then.

use std::{
    collections::BTreeMap,
    fs, io,
    ops::Range,
    path::{Path, PathBuf},
};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tenzro_audit::SessionId;
use tenzro_evidence::files;
use tenzro_primitives::Digest;
use tenzro_store::{Store, StoreError};

use crate::ExportError;

const VERSION: u32 = 1;
pub const LEDGER_FILE: &str = "erasures.json";
const PLACES_FILE: &str = "backups.json";

/// Held from a file's reading to its writing.
static EDITING: Mutex<()> = Mutex::new(());

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct ErasureLedger {
    erased: Vec<Erased>,
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Erased {
    session: SessionId,
    ranges: Vec<[u64; 2]>,
}

/// `backups.json`.
#[derive(Default, Serialize, Deserialize)]
struct Places {
    /// The data directories that this one has been, and the backups that were made of them.
    directories: Vec<PathBuf>,
    backups: Vec<PathBuf>,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    /// Of the content. A flipped bit in a range would erase other entries for good.
    checksum: Digest,
    #[serde(flatten)]
    content: T,
}

impl ErasureLedger {
    pub fn of(directory: &Path) -> Result<Self, ExportError> {
        read(&directory.join(LEDGER_FILE))
    }

    /// A file that has to be there.
    pub fn read(file: &Path) -> Result<Self, ExportError> {
        fs::metadata(file).map_err(about(file))?;
        read(file)
    }

    /// Returns all that the directory's ledger then has.
    pub fn add_to(directory: &Path, more: Self) -> Result<Self, ExportError> {
        let _editing = EDITING.lock();
        let known = Self::of(directory)?;
        let mut by_session = BTreeMap::<_, Vec<_>>::new();
        known
            .ranges()
            .chain(more.ranges())
            .for_each(|(session, seqs)| by_session.entry(session).or_default().push(seqs));
        let all = Self::from(by_session);
        if all != known {
            write(&directory.join(LEDGER_FILE), &all)?;
        }
        Ok(all)
    }

    /// For a directory that is being restored: adds what its original and its other backups know, where they are still there.
    pub fn catch_up(directory: &Path) -> Result<Self, ExportError> {
        let places: Places = read(&directory.join(PLACES_FILE))?;
        for place in places.directories.iter().chain(&places.backups) {
            Self::add_to(directory, Self::of(place)?)?;
        }
        Self::of(directory)
    }

    pub fn apply(&self, store: &Store) -> Result<(), StoreError> {
        store.contents.erase(self.ranges())
    }

    /// Call it before the backup is made, so that the backup has the note too.
    pub fn note_backup(directory: &Path, backup: &Path) -> Result<(), ExportError> {
        let file = directory.join(PLACES_FILE);
        let mut places: Places = read(&file)?;
        let own = std::path::absolute(directory).map_err(about(directory))?;
        places
            .directories
            .retain(|known| *known != own && known.exists());
        places.directories.push(own);
        places.backups.retain(|known| known != backup);
        places.backups.push(backup.into());
        write(&file, &places)
    }

    /// Returns the backups that are gone from their places, or cannot be written to.
    pub fn note_in_backups(directory: &Path) -> Result<Vec<PathBuf>, ExportError> {
        let Places { mut backups, .. } = read(&directory.join(PLACES_FILE))?;
        backups.retain(|backup| {
            Self::of(directory)
                .and_then(|ledger| Self::add_to(backup, ledger))
                .is_err()
        });
        Ok(backups)
    }

    fn ranges(&self) -> impl Iterator<Item = (SessionId, Range<u64>)> {
        self.erased.iter().flat_map(|erased| {
            erased
                .ranges
                .iter()
                .map(|&[first, end]| (erased.session, first..end))
        })
    }
}

/// Ranges that touch become one.
impl From<BTreeMap<SessionId, Vec<Range<u64>>>> for ErasureLedger {
    fn from(by_session: BTreeMap<SessionId, Vec<Range<u64>>>) -> Self {
        let join = |(session, mut all): (SessionId, Vec<Range<u64>>)| {
            all.sort_by_key(|seqs| seqs.start);
            let mut ranges = Vec::<[u64; 2]>::new();
            for seqs in all {
                match ranges.last_mut() {
                    Some([_, end]) if seqs.start <= *end => *end = seqs.end.max(*end),
                    _ => ranges.push([seqs.start, seqs.end]),
                }
            }
            Erased { session, ranges }
        };
        Self {
            erased: by_session.into_iter().map(join).collect(),
        }
    }
}

/// A file that is not there says nothing.
fn read<T: DeserializeOwned + Serialize + Default>(file: &Path) -> Result<T, ExportError> {
    let text = match files::read_text(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(T::default()),
        text => text.map_err(about(file))?,
    };
    match serde_json::from_str(&text).map_err(about(file))? {
        Versioned {
            version: VERSION,
            checksum,
            content,
        } if checksum == checksum_of(&content) => Ok(content),
        Versioned {
            version: VERSION, ..
        } => Err(about(file)(
            "it is damaged, since its checksum does not fit",
        )),
        Versioned { version, .. } => Err(about(file)(format!(
            "its version {version} is newer than this program"
        ))),
    }
}

fn write(file: &Path, content: &impl Serialize) -> Result<(), ExportError> {
    let text = serde_json::to_vec(&Versioned {
        version: VERSION,
        checksum: checksum_of(content),
        content,
    })
    .map_err(about(file))?;
    let staged = files::stage(file).map_err(about(file))?;
    fs::write(&staged, text)
        .and_then(|()| files::publish(staged, file))
        .map_err(about(file))
}

fn checksum_of(content: &impl Serialize) -> Digest {
    Digest::of(tenzro_primitives::Json::of(content).get().as_bytes())
}

fn about<E: std::fmt::Display>(file: &Path) -> impl Fn(E) -> ExportError {
    move |error| ExportError::Failed(format!("{}: {error}", file.display()))
}
