//! The request, and what comes back.

use tenzro_timestamp::{MAX_TOKEN_BYTES, TimestampError::*, Token, request};

use crate::{authority::*, draft::Node};

#[test]
fn a_request_has_fixed_bytes() {
    let query = request(DIGEST, NONCE).unwrap();
    let hex: String = query.iter().map(|byte| format!("{byte:02x}")).collect();
    let imprint = format!("3031300d060960864801650304020105000420{DIGEST}");
    assert_eq!(
        hex,
        format!("304c020101{imprint}021100{}0101ff", "a5".repeat(16))
    );
}

#[test]
fn openssl_answers_any_nonce_and_accepts_the_token_that_is_kept() {
    let authority = Authority::new(P256);
    for nonce in [[0; 16], [0x7f; 16], [0xff; 16], 0x80_u128.to_be_bytes()] {
        let reply = authority.reply_to(&request(DIGEST, nonce).unwrap(), "");
        let token = Token::answering(&reply, DIGEST, nonce).unwrap();
        authority.write("token", token.as_der());
        authority.openssl("ts -verify -token_in -in token -queryfile query -CAfile root.pem");
    }
}

#[test]
fn a_reply_must_repeat_the_nonce() {
    let authority = Authority::new(P256);
    for query in [
        request(DIGEST, [1; 16]).unwrap(),
        authority.openssl(&format!(
            "ts -query -cert -no_nonce -sha256 -digest {DIGEST}"
        )),
    ] {
        let reply = authority.reply_to(&query, "");
        assert_eq!(Token::answering(&reply, DIGEST, NONCE), Err(WrongNonce));
        authority.verify(&reply).unwrap();
    }
}

#[test]
fn a_rejection_gives_the_reason_of_the_authority() {
    let reply = Authority::new(P256).reply("digests = sha512");
    let reason =
        "rejected; unsupported algorithm; Message digest algorithm is not supported.".into();
    assert_eq!(Token::parse(&reply), Err(NotGranted { reason }));
}

#[test]
fn a_token_beside_any_other_status_is_refused() {
    let mut reply = Node::parse(&Authority::new(P256).reply(""));
    for status in 2..=6 {
        reply.at(&[0, 0]).bytes = vec![status];
        assert!(matches!(Token::parse(&reply.der()), Err(NotGranted { .. })));
    }
}

#[test]
fn a_grant_with_modifications_is_a_grant() {
    let granted = Authority::new(P256).reply("");
    let mut reply = Node::parse(&granted);
    reply.at(&[0, 0]).bytes = vec![1];
    assert_eq!(
        Token::parse(&reply.der()).unwrap(),
        Token::parse(&granted).unwrap()
    );
}

#[test]
fn a_grant_without_a_token_is_refused() {
    let mut reply = Node::parse(&Authority::new(P256).reply(""));
    reply.children.pop();
    assert_eq!(Token::parse(&reply.der()), Err(NoToken));
}

#[test]
fn a_cut_or_lengthened_reply_is_malformed() {
    let mut reply = Authority::new(P256).reply("");
    let whole = reply.len();
    reply.push(0);
    for length in (0..whole).chain([whole + 1]) {
        assert!(matches!(
            Token::parse(&reply[..length]),
            Err(Malformed { .. })
        ));
    }
}

#[test]
fn a_reply_over_the_limit_is_not_read() {
    let bytes = MAX_TOKEN_BYTES + 1;
    assert_eq!(Token::parse(&vec![0; bytes]), Err(TooLarge { bytes }));
}
