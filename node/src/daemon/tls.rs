//! The listener's certificate. A renewed one is taken up without a restart.

use std::sync::Arc;

use anyhow::{Context, Result};
use parking_lot::RwLock;
use rustls_pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use tenzro_cli::text_file;
use tokio_rustls::{
    TlsAcceptor,
    rustls::{ServerConfig, crypto::aws_lc_rs},
};

use super::watch;
use crate::settings::TlsFiles;

pub struct Tls(RwLock<TlsAcceptor>);

impl Tls {
    pub fn follow(files: TlsFiles) -> Result<Arc<Self>> {
        let tls = Arc::new(Self(RwLock::new(load(&files)?)));
        let renewed = tls.clone();
        let paths = [files.certificate.clone(), files.key.clone()];
        let read = move || Ok(paths.each_ref().map(|path| std::fs::read(path).ok()));
        watch::follow("the TLS certificate", read, move |_| {
            load(&files).map(|acceptor| *renewed.0.write() = acceptor)
        });
        Ok(tls)
    }

    pub fn acceptor(&self) -> TlsAcceptor {
        self.0.read().clone()
    }
}

pub fn load(files: &TlsFiles) -> Result<TlsAcceptor> {
    let chain = CertificateDer::pem_slice_iter(text_file::read(&files.certificate)?.as_bytes())
        .collect::<Result<Vec<_>, _>>();
    let chain = chain
        .ok()
        .filter(|chain| !chain.is_empty())
        .with_context(|| format!("{} has no certificate in PEM", files.certificate.display()))?;
    // The library's message can quote a line of the key.
    let key = PrivateKeyDer::from_pem_slice(&tenzro_identity::read_private(&files.key)?).ok();
    let key = key.with_context(|| {
        format!(
            "{} has no private key in PEM that needs no password",
            files.key.display()
        )
    })?;
    let config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth();
    let config = config.with_single_cert(chain, key).with_context(|| {
        format!(
            "{} is not the key of {}",
            files.key.display(),
            files.certificate.display()
        )
    })?;
    Ok(Arc::new(config).into())
}
