//! The files that auditors bring.

use tenzro_timestamp::{Roots, TimestampError::*, Token};

use crate::authority::*;

#[test]
fn a_root_is_read_in_every_usual_form() {
    let authority = Authority::new(P256);
    let token = Token::parse(&authority.reply("")).unwrap();
    let pem = authority.pem(&["root"]);
    for file in [
        authority.der("root"),
        authority.openssl("x509 -in root.pem -text"),
        authority.pem(&["signer", "root", "root"]).into(),
        pem.replace('\n', "\r\n").into(),
        pem.trim_end().into(),
        format!("\u{feff}{pem}").into(),
    ] {
        token.verify(DIGEST, &Roots::parse(&file).unwrap()).unwrap();
    }
}

#[test]
fn a_file_without_certificates_is_refused() {
    for file in ["", "<html>Not found</html>"] {
        assert_eq!(Roots::parse(file.as_bytes()).unwrap_err(), NoCertificates);
    }
}

#[test]
fn a_file_without_a_self_signed_certificate_is_refused() {
    let pem = Authority::with_intermediate(P256).pem(&["signer", "middle"]);
    assert_eq!(Roots::parse(pem.as_bytes()).unwrap_err(), NoRoot);
}

#[test]
fn a_damaged_certificate_is_named_by_its_position() {
    let pem = Authority::new(P256).pem(&["root"]);
    for damaged in [&pem[..200], &pem.replacen("MII", "AII", 1)] {
        let outcome = Roots::parse(format!("{pem}{damaged}").as_bytes());
        assert!(matches!(outcome, Err(MalformedRoot { position: 2, .. })));
    }
}
