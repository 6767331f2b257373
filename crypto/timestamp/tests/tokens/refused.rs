//! Tokens with one thing wrong, which both `answering` and `verify` must name.

use der::{Tag, TagNumber};
use tenzro_primitives::Digest;
use tenzro_timestamp::{
    TimestampError::{self, *},
    Token, request,
};

use crate::{authority::*, draft::*};

const DATA: &str = "1.2.840.113549.1.7.1";

#[track_caller]
fn assert_refused(authority: &Authority, token: &[u8], error: TimestampError) {
    assert_eq!(Token::answering(token, DIGEST, NONCE).unwrap_err(), error);
    assert_eq!(authority.verify(token), Err(error));
}

#[track_caller]
fn assert_change_refused(error: TimestampError, change: impl FnOnce(Draft) -> Vec<u8>) {
    let authority = Authority::new(P256);
    assert_refused(&authority, &change(Draft::new(&authority, "")), error);
}

#[test]
fn an_envelope_of_another_type_is_refused() {
    assert_change_refused(NotSignedData, |mut draft| {
        *draft.token.at(&[0]) = Node::oid(DATA);
        draft.token.der()
    });
}

#[test]
fn content_of_another_type_is_refused() {
    assert_change_refused(NotTstInfo, |mut draft| {
        *draft.content().at(&[0]) = Node::oid(DATA);
        draft.token.der()
    });
}

#[test]
fn an_unknown_version_is_refused() {
    assert_change_refused(UnknownVersion { version: 2 }, |draft| {
        draft.with_info(|info| info.at(&[0]).bytes = vec![2])
    });
}

#[test]
fn an_extension_is_refused_only_if_it_is_critical() {
    let authority = Authority::new(P256);
    let extended = |fields| {
        let extensions = vec![Node::branch(Tag::Sequence, fields)];
        let field = Node::branch(TagNumber::N1.context_specific(true), extensions);
        Draft::new(&authority, "").with_info(|info| info.children.push(field))
    };
    let mut fields = vec![Node::oid("1.2.3.4"), Node::leaf(Tag::OctetString, &[])];
    authority.verify(&extended(fields.clone())).unwrap();
    fields.insert(1, Node::leaf(Tag::Boolean, &[0xff]));
    assert_refused(
        &authority,
        &extended(fields),
        CriticalExtension {
            oid: "1.2.3.4".into(),
        },
    );
}

#[test]
fn a_time_that_needs_a_guess_is_refused() {
    let authority = Authority::new(P256);
    for text in [
        "20260901120000",
        "20260901120000+0100",
        "202609011200Z",
        "20260901120000.Z",
        "20260901120000.123xZ",
        "20260231120000Z",
        "19691231235959Z",
    ] {
        assert_refused(
            &authority,
            &Draft::new(&authority, "").with_time_text(text),
            BadTime,
        );
    }
}

#[test]
fn there_must_be_exactly_one_signer() {
    for signers in [0, 2] {
        assert_change_refused(SignerCount { signers }, |mut draft| {
            *draft.signers() = vec![draft.signer().clone(); signers];
            draft.token.der()
        });
    }
}

#[test]
fn each_required_attribute_must_be_signed() {
    for (oid, name) in [
        (CONTENT_TYPE, "content-type"),
        (MESSAGE_DIGEST, "message-digest"),
        (ESS_V2, "signing-certificate"),
    ] {
        assert_change_refused(MissingAttribute { name }, |mut draft| {
            let removed = draft.attribute(oid).clone();
            draft.attributes().retain(|kept| *kept != removed);
            let unsigned = Node::branch(TagNumber::N1.context_specific(true), vec![removed]);
            draft.signer().children.push(unsigned);
            draft.signed()
        });
    }
}

#[test]
fn a_repeated_attribute_or_value_is_refused() {
    let name = "message-digest";
    assert_change_refused(AmbiguousAttribute { name }, |mut draft| {
        let repeated = draft.attribute(MESSAGE_DIGEST).clone();
        draft.attributes().push(repeated);
        draft.signed()
    });
    assert_change_refused(AmbiguousAttribute { name }, |mut draft| {
        draft
            .attribute(MESSAGE_DIGEST)
            .at(&[1])
            .children
            .extend_from_within(..);
        draft.signed()
    });
}

#[test]
fn a_signature_made_for_other_content_is_refused() {
    assert_change_refused(WrongContentType, |mut draft| {
        *draft.attribute(CONTENT_TYPE).at(&[1, 0]) = Node::oid(DATA);
        draft.signed()
    });
}

#[test]
fn content_changed_after_signing_is_refused() {
    assert_change_refused(ContentChanged, |mut draft| {
        draft.change_info(|info| info.at(&[3]).bytes = vec![99]);
        draft.token.der()
    });
}

#[test]
fn a_token_without_the_named_certificate_is_refused() {
    assert_change_refused(NoSignerCertificate, |mut draft| {
        draft.certificates().clear();
        draft.token.der()
    });
    assert_change_refused(NoSignerCertificate, |mut draft| {
        draft.signer().at(&[1, 1]).bytes = vec![99];
        draft.token.der()
    });
}

