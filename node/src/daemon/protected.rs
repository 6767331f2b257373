//! What the node keeps from the servers that it starts.

use std::path::{PathBuf, absolute};

use anyhow::Result;
use tenzro_cli::data_dir::DataDir;
use tenzro_sandbox::Protected;

use crate::settings::Settings;

/// All but the MCP configuration's files, which can change while the node runs.
pub fn of(settings: &Settings, data_dir: &DataDir) -> Result<Protected> {
    let hidden = (settings.hide_from_servers.iter().cloned())
        .chain(settings.file.clone())
        .chain(settings.replica_secrets())
        .chain(settings.otlp_headers_file.clone())
        .chain(settings.siem_headers_file.clone())
        .chain(
            settings
                .models
                .values()
                .filter_map(|model| model.api_key_file.clone()),
        )
        .chain(settings.sign_in().secret_files())
        .chain(settings.tls.as_ref().map(|files| files.key.clone()))
        .chain(settings.identity.ways_to_key())
        // The root's key is often there while the node has another directory.
        .chain(DataDir::in_home().map(|home| home.path().into()));
    let read_only = (settings.tpm_intermediates.iter().cloned())
        .chain(settings.policy.clone())
        .chain(settings.sign_in().key_files())
        .chain(settings.tls.as_ref().map(|files| files.certificate.clone()))
        .chain([std::env::current_exe()?]);
    Ok(Protected {
        data_dir: absolute(data_dir.path())?,
        hidden: all_absolute(hidden)?,
        read_only: all_absolute(read_only)?,
    })
}

pub fn all_absolute(paths: impl IntoIterator<Item = PathBuf>) -> Result<Vec<PathBuf>> {
    paths.into_iter().map(|path| Ok(absolute(path)?)).collect()
}
