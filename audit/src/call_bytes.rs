//! A call in SCALE. Its fields come in order, but for the last two digests: one byte has a bit for each that follows.
//!
//! With only `inputs_digest` that is an ordinary option, so an entry without a notice has the bytes of format 1.

use parity_scale_codec::{Decode, Encode, Error, Input, Output};

use crate::ToolCall;

const HAS_INPUTS: u8 = 1;
const HAS_NOTICE: u8 = 2;

impl Encode for ToolCall {
    fn encode_to<T: Output + ?Sized>(&self, output: &mut T) {
        (
            self.decided_at,
            self.decided_height,
            &self.upstream,
            &self.tool,
            self.surface,
            self.arguments_digest,
        )
            .encode_to(output);
        (
            self.principal,
            &self.approval,
            self.policy,
            &self.outcome,
            self.completion,
            self.result_digest,
        )
            .encode_to(output);
        output.push_byte(
            self.inputs_digest.map_or(0, |_| HAS_INPUTS)
                | self.notice_digest.map_or(0, |_| HAS_NOTICE),
        );
        for digest in self.inputs_digest.iter().chain(&self.notice_digest) {
            digest.encode_to(output);
        }
    }
}

impl Decode for ToolCall {
    fn decode<I: Input>(input: &mut I) -> Result<Self, Error> {
        let (decided_at, decided_height, upstream, tool, surface, arguments_digest) =
            Decode::decode(input)?;
        let (principal, approval, policy, outcome, completion, result_digest) =
            Decode::decode(input)?;
        let present = input.read_byte()?;
        if present > HAS_INPUTS | HAS_NOTICE {
            return Err("a call has unknown digests".into());
        }
        let mut digest_if = |bit: u8| {
            (present & bit != 0)
                .then(|| Decode::decode(input))
                .transpose()
        };
        Ok(Self {
            decided_at,
            decided_height,
            upstream,
            tool,
            surface,
            arguments_digest,
            principal,
            approval,
            policy,
            outcome,
            completion,
            result_digest,
            inputs_digest: digest_if(HAS_INPUTS)?,
            notice_digest: digest_if(HAS_NOTICE)?,
        })
    }
}
