//! Holds a pack against what the same validators certified earlier.
//!
//! Here the committee is not trusted, so that it took a line says nothing. A session extends its
//! checkpoint only if the pack's own hashes lead through the checkpoint's root.

use std::{
    collections::{HashMap, HashSet},
    io::{Read, Seek},
};

use tenzro_audit::{Line, Session};
use tenzro_genesis::Anchor;
use tenzro_primitives::{Did, Height, Timestamp};
use tenzro_runtime::state::SessionHead;

use super::{
    Checks, Proven, Stop,
    continuity::{node_continues, root_continues},
};
use crate::{CheckName, ReadError, Subject, Target, read};

/// A checkpoint file or an earlier pack, or why it does not hold.
pub struct Checkpoint(Result<Proven, String>);

/// The heads that the pack's sessions have to pass through.
#[derive(Default)]
pub(super) struct Comparison {
    marks: HashMap<Session, Vec<Mark>>,
    /// For each session that a checkpoint speaks of, or would have if it had been there.
    closings: HashMap<Session, Vec<Closing>>,
    /// The subjects whose payments in the pack do not meet those of a checkpoint.
    uncompared_payers: HashSet<Did>,
    pub(super) checkpoints: usize,
}

struct Mark {
    block: Height,
    head: SessionHead,
    is_reached: bool,
    /// The pack's head is this one, and it shows no line that would have to lead there.
    is_unmoved: bool,
}

/// A checkpoint says that a session has no more entries than `size` up to the time `through`.
struct Closing {
    block: Height,
    size: u64,
    through: Timestamp,
}

impl Checkpoint {
    pub fn read(mut source: impl Read + Seek, anchor: &Anchor) -> Result<Self, ReadError> {
        let proven = read::checkpoint(&mut source)
            .map_err(Stop::from)
            .and_then(|head| Proven::of(&mut source, head, anchor, &mut Checks::default()));
        match proven {
            Ok(proven) => Ok(Self(Ok(proven))),
            Err(Stop::Failed(_, detail) | Stop::Fork(detail)) => Ok(Self(Err(detail))),
            Err(Stop::Unreadable(error)) => Err(error),
        }
    }
}

impl Comparison {
    pub(super) fn begin(checkpoints: &[Checkpoint], pack: &Proven) -> Result<Self, Stop> {
        let mut comparison = Self {
            checkpoints: checkpoints.len(),
            ..Self::default()
        };
        let subjects: HashMap<_, _> = pack
            .subjects
            .list
            .iter()
            .map(|subject| (subject.agent, subject))
            .collect();
        for Checkpoint(checkpoint) in checkpoints {
            let earlier = checkpoint
                .as_ref()
                .map_err(|cause| unusable(format!("a checkpoint does not hold: {cause}")))?;
            let block = earlier.header().height;
            let closed_through = earlier.closed_through();
            let mut unseen = subjects.clone();
            let is_under = |file: &Proven, subject: &Subject| {
                subject.root().map(Target::Root) == Some(file.scope.target)
            };
            if !earlier
                .subjects
                .list
                .iter()
                .any(|old| subjects.contains_key(&old.agent) || is_under(pack, old))
                && !subjects.values().any(|new| is_under(earlier, new))
            {
                return Err(unusable(format!(
                    "the checkpoint is about {}, and says nothing of this pack",
                    earlier.scope.target
                )));
            }
            compare_chains(earlier, pack)?;
            for old in &earlier.subjects.list {
                match unseen.remove(&old.agent) {
                    Some(new) => {
                        comparison.compare(old, new, block)?;
                        comparison.compare_payments(earlier, old, new)?;
                        compare_keys(earlier, old, pack, new)?;
                        comparison.close(block, closed_through, &old.sessions, new);
                    }
                    None if is_under(pack, old) => {
                        return Err(fork(
                            block,
                            format!("it has the agent {}, and the pack does not", old.agent),
                        ));
                    }
                    None => {}
                }
            }
            if let Some(new) = unseen.values().find(|new| {
                is_under(earlier, new)
                    && new.terms.first().is_some_and(|terms| terms.height <= block)
            }) {
                return Err(fork(
                    block,
                    format!(
                        "it lacks the agent {}, which the pack has from before it",
                        new.agent
                    ),
                ));
            }
            for new in unseen.values().filter(|new| is_under(earlier, new)) {
                comparison.close(block, closed_through, &[], new);
            }
        }
        Ok(comparison)
    }

    /// A late edge lies beyond the entries that the pack shows, and so binds none of them.
    pub(super) fn see(
        &mut self,
        line: &Line,
        is_late_edge: bool,
        has_entries: bool,
    ) -> Result<(), Stop> {
        for mark in self.marks.get_mut(&line.session).into_iter().flatten() {
            let SessionHead {
                size,
                root,
                last_time,
            } = mark.head;
            let is_at_mark = line.end() == size;
            if (line.first < size && size < line.end())
                || (is_at_mark && (line.root, line.last_time) != (root, last_time))
                || (line.first >= size && line.first_time < last_time)
            {
                return Err(other_entries(mark.block, &line.session, size));
            }
            mark.is_reached |= is_at_mark && !is_late_edge;
            mark.is_unmoved &= !has_entries;
        }
        let mut closings = self.closings.get(&line.session).into_iter().flatten();
        match closings
            .find(|closing| line.first >= closing.size && line.first_time <= closing.through)
        {
            Some(Closing { block, through, .. }) => Err(fork(
                *block,
                format!(
                    "it has all entries through {through}, and the pack has more of them in session {}",
                    line.session.id()
                ),
            )),
            None => Ok(()),
        }
    }

