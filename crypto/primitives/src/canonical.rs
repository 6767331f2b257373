//! Payload digests: SHA-256 of the RFC 8785 form of a JSON text.
//!
//! The RFC reads every number as a double, and so gives two different ids one digest. Here an integer
//! keeps its digits. In what a server is to read, so does any other number that the RFC would change.
//! That needs the number as it was written, which `serde` does not hand over, so this walks the text
//! itself. Its grammar has been checked already.
//!
//! No error here quotes the payload.

use std::borrow::Cow;

use bigdecimal::BigDecimal;

use serde_json::value::RawValue;

use crate::{Digest, JsonText, json::write_string};

/// The deepest nesting of arrays and objects in a payload.
pub const MAX_JSON_DEPTH: usize = 128;
/// They differ by protocol revision.
const PROTOCOL_MEMBERS: [&str; 2] = ["_meta", "resultType"];
/// A longer number keeps its digits without a look at its value, which would take long.
const MAX_COMPARED_NUMBER_BYTES: usize = 400;

/// What becomes of a number with a fraction or an exponent.
#[derive(Clone, Copy, PartialEq)]
enum Fractions {
    /// It is written as the nearest double is.
    Rounded,
    /// The same, unless a reader could tell the two apart.
    Exact,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CanonicalError {
    #[error("an object has the same member twice, so two programs could read it differently")]
    RepeatedMember,
    #[error("it is nested more than {MAX_JSON_DEPTH} levels deep")]
    TooDeep,
    #[error("a string holds half of a UTF-16 surrogate pair")]
    LoneSurrogate,
    #[error("a number is too large for a double")]
    NumberOutOfRange,
}

/// A payload in the form that its digest is of.
#[derive(Clone)]
pub struct Canonical(String);

impl Canonical {
    /// Missing arguments count as `{}`.
    pub fn arguments(arguments: Option<&(impl JsonText + ?Sized)>) -> Result<Self, CanonicalError> {
        canonical(
            arguments.map_or("{}", JsonText::text),
            &[],
            Fractions::Exact,
        )
        .map(Self)
    }

    /// Without the top-level members that differ by protocol revision.
    pub fn result(result: &(impl JsonText + ?Sized)) -> Result<Self, CanonicalError> {
        canonical(result.text(), &PROTOCOL_MEMBERS, Fractions::Rounded).map(Self)
    }

    /// Of a whole value that no server acts on.
    pub fn whole(value: &(impl JsonText + ?Sized)) -> Result<Self, CanonicalError> {
        canonical(value.text(), &[], Fractions::Rounded).map(Self)
    }

    pub fn text(&self) -> &str {
        &self.0
    }

    pub fn digest(&self) -> Digest {
        Digest::of(self.0.as_bytes())
    }
}

pub fn arguments_digest(
    arguments: Option<&(impl JsonText + ?Sized)>,
) -> Result<Digest, CanonicalError> {
    Ok(Canonical::arguments(arguments)?.digest())
}

/// The digest of a caller's answer to a server's request.
pub fn answer_digest(answer: &(impl JsonText + ?Sized)) -> Result<Digest, CanonicalError> {
    let form = canonical(answer.text(), &PROTOCOL_MEMBERS, Fractions::Exact)?;
    Ok(Digest::of(form.as_bytes()))
}

/// The digest of a result, without the top-level members that differ by protocol revision.
pub fn result_digest(result: &(impl JsonText + ?Sized)) -> Result<Digest, CanonicalError> {
    Ok(Canonical::result(result)?.digest())
}

/// The digest of a whole value that no server acts on, such as a tool's definition.
pub fn json_digest(value: &(impl JsonText + ?Sized)) -> Result<Digest, CanonicalError> {
    digest_without(value, &[])
}

/// The digest of a value without some of its top-level members.
pub fn digest_without(
    value: &(impl JsonText + ?Sized),
    omitted: &[&str],
) -> Result<Digest, CanonicalError> {
    let form = canonical(value.text(), omitted, Fractions::Rounded)?;
    Ok(Digest::of(form.as_bytes()))
}

/// The form that [`json_digest`] is of.
pub fn canonical_json(value: &(impl JsonText + ?Sized)) -> Result<Box<RawValue>, CanonicalError> {
    let form = canonical(value.text(), &[], Fractions::Rounded)?;
    Ok(RawValue::from_string(form).unwrap_or_default())
}

fn canonical(text: &str, omit: &[&str], fractions: Fractions) -> Result<String, CanonicalError> {
    let mut output = String::with_capacity(text.len());
    Walker {
        rest: text,
        fractions,
    }
    .value(&mut output, 0, omit)?;
    Ok(output)
}

struct Walker<'a> {
    rest: &'a str,
    fractions: Fractions,
}

/// A string with its quotes.
struct Quoted<'a> {
    written: &'a str,
    escapes: Escapes,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Escapes {
    None,
    /// Only those that the canonical form has too, such as `\n`.
    Canonical,
    Other,
}

