//! The check that a token's contents were signed by the certificate that it names.

use der::asn1::{ObjectIdentifier, OctetStringRef};

use crate::{
    TimestampError,
    algorithm::{Hash, check_signature},
    certificate::Certificate,
    ess::Binding,
    signed_data::{AttributeType, SignedData, SignerInfo, TST_INFO},
};

const CONTENT_TYPE: AttributeType = AttributeType {
    name: "content-type",
    oid: ObjectIdentifier::new_unwrap("1.2.840.113549.1.9.3"),
};
const MESSAGE_DIGEST: AttributeType = AttributeType {
    name: "message-digest",
    oid: ObjectIdentifier::new_unwrap("1.2.840.113549.1.9.4"),
};

/// The one among `certificates` that signed the token. Whether to trust it is not decided here.
pub(crate) fn authenticate<'a>(
    data: &SignedData<'_>,
    certificates: &'a [Certificate],
) -> Result<&'a Certificate, TimestampError> {
    let signer = data.signer()?;
    let hash = Hash::named(signer.digest_algorithm.oid)?;
    if signer.required::<ObjectIdentifier>(CONTENT_TYPE)? != TST_INFO {
        return Err(TimestampError::WrongContentType);
    }
    let signed_digest = signer.required::<OctetStringRef>(MESSAGE_DIGEST)?;
    if !hash.matches(data.encoded_tst_info()?, signed_digest) {
        return Err(TimestampError::ContentChanged);
    }
    let certificate = find_certificate(signer, certificates)?;
    check_signature(signer, hash, certificate)?;
    Ok(certificate)
}

fn find_certificate<'a>(
    signer: &SignerInfo<'_>,
    certificates: &'a [Certificate],
) -> Result<&'a Certificate, TimestampError> {
    let binding = Binding::of(signer)?;
    let mut named = certificates
        .iter()
        .filter(|certificate| certificate.is_named_by(&signer.identifier))
        .peekable();
    named.peek().ok_or(TimestampError::NoSignerCertificate)?;
    named
        .find(|certificate| binding.holds_for(certificate))
        .ok_or(TimestampError::WrongSignerCertificate)
}