#[test]
fn another_certificate_for_the_same_key_is_refused() {
    for binding in ["sha1", "sha256"] {
        let authority = Authority::new(P256);
        let mut draft = Draft::new(&authority, &format!("ess_cert_id_alg = {binding}"));
        authority.certify("signer", "root", 20, STAMPING);
        *draft.certificates() = vec![Node::parse(&authority.der("signer"))];
        assert_refused(&authority, &draft.token.der(), WrongSignerCertificate);
    }
}

#[test]
fn two_bindings_must_both_hold() {
    let authority = Authority::new(P256);
    let mut first = Draft::new(&authority, "ess_cert_id_alg = sha1")
        .attribute(ESS_V1)
        .clone();
    let with = |attribute: &Node| {
        let mut draft = Draft::new(&authority, "");
        draft.attributes().push(attribute.clone());
        draft.signed()
    };
    authority.verify(&with(&first)).unwrap();
    first.at(&[1, 0, 0, 0, 0]).bytes[0] ^= 1;
    assert_refused(&authority, &with(&first), WrongSignerCertificate);
}

#[test]
fn a_binding_to_no_certificate_is_refused() {
    assert_change_refused(WrongSignerCertificate, |mut draft| {
        draft.attribute(ESS_V2).at(&[1, 0, 0]).children.clear();
        draft.signed()
    });
}

#[test]
fn a_signature_by_another_key_is_refused() {
    for key in [RSA, P256] {
        let authority = Authority::new(key);
        let draft = Draft::new(&authority, "");
        authority.key("signer", key);
        assert_refused(&authority, &draft.signed(), BadSignature);
    }
}

#[test]
fn attributes_reordered_after_signing_are_refused() {
    assert_change_refused(BadSignature, |mut draft| {
        draft.attributes().reverse();
        draft.token.der()
    });
}

#[test]
fn a_weak_hash_is_refused() {
    for key in [RSA, P256] {
        let authority = Authority::new(key);
        assert_refused(
            &authority,
            &authority.reply("signer_digest = sha1"),
            Sha1Signature,
        );
        let oid = "2.16.840.1.101.3.4.2.4".into();
        let reply = authority.reply("signer_digest = sha224");
        assert_refused(&authority, &reply, UnsupportedHash { oid });
    }
}

#[test]
fn a_short_rsa_key_or_another_curve_is_refused() {
    for (key, error) in [
        ("RSA -pkeyopt rsa_keygen_bits:1024", BadSignature),
        ("EC -pkeyopt ec_paramgen_curve:secp256k1", UnsupportedKey),
    ] {
        let authority = Authority::new(key);
        assert_refused(&authority, &authority.reply(""), error);
    }
}

#[test]
fn a_signature_algorithm_must_agree_with_the_hash() {
    let ecdsa_with_sha_384 = "1.2.840.10045.4.3.3";
    let oid = ecdsa_with_sha_384.into();
    assert_change_refused(UnsupportedSignature { oid }, |mut draft| {
        *draft.signature_algorithm() = Node::oid(ecdsa_with_sha_384);
        draft.token.der()
    });
}

#[test]
fn the_same_bytes_under_another_hash_are_not_the_digest() {
    let authority = Authority::new(P256);
    let query = authority.openssl(&format!("ts -query -cert -sha3-256 -digest {DIGEST}"));
    assert_refused(
        &authority,
        &authority.reply_to(&query, ""),
        ImprintNotSha256,
    );
}

#[test]
fn a_token_for_another_digest_is_refused() {
    let authority = Authority::new(P256);
    let stamped = Digest::of(b"other");
    let expected = DIGEST;
    let reply = authority.reply_to(&request(stamped, NONCE).unwrap(), "");
    assert_refused(&authority, &reply, WrongDigest { stamped, expected });
}

#[test]
fn no_flipped_bit_panics_or_changes_what_is_proved() {
    for key in [RSA, P256] {
        let authority = Authority::with_intermediate(key);
        let reply = authority.reply("certs = middle.pem\nclock_precision_digits = 3");
        let roots = authority.roots(&["root"]);
        let stamp = authority.verify(&reply).unwrap();
        let imprint = reply
            .windows(32)
            .position(|bytes| bytes == DIGEST.as_bytes())
            .unwrap();
        for bit in 0..reply.len() * 8 {
            let mut flipped = reply.clone();
            flipped[bit / 8] ^= 1 << (bit % 8);
            // Asking for the digest that the token now shows leaves only the signature to object.
            let shown = Digest::from_bytes(flipped[imprint..][..32].try_into().unwrap());
            if let Ok(proved) = Token::parse(&flipped).and_then(|token| token.verify(shown, &roots))
            {
                assert_eq!((shown, &proved), (DIGEST, &stamp), "bit {bit}");
            }
        }
    }
}