impl<'a> Quoted<'a> {
    fn text(&self) -> Result<Cow<'a, str>, CanonicalError> {
        if self.escapes == Escapes::None {
            return Ok(Cow::Borrowed(&self.written[1..self.written.len() - 1]));
        }
        serde_json::from_str(self.written)
            .map(Cow::Owned)
            .map_err(|_| CanonicalError::LoneSurrogate)
    }

    fn write(&self, output: &mut String) -> Result<(), CanonicalError> {
        match self.escapes {
            Escapes::Other => write_string(output, &self.text()?),
            _ => output.push_str(self.written),
        }
        Ok(())
    }
}

impl<'a> Walker<'a> {
    fn value(
        &mut self,
        output: &mut String,
        depth: usize,
        omit: &[&str],
    ) -> Result<(), CanonicalError> {
        match self.peek() {
            Some(b'{' | b'[') if depth == MAX_JSON_DEPTH => Err(CanonicalError::TooDeep),
            Some(b'{') => self.object(output, depth + 1, omit),
            Some(b'[') => self.array(output, depth + 1),
            Some(b'"') => self.quoted().write(output),
            _ => write_scalar(output, self.scalar(), self.fractions),
        }
    }

    fn object(
        &mut self,
        output: &mut String,
        depth: usize,
        omit: &[&str],
    ) -> Result<(), CanonicalError> {
        // Values share one buffer, so that a wide object costs no allocation a member.
        let mut values = String::new();
        let mut members = Vec::new();
        self.advance(1);
        while self.has_item(b'}') {
            let name = self.quoted().text()?;
            let start = values.len();
            self.value(&mut values, depth, &[])?;
            members.push((name, start..values.len()));
        }
        members.sort_unstable_by(|left, right| left.0.encode_utf16().cmp(right.0.encode_utf16()));
        if members.windows(2).any(|pair| pair[0].0 == pair[1].0) {
            return Err(CanonicalError::RepeatedMember);
        }
        members.retain(|(name, _)| !omit.contains(&name.as_ref()));
        output.push('{');
        for (position, (name, value)) in members.into_iter().enumerate() {
            output.push_str(if position == 0 { "" } else { "," });
            write_string(output, &name);
            output.push(':');
            output.push_str(&values[value]);
        }
        output.push('}');
        Ok(())
    }

    fn array(&mut self, output: &mut String, depth: usize) -> Result<(), CanonicalError> {
        self.advance(1);
        output.push('[');
        let mut separator = "";
        while self.has_item(b']') {
            output.push_str(separator);
            self.value(output, depth, &[])?;
            separator = ",";
        }
        output.push(']');
        Ok(())
    }

    fn quoted(&mut self) -> Quoted<'a> {
        let bytes = self.rest.as_bytes();
        let mut escapes = Escapes::None;
        let mut end = 1;
        loop {
            end += memchr::memchr2(b'"', b'\\', &bytes[end..]).unwrap_or_default();
            if bytes[end] != b'\\' {
                return Quoted {
                    written: self.advance(end + 1),
                    escapes,
                };
            }
            escapes = escapes.max(match bytes[end + 1] {
                b'u' | b'/' => Escapes::Other,
                _ => Escapes::Canonical,
            });
            end += 2;
        }
    }

    fn scalar(&mut self) -> &'a str {
        let end = self.rest.find([',', ']', '}', ' ', '\t', '\r', '\n']);
        self.advance(end.unwrap_or(self.rest.len()))
    }

    /// Steps over `close` and returns false if it comes next.
    fn has_item(&mut self, close: u8) -> bool {
        let closed = self.peek() == Some(close);
        self.advance(usize::from(closed));
        !closed
    }

    /// The first byte of the next token. In valid JSON, commas and colons tell nothing new.
    fn peek(&mut self) -> Option<u8> {
        self.rest = self
            .rest
            .trim_start_matches([' ', '\t', '\r', '\n', ',', ':']);
        self.rest.bytes().next()
    }

    fn advance(&mut self, bytes: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(bytes);
        self.rest = rest;
        taken
    }
}

fn write_scalar(
    output: &mut String,
    text: &str,
    fractions: Fractions,
) -> Result<(), CanonicalError> {
    let is_word = text.starts_with(['t', 'f', 'n']);
    let is_integer = !text.contains(['.', 'e', 'E']) && text != "-0";
    if is_word || is_integer {
        output.push_str(text);
        return Ok(());
    }
    let number = text.parse::<f64>().ok().filter(|number| number.is_finite());
    let number = number.ok_or(CanonicalError::NumberOutOfRange)?;
    let mut buffer = ryu_js::Buffer::new();
    let shortest = buffer.format_finite(number);
    let is_kept =
        fractions == Fractions::Exact && text != shortest && !reads_alike(text, shortest, number);
    output.push_str(if is_kept { text } else { shortest });
    Ok(())
}

/// Whether every reader takes the two for one value: one that keeps all digits, and one that has
/// doubles for fractions and exact integers.
fn reads_alike(written: &str, shortest: &str, double: f64) -> bool {
    if written.len() > MAX_COMPARED_NUMBER_BYTES {
        return false;
    }
    let value_of = |text: &str| {
        Some(
            text.parse::<BigDecimal>()
                .ok()?
                .normalized()
                .into_bigint_and_exponent(),
        )
    };
    let value = value_of(shortest);
    let is_integer = !shortest.contains(['.', 'e']);
    value_of(written) == value && (!is_integer || value_of(&format!("{double:.0}")) == value)
}

#[cfg(test)]
mod tests;
