//! What an entry of format 2 says beside its event.

use parity_scale_codec::{Decode, Encode, Error, Input, Output};
use serde::{Deserialize, Serialize};
use tenzro_primitives::{Digest, sparse};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Context {
    /// The id of the access token that the call came with.
    pub token: Option<Digest>,
    /// A commitment to what the node forwarded beside the arguments.
    pub envelope: Option<Digest>,
    /// A commitment to the person for whom the agent acted.
    pub person: Option<Digest>,
    /// A commitment to the program that they signed in with.
    pub client: Option<Digest>,
    pub kept: Option<Kept>,
    pub pool: Option<String>,
    pub run: Option<String>,
    /// The hash of the entry of the model call whose reply asked for this call.
    pub asked_by: Option<Digest>,
    pub model_id: Option<String>,
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub finish_reason: Option<String>,
    /// The calls that a model's reply asked for.
    pub asks: Vec<AskedCall>,
}

/// What became of the payloads of a call whose Terms ask for them to be kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Kept {
    pub arguments: Keeping,
    /// Absent if the caller got no result.
    #[serde(deserialize_with = "Option::deserialize")]
    pub result: Option<Keeping>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Keeping {
    Encrypted,
    TooLarge,
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AskedCall {
    pub tool: String,
    /// A commitment.
    pub arguments: Digest,
}

impl Encode for Context {
    fn encode_to<T: Output + ?Sized>(&self, output: &mut T) {
        let fields = sparse::encode(&[
            &self.token,
            &self.envelope,
            &self.person,
            &self.client,
            &self.kept,
            &self.pool,
            &self.run,
            &self.asked_by,
            &self.model_id,
            &self.input_tokens,
            &self.output_tokens,
            &self.finish_reason,
            &self.asks,
        ]);
        output.write(&fields.unwrap_or_else(|| 0_u16.encode()));
    }
}

impl Decode for Context {
    fn decode<I: Input>(input: &mut I) -> Result<Self, Error> {
        let mut fields = sparse::Reader::new(input)?;
        let context = Self {
            token: fields.field()?,
            envelope: fields.field()?,
            person: fields.field()?,
            client: fields.field()?,
            kept: fields.field()?,
            pool: fields.field()?,
            run: fields.field()?,
            asked_by: fields.field()?,
            model_id: fields.field()?,
            input_tokens: fields.field()?,
            output_tokens: fields.field()?,
            finish_reason: fields.field()?,
            asks: fields.field()?,
        };
        fields.end().map(|()| context)
    }
}

impl AskedCall {
    /// Clients put a server's name before the tool's, each in a way of its own.
    pub fn is_name_of(asked: &str, upstream: &str, tool: &str) -> bool {
        asked.strip_suffix(tool).is_some_and(|before| {
            before.is_empty()
                || before.ends_with("__")
                || before.ends_with(['.', '/', ':'])
                || before
                    .strip_suffix(['_', '-'])
                    .is_some_and(|server| server.ends_with(upstream))
        })
    }

    /// Whether that call is exactly this one. The two commitments have one salt, so it takes no opening to tell.
    pub fn is(&self, call: &crate::ToolCall) -> bool {
        self.arguments == call.arguments_digest
            && Self::is_name_of(&self.tool, &call.upstream, &call.tool)
    }
}
