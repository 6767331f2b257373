//! Roots in PEM, a zero byte, and a token or a certificate in DER. `tools/scripts/fuzz` has `openssl` make the seeds.

#![no_main]

use std::hint::black_box;

use libfuzzer_sys::fuzz_target;
use tenzro_fuzz::halves;
use tenzro_primitives::Digest;
use tenzro_timestamp::{Roots, TimestampError, Token};

fuzz_target!(|input: &[u8]| {
    let (pem, der) = halves(input);
    let der = der.unwrap_or_default();
    shown(Roots::parse(der));
    let roots = shown(Roots::parse(pem));
    if let Some(token) = shown(Token::parse(der)) {
        assert_eq!(Token::parse(token.as_der()).ok().as_ref(), Some(&token));
        let digest = Digest::of(b"");
        shown(Token::answering(der, digest, [0; 16]));
        if let Some(roots) = roots
            && let Some(stamp) = shown(token.verify(digest, &roots))
        {
            assert!(!stamp.authority.contains(char::is_control));
            assert!(token.verify(Digest::ZERO, &roots).is_err());
        }
    }
});

/// An error quotes the input, so its message is part of the parser.
fn shown<T>(outcome: Result<T, TimestampError>) -> Option<T> {
    outcome.map_err(|error| black_box(error.to_string())).ok()
}
