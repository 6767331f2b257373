//! The way in for `tools/fuzz/`, since the codec is private.

use bytes::Bytes;
use malachite::app::{
    consensus::LivenessMsg,
    streaming::StreamMessage,
    types::{
        ProposedValue, SignedConsensusMsg,
        codec::Codec,
        core::{PolkaCertificate, SignedVote, ValidatorProof},
        sync::{Request, Response, Status},
    },
};

use crate::{
    codec::{Scale, Wire},
    context::Tenzro,
    gossip::Gossip,
};

/// Whether any decoder takes the bytes.
pub fn decode(bytes: &[u8]) -> bool {
    let bytes = Bytes::copy_from_slice(bytes);
    let unchanged = [
        rewritten::<SignedVote<Tenzro>>,
        rewritten::<SignedConsensusMsg<Tenzro>>,
        rewritten::<ProposedValue<Tenzro>>,
        rewritten::<PolkaCertificate<Tenzro>>,
        rewritten::<Gossip>,
        rewritten::<StreamMessage<Gossip>>,
        rewritten::<ValidatorProof<Tenzro>>,
        rewritten::<Status<Tenzro>>,
        rewritten::<Request<Tenzro>>,
        rewritten::<Response<Tenzro>>,
    ];
    let mut is_taken = false;
    for written in unchanged.iter().filter_map(|rewritten| rewritten(&bytes)) {
        assert_eq!(written, bytes);
        is_taken = true;
    }
    // The votes of a round's certificate take its height and round, whatever they came with.
    if let Some(written) = rewritten::<LivenessMsg<Tenzro>>(&bytes) {
        assert_eq!(rewritten::<LivenessMsg<Tenzro>>(&written), Some(written));
        is_taken = true;
    }
    is_taken
}

fn rewritten<T: Wire>(bytes: &Bytes) -> Option<Bytes> {
    let message: T = Scale.decode(bytes.clone()).ok()?;
    Codec::encode(&Scale, &message).ok()
}
