//! JSON text of any length, value by value. `serde_json` reads a slice many times faster than a stream.

use std::io::{self, Read};

use serde::de::{DeserializeOwned, Error as _};

use super::{MAX_HEAD_BYTES, MAX_RECORD_BYTES, MAX_WITNESS_BYTES, ReadError};

const CHUNK_BYTES: usize = 256 << 10;

pub(super) struct Text<R> {
    source: R,
    buffer: Vec<u8>,
    /// How much of the buffer is used up, and how much of the text came before the buffer.
    used: usize,
    before: u64,
    has_ended: bool,
    /// The part at hand has to end by here, with its white space.
    pub(super) deadline: u64,
}

impl<R: Read> Text<R> {
    pub(super) fn new(source: R) -> Self {
        Self {
            source,
            buffer: Vec::new(),
            used: 0,
            before: 0,
            has_ended: false,
            deadline: MAX_HEAD_BYTES as u64,
        }
    }

    pub(super) fn position(&self) -> u64 {
        self.before + self.used as u64
    }

    pub(super) fn value<T: DeserializeOwned>(&mut self) -> Result<T, ReadError> {
        self.peek()?;
        loop {
            let rest = &self.buffer[self.used..];
            let mut values = serde_json::Deserializer::from_slice(rest).into_iter::<T>();
            // A number that the buffer cuts short can be read as another, or as a malformed one.
            let may_be_in_a_number = rest
                .last()
                .is_some_and(|last| b"0123456789+-.eE".contains(last));
            match values.next() {
                Some(Ok(value)) if values.byte_offset() < rest.len() || self.has_ended => {
                    self.used += values.byte_offset();
                    return if self.position() > self.deadline {
                        Err(too_long())
                    } else {
                        Ok(value)
                    };
                }
                Some(Err(error)) if self.has_ended || !(error.is_eof() || may_be_in_a_number) => {
                    return Err(self.malformed(&format!("in the value that starts there: {error}")));
                }
                None if self.has_ended => return Err(self.malformed("the text ends too early")),
                _ => self.fill()?,
            }
        }
    }

    /// Steps over `byte` if it comes next.
    pub(super) fn eat(&mut self, byte: u8) -> Result<bool, ReadError> {
        let is_next = self.peek()? == Some(byte);
        self.used += usize::from(is_next);
        Ok(is_next)
    }

    pub(super) fn expect(&mut self, byte: u8, what: &str) -> Result<(), ReadError> {
        match (self.eat(byte)?, self.peek()?) {
            (true, _) => Ok(()),
            (false, None) => Err(self.malformed("the text ends too early")),
            (false, Some(_)) => Err(self.malformed(&format!("expected {what}"))),
        }
    }

    /// Whether a list or an object has another item, which a comma comes before unless it is the first.
    pub(super) fn has_item(&mut self, close: u8, is_first: bool) -> Result<bool, ReadError> {
        if self.eat(close)? {
            return Ok(false);
        }
        if !is_first {
            self.expect(b',', "a comma")?;
        }
        Ok(true)
    }

    pub(super) fn end(&mut self) -> Result<(), ReadError> {
        self.peek()?
            .map_or(Ok(()), |_| Err(self.malformed("trailing characters")))
    }

    pub(super) fn malformed(&self, cause: &str) -> ReadError {
        ReadError::Json(serde_json::Error::custom(format!(
            "at byte {}, {cause}",
            self.position()
        )))
    }

    fn peek(&mut self) -> Result<Option<u8>, ReadError> {
        loop {
            self.used += self.buffer[self.used..]
                .iter()
                .take_while(|byte| b" \t\r\n".contains(byte))
                .count();
            match self.buffer.get(self.used) {
                None if !self.has_ended => self.fill()?,
                next => return Ok(next.copied()),
            }
        }
    }

    /// It at least doubles what is left, so that a long value is read again only a few times.
    fn fill(&mut self) -> Result<(), ReadError> {
        if self.before + self.buffer.len() as u64 > self.deadline {
            return Err(too_long());
        }
        self.buffer.drain(..self.used);
        (self.before, self.used) = (self.position(), 0);
        let room = (self.deadline - self.before) as usize - self.buffer.len();
        let wanted = CHUNK_BYTES.max(self.buffer.len().min(room + 1));
        self.buffer.reserve_exact(wanted);
        self.has_ended = self
            .source
            .by_ref()
            .take(wanted as u64)
            .read_to_end(&mut self.buffer)?
            < wanted;
        Ok(())
    }
}

fn too_long() -> ReadError {
    io::Error::other(format!(
        "it passes the limit of {} KiB for one record, {} MiB for one witness, or {} MiB outside the two lists", MAX_RECORD_BYTES >> 10, MAX_WITNESS_BYTES >> 20,
        MAX_HEAD_BYTES >> 20
    ))
    .into()
}
