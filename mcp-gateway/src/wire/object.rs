//! JSON objects that keep their order and refuse a repeated member.

use std::{fmt, marker::PhantomData};

use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{self, DeserializeOwned, MapAccess, Visitor},
};
use smol_str::SmolStr;
use tenzro_primitives::Json;

const MAX_MEMBERS: usize = 4096;

/// Nearly all have a handful, and a list is searched faster than a table is built.
#[derive(Clone)]
pub(crate) struct Members<V>(Vec<(SmolStr, V)>);

/// An object whose values stay the text that they came as.
pub(crate) type Object = Members<Json>;

impl Object {
    /// `None` unless it is an object that can be read in only one way.
    pub(crate) fn parse(value: &Json) -> Option<Self> {
        Self::unrepeated::<serde_json::Error>(value.members(MAX_MEMBERS).ok()?).ok()
    }

    pub(crate) fn from_text(text: &str) -> serde_json::Result<Self> {
        Self::unrepeated(Json::members_in(text, MAX_MEMBERS)?)
    }

    pub(crate) fn to_json(&self) -> Json {
        Json::object(self.0.iter().map(|(name, value)| (name.as_str(), value)))
    }

    /// `None` if the member is missing or of another type.
    pub(crate) fn read<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_str(self.get(name)?.get()).ok()
    }

    /// The same for an object, which shares this one's buffer.
    pub(crate) fn object(&self, name: &str) -> Option<Self> {
        Self::parse(self.get(name)?)
    }

    /// Removes a member. A null counts as none.
    pub(crate) fn take(&mut self, name: &str) -> Option<Json> {
        self.remove(name).filter(|value| value.get() != "null")
    }

    pub(crate) fn set(&mut self, name: &str, value: &impl Serialize) {
        self.insert(name.into(), Json::of(value));
    }

    pub(crate) fn set_object(&mut self, name: &str, value: &Self) {
        self.insert(name.into(), value.to_json());
    }

    /// `None` changes nothing.
    pub(crate) fn set_meta(&mut self, key: &str, value: Option<impl Serialize>) {
        if let Some(value) = value {
            self.set_object(
                "_meta",
                &self.object("_meta").unwrap_or_default().with(key, &value),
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

impl<V> Members<V> {
    fn unrepeated<E: de::Error>(members: Vec<(SmolStr, V)>) -> Result<Self, E> {
        let mut names: Vec<&str> = members.iter().map(|(name, _)| name.as_str()).collect();
        names.sort_unstable();
        match names.windows(2).find(|pair| pair[0] == pair[1]) {
            Some(pair) => Err(E::custom(format!(
                "the member {:?} is there twice",
                pair[0]
            ))),
            None => Ok(Self(members)),
        }
    }

    pub(crate) fn get(&self, name: &str) -> Option<&V> {
        self.place_of(name).map(|place| &self.0[place].1)
    }

    pub(crate) fn contains_key(&self, name: &str) -> bool {
        self.place_of(name).is_some()
    }

    /// A member of that name keeps its place.
    pub(crate) fn insert(&mut self, name: SmolStr, value: V) {
        match self.place_of(&name) {
            Some(place) => self.0[place].1 = value,
            None => self.0.push((name, value)),
        }
    }

    pub(crate) fn extend(&mut self, members: impl IntoIterator<Item = (SmolStr, V)>) {
        members
            .into_iter()
            .for_each(|(name, value)| self.insert(name, value));
    }

    pub(crate) fn remove(&mut self, name: &str) -> Option<V> {
        self.place_of(name).map(|place| self.0.remove(place).1)
    }

    pub(crate) fn take_all(
        &mut self,
        goes: impl Fn(&str) -> bool,
    ) -> impl Iterator<Item = (SmolStr, V)> {
        self.0.extract_if(.., move |(name, _)| goes(name))
    }

    pub(crate) fn retain(&mut self, mut keeps: impl FnMut(&SmolStr, &mut V) -> bool) {
        self.0.retain_mut(|(name, value)| keeps(name, value));
    }

    pub(crate) fn sort_keys(&mut self) {
        self.0.sort_unstable_by(|left, right| left.0.cmp(&right.0));
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&SmolStr, &V)> {
        self.0.iter().map(|(name, value)| (name, value))
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = &SmolStr> {
        self.0.iter().map(|(name, _)| name)
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = &V> {
        self.0.iter().map(|(_, value)| value)
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn place_of(&self, name: &str) -> Option<usize> {
        self.keys().position(|known| known == name)
    }
}

impl<V> Default for Members<V> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<V> IntoIterator for Members<V> {
    type Item = (SmolStr, V);
    type IntoIter = std::vec::IntoIter<(SmolStr, V)>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl<V: Serialize> Serialize for Members<V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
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
        let mut members = Vec::new();
        while let Some(member) = map.next_entry()? {
            if members.len() == MAX_MEMBERS {
                return Err(de::Error::custom(format!(
                    "an object has more than {MAX_MEMBERS} members"
                )));
            }
            members.push(member);
        }
        Members::unrepeated(members)
    }
}
