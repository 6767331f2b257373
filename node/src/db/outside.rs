//! The files that a node uses from outside its data directory, and what a backup does about each.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf, absolute},
};

use anyhow::Result;
use tenzro_cli::{data_dir::DataDir, mcp_config::files_quoted_by, text_file};
use tenzro_identity::Location;
use tenzro_primitives::printable;

use crate::settings::Settings;

const ORIGINS: &str = "origins.json";

#[derive(Default)]
pub struct Outside {
    /// By the copy's name, where each came from.
    pub copied: BTreeMap<String, PathBuf>,
    /// Secrets that are kept apart on purpose, and certificates.
    pub left_out: Vec<String>,
}

impl Outside {
    /// By what the node was last started with, or else by its `node.toml`.
    pub fn of(data_dir: &DataDir) -> Result<Self> {
        let file = fs::read_link(data_dir.last_settings()).unwrap_or(data_dir.settings());
        let settings = file
            .exists()
            .then(|| Settings::read(&file))
            .transpose()?
            .unwrap_or_default();
        let sign_in = settings.sign_in();
        let mcp_config = fs::read_link(data_dir.last_mcp_config())
            .ok()
            .or(settings.mcp_config);
        let policy = fs::read_link(data_dir.last_policy())
            .ok()
            .or(settings.policy);
        let apart = (settings
            .tls
            .into_iter()
            .flat_map(|files| [files.certificate, files.key]))
        .chain(settings.tpm_intermediates)
        .chain(settings.replica_key)
        .chain(settings.replica_credentials)
        .chain(sign_in.secret_files())
        .chain(sign_in.key_files())
        .chain(mcp_config.iter().flat_map(|path| files_quoted_by(path)));
        let inside = absolute(data_dir.path())?;
        let from_outside = |path: PathBuf| {
            absolute(path)
                .ok()
                .filter(|path| !path.starts_with(&inside))
        };
        let mut outside = Self {
            left_out: apart
                .filter_map(from_outside)
                .map(|path| path.display().to_string())
                .collect(),
            ..Self::default()
        };
        if matches!(settings.identity, Location::Tpm(_) | Location::Pkcs11(_)) {
            outside
                .left_out
                .push("the identity's key, which is in hardware".into());
        }
        for (name, path) in [
            ("node.toml", settings.file),
            ("mcp.json", mcp_config),
            ("policy.cedar", policy),
        ] {
            match path.and_then(from_outside) {
                Some(path) if path.exists() => _ = outside.copied.insert(name.into(), path),
                Some(path) => outside
                    .left_out
                    .push(format!("{}, which is gone", path.display())),
                None => {}
            }
        }
        Ok(outside)
    }

    /// Each file, with its place in the backup.
    pub fn listing(&self, backup: &DataDir) -> impl Iterator<Item = (PathBuf, PathBuf)> {
        self.copied
            .iter()
            .map(|(name, path)| (path.clone(), backup.outside().join(name)))
    }

    /// Returns the file that says where the copies came from.
    pub fn write_origins(&self, backup: &DataDir) -> Result<PathBuf> {
        let path = backup.outside().join(ORIGINS);
        tenzro_identity::create_directory_durably(&backup.outside())?;
        text_file::create(&path, &serde_json::to_string_pretty(&self.copied)?).map(|()| path)
    }

    pub fn describe(&self) -> String {
        let copied = self
            .copied
            .iter()
            .map(|(name, path)| format!("It has {} as outside/{name}.", path.display()));
        let left_out = self
            .left_out
            .iter()
            .map(|what| format!("It does not have {what}."));
        copied
            .chain(left_out)
            .map(|line| format!("\n{}", printable(&line)))
            .collect()
    }
}

/// A line for each copy in a restored directory whose original is gone or has changed. A restore writes nowhere else.
pub fn to_put_back(data_dir: &DataDir) -> Result<Vec<String>> {
    let path = data_dir.outside().join(ORIGINS);
    if !path.exists() {
        return Ok(Vec::new());
    }
    let origins: BTreeMap<String, PathBuf> = serde_json::from_str(&text_file::read(&path)?)?;
    let line = |(name, origin): (&String, &PathBuf)| {
        let copy = data_dir.outside().join(Path::new(name).file_name()?);
        let state = match fs::read(origin) {
            Ok(now) if Some(&now) == fs::read(&copy).ok().as_ref() => return None,
            Ok(_) => "has changed since the backup",
            Err(_) => "is missing",
        };
        Some(printable(&format!(
            "{} {state}; the backup's copy is {}.",
            origin.display(),
            copy.display()
        )))
    };
    Ok(origins.iter().filter_map(line).collect())
}
