//! What the targets share. Each makes its own seeds, so that they stay beside the code that reads them.

pub mod golden;
pub mod json;

use std::{env, fs, path::Path};

use tenzro_primitives::Digest;

/// Writes a seed where `tools/scripts/fuzz` looks for it. Without that script it does nothing.
pub fn seed(parts: &[&[u8]]) {
    if let Some(directory) = env::var_os("TENZRO_FUZZ_SEEDS") {
        let bytes = parts.concat();
        let name = Digest::of(&bytes).to_string();
        fs::write(Path::new(&directory).join(name), bytes).unwrap();
    }
}

/// What comes before the first zero byte, which no text has, and what comes after it.
pub fn halves(bytes: &[u8]) -> (&[u8], Option<&[u8]>) {
    let mut halves = bytes.splitn(2, |byte| *byte == 0);
    (halves.next().unwrap_or_default(), halves.next())
}
