//! JSON as the text that it came as. A message is kept in one buffer, and its members are ranges of that.

use std::fmt;

use bytestring::ByteString;
use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{MapAccess, Visitor},
    ser::Error,
};
use serde_json::value::RawValue;
use smol_str::SmolStr;

/// A member keeps the buffer of its object alive, and so shares it only if that holds little else.
const MAX_BYTES_BESIDE_A_MEMBER: usize = 2048;

/// One valid JSON value. A clone copies nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Json(ByteString);

/// Text whose grammar has been checked.
pub trait JsonText {
    fn text(&self) -> &str;
}

struct MembersOf<'a> {
    object: &'a ByteString,
    most: usize,
}

impl Json {
    pub const NULL: Self = Self(ByteString::from_static("null"));

    pub fn from_string(text: String) -> serde_json::Result<Self> {
        RawValue::from_string(text).map(Self::from)
    }

    /// What cannot be written as JSON, such as a map whose keys are no text, becomes null.
    pub fn of(value: &(impl Serialize + ?Sized)) -> Self {
        serde_json::to_string(value).map_or(Self::NULL, |text| Self(text.into()))
    }

    pub fn object<'a>(members: impl Iterator<Item = (&'a str, &'a Self)> + Clone) -> Self {
        let sizes = members
            .clone()
            .map(|(name, value)| name.len() + value.0.len() + r#""":,"#.len());
        let mut text = String::with_capacity(sizes.sum::<usize>() + 2);
        text.push('{');
        for (position, (name, value)) in members.enumerate() {
            text.push_str(if position == 0 { "" } else { "," });
            write_string(&mut text, name);
            text.push(':');
            text.push_str(value.get());
        }
        text.push('}');
        Self(text.into())
    }

    pub fn get(&self) -> &str {
        &self.0
    }

    /// It fails for anything but an object with at most that many. A name can come twice.
    pub fn members(&self, most: usize) -> serde_json::Result<Vec<(SmolStr, Self)>> {
        split(&self.0, most)
    }

    /// The same for a text that has not been checked yet, in the same pass.
    pub fn members_in(text: &str, most: usize) -> serde_json::Result<Vec<(SmolStr, Self)>> {
        split(&text.into(), most)
    }
}

fn split(object: &ByteString, most: usize) -> serde_json::Result<Vec<(SmolStr, Json)>> {
    let mut reader = serde_json::Deserializer::from_str(object);
    let members = reader.deserialize_map(MembersOf { object, most })?;
    reader.end().map(|()| members)
}

/// serde_json escapes exactly as RFC 8785 asks.
pub(crate) fn write_string(output: &mut String, text: &str) {
    if text
        .bytes()
        .any(|byte| byte < 0x20 || byte == b'"' || byte == b'\\')
    {
        output.push_str(Json::of(text).get());
    } else {
        output.extend(["\"", text, "\""]);
    }
}

impl<'de> Visitor<'de> for MembersOf<'_> {
    type Value = Vec<(SmolStr, Json)>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut members = Vec::with_capacity(6);
        while let Some((name, value)) = map.next_entry::<SmolStr, &RawValue>()? {
            if members.len() == self.most {
                return Err(serde::de::Error::custom("an object has too many members"));
            }
            let text = match self.object.len() - value.get().len() {
                ..=MAX_BYTES_BESIDE_A_MEMBER => self.object.slice_ref(value.get()),
                _ => value.get().into(),
            };
            members.push((name, Json(text)));
        }
        Ok(members)
    }
}

impl Default for Json {
    fn default() -> Self {
        Self::NULL
    }
}

impl From<Box<RawValue>> for Json {
    fn from(value: Box<RawValue>) -> Self {
        Self(Box::<str>::from(value).into())
    }
}

impl From<&RawValue> for Json {
    fn from(value: &RawValue) -> Self {
        Self(value.get().into())
    }
}

impl fmt::Display for Json {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.get())
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serde_json::from_str::<&RawValue>(self.get())
            .map_err(S::Error::custom)?
            .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Box::<RawValue>::deserialize(deserializer).map(Self::from)
    }
}

impl JsonText for Json {
    fn text(&self) -> &str {
        self.get()
    }
}

impl JsonText for RawValue {
    fn text(&self) -> &str {
        self.get()
    }
}

impl JsonText for Box<RawValue> {
    fn text(&self) -> &str {
        self.get()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_object_is_put_together_from_its_members_as_they_were_written() {
        let members = Json::members_in(r#" {"a\"": 1.0, "b" : [ 9007199254740993 ]} "#, 2).unwrap();
        let joined = Json::object(members.iter().map(|(name, value)| (name.as_str(), value)));
        assert_eq!(joined.get(), r#"{"a\"":1.0,"b":[ 9007199254740993 ]}"#);
        assert!(joined.members(1).is_err());
        assert!(Json::members_in("{} {}", 9).is_err());
    }

    #[test]
    fn a_small_member_does_not_keep_a_large_message_alive() {
        let message = Json::of(&serde_json::json!({"id": 1, "large": "x".repeat(9000)}));
        let buffer = message.get().as_bytes().as_ptr_range();
        let members = message.members(2).unwrap();
        let is_shared = members
            .iter()
            .map(|(_, value)| buffer.contains(&value.get().as_ptr()));
        assert!(is_shared.eq([false, true]));
    }
}
