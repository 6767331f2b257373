//! RFC 6962 trees over digests. A root means something only together with its size.
//!
//! Whoever stores a tree keeps the hashes that [`Frontier::push`] returns, under the indexes that
//! come with them, and offers them again as a [`HashSource`].

use std::collections::HashMap;

use tenzro_primitives::Digest;
use tlog_tiles::{self as tlog, Hash};

/// The most leaves in a tree. Sizes stay exact as JSON numbers, and index arithmetic cannot overflow.
pub const MAX_SIZE: u64 = (1 << 53) - 1;
/// No valid path in a tree of [`MAX_SIZE`] is longer.
pub const MAX_PATH: usize = 54;

#[derive(Debug, thiserror::Error)]
#[error("the log's tree cannot be read: {0}")]
pub struct TreeError(pub String);

/// The stored hashes of one tree.
pub trait HashSource {
    fn hash(&self, index: u64) -> Result<Digest, TreeError>;

    /// The root of the whole subtree that has `2^level` leaves, and `position` such subtrees before it.
    fn subtree(&self, level: u8, position: u64) -> Result<Digest, TreeError> {
        self.hash(tlog::stored_hash_index(level, position))
    }

    /// The frontier that the tree had at `size`.
    fn frontier(&self, size: u64) -> Result<Frontier, TreeError> {
        let peaks = peak_indexes(size).into_iter().map(|index| self.hash(index));
        Ok(Frontier {
            size,
            peaks: peaks.collect::<Result<_, _>>()?,
        })
    }

    /// The path from leaf `position` to the root at `size`.
    fn inclusion_path(&self, position: u64, size: u64) -> Result<Vec<Digest>, TreeError> {
        from_proof(tlog::prove_record(size, position, &Reader(self)))
    }

    /// The proof that the tree at `size` extends the tree at `old_size`.
    fn consistency_path(&self, old_size: u64, size: u64) -> Result<Vec<Digest>, TreeError> {
        if old_size == 0 {
            return Ok(Vec::new());
        }
        from_proof(tlog::prove_tree(size, old_size, &Reader(self)))
    }
}

/// A tree's size and root.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TreeHead {
    pub size: u64,
    pub root: Digest,
}

impl TreeHead {
    pub const EMPTY: Self = Self {
        size: 0,
        root: Digest::from_bytes(tlog::EMPTY_HASH.0),
    };

    #[must_use]
    pub fn includes(&self, leaf: &Digest, position: u64, path: &[Digest]) -> bool {
        let leaf = tlog::record_hash(leaf.as_bytes());
        self.admits(path)
            && tlog::check_record(
                &to_proof(path),
                self.size,
                to_hash(&self.root),
                position,
                leaf,
            )
            .is_ok()
    }

    #[must_use]
    pub fn extends(&self, old: &Self, path: &[Digest]) -> bool {
        if old.size == 0 {
            return self.admits(path) && path.is_empty();
        }
        let root = to_hash(&self.root);
        let old_root = to_hash(&old.root);
        self.admits(path)
            && tlog::check_tree(&to_proof(path), self.size, root, old.size, old_root).is_ok()
    }

    fn admits(&self, path: &[Digest]) -> bool {
        self.size <= MAX_SIZE && path.len() <= MAX_PATH
    }
}

/// The roots of a tree's largest whole subtrees, left to right: all that it takes to go on from there.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Frontier {
    size: u64,
    peaks: Vec<Digest>,
}

impl Frontier {
    /// `None` unless there is one peak for each set bit of `size`.
    pub fn resume(size: u64, peaks: Vec<Digest>) -> Option<Self> {
        (size <= MAX_SIZE && peaks.len() == size.count_ones() as usize)
            .then_some(Self { size, peaks })
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn peaks(&self) -> &[Digest] {
        &self.peaks
    }

    /// The peaks with their indexes. Of the hashes before [`Self::next_index`], proofs of later leaves need only these.
    pub fn stored_peaks(&self) -> impl Iterator<Item = (u64, Digest)> {
        peak_indexes(self.size)
            .into_iter()
            .zip(self.peaks.iter().copied())
    }

    pub fn next_index(&self) -> u64 {
        tlog::stored_hash_index(0, self.size)
    }

    /// Appends a leaf, and returns the hashes to store with their indexes.
    pub fn push(&mut self, leaf: &Digest) -> Vec<(u64, Digest)> {
        let mut hash = tlog::record_hash(leaf.as_bytes());
        let mut hashes = vec![from_hash(hash)];
        let merged = self.peaks.len() - self.size.trailing_ones() as usize;
        for left in self.peaks.drain(merged..).rev() {
            hash = tlog::node_hash(to_hash(&left), hash);
            hashes.push(from_hash(hash));
        }
        self.peaks.push(from_hash(hash));
        let first_index = self.next_index();
        self.size += 1;
        (first_index..).zip(hashes).collect()
    }

    pub fn head(&self) -> TreeHead {
        let root = self
            .peaks
            .iter()
            .map(to_hash)
            .rev()
            .reduce(|right, left| tlog::node_hash(left, right));
        root.map_or(TreeHead::EMPTY, |root| TreeHead {
            size: self.size,
            root: from_hash(root),
        })
    }
}

/// A tree that can prove the leaves that were pushed after the frontier that it started from.
#[derive(Default)]
pub struct MemoryTree {
    frontier: Frontier,
    hashes: HashMap<u64, Digest>,
}

impl MemoryTree {
    pub fn resume(frontier: Frontier) -> Self {
        let hashes = frontier.stored_peaks().collect();
        Self { frontier, hashes }
    }

