//! Packs, and the files that are held against them. The first byte says which.

#![no_main]

use std::{fs, hint::black_box, io::Cursor, sync::LazyLock};

use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use serde_json::Value;
use tenzro_evidence::{
    Checkpoint, Claim, ClaimedProfile, Receipt, Report, Request, Status, Verdict, audit_items,
    check_receipts, profile, read_head, verify,
};
use tenzro_fuzz::{
    golden::{self, ANCHOR},
    halves, json, seed,
};
use tenzro_genesis::Genesis;

/// Under the golden anchor.
const PACK: u8 = 0;
/// Under the anchor that it names, as each vector has its own. A checkpoint may follow a zero byte.
const VECTOR: u8 = 1;
const ITEMS: u8 = 2;
const CHECKPOINT: u8 = 3;
const RECEIPT: u8 = 4;
const PROFILE: u8 = 5;
const GENESIS: u8 = 6;

static GOLDEN: LazyLock<String> = LazyLock::new(|| golden::text("pack.json"));

fuzz_target!(init: seeds(), |input: &[u8]| {
    read(input);
});
fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    json::mutate(data, size, max_size, seed)
});

fn read(input: &[u8]) -> Option<()> {
    let (&kind, bytes) = input.split_first()?;
let text = str::from_utf8(bytes);
let mut request = Request::new(*ANCHOR);
    match kind {
        PACK => check(bytes, &request).map(drop),
        VECTOR => vector(bytes),
        ITEMS => audit_items(Cursor::new(bytes), &mut |_| true)
            .ok()
            .map(drop),
        CHECKPOINT => {
            request.checkpoints = vec![Checkpoint::read(Cursor::new(bytes), &ANCHOR).ok()?];
            // The golden chain has one history, and the fuzzer has no key to certify another.
            assert!(!check(GOLDEN.as_bytes(), &request)?.fork);
            Some(())
        }
        RECEIPT => {
            let claims = [Claim::from(Receipt::parse(text.ok()?).ok()?)];
            let standings = check_receipts(Cursor::new(&*GOLDEN), &tenzro_evidence::Request::new(*ANCHOR), &claims);
            assert_eq!(standings.unwrap().len(), 1);
            Some(())
        }
        PROFILE => {
            request.profile = Some(ClaimedProfile::parse(text.ok()?).ok()?);
            check(GOLDEN.as_bytes(), &request).map(drop)
        }
        GENESIS => Genesis::from_json(text.ok()?).ok().map(drop),
        _ => None,
    }
}

fn check(pack: &[u8], request: &Request) -> Option<Report> {
    let report = verify(Cursor::new(pack), request).ok()?;
    black_box((report.to_string(), serde_json::to_string(&report).unwrap()));
    if report.verdict == Verdict::Verified {
        assert!(report.missing.is_empty() && report.disowned.is_empty() && !report.fork);
        assert!(
            report
                .checks
                .iter()
                .all(|check| check.status != Status::Fail)
        );
    }
    Some(report)
}

fn vector(bytes: &[u8]) -> Option<()> {
    let (pack, checkpoint) = halves(bytes);
    let anchor = read_head(&mut Cursor::new(pack)).ok()?.anchor;
    let read = |bytes| Checkpoint::read(Cursor::new(bytes), &anchor).ok();
    let mut request = Request::new(anchor);
    request.checkpoints.extend(checkpoint.and_then(read));
    if check(pack, &request)?.verdict != Verdict::Failed {
        // No pack contradicts its own profile, or itself as a checkpoint.
        let own = serde_json::to_string(&profile(Cursor::new(pack)).unwrap().1).unwrap();
        request.profile = Some(ClaimedProfile::parse(&own).unwrap());
        request.checkpoints = vec![read(pack).unwrap()];
        assert_ne!(check(pack, &request).unwrap().verdict, Verdict::Failed);
    }
    Some(())
}

fn seeds() {
    for (kind, name) in [
        (PACK, "pack.json"),
        (ITEMS, "pack.json"),
        (CHECKPOINT, "checkpoint.json"),
        (RECEIPT, "receipt.json"),
        (PROFILE, "profile.json"),
        (GENESIS, "data/genesis.json"),
    ] {
        seed(&[&[kind], golden::text(name).as_bytes()]);
    }
    let entry = golden::json("receipt.json")["entry"].to_string();
    seed(&[&[RECEIPT], entry.as_bytes()]);
    seed(&[&[PACK], &zstd::encode_all(GOLDEN.as_bytes(), 1).unwrap()]);

    let file = |name: &str| fs::read(golden::tests().join("vectors").join(name)).unwrap();
    let unpacked = |name: &Value| zstd::decode_all(&*file(name.as_str()?)).ok();
    for case in serde_json::from_slice::<Vec<Value>>(&file("cases.json")).unwrap() {
        let pack = unpacked(&case["pack"]).unwrap();
        seed(&[&[ITEMS], &pack]);
        match unpacked(&case["checkpoint"]) {
            Some(checkpoint) => seed(&[&[VECTOR], &pack, &[0], &checkpoint]),
            None => seed(&[&[VECTOR], &pack]),
        }
    }
}
