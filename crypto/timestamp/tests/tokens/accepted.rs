//! What honest authorities send.

use std::time::{Duration, SystemTime};

use der::{Decode, Tag, TagNumber};
use tenzro_primitives::Timestamp;
use tenzro_timestamp::Token;
use x509_cert::{Certificate, ext::pkix::SubjectKeyIdentifier};

use crate::{authority::*, draft::*};

fn assert_accepted(authority: &Authority, reply: &[u8]) {
    let token = Token::answering(reply, DIGEST, NONCE).unwrap();
    let stamp = authority.verify(token.as_der()).unwrap();
    assert_eq!(stamp.authority, "CN=signer");
    assert!(stamp.time.distance(SystemTime::now().into()) < Duration::from_secs(600));
}

#[test]
fn every_supported_key_hash_and_binding_verifies() {
    for key in [RSA, P256, P384] {
        let authority = Authority::new(key);
        for hash in ["sha256", "sha384", "sha512"] {
            for binding in ["sha1", "sha256", "sha512"] {
                let settings = format!("signer_digest = {hash}\ness_cert_id_alg = {binding}");
                assert_accepted(&authority, &authority.reply(&settings));
            }
        }
    }
}

#[test]
fn an_enclosed_intermediate_leads_to_the_root() {
    for key in [RSA, P256] {
        let authority = Authority::with_intermediate(key);
        let reply = authority.reply("certs = middle.pem\ness_cert_id_chain = yes");
        assert_accepted(&authority, &reply);
    }
}

#[test]
fn optional_fields_fractions_and_long_policies_are_read() {
    let authority = Authority::new(P256);
    let reply = authority.reply(
        "clock_precision_digits = 6\naccuracy = secs:1, millisecs:500\nordering = yes\n\
         tsa_name = yes\ndefault_policy = 2.25.329800735698586629295641978511506172918",
    );
    assert_accepted(&authority, &reply);
}

#[test]
fn a_fraction_is_rounded_down_to_the_millisecond() {
    let authority = Authority::new(P256);
    let tomorrow = Timestamp::from(SystemTime::now()).plus(Duration::from_secs(86_400));
    let date = &tomorrow.to_string()[..10];
    for (fraction, shown) in [
        ("", "000"),
        (".5", "500"),
        (".05", "050"),
        (".999999999999", "999"),
    ] {
        let text = format!("{}123456{fraction}Z", date.replace('-', ""));
        let token = Draft::new(&authority, "").with_time_text(&text);
        let time = authority.verify(&token).unwrap().time;
        assert_eq!(time.to_string(), format!("{date}T12:34:56.{shown}Z"));
    }
}

#[test]
fn an_rsa_signature_may_be_named_with_its_hash() {
    let authority = Authority::new(RSA);
    for (hash, arc) in [("sha256", 11), ("sha384", 12), ("sha512", 13)] {
        let mut draft = Draft::new(&authority, &format!("signer_digest = {hash}"));
        *draft.signature_algorithm() = Node::oid(&format!("1.2.840.113549.1.1.{arc}"));
        assert_accepted(&authority, &draft.token.der());
    }
}

#[test]
fn unsorted_and_repeated_sets_are_accepted_as_openssl_accepts_them() {
    let authority = Authority::with_intermediate(P256);
    let mut draft = Draft::new(&authority, "");
    *draft.certificates() = ["middle", "signer", "root", "signer", "middle"]
        .map(|name| Node::parse(&authority.der(name)))
        .into();
    draft.attributes().reverse();
    let token = draft.signed();
    authority.write("token", &token);
    authority.openssl(&format!(
        "ts -verify -token_in -in token -digest {DIGEST} -CAfile root.pem"
    ));
    assert_accepted(&authority, &token);
}

#[test]
fn an_enclosed_attribute_certificate_is_passed_over() {
    let authority = Authority::new(P256);
    let mut draft = Draft::new(&authority, "");
    let tag = TagNumber::N1.context_specific(true);
    draft
        .certificates()
        .insert(0, Node::branch(tag, vec![Node::leaf(Tag::Null, &[])]));
    assert_accepted(&authority, &draft.token.der());
}

#[test]
fn a_signer_may_be_named_by_its_key_identifier() {
    let authority = Authority::new(P256);
    authority.certify(
        "signer",
        "root",
        30,
        &format!("{STAMPING}\nsubjectKeyIdentifier=hash"),
    );
    let fields = Certificate::from_der(&authority.der("signer"))
        .unwrap()
        .tbs_certificate;
    let (_, identifier) = fields.get::<SubjectKeyIdentifier>().unwrap().unwrap();
    let mut draft = Draft::new(&authority, "");
    let tag = TagNumber::N0.context_specific(false);
    *draft.signer().at(&[1]) = Node::leaf(tag, identifier.0.as_bytes());
    assert_accepted(&authority, &draft.token.der());
}
