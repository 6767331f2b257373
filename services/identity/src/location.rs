//! Where a node's identity key is kept, as an operator writes it.

use std::{fmt, path::Path, str::FromStr, sync::Arc};

use crate::{IdentityError, MachineSigner, SoftwareKey, pkcs11};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Location {
    #[default]
    Software,
    /// The node records nothing.
    None,
    /// A TCTI, such as `device:/dev/tpmrm0`.
    Tpm(String),
    Pkcs11(pkcs11::Uri),
}

impl Location {
    /// The files and devices by which a program could use the key, outside the directory of keys.
    pub fn ways_to_key(&self) -> Vec<std::path::PathBuf> {
        match self {
            Self::Software | Self::None => Vec::new(),
            Self::Pkcs11(uri) => vec![uri.pin_file.clone()],
            Self::Tpm(tcti) => {
                let named = tcti
                    .split([':', ',', '='])
                    .filter(|part| part.starts_with('/'));
                named
                    .chain(["/dev/tpm0", "/dev/tpmrm0"])
                    .map(Into::into)
                    .collect()
            }
        }
    }

    /// Makes the key if there is none yet. `intermediates` lie between a TPM's certificate and its maker's root.
    ///
    /// A node without an identity still needs a name for Terms and tokens, and takes that of its software key.
    pub fn open(
        &self,
        key_directory: &Path,
        intermediates: Vec<Vec<u8>>,
    ) -> Result<Arc<dyn MachineSigner>, IdentityError> {
        match self {
            Self::Software | Self::None => Ok(Arc::new(SoftwareKey::load_or_create(
                &key_directory.join("identity.key"),
            )?)),
            Self::Tpm(tcti) => open_tpm(tcti, &key_directory.join("tpm.key"), intermediates),
            Self::Pkcs11(uri) => Ok(Arc::new(pkcs11::TokenKey::open(uri)?)),
        }
    }
}

#[cfg(feature = "tpm")]
fn open_tpm(
    tcti: &str,
    seed: &Path,
    intermediates: Vec<Vec<u8>>,
) -> Result<Arc<dyn MachineSigner>, IdentityError> {
    Ok(Arc::new(crate::tpm::TpmKey::open(
        tcti,
        seed,
        intermediates,
    )?))
}

#[cfg(not(feature = "tpm"))]
fn open_tpm(_: &str, _: &Path, _: Vec<Vec<u8>>) -> Result<Arc<dyn MachineSigner>, IdentityError> {
    Err(IdentityError::Tpm("this program was built without TPM support; install libtss2-dev, and build it with `--features tpm`".into()))
}

impl FromStr for Location {
    type Err = IdentityError;

    fn from_str(text: &str) -> Result<Self, IdentityError> {
        let (kind, rest) = text.split_once(':').unwrap_or((text, ""));
        match (kind.to_ascii_lowercase().as_str(), rest) {
            ("software", "") => Ok(Self::Software),
            ("none", "") => Ok(Self::None),
            ("tpm", "") => Ok(Self::Tpm("device:/dev/tpmrm0".into())),
            ("tpm", tcti) => Ok(Self::Tpm(tcti.into())),
            ("pkcs11", uri) => uri
                .strip_prefix("pkcs11:")
                .unwrap_or(uri)
                .parse()
                .map(Self::Pkcs11),
            _ => Err(IdentityError::Location),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Software => formatter.write_str("software"),
            Self::None => formatter.write_str("none"),
            Self::Tpm(tcti) => write!(formatter, "tpm:{tcti}"),
            Self::Pkcs11(uri) => write!(formatter, "pkcs11:{uri}"),
        }
    }
}
