//! A key that is to replace another. It is on disk before the chain hears of it, so a rotation that is cut short can be run again.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tenzro_identity::SoftwareKey;
use tenzro_primitives::Did;

pub struct NextKey {
    pub key: SoftwareKey,
    waiting: PathBuf,
    place: PathBuf,
}

impl NextKey {
    /// With `root`, the key is to speak for that root.
    pub fn beside(place: &Path, root: Option<Did>) -> Result<Self> {
        let waiting = place.with_extension("key.next");
        place
            .parent()
            .map(tenzro_identity::create_directory_durably)
            .transpose()?;
        Ok(Self {
            key: SoftwareKey::load_or_create_for(&waiting, root)?,
            waiting,
            place: place.into(),
        })
    }

    /// The old key stays beside it, since another chain, or this one after a restore, may know only that.
    pub fn put_in_place(self) -> Result<()> {
        if let Ok(old) = std::fs::read(&self.place) {
            let kept = self.place.with_extension(format!(
                "key.replaced-{:.8}",
                tenzro_primitives::Digest::of(&old).to_string()
            ));
            tenzro_identity::replace_durably(&kept, &old)
                .with_context(|| format!("cannot write {}", kept.display()))?;
        }
        std::fs::rename(&self.waiting, &self.place).with_context(|| {
            format!(
                "the chain has the new key; move {} to {}",
                self.waiting.display(),
                self.place.display()
            )
        })
    }
}