    fn close(
        &mut self,
        block: Height,
        through: Timestamp,
        heads: &[(Session, SessionHead)],
        new: &Subject,
    ) {
        for (place, (session, _)) in new.sessions.iter().enumerate() {
            self.closings.entry(*session).or_default().push(Closing {
                block,
                size: heads.get(place).map_or(0, |(_, head)| head.size),
                through,
            });
        }
    }

    /// How many sessions and lists of payments the pack does not show at the point where a checkpoint has them.
    pub(super) fn uncompared(&self) -> usize {
        self.marks
            .values()
            .filter(|marks| {
                marks
                    .iter()
                    .any(|mark| !mark.is_reached && !mark.is_unmoved)
            })
            .count()
            + self.uncompared_payers.len()
    }

    /// Each payment holds the digest of the one before, so the checkpoint's last stands for all.
    fn compare_payments(
        &mut self,
        earlier: &Proven,
        old: &Subject,
        new: &Subject,
    ) -> Result<(), Stop> {
        let was = &old.payments;
        let is = &new.payments;
        let last = old.payments.indexed().last();
        let is_linked = is
            .run
            .windows(2)
            .all(|pair| pair[1].previous == earlier.chain.statement(&pair[0]).digest());
        let fits = |(index, payment): (u64, &tenzro_runtime::state::PaymentRecord)| {
            (index < was.count || payment.time > earlier.header().time)
                && last.is_none_or(|(place, last)| {
                    (index != place || last == payment)
                        && (index != place + 1
                            || payment.previous == earlier.chain.statement(last).digest())
                })
        };
        if is.count < was.count || !is_linked || !is.indexed().all(fits) {
            return Err(fork(
                earlier.header().height,
                format!("it has other payments of {} than the pack", old.agent),
            ));
        }
        if last.is_some_and(|(place, _)| {
            place + 1 < is.first || place >= is.first + is.run.len() as u64
        }) {
            self.uncompared_payers.insert(old.agent);
        }
        Ok(())
    }

    fn compare(&mut self, old: &Subject, new: &Subject, block: Height) -> Result<(), Stop> {
        let differs = |what: &str| {
            Err(fork(
                block,
                format!("it has other {what} of {} than the pack", old.agent),
            ))
        };
        if !continues(&old.terms, &new.terms, |terms| terms.height > block) {
            return differs("Terms");
        }
        if !continues(&old.halts, &new.halts, |halt| halt.at.height > block) {
            return differs("halts");
        }
        for (place, (session, head)) in old.sessions.iter().enumerate() {
            let Some((_, now)) = new.sessions.get(place).filter(|(same, _)| same == session) else {
                return differs("sessions");
            };
            if now.size <= head.size && now != head {
                return Err(other_entries(block, session, head.size));
            }
            self.marks.entry(*session).or_default().push(Mark {
                block,
                head: *head,
                is_reached: false,
                is_unmoved: now == head,
            });
        }
        Ok(())
    }
}

fn compare_keys(earlier: &Proven, old: &Subject, pack: &Proven, new: &Subject) -> Result<(), Stop> {
    let block = earlier.header().height;
    let other_root = old.roots.iter().find(|(did, was)| {
        !new.roots
            .get(did)
            .is_some_and(|is| root_continues(**did, was, is, block))
    });
    if let Some((root, _)) = other_root {
        return Err(fork(
            block,
            format!("it has other keys or another revocation of {root} than the pack"),
        ));
    }
    // A pool that nobody has founded yet is listed like a node, until its members take its place.
    let other_node = old
        .nodes
        .iter()
        .filter(|named| !named.node.is_pool())
        .find(|named| !new.nodes.contains(named) || !node_continues(named.node, earlier, pack));
    other_node.map_or(Ok(()), |named| {
        Err(fork(
            block,
            format!(
                "it has another past of the node {} than the pack",
                named.node
            ),
        ))
    })
}

fn compare_chains(earlier: &Proven, pack: &Proven) -> Result<(), Stop> {
    let old = earlier.header();
    let new = pack.header();
    let old_handovers = &earlier.proof.handovers;
    let new_handovers = &pack.proof.handovers;
    if old.height.cmp(&new.height) != old.time.cmp(&new.time)
        || (old.height == new.height && old != new)
    {
        Err(fork(
            old.height,
            format!(
                "it was made at {}, and the pack's block {} at {}, and one chain cannot have both",
                old.time, new.height, new.time
            ),
        ))
    } else if old_handovers
        .iter()
        .zip(new_handovers)
        .any(|(old, new)| old.header != new.header)
        || (old.height <= new.height && old_handovers.len() > new_handovers.len())
    {
        Err(fork(
            old.height,
            "it has other committee changes than the pack".into(),
        ))
    } else if new.height < old.height {
        Err(unusable(format!(
            "the pack is as of block {}, and so cannot extend the checkpoint of block {}",
            new.height, old.height
        )))
    } else {
        Ok(())
    }
}

/// Whether `new` is `old`, and then only what came later.
fn continues<T: PartialEq>(old: &[T], new: &[T], is_later: impl Fn(&T) -> bool) -> bool {
    new.strip_prefix(old)
        .is_some_and(|rest| rest.first().is_none_or(is_later))
}

fn other_entries(block: Height, session: &Session, size: u64) -> Stop {
    fork(
        block,
        format!(
            "it fixes the first {size} entries of session {}, and the pack has others or fewer",
            session.id()
        ),
    )
}

fn fork(block: Height, difference: String) -> Stop {
    Stop::Fork(format!(
        "the checkpoint of block {block} is certified too; {difference}"
    ))
}

fn unusable(detail: String) -> Stop {
    Stop::Failed(CheckName::Checkpoint, detail)
}
