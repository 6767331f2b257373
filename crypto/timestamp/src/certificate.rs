//! What one certificate says about itself.

use cms::signed_data::SignerIdentifier;
use der::{Decode, Encode, asn1::ObjectIdentifier};
use rustls_pki_types::{CertificateDer, SubjectPublicKeyInfoDer, UnixTime};
use tenzro_primitives::printable;
use x509_cert::{
    TbsCertificate, Version,
    ext::pkix::{BasicConstraints, ExtendedKeyUsage, KeyUsage, SubjectKeyIdentifier},
    time::Time,
};

use crate::{TimestampError, error::malformed};

pub(crate) static TIME_STAMPING: ObjectIdentifier =
    ObjectIdentifier::new_unwrap("1.3.6.1.5.5.7.3.8");

#[derive(Clone, Debug)]
pub(crate) struct Certificate {
    // Hashes and signatures cover these bytes, which encoding `fields` might not give back.
    der: CertificateDer<'static>,
    fields: TbsCertificate,
}

impl Certificate {
    pub fn parse(der: Vec<u8>) -> der::Result<Self> {
        Ok(Self {
            fields: x509_cert::Certificate::from_der(&der)?.tbs_certificate,
            der: der.into(),
        })
    }

    pub fn der(&self) -> &CertificateDer<'static> {
        &self.der
    }

    pub fn subject(&self) -> String {
        printable(&self.fields.subject.to_string())
    }

    pub fn public_key(&self) -> Result<SubjectPublicKeyInfoDer<'static>, TimestampError> {
        let key = self.fields.subject_public_key_info.to_der();
        Ok(key.map_err(malformed("signer's key"))?.into())
    }

    pub fn is_self_issued(&self) -> bool {
        self.fields.subject == self.fields.issuer
    }

    pub fn is_named_by(&self, identifier: &SignerIdentifier) -> bool {
        match identifier {
            SignerIdentifier::IssuerAndSerialNumber(name) => {
                name.issuer == self.fields.issuer && name.serial_number == self.fields.serial_number
            }
            SignerIdentifier::SubjectKeyIdentifier(name) => {
                matches!(self.fields.get::<SubjectKeyIdentifier>(), Ok(Some((_, own))) if own == *name)
            }
        }
    }

    /// RFC 3161, 2.3.
    pub fn check_may_stamp(&self) -> Result<(), TimestampError> {
        match self.fields.get::<ExtendedKeyUsage>() {
            Ok(Some((is_critical, usage))) if is_critical && usage.0 == [TIME_STAMPING] => {}
            _ => return Err(TimestampError::NotForTimestamping),
        }
        if !self.key_allows(|usage| usage.digital_signature() || usage.non_repudiation()) {
            return Err(TimestampError::NotForSigning);
        }
        Ok(())
    }

    pub fn may_issue(&self, intermediates_below: usize) -> bool {
        let is_allowed = match self.fields.get::<BasicConstraints>() {
            Ok(Some((_, constraints))) => {
                let limit = constraints.path_len_constraint;
                constraints.ca && limit.is_none_or(|limit| intermediates_below <= limit.into())
            }
            // Version 1 has no extensions in which to say so, and old roots use it.
            Ok(None) => self.fields.version == Version::V1,
            Err(_) => false,
        };
        is_allowed && self.key_allows(KeyUsage::key_cert_sign)
    }

    pub fn check_valid_at(&self, time: UnixTime) -> Result<(), webpki::Error> {
        let unix = |time: Time| UnixTime::since_unix_epoch(time.to_unix_duration());
        let not_before = unix(self.fields.validity.not_before);
        let not_after = unix(self.fields.validity.not_after);
        if time < not_before {
            return Err(webpki::Error::CertNotValidYet { time, not_before });
        }
        if time > not_after {
            return Err(webpki::Error::CertExpired { time, not_after });
        }
        Ok(())
    }

    fn key_allows(&self, allows: impl Fn(&KeyUsage) -> bool) -> bool {
        let extension = self.fields.get::<KeyUsage>();
        extension.is_ok_and(|extension| extension.is_none_or(|(_, usage)| allows(&usage)))
    }
}
