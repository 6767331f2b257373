//! The bytes that peers exchange, and that the write-ahead log keeps.

use malachite::app::{
    consensus::LivenessMsg,
    streaming::StreamMessage,
    types::sync::{Request, Response, Status},
};

use super::*;
use crate::gossip::Gossip;

const HEIGHT: &str = "0700000000000000";
const ROUND: &str = "02000000";

/// Reads a message from its parts, and requires that writing it gives them back.
#[track_caller]
fn read<T: Wire>(parts: &[&str]) -> T {
    let bytes = Bytes::from(const_hex::decode(format!("01{}", parts.concat())).unwrap());
    let message = Scale.decode(bytes.clone()).unwrap();
    assert_eq!(Codec::encode(&Scale, &message).unwrap(), bytes);
    for other in [
        [&[2], &bytes[1..]].concat(),
        [&bytes[..], &[0]].concat(),
        bytes[..bytes.len() - 1].into(),
    ] {
        assert!(Codec::<T>::decode(&Scale, other.into()).is_err());
    }
    message
}

#[test]
fn each_message_keeps_its_bytes() {
    let hash = &*"aa".repeat(32);
    let address = &*"bb".repeat(32);
    let signature = &*("cc".repeat(64) + "00");
    let vote = &*["01", HEIGHT, ROUND, "01", hash, address, signature].concat();
    let proposal = &*[HEIGHT, "01", ROUND, hash, "00", address].concat();
    let polka = &*[HEIGHT, ROUND, hash, "04", address, signature].concat();

    let SignedConsensusMsg::Vote(signed) = read::<SignedConsensusMsg<Tenzro>>(&["00", vote]) else {
        panic!("a vote")
    };
    let expected = tenzro_runtime::Vote {
        kind: tenzro_runtime::VoteKind::Precommit,
        height: tenzro_primitives::Height(7),
        round: 2,
        block: hash.parse().ok(),
    };
    assert_eq!(signed.message.signed_part(), expected);
    read::<SignedConsensusMsg<Tenzro>>(&["01", proposal, signature]);
    assert!(
        read::<ProposedValue<Tenzro>>(&[proposal, "01"])
            .validity
            .is_valid()
    );
    read::<PolkaCertificate<Tenzro>>(&[polka]);
    read::<LivenessMsg<Tenzro>>(&["00", vote]);
    read::<LivenessMsg<Tenzro>>(&["01", polka]);
    read::<LivenessMsg<Tenzro>>(&["02", HEIGHT, ROUND, "01", "04", vote]);
    read::<Status<Tenzro>>(&["88", "1220", hash, HEIGHT, HEIGHT]);
    read::<Request<Tenzro>>(&[HEIGHT, HEIGHT]);
    read::<Response<Tenzro>>(&[HEIGHT, "04", "04ff", polka]);

    let empty_block = &*[
        "01000000", HEIGHT, HEIGHT, hash, hash, hash, "00000000", hash, "00",
    ]
    .concat();
    let transaction = &*["01", hash, HEIGHT, "04", "02", signature].concat();
    let kinds = [
        ["00", proposal, empty_block, signature].concat(),
        ["01", transaction].concat(),
        ["02", HEIGHT].concat(),
    ];
    let kinds = kinds.map(|kind| {
        read::<StreamMessage<Gossip>>(&["01", &kind])
            .content
            .into_data()
    });
    assert!(matches!(
        kinds,
        [
            Some(Gossip::BlockOffer(_)),
            Some(Gossip::Transaction(_)),
            Some(Gossip::Nudge(_))
        ]
    ));
}
