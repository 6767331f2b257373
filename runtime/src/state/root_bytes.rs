//! A root in SCALE. One with no `keys` and no `key_endings` has the bytes of format 1.

use parity_scale_codec::{Decode, Encode, EncodeLike, Error, Input, Output};
use tenzro_primitives::sparse::FORMAT_2_MARK;

use super::Root;

/// An input whose first byte was taken, and is given again.
struct Rewound<'a, I> {
    first: Option<u8>,
    rest: &'a mut I,
}

impl EncodeLike for Root {}

impl Encode for Root {
    fn encode_to<T: Output + ?Sized>(&self, output: &mut T) {
        if self.keys.is_empty() && self.key_endings.is_empty() {
            (&self.passkeys, &self.revoked).encode_to(output);
        } else {
            (
                FORMAT_2_MARK,
                &self.passkeys,
                &self.revoked,
                &self.keys,
                &self.key_endings,
            )
                .encode_to(output);
        }
    }
}

impl Decode for Root {
    /// As the start of a length, the mark would stand for far more passkeys than a root can have.
    fn decode<I: Input>(input: &mut I) -> Result<Self, Error> {
        let first = input.read_byte()?;
        if first == FORMAT_2_MARK {
            let (passkeys, revoked, keys, key_endings) = Decode::decode(input)?;
            return Ok(Self {
                passkeys,
                revoked,
                keys,
                key_endings,
            });
        }
        let (passkeys, revoked) = Decode::decode(&mut Rewound {
            first: Some(first),
            rest: input,
        })?;
        Ok(Self {
            passkeys,
            revoked,
            ..Self::default()
        })
    }
}

impl<I: Input> Input for Rewound<'_, I> {
    fn remaining_len(&mut self) -> Result<Option<usize>, Error> {
        Ok(self
            .rest
            .remaining_len()?
            .map(|length| length + usize::from(self.first.is_some())))
    }

    fn read(&mut self, mut into: &mut [u8]) -> Result<(), Error> {
        if let Some(first) = self.first.take_if(|_| !into.is_empty()) {
            into[0] = first;
            into = &mut into[1..];
        }
        self.rest.read(into)
    }
}
