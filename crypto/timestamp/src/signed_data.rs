//! The CMS envelope of a token (RFC 5652, 5). The `cms` crate's own structures would reorder the
//! signed attributes and refuse a repeated certificate, so these use [`Set`].

use cms::{content_info::CmsVersion, signed_data::SignerIdentifier};
use der::{
    Choice, Decode, DecodeValue, Encode, Sequence,
    asn1::{AnyRef, ObjectIdentifier, OctetStringRef},
};
use x509_cert::spki::AlgorithmIdentifierRef;

use crate::{TimestampError, certificate::Certificate, error::malformed, set::Set};

const SIGNED_DATA: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.7.2");
pub(crate) const TST_INFO: ObjectIdentifier =
    ObjectIdentifier::new_unwrap("1.2.840.113549.1.9.16.1.4");

#[derive(Sequence)]
struct ContentInfo<'a> {
    content_type: ObjectIdentifier,
    #[asn1(context_specific = "0", tag_mode = "EXPLICIT")]
    content: AnyRef<'a>,
}

#[derive(Sequence)]
pub(crate) struct SignedData<'a> {
    version: CmsVersion,
    digest_algorithms: Set<AnyRef<'a>>,
    content: ContentInfo<'a>,
    #[asn1(context_specific = "0", tag_mode = "IMPLICIT", optional = "true")]
    certificates: Option<Set<AnyRef<'a>>>,
    #[asn1(context_specific = "1", tag_mode = "IMPLICIT", optional = "true")]
    revocations: Option<Set<AnyRef<'a>>>,
    signers: Set<SignerInfo<'a>>,
}

#[derive(Sequence)]
pub(crate) struct SignerInfo<'a> {
    version: CmsVersion,
    pub identifier: SignerIdentifier,
    pub digest_algorithm: AlgorithmIdentifierRef<'a>,
    #[asn1(context_specific = "0", tag_mode = "IMPLICIT", optional = "true")]
    signed_attributes: Option<Set<Attribute<'a>>>,
    pub signature_algorithm: AlgorithmIdentifierRef<'a>,
    pub signature: OctetStringRef<'a>,
    #[asn1(context_specific = "1", tag_mode = "IMPLICIT", optional = "true")]
    unsigned_attributes: Option<Set<AnyRef<'a>>>,
}

#[derive(Sequence)]
struct Attribute<'a> {
    oid: ObjectIdentifier,
    values: Set<AnyRef<'a>>,
}

#[derive(Clone, Copy)]
pub(crate) struct AttributeType {
    pub name: &'static str,
    pub oid: ObjectIdentifier,
}

impl<'a> SignedData<'a> {
    pub fn parse(token: &'a [u8]) -> Result<Self, TimestampError> {
        let outer = ContentInfo::from_der(token).map_err(malformed("token"))?;
        if outer.content_type != SIGNED_DATA {
            return Err(TimestampError::NotSignedData);
        }
        outer.content.decode_as().map_err(malformed("signed data"))
    }

    pub fn encoded_tst_info(&self) -> Result<&'a [u8], TimestampError> {
        if self.content.content_type != TST_INFO {
            return Err(TimestampError::NotTstInfo);
        }
        let content = self.content.content.decode_as::<OctetStringRef>();
        Ok(content.map_err(malformed("content"))?.as_bytes())
    }

    pub fn signer(&self) -> Result<&SignerInfo<'a>, TimestampError> {
        match self.signers.0.as_slice() {
            [signer] => Ok(signer),
            signers => Err(TimestampError::SignerCount {
                signers: signers.len(),
            }),
        }
    }

    /// Some authorities also enclose attribute certificates. Leaving out what cannot be read can
    /// only make a check fail.
    pub fn certificates(&self) -> Vec<Certificate> {
        self.certificates
            .iter()
            .flat_map(|set| &set.0)
            .filter_map(|member| member.to_der().and_then(Certificate::parse).ok())
            .collect()
    }
}

impl<'a> SignerInfo<'a> {
    /// The signed attributes in the order sent, under the SET tag that they were signed with.
    pub fn signed_bytes(&self) -> Result<Vec<u8>, TimestampError> {
        let encoded = self.signed_attributes.to_der();
        encoded.map_err(malformed("signed attributes"))
    }

    pub fn required<T: DecodeValue<'a> + Choice<'a>>(
        &self,
        kind: AttributeType,
    ) -> Result<T, TimestampError> {
        self.optional(kind)?
            .ok_or(TimestampError::MissingAttribute { name: kind.name })
    }

    pub fn optional<T: DecodeValue<'a> + Choice<'a>>(
        &self,
        AttributeType { name, oid }: AttributeType,
    ) -> Result<Option<T>, TimestampError> {
        let mut matching = self
            .signed_attributes
            .iter()
            .flat_map(|set| &set.0)
            .filter(|attribute| attribute.oid == oid)
            .map(|attribute| attribute.values.0.as_slice());
        match (matching.next(), matching.next()) {
            (None, _) => Ok(None),
            (Some([value]), None) => value.decode_as().map(Some).map_err(malformed(name)),
            _ => Err(TimestampError::AmbiguousAttribute { name }),
        }
    }
}
