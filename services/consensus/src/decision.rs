//! A decided block, between the engine's form and the store's.

use std::ops::RangeInclusive;

use malachite::app::types::{
    core::{CommitCertificate, ExtendedCommitCertificate, ExtendedCommitSignature},
    sync::RawDecidedValue,
};
use parity_scale_codec::Encode;
use tenzro_primitives::Height;
use tenzro_runtime::{
    Certificate, Signer,
    state::{State, keys},
};
use tenzro_store::{DecidedBlock, Store};

use crate::{
    ConsensusError,
    context::{BlockHeight, Tenzro, Validators},
};

/// With one more block of the largest size, a reply still fits the engine's 10 MiB.
const MAX_REPLY_BYTES: usize = 6 << 20;

pub(crate) fn certificate(
    decision: &CommitCertificate<Tenzro>,
    validators: &Validators,
) -> Certificate {
    let signers = (0..)
        .zip(validators.0.iter())
        .filter_map(|(member, validator)| {
            let vote = decision
                .commit_signatures
                .iter()
                .find(|vote| vote.address == validator.address)?;
            Some(Signer {
                member,
                signature: vote.signature.clone(),
            })
        });
    Certificate {
        round: decision.round.as_u32().unwrap_or(0),
        signers: signers.collect(),
    }
}

/// The blocks that a peer asks for, as far as this node has them and one reply holds them.
pub(crate) fn for_peer(
    store: &Store,
    range: RangeInclusive<BlockHeight>,
) -> Result<Vec<RawDecidedValue<Tenzro>>, ConsensusError> {
    let mut values = Vec::new();
    let mut bytes = 0;
    for height in range.start().0.0.max(1)..=range.end().0.0 {
        let stored = match store.blocks.get(Height(height)) {
            // The peer can ask another node for a block that is in a replica which does not answer.
            Err(tenzro_store::StoreError::Elsewhere(_)) => None,
            stored => stored?,
        };
        let Some(decided) = stored.filter(|_| bytes < MAX_REPLY_BYTES) else {
            break;
        };
        bytes += decided.encoded_size();
        let DecidedBlock { block, certificate } = decided;
        let validators = Validators::from(
            &store
                .states
                .at(Height(height - 1))
                .require(keys::Committee {})?,
        );
        let signatures =
            certificate
                .signers
                .into_iter()
                .filter_map(|Signer { member, signature }| {
                    Some(ExtendedCommitSignature::new(
                        validators.0.get(member as usize)?.address,
                        signature,
                        None,
                    ))
                });
        let certificate = ExtendedCommitCertificate {
            height: BlockHeight(Height(height)),
            round: certificate.round.into(),
            value_id: block.header.hash(&store.chain()),
            commit_signatures: signatures.collect(),
        };
        values.push(RawDecidedValue::new(block.encode().into(), certificate));
    }
    Ok(values)
}
