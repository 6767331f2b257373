//! A machine key in a TPM 2.0.
//!
//! It is a primary key, which the TPM derives again for each use from its own seed and from a value
//! in the data directory. So the node keeps no handle in the TPM, and two nodes on one machine differ.
//! The owner and endorsement hierarchies must have no password, as on most Linux machines.

use std::path::Path;

use parking_lot::Mutex;
use tenzro_primitives::{ChainIdentity, Digest, MachineKey, MachineSignature, Statement};
use tenzro_runtime::{Claim, TpmEvidence};
use tss_esapi::{
    Context, TctiNameConf,
    abstraction::{AsymmetricAlgorithmSelection, ek},
    attributes::ObjectAttributesBuilder,
    constants::{
        SessionType,
        tss::{TPM2_RH_NULL, TPM2_ST_HASHCHECK},
    },
    handles::{AuthHandle, KeyHandle},
    interface_types::{
        algorithm::{HashingAlgorithm, PublicAlgorithm},
        ecc::EccCurve,
        key_bits::RsaKeyBits,
        resource_handles::Hierarchy,
        session_handles::AuthSession,
    },
    structures::{
        CreatePrimaryKeyResult, EccParameter, EccPoint, EccScheme, HashScheme,
        KeyDerivationFunctionScheme, Public, PublicBuilder, PublicEccParametersBuilder, Signature,
        SignatureScheme, SymmetricDefinition,
    },
    traits::Marshall,
    tss2_esys::TPMT_TK_HASHCHECK,
};

use crate::{Challenge, IdentityError, MachineSigner, SecretFile, SecretKind};

const ENDORSEMENT: AsymmetricAlgorithmSelection =
    AsymmetricAlgorithmSelection::Rsa(RsaKeyBits::Rsa2048);
const PASSWORD: Option<AuthSession> = Some(AuthSession::Password);

pub(crate) struct TpmKey {
    tpm: Tpm,
    public: MachineKey,
    intermediates: Vec<Vec<u8>>,
}

struct Tpm {
    /// A TPM has room for only three keys, so one use at a time.
    tcti: Mutex<TctiNameConf>,
    unique: EccParameter,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Identity,
    Attestation,
}

impl TpmKey {
    pub(crate) fn open(
        tcti: &str,
        unique_path: &Path,
        intermediates: Vec<Vec<u8>>,
    ) -> Result<Self, IdentityError> {
        let tcti = tcti.parse().map_err(|_| {
            fault("write a TCTI such as device:/dev/tpmrm0 or swtpm:host=127.0.0.1,port=2321")
        })?;
        let unique = SecretFile::new(unique_path, SecretKind::TpmUnique).read_or_draw()?;
        let tpm = Tpm {
            tcti: Mutex::new(tcti),
            unique: unique.as_slice().try_into()?,
        };
        let Public::Ecc { unique: point, .. } = tpm
            .with_context(|context| tpm.derive(context, Role::Identity))?
            .out_public
        else {
            return Err(fault("it made another kind of key"));
        };
        let mut public = [4; 65];
        public[1..].copy_from_slice(&pair(point.x(), point.y())?);
        Ok(Self {
            tpm,
            public: MachineKey::P256(public),
            intermediates,
        })
    }

    fn attest(
        &self,
        context: &mut Context,
        chain: &ChainIdentity,
    ) -> Result<TpmEvidence, IdentityError> {
        let certificate = ek::retrieve_ek_pubcert(context, ENDORSEMENT);
        let certificate = certificate.map_err(|error| {
            fault(format!(
                "it has no certificate for an RSA-2048 endorsement key: {error}"
            ))
        })?;
        let identity = self.tpm.derive(context, Role::Identity)?;
        let attester = self.tpm.derive(context, Role::Attestation)?;
        let purpose = chain
            .statement(&self.public)
            .as_bytes()
            .as_slice()
            .try_into()?;
        let (certification, signature) =
            context.execute_with_sessions((PASSWORD, PASSWORD, None), |context| {
                context.certify(
                    identity.key_handle.into(),
                    attester.key_handle,
                    purpose,
                    SignatureScheme::Null,
                )
            })?;
        Ok(TpmEvidence::new(
            [vec![certificate], self.intermediates.clone()].concat(),
            attester.out_public.marshall()?,
            identity.out_public.marshall()?,
            certification.marshall()?,
            machine_signature(&signature)?,
        ))
    }
}

impl MachineSigner for TpmKey {
    fn key(&self) -> MachineKey {
        self.public.clone()
    }

    fn sign(&self, statement: &Statement) -> Result<MachineSignature, IdentityError> {
        let digest = Digest::of(statement.as_bytes())
            .as_bytes()
            .as_slice()
            .try_into()?;
        let no_ticket = TPMT_TK_HASHCHECK {
            tag: TPM2_ST_HASHCHECK,
            hierarchy: TPM2_RH_NULL,
            digest: Default::default(),
        }
        .try_into()?;
        let signature = self.tpm.with_context(|context| {
            let key = self.tpm.derive(context, Role::Identity)?.key_handle;
            machine_signature(&context.execute_with_session(PASSWORD, |context| {
                context.sign(key, digest, SignatureScheme::Null, no_ticket)
            })?)
        })?;
        let is_same_key = self.public.has_signed(statement, &signature);
        is_same_key
            .then_some(signature)
            .ok_or_else(|| fault("it no longer derives the node's key; it was cleared or replaced"))
    }

