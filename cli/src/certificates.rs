//! The X.509 certificates that operators bring, for TPMs.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rustls_pki_types::{CertificateDer, pem::PemObject};
use tenzro_genesis::TpmRoot;
use tenzro_runtime::check_tpm_root;

use crate::text_file;

/// The DER of every certificate in some PEM files.
pub fn read_all(paths: &[PathBuf]) -> Result<Vec<Vec<u8>>> {
    Ok(paths
        .iter()
        .map(|path| read(path))
        .collect::<Result<Vec<_>>>()?
        .concat())
}

pub fn read_roots(paths: &[PathBuf], emulated: bool) -> Result<Vec<TpmRoot>> {
    Ok(read_all(paths)?
        .into_iter()
        .map(|certificate| TpmRoot {
            certificate,
            emulated,
        })
        .collect())
}

fn read(path: &Path) -> Result<Vec<Vec<u8>>> {
    let parse = || {
        let text = text_file::read(path)?;
        let certificates = CertificateDer::pem_slice_iter(text.as_bytes())
            .map(|der| Ok(der?.to_vec()))
            .collect::<Result<Vec<_>>>()?;
        ensure!(!certificates.is_empty(), "it has none");
        certificates.iter().try_for_each(|der| {
            check_tpm_root(&TpmRoot {
                certificate: der.clone(),
                emulated: false,
            })
        })?;
        Ok(certificates)
    };
    parse().with_context(|| {
        format!(
            "{} must hold PEM certificates (`openssl x509 -inform der` converts one)",
            path.display()
        )
    })
}
