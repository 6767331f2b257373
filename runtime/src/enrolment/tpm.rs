//! What a chain can know about a TPM 2.0: that its endorsement certificate comes from a trusted
//! maker, that an attestation key certified the identity key, and that neither can leave the chip.
//!
//! The structures are those of the TPM 2.0 Library, Part 2. Only P-256 with SHA-256 is read.

use std::time::Duration;

use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED, UnparsedPublicKey};
use parity_scale_codec::{Decode, Encode};
use rustls_pki_types::{CertificateDer, UnixTime};
use serde::{Deserialize, Serialize};
use tenzro_genesis::TpmRoot;
use tenzro_primitives::{
    Digest, IdentityLevel, MachineKey, MachineSignature, Statement, Timestamp,
};
use webpki::{EndEntityCert, KeyUsage, anchor_from_trusted_cert};
use x509_cert::{
    Certificate,
    der::{Decode as _, Encode as _, oid::ObjectIdentifier},
    ext::pkix::ExtendedKeyUsage,
};

const MAX_CERTIFICATE_BYTES: usize = 8192;
const MAX_CERTIFICATES: usize = 5;
/// tcg-kp-EKCertificate.
static ENDORSEMENT_USAGE: ObjectIdentifier = ObjectIdentifier::new_unwrap("2.23.133.8.1");
/// The model that swtpm writes into its certificates.
const EMULATOR_MODEL: &[u8] = b"swtpm";

const SHA_256: [u8; 2] = [0x00, 0x0b];
/// TPM_ALG_ECC, with SHA-256 for its name.
const ECC_KEY: [u8; 4] = [0x00, 0x23, 0x00, 0x0b];
/// No symmetric algorithm, ECDSA with SHA-256, NIST P-256, no key derivation.
const SIGNING_PARAMETERS: [u8; 10] = [0x00, 0x10, 0x00, 0x18, 0x00, 0x0b, 0x00, 0x03, 0x00, 0x10];
/// TPM_GENERATED_VALUE, which a restricted key signs only if the TPM wrote it, and TPM_ST_ATTEST_CERTIFY.
const CERTIFICATION: [u8; 6] = [0xff, b'T', b'C', b'G', 0x80, 0x17];
const CLOCK_AND_FIRMWARE_BYTES: usize = 25;

/// fixedTPM, fixedParent and sensitiveDataOrigin: made inside the TPM, and never to leave it.
const RESIDENT: u32 = 1 << 1 | 1 << 4 | 1 << 5;
const RESTRICTED: u32 = 1 << 16;
const DECRYPT: u32 = 1 << 17;
const SIGN: u32 = 1 << 18;

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TpmEvidence {
    /// The DER of the RSA endorsement key's certificate, then that of any intermediates.
    certificates: Vec<Bytes>,
    /// Both are a TPMT_PUBLIC.
    attestation_key: Bytes,
    identity_key: Bytes,
    /// The TPMS_ATTEST of TPM2_Certify.
    certification: Bytes,
    signature: MachineSignature,
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
struct Bytes(#[serde(with = "const_hex::serde::no_prefix")] Vec<u8>);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TpmFault {
    #[error(
        "a TPM comes with 1 to {MAX_CERTIFICATES} X.509 certificates of at most {MAX_CERTIFICATE_BYTES} bytes, as a root does with one"
    )]
    Certificate,
    #[error("the certificate is not that of an endorsement key")]
    NotEndorsement,
    #[error(
        "the endorsement certificate leads to no TPM root that the chain trusts; trust its maker first, or add its intermediates"
    )]
    Untrusted,
    #[error(
        "the attestation key is not a restricted P-256 signing key that was made in the TPM and cannot leave it"
    )]
    AttestationKey,
    #[error(
        "the identity key is not a P-256 signing key that was made in the TPM and cannot leave it"
    )]
    IdentityKey,
    #[error("the key in the TPM is not the node's")]
    AnotherKey,
    #[error("the attestation key did not sign the certification")]
    Signature,
    #[error("the certification is not the TPM's own, of this key, for this chain")]
    Certification,
}

struct Reader<'a>(&'a [u8]);

/// Whether a certificate can serve as a root.
pub fn check_tpm_root(root: &TpmRoot) -> Result<(), TpmFault> {
    let is_certificate = root.certificate.len() <= MAX_CERTIFICATE_BYTES
        && anchor_from_trusted_cert(&root.certificate.as_slice().into()).is_ok();
    is_certificate.then_some(()).ok_or(TpmFault::Certificate)
}

impl TpmEvidence {
    pub fn new(
        certificates: Vec<Vec<u8>>,
        attestation_key: Vec<u8>,
        identity_key: Vec<u8>,
        certification: Vec<u8>,
        signature: MachineSignature,
    ) -> Self {
        Self {
            certificates: certificates.into_iter().map(Bytes).collect(),
            attestation_key: Bytes(attestation_key),
            identity_key: Bytes(identity_key),
            certification: Bytes(certification),
            signature,
        }
    }

    /// The DER of the endorsement key's SubjectPublicKeyInfo, which a challenge is sealed to.
    pub fn endorsement_key(&self) -> Result<Vec<u8>, TpmFault> {
        self.endorsement()?
            .tbs_certificate
            .subject_public_key_info
            .to_der()
            .map_err(|_| TpmFault::Certificate)
    }

    /// The TPM opens a challenge only while it holds the key of this name.
    pub fn attestation_key_name(&self) -> Vec<u8> {
        name(&self.attestation_key.0)
    }

