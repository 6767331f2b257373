//! The definitions of pinned tools, by their digests.

use std::sync::Arc;

use tenzro_primitives::Digest;

use crate::{column::Column, database::Database, error::StoreError};

#[derive(Clone)]
pub struct Definitions {
    pub(crate) database: Arc<Database>,
}

impl Definitions {
    /// Keeps a tool's definition, so that a later one can be compared with it.
    pub fn keep(&self, digest: Digest, text: &str) -> Result<(), StoreError> {
        match self.get(digest)? {
            Some(_) => Ok(()),
            None => self
                .database
                .put_common(Column::Definitions, digest.as_bytes(), &text),
        }
    }

    pub fn get(&self, digest: Digest) -> Result<Option<String>, StoreError> {
        self.database.get(Column::Definitions, digest.as_bytes())
    }
}
