//! Fingerprints of the files beside the database that the node cannot do without, or make again.

use std::sync::Arc;

use tenzro_primitives::Digest;

use crate::{StoreError, column::Column, database::Database};

const KEY: &[u8] = b"file/";

#[derive(Clone)]
pub struct Fingerprints {
    pub(crate) database: Arc<Database>,
}

impl Fingerprints {
    pub fn get(&self, file: &str) -> Result<Option<Digest>, StoreError> {
        self.database.get(Column::Meta, &key(file))
    }

    pub fn put(&self, file: &str, fingerprint: Digest) -> Result<(), StoreError> {
        if self.get(file)? == Some(fingerprint) {
            return Ok(());
        }
        self.database
            .put_durably(Column::Meta, &key(file), &fingerprint)
    }

    pub fn forget(&self, file: &str) -> Result<(), StoreError> {
        let mut batch = self.database.batch();
        batch.delete(Column::Meta, &key(file))?;
        batch.sync()
    }
}

fn key(file: &str) -> Vec<u8> {
    [KEY, file.as_bytes()].concat()
}