    /// `purpose` is what the certification has to quote.
    pub(super) fn level(
        &self,
        key: &MachineKey,
        purpose: &Statement,
        roots: &[TpmRoot],
        time: Timestamp,
    ) -> Result<IdentityLevel, TpmFault> {
        let level = self.maker_level(roots, time)?;
        let attester = signing_key(&self.attestation_key.0, RESIDENT | SIGN | RESTRICTED)
            .ok_or(TpmFault::AttestationKey)?;
        let identity =
            signing_key(&self.identity_key.0, RESIDENT | SIGN).ok_or(TpmFault::IdentityKey)?;
        if MachineKey::P256(identity) != *key {
            return Err(TpmFault::AnotherKey);
        }
        UnparsedPublicKey::new(&ECDSA_P256_SHA256_FIXED, attester)
            .verify(&self.certification.0, &self.signature.0)
            .map_err(|_| TpmFault::Signature)?;
        let expected = (purpose.as_bytes().as_slice(), &*name(&self.identity_key.0));
        (certified(&self.certification.0) == Some(expected))
            .then_some(level)
            .ok_or(TpmFault::Certification)
    }

    fn endorsement(&self) -> Result<Certificate, TpmFault> {
        let is_bounded = self.certificates.len() <= MAX_CERTIFICATES
            && self
                .certificates
                .iter()
                .all(|der| der.0.len() <= MAX_CERTIFICATE_BYTES);
        let leaf = self.certificates.first().filter(|_| is_bounded);
        leaf.and_then(|der| Certificate::from_der(&der.0).ok())
            .ok_or(TpmFault::Certificate)
    }

    fn maker_level(&self, roots: &[TpmRoot], time: Timestamp) -> Result<IdentityLevel, TpmFault> {
        // Makers' intermediates often state no usage, so the path cannot be asked for it.
        let usage = self
            .endorsement()?
            .tbs_certificate
            .get::<ExtendedKeyUsage>();
        if !usage
            .is_ok_and(|usage| usage.is_some_and(|(_, usage)| usage.0.contains(&ENDORSEMENT_USAGE)))
        {
            return Err(TpmFault::NotEndorsement);
        }
        let certificates: Vec<CertificateDer<'_>> = self
            .certificates
            .iter()
            .map(|der| der.0.as_slice().into())
            .collect();
        let (leaf, intermediates) = certificates.split_first().ok_or(TpmFault::Certificate)?;
        let endorsement = EndEntityCert::try_from(leaf).map_err(|_| TpmFault::Certificate)?;
        let leads_to_root = |emulated: bool| {
            let roots: Vec<CertificateDer<'_>> = roots
                .iter()
                .filter(|root| root.emulated == emulated)
                .map(|root| root.certificate.as_slice().into())
                .collect();
            let anchors: Vec<_> = roots
                .iter()
                .filter_map(|root| anchor_from_trusted_cert(root).ok())
                .collect();
            let time = UnixTime::since_unix_epoch(Duration::from_millis(time.as_millis()));
            let usage = KeyUsage::required_if_present(ENDORSEMENT_USAGE.as_bytes());
            endorsement
                .verify_for_usage(
                    webpki::ALL_VERIFICATION_ALGS,
                    &anchors,
                    intermediates,
                    time,
                    usage,
                    None,
                    None,
                )
                .is_ok()
        };
        // An emulator stays one, also if its authority was trusted as a maker's by mistake.
        let names_emulator = leaf
            .windows(EMULATOR_MODEL.len())
            .any(|bytes| bytes == EMULATOR_MODEL);
        match (leads_to_root(true), leads_to_root(false)) {
            (false, false) => Err(TpmFault::Untrusted),
            (false, true) if !names_emulator => Ok(IdentityLevel::Attested),
            _ => Ok(IdentityLevel::Emulated),
        }
    }
}

fn name(public_area: &[u8]) -> Vec<u8> {
    [SHA_256.as_slice(), Digest::of(public_area).as_bytes()].concat()
}

/// The point of a key that has these attributes and cannot decrypt.
fn signing_key(public_area: &[u8], required: u32) -> Option<[u8; 65]> {
    let mut reader = Reader(public_area.strip_prefix(&ECC_KEY)?);
    let attributes = u32::from_be_bytes(reader.array()?);
    let _policy = reader.sized()?;
    let parameters = reader.array()?;
    let x = reader.sized()?;
    let y = reader.sized()?;
    let is_sound = attributes & (required | DECRYPT) == required
        && parameters == SIGNING_PARAMETERS
        && x.len() == y.len()
        && reader.0.is_empty();
    [&[4], x, y].concat().try_into().ok().filter(|_| is_sound)
}

/// The data that a certification quotes, and the name of the key that it is about.
fn certified(attestation: &[u8]) -> Option<(&[u8], &[u8])> {
    let mut reader = Reader(attestation.strip_prefix(&CERTIFICATION)?);
    let _signer = reader.sized()?;
    let quoted = reader.sized()?;
    reader.array::<CLOCK_AND_FIRMWARE_BYTES>()?;
    let name = reader.sized()?;
    let _qualified_name = reader.sized()?;
    reader.0.is_empty().then_some((quoted, name))
}

impl<'a> Reader<'a> {
    fn array<const BYTES: usize>(&mut self) -> Option<[u8; BYTES]> {
        self.0.split_off(..BYTES)?.try_into().ok()
    }

    /// A TPM2B.
    fn sized(&mut self) -> Option<&'a [u8]> {
        let length = u16::from_be_bytes(self.array()?);
        self.0.split_off(..usize::from(length))
    }
}
