//! The key that signs packages. Its file has the current secret, and the store every public key so far.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use ed25519_dalek::SigningKey;
use parking_lot::RwLock;
use tenzro_audit::ChainRecord;
use tenzro_evidence::{Package, PackageCover, Sha256Name};
use tenzro_identity::{SecretFile, SecretKind};
use tenzro_primitives::Clock;
use tenzro_store::{PackageKey, Store};

use crate::error::{ExportError, failed};

pub struct PackageSigner {
    file: KeyFile,
    key: RwLock<SigningKey>,
}

struct KeyFile {
    path: PathBuf,
    store: Arc<Store>,
    clock: Arc<dyn Clock>,
}

impl PackageSigner {
    /// With `may_replace`, the key may be another than the one that signed last.
    pub fn load(
        path: PathBuf,
        store: Arc<Store>,
        clock: Arc<dyn Clock>,
        may_replace: bool,
    ) -> Result<Arc<Self>, ExportError> {
        let file = KeyFile { path, store, clock };
        Ok(Arc::new(Self {
            key: file.load(may_replace)?.into(),
            file,
        }))
    }

    pub fn public_key(&self) -> [u8; 32] {
        self.key.read().verifying_key().to_bytes()
    }

    pub fn sign(
        &self,
        cover: PackageCover,
        records: Vec<ChainRecord>,
    ) -> Result<Package, ExportError> {
        Package::sign(cover, records, &self.key.read()).map_err(failed)
    }

    /// Erases the old secret.
    pub fn rotate(&self) -> Result<Sha256Name, ExportError> {
        let mut key = self.key.write();
        *key = self.file.rotate()?;
        Ok(Sha256Name::of(key.verifying_key().as_bytes()))
    }
}

impl KeyFile {
    /// A key is listed before it signs.
    fn load(&self, may_replace: bool) -> Result<SigningKey, ExportError> {
        if self.next_path().exists() {
            return self.rotate();
        }
        if let Some(listed) = self.store.packages.keys()?.pop().filter(|_| !may_replace)
            && !(self.path.exists()
                && read_or_draw(&self.path)?.verifying_key().to_bytes() == listed.public)
        {
            return Err(ExportError::PackageKeyLost(self.path.clone()));
        }
        self.list(read_or_draw(&self.path)?)
    }

    /// The new secret has a file of its own until it is listed, so that the next start can finish what a crash cut short.
    fn rotate(&self) -> Result<SigningKey, ExportError> {
        let key = self.list(read_or_draw(&self.next_path())?)?;
        std::fs::rename(self.next_path(), &self.path).map_err(failed)?;
        Ok(key)
    }

    fn next_path(&self) -> PathBuf {
        self.path.with_added_extension("next")
    }

    fn list(&self, key: SigningKey) -> Result<SigningKey, ExportError> {
        self.store.packages.add_key(PackageKey {
            public: key.verifying_key().to_bytes(),
            since: self.clock.now(),
        })?;
        Ok(key)
    }
}

fn read_or_draw(path: &Path) -> Result<SigningKey, ExportError> {
    Ok(SigningKey::from_bytes(
        &SecretFile::new(path, SecretKind::Ed25519).read_or_draw()?,
    ))
}
