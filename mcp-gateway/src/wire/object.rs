//! JSON objects that keep their order and refuse a repeated member.

use std::{
    fmt,
    marker::PhantomData,
    ops::{Deref, DerefMut},
};

use indexmap::IndexMap;
use serde::{
    Deserialize, Deserializer, Serialize, de,
    de::{DeserializeOwned, MapAccess, Visitor},
};
use serde_json::value::RawValue;

const MAX_MEMBERS: usize = 4096;

/// The hash is seeded, and [`MAX_MEMBERS`] bounds what collisions could cost.
type Map<V> = IndexMap<String, V, foldhash::fast::RandomState>;

#[derive(Clone, Serialize)]
pub(crate) struct Members<V>(Map<V>);

/// An object whose values stay the text that they came as.
pub(crate) type Object = Members<Box<RawValue>>;

impl Object {
    /// `None` unless it is an object that can be read in only one way.
    pub(crate) fn parse(value: &RawValue) -> Option<Self> {
        serde_json::from_str(value.get()).ok()
    }

    /// `None` if the member is missing or of another type.
    pub(crate) fn read<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_str(self.get(name)?.get()).ok()
    }

    /// Removes a member. A null counts as none.
    pub(crate) fn take(&mut self, name: &str) -> Option<Box<RawValue>> {
        self.shift_remove(name)
            .filter(|value| value.get() != "null")
    }

    pub(crate) fn set(&mut self, name: &str, value: &impl Serialize) {
        self.insert(name.into(), raw(value));
    }

    /// `None` changes nothing.
    pub(crate) fn set_meta(&mut self, key: &str, value: Option<impl Serialize>) {
        if let Some(value) = value {
            self.set(
                "_meta",
                &self
                    .read::<Self>("_meta")
                    .unwrap_or_default()
                    .with(key, &value),
            );
        }
    }

    pub(crate) fn bytes(&self) -> usize {
        self.iter()
            .map(|(name, value)| name.len() + value.get().len())
            .sum()
    }

    pub(crate) fn with(mut self, name: &str, value: &impl Serialize) -> Self {
        self.set(name, value);
        self
    }
}

/// Serialising fails only for maps whose keys are not text, and the gateway has none.
pub(crate) fn raw(value: &impl Serialize) -> Box<RawValue> {
    serde_json::value::to_raw_value(value).unwrap_or_default()
}

impl<V> Default for Members<V> {
    fn default() -> Self {
        Self(Map::default())
    }
}

impl<V> Deref for Members<V> {
    type Target = Map<V>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<V> DerefMut for Members<V> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

impl<V> IntoIterator for Members<V> {
    type Item = (String, V);
    type IntoIter = indexmap::map::IntoIter<String, V>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl<'de, V: Deserialize<'de>> Deserialize<'de> for Members<V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(MembersVisitor(PhantomData))
    }
}

struct MembersVisitor<V>(PhantomData<V>);

impl<'de, V: Deserialize<'de>> Visitor<'de> for MembersVisitor<V> {
    type Value = Members<V>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Members<V>, A::Error> {
        let mut members = Members::default();
        while let Some((name, value)) = map.next_entry::<String, V>()? {
            if let (place, Some(_)) = members.insert_full(name, value) {
                return Err(de::Error::custom(format!(
                    "the member {:?} is there twice",
                    members.keys()[place]
                )));
            }
            if members.len() > MAX_MEMBERS {
                return Err(de::Error::custom(format!(
                    "an object has more than {MAX_MEMBERS} members"
                )));
            }
        }
        Ok(members)
    }
}