    fn claim(&self, chain: &ChainIdentity, attest: bool) -> Result<Claim, IdentityError> {
        if !attest {
            return Ok(Claim::Declared);
        }
        Ok(Claim::Tpm(Box::new(
            self.tpm
                .with_context(|context| self.attest(context, chain))?,
        )))
    }

    fn answer(&self, challenge: &Challenge) -> Result<Digest, IdentityError> {
        let credential = challenge.credential.clone().try_into()?;
        let seed = challenge.seed.clone().try_into()?;
        let secret = self.tpm.with_context(|context| {
            let attester = self.tpm.derive(context, Role::Attestation)?.key_handle;
            let endorsement: KeyHandle = ek::create_ek_object_2(context, ENDORSEMENT, None)?;
            let policy = endorsement_policy(context)?;
            Ok(
                context.execute_with_sessions((PASSWORD, Some(policy), None), |context| {
                    context.activate_credential(attester, endorsement, credential, seed)
                })?,
            )
        })?;
        // A digest of it, so that this cannot be used to open other things that are sealed to the TPM.
        Ok(Digest::of(secret.value()))
    }
}

impl Tpm {
    /// Closing the context frees what it loaded.
    fn with_context<T>(
        &self,
        work: impl FnOnce(&mut Context) -> Result<T, IdentityError>,
    ) -> Result<T, IdentityError> {
        let tcti = self.tcti.lock();
        work(&mut Context::new(tcti.clone()).map_err(|_| {
            fault("it cannot be reached; check the TCTI, and this user's right to the device")
        })?)
    }

    fn derive(
        &self,
        context: &mut Context,
        role: Role,
    ) -> Result<CreatePrimaryKeyResult, IdentityError> {
        let is_restricted = role == Role::Attestation;
        let attributes = ObjectAttributesBuilder::new()
            .with_fixed_tpm(true)
            .with_fixed_parent(true)
            .with_sensitive_data_origin(true)
            .with_user_with_auth(true)
            .with_no_da(true)
            .with_sign_encrypt(true)
            .with_restricted(is_restricted);
        let parameters = PublicEccParametersBuilder::new()
            .with_ecc_scheme(EccScheme::EcDsa(HashScheme::new(HashingAlgorithm::Sha256)))
            .with_curve(EccCurve::NistP256)
            .with_key_derivation_function_scheme(KeyDerivationFunctionScheme::Null)
            .with_is_signing_key(true)
            .with_restricted(is_restricted);
        let template = PublicBuilder::new()
            .with_public_algorithm(PublicAlgorithm::Ecc)
            .with_name_hashing_algorithm(HashingAlgorithm::Sha256)
            .with_object_attributes(attributes.build()?)
            .with_ecc_parameters(parameters.build()?)
            .with_ecc_unique_identifier(EccPoint::new(self.unique.clone(), EccParameter::default()))
            .build()?;
        Ok(context.execute_with_session(PASSWORD, |context| {
            context.create_primary(Hierarchy::Owner, template, None, None, None, None)
        })?)
    }
}

/// A session that meets the standard endorsement key's policy.
fn endorsement_policy(context: &mut Context) -> Result<AuthSession, IdentityError> {
    let session = context.start_auth_session(
        None,
        None,
        None,
        SessionType::Policy,
        SymmetricDefinition::Null,
        HashingAlgorithm::Sha256,
    )?;
    let session = session.ok_or_else(|| fault("it started no session"))?;
    let policy = session.try_into()?;
    context.execute_with_session(PASSWORD, |context| {
        context.policy_secret(
            policy,
            AuthHandle::Endorsement,
            Default::default(),
            Default::default(),
            Default::default(),
            None,
        )
    })?;
    Ok(session)
}

fn machine_signature(signature: &Signature) -> Result<MachineSignature, IdentityError> {
    let Signature::EcDsa(signature) = signature else {
        return Err(fault("it made another kind of signature"));
    };
    pair(signature.signature_r(), signature.signature_s()).map(MachineSignature)
}

/// Two numbers of 32 bytes each. A TPM may leave out leading zeros.
fn pair(first: &EccParameter, second: &EccParameter) -> Result<[u8; 64], IdentityError> {
    let mut bytes = [0; 64];
    for (half, number) in bytes.chunks_mut(32).zip([first.value(), second.value()]) {
        let start = half
            .len()
            .checked_sub(number.len())
            .ok_or_else(|| fault("it gave a number of over 256 bits"))?;
        half[start..].copy_from_slice(number);
    }
    Ok(bytes)
}

impl From<tss_esapi::Error> for IdentityError {
    fn from(error: tss_esapi::Error) -> Self {
        fault(error)
    }
}

fn fault(cause: impl ToString) -> IdentityError {
    IdentityError::Tpm(cause.to_string())
}
