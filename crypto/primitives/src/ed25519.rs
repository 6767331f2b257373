//! The strict Ed25519 check, made faster for a key that has signed thousands of things.
//!
//! A signature (R, s) holds if R is the encoding of sB - kA. Here B is the curve's base point, A is the key, and k is a
//! hash of R, A and the message. Both products are sums of multiples that depend on B or A alone, so a table of those
//! turns each product into 32 additions. Every signature is still checked by itself, by the same equation.

use std::{
    cell::Cell,
    collections::VecDeque,
    iter::successors,
    sync::{Arc, LazyLock},
};

use curve25519_dalek::{
    EdwardsPoint, Scalar, constants::ED25519_BASEPOINT_POINT, edwards::CompressedEdwardsY,
    traits::Identity,
};
use ed25519_dalek::VerifyingKey;
use parking_lot::Mutex;
use sha2::{Digest, Sha512};

/// A table costs as much as thirty checks, so a key gets one only after this many in a row.
const CHECKS_BEFORE_A_TABLE: u32 = 256;
/// Each takes 1.3 MB.
const MAX_TABLES: usize = 4;

static OF_BASE_POINT: LazyLock<Multiples> =
    LazyLock::new(|| Multiples::of(ED25519_BASEPOINT_POINT));
/// Oldest first.
static PREPARED_KEYS: Mutex<VecDeque<Arc<PreparedKey>>> = Mutex::new(VecDeque::new());

thread_local! {
    /// The key that this thread saw last, and how often in a row.
    static STREAK: Cell<([u8; 32], u32)> = const { Cell::new(([0; 32], 0)) };
}

/// For each byte of a scalar and each value of that byte, what it adds to the product with one point.
struct Multiples(Vec<Vec<EdwardsPoint>>);

struct PreparedKey {
    encoded: [u8; 32],
    multiples: Multiples,
}

/// It gives the same answer as [`holds_unprepared`], for every input.
pub(crate) fn holds(key: &[u8; 32], message: &[u8], signature: &[u8; 64]) -> bool {
    match prepared(key) {
        Some(prepared) => prepared.accepts(message, signature),
        None => holds_unprepared(key, message, signature),
    }
}

pub(crate) fn holds_unprepared(key: &[u8; 32], message: &[u8], signature: &[u8; 64]) -> bool {
    VerifyingKey::from_bytes(key)
        .and_then(|key| key.verify_strict(message, &signature.into()))
        .is_ok()
}

fn prepared(key: &[u8; 32]) -> Option<Arc<PreparedKey>> {
    let mut keys = PREPARED_KEYS.lock();
    if let Some(known) = keys.iter().find(|known| known.encoded == *key) {
        return Some(known.clone());
    }
    if !has_earned_a_table(key) {
        return None;
    }
    let new = Arc::new(PreparedKey::new(key)?);
    if keys.len() == MAX_TABLES {
        keys.pop_front();
    }
    keys.push_back(new.clone());
    Some(new)
}

fn has_earned_a_table(key: &[u8; 32]) -> bool {
    let (last, before) = STREAK.get();
    let count = if last == *key { before + 1 } else { 1 };
    STREAK.set((*key, count % CHECKS_BEFORE_A_TABLE));
    count == CHECKS_BEFORE_A_TABLE
}

impl PreparedKey {
    /// `None` for a key under which no signature holds.
    fn new(encoded: &[u8; 32]) -> Option<Self> {
        let point = CompressedEdwardsY(*encoded).decompress()?;
        (!point.is_small_order()).then(|| Self {
            encoded: *encoded,
            multiples: Multiples::of(point),
        })
    }

    fn accepts(&self, message: &[u8], signature: &[u8; 64]) -> bool {
        let ([r, s], []) = signature.as_chunks::<32>() else {
            return false;
        };
        let Some(s) = Scalar::from_canonical_bytes(*s).into_option() else {
            return false;
        };
        let hash = Sha512::new()
            .chain_update(r)
            .chain_update(self.encoded)
            .chain_update(message);
        let k = Scalar::from_bytes_mod_order_wide(&hash.finalize().into());
        let expected = OF_BASE_POINT.times(&s) - self.multiples.times(&k);
        expected.compress().as_bytes() == r && !expected.is_small_order()
    }
}

impl Multiples {
    fn of(point: EdwardsPoint) -> Self {
        let mut unit = point;
        let mut rows = Vec::new();
        for _ in 0..32 {
            let multiples = successors(Some(EdwardsPoint::identity()), |last| Some(last + unit));
            let row: Vec<_> = multiples.take(256).collect();
            unit += row[255];
            rows.push(row);
        }
        Self(rows)
    }

    /// Its time depends on the scalar, which in a check is public.
    fn times(&self, scalar: &Scalar) -> EdwardsPoint {
        let parts = self.0.iter().zip(scalar.as_bytes());
        parts.map(|(row, byte)| &row[usize::from(*byte)]).sum()
    }
}

#[cfg(test)]
mod tests {
    use curve25519_dalek::constants::EIGHT_TORSION;

