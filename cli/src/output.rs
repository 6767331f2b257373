//! A file that a command writes for someone else.

use std::{io::Write, path::Path};

use anyhow::{Context, Result};
use serde_json::json;
use tenzro_evidence::files;
use tenzro_primitives::printable;

use crate::globals::Globals;

/// The file appears only once it is whole. The command's result is its name.
pub fn write(globals: &Globals, out: &Path, bytes: &[u8]) -> Result<()> {
    let name = out.display().to_string();
    let written = files::stage(out).and_then(|mut file| {
        file.write_all(bytes)
            .and_then(|()| files::publish(file, out))
    });
    written.with_context(|| format!("cannot write {name}"))?;
    globals.print(
        &json!({"file": name}),
        format!("Wrote {}.", printable(&name)),
    )
}
