//! The objects that hold the rows which have left a node's disk.

use std::sync::Arc;

use tenzro_primitives::{Did, Digest};
use tenzro_store::Archive;

use crate::{
    Bucket, ReplicaError,
    layout::{SHELVES, folder_of},
};

struct Shelves(Bucket);

pub fn archive_of(bucket: &Bucket, validator: Did) -> Arc<dyn Archive> {
    Arc::new(Shelves(folder_of(bucket, validator).within(SHELVES)))
}

impl Archive for Shelves {
    fn put(&self, bytes: Vec<u8>) -> Result<Digest, String> {
        let put = async {
            let name = Digest::from_bytes(tenzro_identity::random_bytes()?);
            self.0
                .put_sealed(&name.to_string(), self.0.seal(&name.to_string(), bytes)?)
                .await?;
            Ok::<_, ReplicaError>(name)
        };
        self.0.block_on(put).map_err(|error| error.to_string())
    }

    fn get(&self, name: Digest) -> Result<Vec<u8>, String> {
        let found = self.0.block_on(self.0.get_bytes(&name.to_string()));
        let bytes = found.and_then(|bytes| {
            bytes.ok_or_else(|| ReplicaError::Missing(format!("{SHELVES}/{name}")))
        });
        bytes.map_err(|error| format!("old rows cannot be read, since {error}"))
    }
}
