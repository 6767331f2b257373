//! Makes one pack of those that several nodes wrote for one scope and one block.

use std::{
    collections::{HashMap, HashSet},
    fs::File,
    io,
    io::{BufWriter, Read, Seek, SeekFrom, Write},
    ops::Range,
};

use serde::{Deserialize, de::IgnoredAny};
use tenzro_audit::{Line, Session};
use tenzro_evidence::{ReadError, Subjects, read_head, read_log, read_state};
use tenzro_primitives::Digest;
use tenzro_runtime::state::ProvenState;

use crate::pack_text::{LOG_END, LOG_START, write_head, write_witness};

/// As much of a pack's record as says where it belongs.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Edge(WithLine),
    Line(WithLine),
    Entry(IgnoredAny),
    Outline(IgnoredAny),
    Withheld(IgnoredAny),
    Gap(IgnoredAny),
    Policy(String),
    Cosigned(IgnoredAny),
}

#[derive(Deserialize)]
struct WithLine {
    line: Line,
}

/// The records that follow all sessions.
#[derive(Default)]
struct Trailer {
    /// Where they are in the spool.
    records: Vec<Range<u64>>,
    policies: HashSet<Digest>,
    cosigned: usize,
}

impl Trailer {
    fn add(&mut self, kind: &Kind, bytes: Range<u64>) {
        let is_wanted = match kind {
            Kind::Policy(text) => self.policies.insert(Digest::of(text.as_bytes())),
            Kind::Cosigned(_) => {
                self.cosigned += 1;
                self.cosigned <= tenzro_evidence::MAX_COSIGNED
            }
            _ => true,
        };
        self.records.extend(is_wanted.then_some(bytes));
    }
}

/// It trusts the first pack's head, and checks nothing. `spool` is an empty file for the records meanwhile.
pub fn merge(packs: &mut [File], mut spool: File, output: &mut impl Write) -> io::Result<()> {
    let head = read_head(packs.first_mut().ok_or(io::ErrorKind::InvalidInput)?)
        .map_err(io::Error::other)?;
    let mut longest = HashMap::<Session, Range<u64>>::new();
    let mut trailer = Trailer::default();
    for pack in packs.iter_mut() {
        if read_head(pack).map_err(io::Error::other)?.chain.header != head.chain.header {
            return Err(io::Error::other(
                "the nodes have different blocks at one height; export from each by itself, and compare the packs",
            ));
        }
        // Any node has a session's edges, and only its own node has more.
        for (session, bytes) in spool_log(pack, &mut spool, &mut trailer)? {
            let known = longest.entry(session).or_default();
            if bytes.end - bytes.start > known.end - known.start {
                *known = bytes;
            }
        }
    }
    let block = head.chain.verify(&head.anchor).map_err(io::Error::other)?;
    let mut state = ProvenState::new(block, Vec::new()).map_err(io::Error::other)?;
    write_head(&head, output)?;
    let copied = read_state::<ReadError>(&mut packs[0], |witness| {
        write_witness(&witness, state.records() == 0, output)?;
        Ok(state.add(witness).map_err(io::Error::other)?)
    });
    copied.map_err(io::Error::other)?;
    output.write_all(LOG_START)?;
    let subjects = Subjects::read(&state, head.scope).map_err(io::Error::other)?;
    let sessions = subjects
        .sessions()
        .filter_map(|(_, session, _)| longest.get(session));
    for (place, bytes) in sessions.chain(&trailer.records).enumerate() {
        // The first record has no comma before it.
        let start = spool.seek(SeekFrom::Start(bytes.start + u64::from(place == 0)))?;
        io::copy(&mut (&spool).take(bytes.end - start), output)?;
    }
    output.write_all(LOG_END)
}

/// Appends each record with a comma before it, and returns where each session's are.
fn spool_log(
    pack: &mut File,
    spool: &mut File,
    trailer: &mut Trailer,
) -> io::Result<Vec<(Session, Range<u64>)>> {
    let mut end = spool.stream_position()?;
    let mut writer = BufWriter::new(spool);
    let mut sessions = Vec::<(Session, Range<u64>)>::new();
    let mut written = Ok(());
    let read = read_log(pack, &mut |record| {
        let kind = serde_json::from_str(record.get()).ok();
        let line = match &kind {
            Some(Kind::Edge(part) | Kind::Line(part)) => Some(&part.line),
            _ => None,
        };
        if let Some(line) = line.filter(|line| {
            sessions
                .last()
                .is_none_or(|(session, _)| *session != line.session)
        }) {
            sessions.push((line.session, end..end));
        }
        let start = end;
        end += 2 + record.get().len() as u64;
        if let Some(kind @ (Kind::Gap(_) | Kind::Policy(_) | Kind::Cosigned(_))) = &kind {
            trailer.add(kind, start..end);
        } else if let Some((_, bytes)) = sessions.last_mut() {
            bytes.end = end;
        }
        written = write!(writer, ",\n{record}");
        written.is_ok()
    });
    read.map_err(io::Error::other)
        .and(written)
        .and(writer.flush())
        .map(|()| sessions)
}
