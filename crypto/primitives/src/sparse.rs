//! SCALE for fields that are mostly absent, and that a later release can add to without changing any stored byte.
//!
//! A `u16` has a bit for each field, and the fields that are present follow it.

use parity_scale_codec::{Decode, Encode, Error, Input};

use crate::{Did, DidKind, Digest};

/// It stands before a value of format 2. The same value of format 1 begins with a DID, whose first byte is below 4.
pub const FORMAT_2_MARK: u8 = 130;

pub trait Field {
    /// `None` while it is absent.
    fn bytes(&self) -> Option<Vec<u8>>;

    fn read<I: Input>(input: &mut I) -> Result<Self, Error>
    where
        Self: Sized;
}

/// Takes the fields in their order.
pub struct Reader<'a, I> {
    input: &'a mut I,
    present: u16,
}

impl<T: Encode + Decode> Field for Option<T> {
    fn bytes(&self) -> Option<Vec<u8>> {
        self.as_ref().map(T::encode)
    }

    fn read<I: Input>(input: &mut I) -> Result<Self, Error> {
        T::decode(input).map(Some)
    }
}

impl<T: Encode + Decode> Field for Vec<T> {
    fn bytes(&self) -> Option<Vec<u8>> {
        (!self.is_empty()).then(|| self.encode())
    }

    fn read<I: Input>(input: &mut I) -> Result<Self, Error> {
        let items = Self::decode(input)?;
        if items.is_empty() {
            Err("an empty list is left out".into())
        } else {
            Ok(items)
        }
    }
}

/// `None` if no field is present.
pub fn encode(fields: &[&dyn Field]) -> Option<Vec<u8>> {
    let mut present = 0_u16;
    let mut bytes = vec![0; size_of::<u16>()];
    for (place, field) in fields.iter().enumerate() {
        if let Some(field) = field.bytes() {
            present |= 1 << place;
            bytes.extend(field);
        }
    }
    bytes[..size_of::<u16>()].copy_from_slice(&present.to_le_bytes());
    (present != 0).then_some(bytes)
}

/// The DID that a value begins with, and whether [`FORMAT_2_MARK`] stood before it.
pub fn leading_did<I: Input>(input: &mut I) -> Result<(Did, bool), Error> {
    match input.read_byte()? {
        FORMAT_2_MARK => Ok((Did::decode(input)?, true)),
        kind => Ok((
            Did::new(DidKind::decode(&mut &[kind][..])?, Digest::decode(input)?),
            false,
        )),
    }
}

impl<'a, I: Input> Reader<'a, I> {
    pub fn new(input: &'a mut I) -> Result<Self, Error> {
        Ok(Self {
            present: u16::decode(input)?,
            input,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.present == 0
    }

    pub fn field<F: Field + Default>(&mut self) -> Result<F, Error> {
        let is_present = self.present & 1 == 1;
        self.present >>= 1;
        if is_present {
            F::read(self.input)
        } else {
            Ok(F::default())
        }
    }

    pub fn end(self) -> Result<(), Error> {
        self.is_empty()
            .then_some(())
            .ok_or_else(|| "a field is unknown to this program".into())
    }
}

/// For `deserialize_with`. In JSON an absent field is left out, so a null or an empty list is refused.
pub fn present<'de, D, F>(deserializer: D) -> Result<F, D::Error>
where
    D: serde::Deserializer<'de>,
    F: Field + serde::Deserialize<'de>,
{
    let field = F::deserialize(deserializer)?;
    match field.bytes() {
        Some(_) => Ok(field),
        None => Err(serde::de::Error::custom(
            "a member that is null or empty has to be left out",
        )),
    }
}
