//! Writes a large file without holding up a node on the same disk.
//!
//! One sync at the end would fill the disk's queue with the whole file, and every call's sync would wait behind it.

use std::{
    fs::File,
    io::{self, Write},
};

const BYTES_A_SYNC: usize = 1 << 20;

pub struct Paced<'a> {
    file: &'a File,
    unsynced_bytes: usize,
}

impl<'a> Paced<'a> {
    pub fn new(file: &'a File) -> Self {
        Self {
            file,
            unsynced_bytes: 0,
        }
    }
}

impl Write for Paced<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.unsynced_bytes >= BYTES_A_SYNC {
            self.file.sync_data()?;
            self.unsynced_bytes = 0;
        }
        let written = self.file.write(bytes)?;
        self.unsynced_bytes += written;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
