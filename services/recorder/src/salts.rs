//! Random salts, drawn from the system many at a time.

use tenzro_audit::Salt;
use tenzro_identity::{IdentityError, random_array};

const BYTES_A_DRAW: usize = 4096;

#[derive(Default)]
pub(crate) struct Salts(Vec<Salt>);

impl Salts {
    pub(crate) fn fresh(&mut self) -> Result<Salt, IdentityError> {
        loop {
            match self.0.pop() {
                Some(salt) => return Ok(salt),
                None => self.0.extend(
                    random_array::<BYTES_A_DRAW>()?
                        .as_chunks()
                        .0
                        .iter()
                        .copied()
                        .map(Salt),
                ),
            }
        }
    }
}
