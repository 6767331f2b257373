//! Encrypts the payloads that Terms ask to have kept. The node has no key with which to read them again.

use std::io::Write;

use age::{Encryptor, Recipient, pq, x25519};
use tenzro_audit::{Keeping, Kept, Particulars};
use tenzro_primitives::Canonical;
use tenzro_runtime::Terms;

use crate::AccessError;

/// Of a payload's canonical form. The entry of a larger one says that it was too large.
pub const MAX_KEPT_BYTES: usize = 4 << 20;

pub(crate) struct Keeper(Vec<Box<dyn Recipient + Send + Sync>>);

/// Whether one file can be encrypted to them all.
pub fn check_recipients(recipients: &[String]) -> Result<(), AccessError> {
    Keeper::to(recipients)?.encryptor().map(drop)
}

impl Keeper {
    /// `None` unless the Terms ask for this tool's payloads.
    pub(crate) fn of(
        terms: &Terms,
        upstream: &str,
        tool: &str,
    ) -> Result<Option<Self>, AccessError> {
        terms
            .keeps_payloads_of(upstream, tool)
            .then(|| Self::to(&terms.payload_recipients))
            .transpose()
    }

    #[expect(
        deprecated,
        reason = "`age-keygen` still makes such keys, and Terms name them"
    )]
    fn to(recipients: &[String]) -> Result<Self, AccessError> {
        let parse = |text: &String| -> Option<Box<dyn Recipient + Send + Sync>> {
            match text.parse::<x25519::Recipient>() {
                Ok(classical) => Some(Box::new(classical)),
                Err(_) => Some(Box::new(text.parse::<pq::Recipient>().ok()?)),
            }
        };
        recipients
            .iter()
            .map(parse)
            .collect::<Option<_>>()
            .map(Self)
            .ok_or(AccessError::Recipient)
    }

    fn encryptor(&self) -> Result<Encryptor, AccessError> {
        let recipients = self
            .0
            .iter()
            .map(|recipient| &**recipient as &dyn Recipient);
        Encryptor::with_recipients(recipients).map_err(|_| AccessError::Recipient)
    }

    /// Returns how many bytes that takes.
    pub(crate) fn keep_arguments(
        &self,
        arguments: &Canonical,
        particulars: &mut Particulars,
    ) -> Result<usize, AccessError> {
        let file = self.encrypt(arguments)?;
        particulars.context.kept = Some(Kept {
            arguments: keeping(file.as_ref()),
            result: None,
        });
        Ok(put(&mut particulars.payloads.arguments, file))
    }

    /// The same, once the arguments are kept.
    pub(crate) fn keep_result(
        &self,
        result: &Canonical,
        particulars: &mut Particulars,
    ) -> Result<usize, AccessError> {
        let file = self.encrypt(result)?;
        if let Some(kept) = &mut particulars.context.kept {
            kept.result = Some(keeping(file.as_ref()));
        }
        Ok(put(&mut particulars.payloads.result, file))
    }

    fn encrypt(&self, payload: &Canonical) -> Result<Option<Vec<u8>>, AccessError> {
        let text = payload.text().as_bytes();
        if text.len() > MAX_KEPT_BYTES {
            return Ok(None);
        }
        let written = self
            .encryptor()?
            .wrap_output(Vec::new())
            .and_then(|mut file| {
                file.write_all(text)?;
                file.finish()
            });
        written.map(Some).map_err(|_| AccessError::Recipient)
    }
}

fn keeping(file: Option<&Vec<u8>>) -> Keeping {
    file.map_or(Keeping::TooLarge, |_| Keeping::Encrypted)
}

fn put(place: &mut Option<Vec<u8>>, file: Option<Vec<u8>>) -> usize {
    *place = file;
    place.as_ref().map_or(0, Vec::len)
}
