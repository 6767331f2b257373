//! A machine key in a PKCS#11 token. The interface cannot attest, so the key is only declared to be hardware.

use std::{fmt, fs, path::PathBuf, str::FromStr};

use cryptoki::{
    context::{CInitializeArgs, CInitializeFlags, Pkcs11},
    mechanism::Mechanism,
    object::{Attribute, AttributeType, ObjectClass, ObjectHandle},
    session::{Session, UserType},
    types::AuthPin,
};
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use tenzro_primitives::{ChainIdentity, Digest, MachineKey, MachineSignature, Statement};
use tenzro_runtime::Claim;

use crate::{IdentityError, MachineSigner, secret_file::read_private};

/// The DER of the curve's object identifier.
const P256: [u8; 10] = [0x06, 0x08, 0x2a, 0x86, 0x48, 0xce, 0x3d, 0x03, 0x01, 0x07];
const FORM: &str = "write pkcs11:token=LABEL;object=KEY?module-path=LIBRARY&pin-source=FILE";

/// The part of an RFC 7512 URI that names one key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Uri {
    text: String,
    token: String,
    object: String,
    module: PathBuf,
    pub(crate) pin_file: PathBuf,
}

pub(crate) struct TokenKey {
    token: Token,
    public: MachineKey,
}

struct Token {
    uri: Uri,
    /// A login belongs to the process, not the session, so one use at a time.
    library: Mutex<Pkcs11>,
}

impl TokenKey {
    pub(crate) fn open(uri: &Uri) -> Result<Self, IdentityError> {
        fs::metadata(&uri.module).map_err(|cause| IdentityError::File {
            path: uri.module.clone(),
            cause,
        })?;
        let library = Pkcs11::new(&uri.module)?;
        library.initialize(CInitializeArgs::new(CInitializeFlags::OS_LOCKING_OK))?;
        let token = Token {
            uri: uri.clone(),
            library: Mutex::new(library),
        };
        let public = token.with_session(|session| {
            if token.find(session, ObjectClass::PRIVATE_KEY)?.is_none() {
                token.generate(session)?;
            }
            token.public_key(session)
        })?;
        Ok(Self { token, public })
    }
}

impl MachineSigner for TokenKey {
    fn key(&self) -> MachineKey {
        self.public.clone()
    }

    fn sign(&self, statement: &Statement) -> Result<MachineSignature, IdentityError> {
        let signature = self.token.with_session(|session| {
            let key = self
                .token
                .find(session, ObjectClass::PRIVATE_KEY)?
                .ok_or_else(|| fault("the key is gone"))?;
            Ok(session.sign(
                &Mechanism::Ecdsa,
                key,
                Digest::of(statement.as_bytes()).as_bytes(),
            )?)
        })?;
        signature
            .try_into()
            .map(MachineSignature)
            .map_err(|_| fault("the key is not a P-256 key"))
    }

    fn claim(&self, _: &ChainIdentity, _: bool) -> Result<Claim, IdentityError> {
        Ok(Claim::Declared)
    }
}

impl Token {
    /// Each use logs in anew, so that a token which was away works again.
    fn with_session<T>(
        &self,
        work: impl FnOnce(&Session) -> Result<T, IdentityError>,
    ) -> Result<T, IdentityError> {
        let library = self.library.lock();
        let mut slots = library.get_slots_with_token()?;
        slots.retain(|slot| {
            library
                .get_token_info(*slot)
                .is_ok_and(|info| info.label() == self.uri.token)
        });
        let [slot] = slots[..] else {
            return Err(fault(format!(
                "{} tokens have the label {:?}",
                slots.len(),
                self.uri.token
            )));
        };
        let pin = String::from_utf8(read_private(&self.uri.pin_file)?)
            .map_err(|_| fault("the PIN is not text"))?;
        let session = library.open_rw_session(slot)?;
        session.login(
            UserType::User,
            Some(&AuthPin::from(pin.trim_end_matches(['\r', '\n']))),
        )?;
        work(&session)
    }

    fn label(&self) -> Attribute {
        Attribute::Label(self.uri.object.clone().into_bytes())
    }

    fn find(
        &self,
        session: &Session,
        class: ObjectClass,
    ) -> Result<Option<ObjectHandle>, IdentityError> {
        match session.find_objects(&[Attribute::Class(class), self.label()])?[..] {
            [] => Ok(None),
            [only] => Ok(Some(only)),
            _ => Err(fault(format!(
                "several keys have the label {:?}",
                self.uri.object
            ))),
        }
    }

    fn generate(&self, session: &Session) -> Result<(), IdentityError> {
        let public = [
            self.label(),
            Attribute::Token(true),
            Attribute::Verify(true),
            Attribute::EcParams(P256.into()),
        ];
        let private = [
            self.label(),
            Attribute::Token(true),
            Attribute::Private(true),
            Attribute::Sign(true),
            Attribute::Sensitive(true),
            Attribute::Extractable(false),
        ];
        Ok(session
            .generate_key_pair(&Mechanism::EccKeyPairGen, &public, &private)
            .map(drop)?)
    }

    fn public_key(&self, session: &Session) -> Result<MachineKey, IdentityError> {
        let key = self
            .find(session, ObjectClass::PUBLIC_KEY)?
            .ok_or_else(|| fault("the key has no public half with the same label"))?;
        // The point comes bare or inside a DER string, and is the end of either.
        let point = match &session
            .get_attributes(key, &[AttributeType::EcParams, AttributeType::EcPoint])?[..]
        {
            [Attribute::EcParams(curve), Attribute::EcPoint(point)] if *curve == P256 => {
                point.last_chunk().copied()
            }
            _ => None,
        };
        point
            .map(MachineKey::P256)
            .ok_or_else(|| fault("the key is not a P-256 key"))
    }
}

impl FromStr for Uri {
    type Err = IdentityError;

    fn from_str(text: &str) -> Result<Self, IdentityError> {
        let members: Vec<(&str, &str)> = text
            .split([';', '?', '&'])
            .filter_map(|member| member.split_once('='))
            .collect();
        if members.iter().any(|(name, _)| *name == "pin-value") {
            return Err(fault(
                "a PIN in a URI ends up in logs; put it in a file with mode 0600, and name that as pin-source",
            ));
        }
        let get = |wanted: &str| {
            let value = members
                .iter()
                .find(|(name, _)| *name == wanted)
                .and_then(|(_, value)| percent_decode_str(value).decode_utf8().ok());
            value
                .map(String::from)
                .ok_or_else(|| fault(format!("the URI has no {wanted}; {FORM}")))
        };
        Ok(Self {
            text: text.into(),
            token: get("token")?,
            object: get("object")?,
            module: get("module-path")?.into(),
            pin_file: get("pin-source")?.trim_start_matches("file:").into(),
        })
    }
}

impl fmt::Display for Uri {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}

impl From<cryptoki::error::Error> for IdentityError {
    fn from(error: cryptoki::error::Error) -> Self {
        fault(error)
    }
}

fn fault(cause: impl ToString) -> IdentityError {
    IdentityError::Token(cause.to_string())
}
