//! Fingerprints of the files beside the database that the node cannot do without, or make again.

use tenzro_primitives::Digest;

use crate::{Store, StoreError, database::Column};

const KEY: &[u8] = b"file/";

impl Store {
    pub fn fingerprint(&self, file: &str) -> Result<Option<Digest>, StoreError> {
        self.database.get(Column::Meta, &key(file))
    }

    pub fn put_fingerprint(&self, file: &str, fingerprint: Digest) -> Result<(), StoreError> {
        if self.fingerprint(file)? == Some(fingerprint) {
            return Ok(());
        }
        self.put_durably(Column::Meta, &key(file), &fingerprint)
    }

    pub fn forget_fingerprint(&self, file: &str) -> Result<(), StoreError> {
        let mut batch = self.database.batch();
        batch.delete(Column::Meta, &key(file))?;
        batch.sync()
    }
}

fn key(file: &str) -> Vec<u8> {
    [KEY, file.as_bytes()].concat()
}
