//! What peers send, and what the write-ahead log keeps.

#![no_main]

use libfuzzer_sys::fuzz_target;
use parity_scale_codec::{DecodeAll, Encode};
use tenzro_consensus::fuzzing::decode;
use tenzro_fuzz::{golden, seed};
use tenzro_runtime::Block;

fuzz_target!(init: seeds(), |input: &[u8]| {
    decode(input);
    // A reply to a sync has its blocks as plain bytes, which the host decodes later.
    if let Ok(block) = Block::decode_all(&mut &*input) {
        block.is_whole();
        assert_eq!(block.encode(), input);
    }
});

fn message(parts: &[&str]) {
    let bytes = const_hex::decode(format!("01{}", parts.concat())).unwrap();
    assert!(decode(&bytes));
    seed(&[&bytes]);
}

fn seeds() {
let height = "0700000000000000";
let round = "02000000";
let hash = &*"aa".repeat(32);
let address = &*"bb".repeat(32);
    let signature = &*("cc".repeat(64) + "00");
    let vote = &*["01", height, round, "01", hash, address, signature].concat();
    let proposal = &*[height, "01", round, hash, "00", address].concat();
    let polka = &*[height, round, hash, "04", address, signature].concat();
    message(&[vote]);
    message(&[polka]);
    message(&[proposal, "01"]);
    message(&["00", vote]);
    message(&["01", proposal, signature]);
    message(&["01", polka]);
    message(&["02", height, round, "01", "04", vote]);
    message(&["88", "1220", hash, height, height]);
    message(&[height, height]);
    message(&[height, "04", "04ff", polka]);
    message(&["0102", height]);
    for block in golden::blocks() {
        let bytes = block.encode();
        seed(&[&bytes]);
        message(&["0100", proposal, &const_hex::encode(bytes), signature]);
        for transaction in block.transactions {
            message(&["0101", &const_hex::encode(transaction.encode())]);
        }
    }
}
