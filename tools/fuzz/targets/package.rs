//! Signed packages.

#![no_main]

use std::{hint::black_box, sync::LazyLock};

use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use serde_json::json;
use tenzro_evidence::{PackageRequest, Sha256Name, Verdict, verify_package};
use tenzro_fuzz::{golden, json, seed};

static SIGNER: LazyLock<Sha256Name> = LazyLock::new(|| sealed("public_key_fingerprint"));
static HASH: LazyLock<Sha256Name> = LazyLock::new(|| sealed("package_hash"));

fuzz_target!(init: seeds(), |input: &[u8]| {
    read(input);
});
fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    json::mutate(data, size, max_size, seed)
});

/// The first byte says whether the auditor has kept the hash.
fn read(input: &[u8]) -> Option<Verdict> {
    let (&kind, bytes) = input.split_first()?;
    let mut request = PackageRequest::new(vec![*SIGNER]);
    request.expected_hash = (kind > 0).then_some(*HASH);
    let report = verify_package(str::from_utf8(bytes).ok()?, &request).ok()?;
    black_box((report.to_string(), serde_json::to_string(&report).unwrap()));
    assert!(report.verdict != Verdict::Verified || report.package_hash == Some(*HASH));
    Some(report.verdict)
}

fn sealed(member: &str) -> Sha256Name {
    serde_json::from_value(golden::json("package.json")["signature"][member].take()).unwrap()
}

fn seeds() {
    let whole = [&[0], golden::text("package.json").as_bytes()].concat();
    assert_eq!(read(&whole), Some(Verdict::Verified));
    seed(&[&whole]);
    let mut short = golden::json("package.json");
    short["records"].as_array_mut().unwrap().truncate(2);
    short["timestamp_proof"] = json!({"type": "rfc3161", "token": "MAA="});
    seed(&[&[1], short.to_string().as_bytes()]);
}
