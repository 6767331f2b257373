//! A pack's bytes, whether or not its file is compressed.

use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};

const BUFFER_BYTES: usize = 32 << 10;
/// 128 MiB, the most that `zstd` itself takes unasked.
const MAX_WINDOW_LOG: u32 = 27;
/// Hashes and signatures do not compress, so a pack shrinks to about a fifth. Padding shrinks without end.
const MAX_RATIO: u64 = 100;
/// What any file may unpack to.
const FREE_BYTES: u64 = 16 << 20;

struct Bounded<R> {
    unpacked: R,
    left: u64,
}

/// The file from its start, unpacked if it begins with a frame of Zstandard.
pub(super) fn reopen<'a>(source: &'a mut (impl Read + Seek)) -> io::Result<Box<dyn Read + 'a>> {
    let size = source
        .seek(SeekFrom::End(0))
        .and_then(|size| source.rewind().map(|()| size));
    let size = size.map_err(|cause| {
        io::Error::other(format!(
            "a pack is read more than once, so it must be a file: {cause}"
        ))
    })?;
    let mut source = BufReader::with_capacity(BUFFER_BYTES, source);
    if !matches!(
        source.fill_buf()?,
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..]
    ) {
        return Ok(Box::new(source));
    }
    let mut unpacked = zstd::Decoder::with_buffer(source)?;
    unpacked.window_log_max(MAX_WINDOW_LOG)?;
    Ok(Box::new(Bounded {
        unpacked,
        left: size.saturating_mul(MAX_RATIO).saturating_add(FREE_BYTES),
    }))
}

impl<R: Read> Read for Bounded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.unpacked.read(buffer)?;
        self.left = self.left.checked_sub(count as u64).ok_or_else(|| {
            io::Error::other(format!("it unpacks to over {MAX_RATIO} times its size, which no pack does; if you trust it, run `zstd -d` first"))
        })?;
        Ok(count)
    }
}