    pub fn push(&mut self, leaf: &Digest) {
        self.hashes.extend(self.frontier.push(leaf));
    }

    pub fn head(&self) -> TreeHead {
        self.frontier.head()
    }
}

impl FromIterator<Digest> for MemoryTree {
    fn from_iter<Leaves: IntoIterator<Item = Digest>>(leaves: Leaves) -> Self {
        let mut tree = Self::default();
        leaves.into_iter().for_each(|leaf| tree.push(&leaf));
        tree
    }
}

impl HashSource for MemoryTree {
    fn hash(&self, index: u64) -> Result<Digest, TreeError> {
        self.hashes
            .get(&index)
            .copied()
            .ok_or_else(|| TreeError(format!("hash {index} is missing")))
    }
}

struct Reader<'a, Source: ?Sized>(&'a Source);

impl<Source: HashSource + ?Sized> tlog::HashReader for Reader<'_, Source> {
    fn read_hashes(&self, indexes: &[u64]) -> Result<Vec<Hash>, tlog::Error> {
        let read = |index: &u64| self.0.hash(*index).map(|digest| to_hash(&digest));
        indexes
            .iter()
            .map(read)
            .collect::<Result<_, _>>()
            .map_err(|error| tlog::Error::InvalidInput(error.0))
    }
}

fn peak_indexes(size: u64) -> Vec<u64> {
    tlog::sub_tree_index(0, size, Vec::new())
}

fn to_hash(digest: &Digest) -> Hash {
    Hash(*digest.as_bytes())
}

fn from_hash(hash: Hash) -> Digest {
    Digest::from_bytes(hash.0)
}

fn to_proof(path: &[Digest]) -> Vec<Hash> {
    path.iter().map(to_hash).collect()
}

fn from_proof(proof: Result<Vec<Hash>, tlog::Error>) -> Result<Vec<Digest>, TreeError> {
    let proof = proof.map_err(|error| TreeError(error.to_string()))?;
    Ok(proof.into_iter().map(from_hash).collect())
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn leaves(count: u64) -> Vec<Digest> {
        (0..count)
            .map(|number| Digest::of(&number.to_le_bytes()))
            .collect()
    }

    /// RFC 6962, section 2.1, word for word.
    fn defined_root(leaves: &[Digest]) -> Digest {
        match leaves {
            [] => Digest::of(b""),
            [leaf] => Digest::of(&[&[0], leaf.as_bytes().as_slice()].concat()),
            _ => {
                let (left, right) = leaves.split_at(leaves.len().next_power_of_two() / 2);
                Digest::of(
                    &[
                        &[1],
                        defined_root(left).as_bytes().as_slice(),
                        defined_root(right).as_bytes(),
                    ]
                    .concat(),
                )
            }
        }
    }

    #[test]
    fn an_absurd_size_is_refused_without_a_panic() {
        let head = TreeHead {
            size: u64::MAX,
            root: Digest::ZERO,
        };
        assert!(!head.includes(&Digest::ZERO, u64::MAX - 1, &[Digest::ZERO]));
        assert!(!head.extends(&TreeHead::EMPTY, &[]));
        assert!(Frontier::resume(u64::MAX, vec![Digest::ZERO; 64]).is_none());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_resumed_tree_has_the_defined_root_and_proves_its_leaves(old in 0..70_u64, added in 1..20_u64) {
            let leaves = leaves(old + added);
            let whole: MemoryTree = leaves.iter().copied().collect();
            let mut tree = MemoryTree::resume(whole.frontier(old).unwrap());
            leaves[old as usize..].iter().for_each(|leaf| tree.push(leaf));
            let head = tree.head();
            prop_assert_eq!(head.root, defined_root(&leaves));
            for position in old..head.size {
                let path = tree.inclusion_path(position, head.size).unwrap();
                prop_assert!(head.includes(&leaves[position as usize], position, &path));
                prop_assert!(!head.includes(&Digest::ZERO, position, &path));
                prop_assert!(!head.includes(&leaves[position as usize], position + 1, &path));
            }
        }

        #[test]
        fn only_the_true_past_is_extended(old in 1..70_u64, added in 1..20_u64) {
            let tree: MemoryTree = leaves(old + added).into_iter().collect();
            let path = tree.consistency_path(old, old + added).unwrap();
            let past = tree.frontier(old).unwrap().head();
            prop_assert!(tree.head().extends(&past, &path));
            let rewritten = TreeHead { root: Digest::ZERO, ..past };
            prop_assert!(!tree.head().extends(&rewritten, &path));
        }
    }
}
