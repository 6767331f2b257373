//! A pack's entries as `audit` items that any node can check.

use std::io::{Read, Seek};

use tenzro_audit::{
    AuditItem, Inclusion, SignedEntry,
    tree::{Frontier, HashSource, MemoryTree},
};
use tenzro_primitives::Did;
use tenzro_runtime::state::{StateKey, keys};

use crate::{LineRecord, ReadError, Record, read};

/// Hands each entry of a pack to `take` until that returns false, and returns the agents whose Terms it has.
///
/// It checks nothing. An entry whose line is not whole comes without an inclusion proof.
pub fn audit_items(
    mut source: impl Read + Seek,
    take: &mut dyn FnMut(AuditItem) -> bool,
) -> Result<Vec<Did>, ReadError> {
    let chain = read::head(&mut source)?.anchor.chain();
    let mut group = Group::default();
    let mut index = 0_u64;
    let mut malformed = None;
    let mut wanted = true;
    read::log(&mut source, &mut |record| {
        match serde_json::from_str(record.get()) {
            Ok(Record::Line(line)) => {
                wanted = std::mem::replace(&mut group, Group::of(line)).hand_over(take)
            }
            Ok(Record::Entry(entry)) => {
                group.tree.push(&entry.hash);
                group.entries.push(*entry);
            }
            Ok(Record::Edge(_) | Record::Gap(_) | Record::Policy(_) | Record::Cosigned(_)) => {}
            Ok(Record::Outline(outline)) => {
                if let Some(record) = &group.line {
                    group
                        .tree
                        .push(&outline.statement(&chain, record.line.session).digest());
                }
            }
            Ok(Record::Withheld(hash)) => group.tree.push(&hash),
            Err(error) => malformed = Some(ReadError::Malformed(format!("log[{index}]: {error}"))),
        }
        index += 1;
        wanted && malformed.is_none()
    })?;
    malformed.map_or(Ok(()), Err)?;
    if wanted {
        group.hand_over(take);
    }
    let mut agents = Vec::new();
    read::state::<ReadError>(&mut source, |witness| {
        if let StateKey::Terms(keys::Terms { agent, version: 1 }) = witness.key {
            agents.push(agent);
        }
        Ok(())
    })?;
    Ok(agents)
}

/// One line's entries. A proof needs the whole line, so they wait here until it ends.
#[derive(Default)]
struct Group {
    line: Option<Box<LineRecord>>,
    tree: MemoryTree,
    entries: Vec<SignedEntry>,
}

impl Group {
    fn of(record: Box<LineRecord>) -> Self {
        let frontier =
            Frontier::resume(record.line.first, record.frontier.clone()).unwrap_or_default();
        Self {
            line: Some(record),
            tree: MemoryTree::resume(frontier),
            entries: Vec::new(),
        }
    }

    fn hand_over(mut self, take: &mut dyn FnMut(AuditItem) -> bool) -> bool {
        std::mem::take(&mut self.entries).into_iter().all(|entry| {
            take(AuditItem {
                inclusion: self.inclusion(entry.entry.seq),
                entry,
            })
        })
    }

    fn inclusion(&self, seq: u64) -> Option<Inclusion> {
        let head = self.tree.head();
        let record = self
            .line
            .as_ref()
            .filter(|record| (record.line.end(), record.line.root) == (head.size, head.root))?;
        Some(Inclusion {
            entry_path: self.tree.inclusion_path(seq, head.size).ok()?,
            line: record.line.clone(),
            commit: record.commit,
            position: record.position,
            line_path: record.path.clone(),
        })
    }
}