    use super::*;

    const MESSAGE: &[u8] = b"message";

    fn scalar(seed: impl AsRef<[u8]>) -> Scalar {
        Scalar::from_bytes_mod_order_wide(&Sha512::digest(seed).into())
    }

    /// As an honest signer would, but with whichever encodings it is given.
    fn sign(secret: Scalar, key: &[u8; 32], nonce: Scalar, r: [u8; 32]) -> [u8; 64] {
        let s = nonce + scalar([&r[..], key, MESSAGE].concat()) * secret;
        [r, s.to_bytes()].concat().try_into().unwrap()
    }

    fn encoded(point: EdwardsPoint) -> [u8; 32] {
        point.compress().to_bytes()
    }

    /// Returns how many of the signatures hold.
    fn compare(key: &[u8; 32], signatures: impl IntoIterator<Item = [u8; 64]>) -> usize {
        let prepared = PreparedKey::new(key);
        let judge = |signature: &[u8; 64]| {
            let strict = holds_unprepared(key, MESSAGE, signature);
            let fast = prepared
                .as_ref()
                .is_some_and(|key| key.accepts(MESSAGE, signature));
            assert_eq!(fast, strict, "{key:?} {signature:?}");
            strict
        };
        signatures.into_iter().filter(judge).count()
    }

    fn honest(seed: u32) -> ([u8; 32], [u8; 64]) {
        let secret = scalar("secret");
        let key = encoded(EdwardsPoint::mul_base(&secret));
        let nonce = scalar(seed.to_le_bytes());
        (
            key,
            sign(secret, &key, nonce, encoded(EdwardsPoint::mul_base(&nonce))),
        )
    }

    #[test]
    fn honest_signatures_hold_and_none_with_a_flipped_bit() {
        let (key, signature) = honest(0);
        assert_eq!(compare(&key, (0..300).map(|seed| honest(seed).1)), 300);
        let flipped = (0..512).map(|bit| {
            let mut changed = signature;
            changed[bit / 8] ^= 1 << (bit % 8);
            changed
        });
        assert_eq!(compare(&key, flipped), 0);
    }

    #[test]
    fn an_s_with_the_order_added_is_refused() {
        let (key, mut signature) = honest(0);
        let order_less_one = (-Scalar::ONE).to_bytes();
        let mut carry = 1;
        for (byte, added) in signature[32..].iter_mut().zip(order_less_one) {
            carry += u16::from(*byte) + u16::from(added);
            *byte = carry as u8;
            carry >>= 8;
        }
        assert_eq!(compare(&key, [signature]), 0);
    }

    #[test]
    fn keys_and_nonces_of_mixed_order_are_judged_alike() {
        let secret = scalar("secret");
        for torsion in EIGHT_TORSION {
            let key = encoded(EdwardsPoint::mul_base(&secret) + torsion);
            let signatures = (0..128_u8).map(|seed| {
                let nonce = scalar([seed]);
                let r = EdwardsPoint::mul_base(&nonce) + EIGHT_TORSION[usize::from(seed % 8)];
                sign(secret, &key, nonce, encoded(r))
            });
            assert!((1..64).contains(&compare(&key, signatures)));
        }
    }

    #[test]
    fn a_nonce_of_small_order_is_refused_although_the_equation_holds() {
        let (key, _) = honest(0);
        let signatures =
            EIGHT_TORSION.map(|r| sign(scalar("secret"), &key, Scalar::ZERO, encoded(r)));
        assert_eq!(compare(&key, signatures), 0);
    }

    #[test]
    fn weak_keys_and_encodings_past_the_prime_are_refused() {
        let past_the_prime = (0xed..=0xff).flat_map(|lowest| {
            [0x7f, 0xff].map(|highest| {
                let mut bytes = [0xff; 32];
                (bytes[0], bytes[31]) = (lowest, highest);
                bytes
            })
        });
        let odd: Vec<_> = EIGHT_TORSION
            .map(encoded)
            .into_iter()
            .chain(past_the_prime)
            .collect();
        let nonce = scalar("nonce");
        for key in &odd {
            let for_no_secret = sign(
                Scalar::ZERO,
                key,
                nonce,
                encoded(EdwardsPoint::mul_base(&nonce)),
            );
            assert_eq!(compare(key, [for_no_secret]), 0);
        }
        let (key, _) = honest(0);
        assert_eq!(
            compare(
                &key,
                odd.iter()
                    .map(|r| sign(scalar("secret"), &key, Scalar::ZERO, *r))
            ),
            0
        );
    }

    #[test]
    fn a_key_that_is_used_often_gets_a_table_that_serves_no_other() {
        let (key, signature) = honest(0);
        assert!((0..=CHECKS_BEFORE_A_TABLE).all(|_| holds(&key, MESSAGE, &signature)));
        assert!(prepared(&key).is_some());
        assert!(!holds(&key, b"another", &signature));
        assert!(!holds(
            &encoded(ED25519_BASEPOINT_POINT),
            MESSAGE,
            &signature
        ));
    }
}
