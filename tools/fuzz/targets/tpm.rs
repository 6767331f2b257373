//! A TPM's evidence. The first byte says which part of the golden enrolment the rest replaces.
//!
//! The golden node's identity key stands in for both of the TPM's, so that any certification is signed.

#![no_main]

use std::{hint::black_box, sync::LazyLock};

use libfuzzer_sys::fuzz_target;
use parity_scale_codec::{Decode, Encode};
use tenzro_fuzz::{
    golden::{self, CHAIN, GENESIS, Machine},
    seed,
};
use tenzro_genesis::TpmRoot;
use tenzro_primitives::{Digest, IdentityLevel, MachineKey, Timestamp};
use tenzro_runtime::{
    Action, Change, Claim, Enrolment, EnrolmentError, TpmEvidence, check_tpm_root,
};

/// The root's, the issuer's and the endorsement key's certificates, both keys, and the certification.
type Parts = [Vec<u8>; 6];

static MACHINE: LazyLock<Machine> = LazyLock::new(|| Machine::load("identity"));
static GOLDEN: LazyLock<(Parts, Timestamp)> = LazyLock::new(golden_parts);

fuzz_target!(init: seeds(), |input: &[u8]| {
    if let Some((&part, bytes)) = input.split_first() {
        let mut parts = GOLDEN.0.clone();
        parts[usize::from(part) % GOLDEN.0.len()] = bytes.into();
        // The one root is an emulator's, so nothing may pass for hardware.
        assert!(matches!(level(parts), Ok(IdentityLevel::Emulated) | Err(EnrolmentError::Tpm(_))));
    }
});

fn level(parts: Parts) -> Result<IdentityLevel, EnrolmentError> {
    let [
        certificate,
        issuer,
        endorsement,
        attester,
        identity,
        certification,
    ] = parts;
    let root = TpmRoot {
        certificate,
        emulated: true,
    };
let certificates = vec![endorsement, issuer];
let signature = MACHINE.sign(&certification);
    let evidence = TpmEvidence::new(certificates, attester, identity, certification, signature);
    _ = black_box((check_tpm_root(&root), evidence.endorsement_key()));
let key = MACHINE.key();
let claim = Claim::Tpm(evidence.into());
    let enrolment = Enrolment {
        signature: MACHINE.sign(claim.statement(&CHAIN, &key).as_bytes()),
        key,
        claim,
    };
    enrolment.level(&CHAIN, &[root], GOLDEN.1)
}

fn golden_enrolment() -> Option<(MachineKey, Box<TpmEvidence>, Timestamp)> {
    golden::blocks().into_iter().find_map(|block| {
        block.transactions.into_iter().find_map(|transaction| {
            if let Action::Propose(proposal) = transaction.body.action
                && let Change::Enrol(enrolment) = proposal.change
                && let Claim::Tpm(evidence) = enrolment.claim
            {
                return Some((enrolment.key, evidence, block.header.time));
            }
            None
        })
    })
}

fn golden_parts() -> (Parts, Timestamp) {
    let (key, evidence, time) = golden_enrolment().unwrap();
    let (certificates, attester, identity, mut certification) =
        <(Vec<Vec<u8>>, Vec<u8>, Vec<u8>, Vec<u8>)>::decode(&mut &*evidence.encode()).unwrap();
    let [endorsement, issuer] = certificates.try_into().unwrap();
    let own = with_own_point(&identity);
    let purpose = |key: &MachineKey| CHAIN.statement(key).digest();
    replace(&mut certification, purpose(&key), purpose(&MACHINE.key()));
    replace(&mut certification, Digest::of(&identity), Digest::of(&own));
let root = GENESIS.tpm_roots[0].certificate.clone();
let attester = with_own_point(&attester);
    (
        [root, issuer, endorsement, attester, own, certification],
        time,
    )
}

/// A public area ends with the two coordinates, each after its length.
fn with_own_point(area: &[u8]) -> Vec<u8> {
let point = MACHINE.point();
let length = [0, 32];
    [
        &area[..area.len() - 68],
        &length,
        &point[1..33],
        &length,
        &point[33..],
    ]
    .concat()
}

fn replace(bytes: &mut [u8], old: Digest, new: Digest) {
    let at = bytes.windows(32).position(|bytes| bytes == old.as_bytes());
    bytes[at.unwrap()..][..32].copy_from_slice(new.as_bytes());
}

fn seeds() {
    assert_eq!(level(GOLDEN.0.clone()), Ok(IdentityLevel::Emulated));
    for (part, bytes) in (0..).zip(&GOLDEN.0) {
        seed(&[&[part], bytes]);
    }
}
