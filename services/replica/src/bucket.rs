//! A folder of an object store. Each object is sealed under its own name, so the store can neither read nor swap one.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::{ObjectStore, ObjectStoreExt, PutMode, path::Path};
use parity_scale_codec::{DecodeAll, Encode};
use tenzro_identity::Cipher;
use tokio::runtime::Handle;

use crate::{Location, ReplicaError};

/// With the library's own retries.
const PATIENCE: Duration = Duration::from_secs(10);
/// A large object gets so much more time.
const SLOWEST_BYTES_A_SECOND: usize = 256 << 10;
const READ_PATIENCE: Duration = Duration::from_secs(60);
const DELETIONS_AT_ONCE: usize = 16;

#[derive(Clone)]
pub struct Bucket {
    objects: Arc<dyn ObjectStore>,
    root: Path,
    /// Below the root, with a slash at its end unless it is empty.
    folder: String,
    cipher: Cipher,
    runtime: Handle,
}

impl Bucket {
    /// It asks the store nothing yet.
    pub fn open(location: Location, key: &[u8; 32]) -> Result<Self, ReplicaError> {
        let (objects, root) = location.open()?;
        Ok(Self {
            objects,
            root,
            folder: String::new(),
            cipher: Cipher::new("tenzro/replica/1", key),
            runtime: Handle::current(),
        })
    }

    pub fn within(&self, folder: &str) -> Self {
        Self {
            folder: format!("{}{folder}/", self.folder),
            ..self.clone()
        }
    }

    pub async fn put(&self, name: &str, value: &impl Encode) -> Result<(), ReplicaError> {
        self.put_sealed(name, self.seal(name, value.encode())?)
            .await
    }

    pub(crate) fn seal(&self, name: &str, bytes: Vec<u8>) -> Result<Bytes, ReplicaError> {
        let sealed = self.cipher.seal(&self.label(name), bytes);
        Ok(sealed
            .ok_or_else(|| std::io::Error::other("the system gives no randomness"))?
            .into())
    }

    pub(crate) async fn put_sealed(&self, name: &str, sealed: Bytes) -> Result<(), ReplicaError> {
        let patience =
            PATIENCE + Duration::from_secs((sealed.len() / SLOWEST_BYTES_A_SECOND) as u64);
        within(patience, self.objects.put(&self.path(name), sealed.into())).await??;
        Ok(())
    }

    /// False if there is such an object already. After a lost reply that can be the caller's own.
    pub async fn create(&self, name: &str, value: &impl Encode) -> Result<bool, ReplicaError> {
        let sealed = self.seal(name, value.encode())?;
        match within(
            PATIENCE,
            self.objects
                .put_opts(&self.path(name), sealed.into(), PutMode::Create.into()),
        )
        .await?
        {
            Ok(_) => Ok(true),
            Err(
                object_store::Error::AlreadyExists { .. }
                | object_store::Error::Precondition { .. },
            ) => Ok(false),
            Err(error) => Err(error.into()),
        }
    }

    pub async fn get<T: DecodeAll>(&self, name: &str) -> Result<Option<T>, ReplicaError> {
        let decode = |bytes: Vec<u8>| {
            T::decode_all(&mut bytes.as_slice())
                .map_err(|_| ReplicaError::Unreadable(self.label(name)))
        };
        self.get_bytes(name).await?.map(decode).transpose()
    }

    pub(crate) async fn require<T: DecodeAll>(&self, name: &str) -> Result<T, ReplicaError> {
        self.get(name)
            .await?
            .ok_or_else(|| ReplicaError::Missing(self.label(name)))
    }

    pub(crate) async fn get_bytes(&self, name: &str) -> Result<Option<Vec<u8>>, ReplicaError> {
        let found = match within(PATIENCE, self.objects.get(&self.path(name))).await? {
            Err(object_store::Error::NotFound { .. }) => return Ok(None),
            found => found?,
        };
        let sealed = within(READ_PATIENCE, found.bytes()).await??;
        let opened = self.cipher.open(&self.label(name), sealed.into());
        opened
            .map(Some)
            .ok_or_else(|| ReplicaError::Unreadable(self.label(name)))
    }

    /// The names of all objects below this folder, in order, each with its size.
    pub async fn list(&self) -> Result<Vec<(String, u64)>, ReplicaError> {
        let folder = self.path("");
        let mut listing = self.objects.list(Some(&folder));
        let mut found = Vec::new();
        while let Some(object) = within(PATIENCE, listing.try_next()).await?? {
            found.push((below(&folder, &object.location), object.size));
        }
        found.sort();
        Ok(found)
    }

    pub(crate) async fn names(&self) -> Result<Vec<String>, ReplicaError> {
        Ok(self
            .list()
            .await?
            .into_iter()
            .map(|(name, _)| name)
            .collect())
    }

    pub(crate) async fn folders(&self) -> Result<Vec<String>, ReplicaError> {
        let folder = self.path("");
        let listing = within(PATIENCE, self.objects.list_with_delimiter(Some(&folder))).await??;
        Ok(listing
            .common_prefixes
            .iter()
            .map(|path| below(&folder, path))
            .collect())
    }

    /// One that is gone already is no failure.
    pub async fn delete(&self, names: Vec<String>) -> Result<(), ReplicaError> {
        let delete = |name: String| async move {
            match within(PATIENCE, self.objects.delete(&self.path(&name))).await? {
                Err(object_store::Error::NotFound { .. }) => Ok(()),
                deleted => Ok::<_, ReplicaError>(deleted?),
            }
        };
        stream::iter(names)
            .map(delete)
            .buffer_unordered(DELETIONS_AT_ONCE)
            .try_collect()
            .await
    }

    /// For a caller that cannot wait otherwise, on any thread.
    pub(crate) fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        tokio::task::block_in_place(|| self.runtime.block_on(work))
    }

    fn label(&self, name: &str) -> String {
        [&self.folder, name].concat()
    }

    fn path(&self, name: &str) -> Path {
        self.root
            .parts()
            .chain(Path::from(self.label(name)).parts())
            .collect()
    }
}

async fn within<T>(patience: Duration, work: impl Future<Output = T>) -> Result<T, ReplicaError> {
    let silent = |_| {
        ReplicaError::Unreachable(format!(
            "it has not answered within {} s",
            patience.as_secs()
        ))
    };
    tokio::time::timeout(patience, work).await.map_err(silent)
}

fn below(folder: &Path, path: &Path) -> String {
    path.prefix_match(folder)
        .into_iter()
        .flatten()
        .collect::<Path>()
        .to_string()
}
