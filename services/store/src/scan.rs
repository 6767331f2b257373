//! A walk over one column's rows, wherever they are.

use std::cmp::Ordering;

use parity_scale_codec::{Decode, Encode};

use crate::{StoreError, column::Column};

pub(crate) type RawRow = (Box<[u8]>, Box<[u8]>);
pub(crate) type Rows<'a> = Box<dyn Iterator<Item = Result<RawRow, StoreError>> + Send + 'a>;

#[derive(Clone, Encode, Decode)]
pub(crate) struct Scan {
    pub(crate) column: Column,
    /// What every key starts with.
    pub(crate) prefix: Vec<u8>,
    /// The first key, if there is such a row.
    pub(crate) from: Vec<u8>,
    pub(crate) is_backwards: bool,
}

impl Scan {
    pub(crate) fn all(column: Column) -> Self {
        Self::from(column, &[], &[])
    }

    pub(crate) fn from(column: Column, prefix: &[u8], from: &[u8]) -> Self {
        Self {
            column,
            prefix: prefix.into(),
            from: from.into(),
            is_backwards: false,
        }
    }

    pub(crate) fn backwards(self) -> Self {
        Self {
            is_backwards: true,
            ..self
        }
    }

    /// Which of two keys comes first on this walk.
    pub(crate) fn order(&self, one: &[u8], other: &[u8]) -> Ordering {
        if self.is_backwards {
            other.cmp(one)
        } else {
            one.cmp(other)
        }
    }

    pub(crate) fn takes(&self, key: &[u8]) -> bool {
        key.starts_with(&self.prefix) && self.order(&self.from, key).is_le()
    }

    /// One walk out of several. Of rows with the same key it keeps the first, but all tallies, since those add up.
    pub(crate) fn merge<'a>(self, sources: Vec<Rows<'a>>) -> Rows<'a> {
        let mut sources: Vec<_> = sources.into_iter().map(Iterator::peekable).collect();
        let mut last = None;
        let keeps_repeats = self.column == Column::Tallies;
        let merged = std::iter::from_fn(move || {
            let heads = sources
                .iter_mut()
                .enumerate()
                .filter_map(|(place, rows)| Some((place, rows.peek()?.as_ref().ok())));
            let (place, _) = heads.min_by(|(_, one), (_, other)| match (one, other) {
                (Some((one, _)), Some((other, _))) => self.order(one, other),
                // A failure comes at once.
                _ => one.is_some().cmp(&other.is_some()),
            })?;
            sources[place].next()
        });
        Box::new(merged.filter(move |row| match row {
            Ok((key, _)) => keeps_repeats || last.replace(key.clone()).as_ref() != Some(key),
            Err(_) => true,
        }))
    }
}
