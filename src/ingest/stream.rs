//! A log's bytes, whether the file is plain or compressed.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Take};
use std::path::Path;

use crate::model::message::Damaged;

pub const MAX_LINE_BYTES: u64 = 64 << 20;

pub struct Stream {
    input: Input,
    position: u64,
    /// Why the bytes ended early. What came before a cut in a compressed log still counts.
    pub fault: Option<io::Error>,
}

/// The place after a line's newline, or the end of a log that has none.
#[derive(Clone, Copy)]
pub struct LineEnd {
    pub offset_bytes: u64,
    pub has_newline: bool,
}

enum Input {
    Plain(Take<File>),
    Compressed(Box<dyn Read + Send>),
}

pub fn is_compressed(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "zst" || extension == "gz")
}

impl Stream {
    /// Reads no further than `size_bytes` into the file, so that a busy writer cannot keep a reader going for ever.
    pub fn open(path: &Path, size_bytes: u64) -> io::Result<Self> {
        let file = File::open(path)?.take(size_bytes);
        let input = match path.extension().and_then(|extension| extension.to_str()) {
            Some("zst") => Input::Compressed(Box::new(zstd::Decoder::new(file)?)),
            Some("gz") => Input::Compressed(Box::new(flate2::read::MultiGzDecoder::new(file))),
            _ => Input::Plain(file),
        };
        Ok(Self { input, position: 0, fault: None })
    }

    pub fn position(&self) -> u64 {
        self.position
    }

    /// Moves forward.
    pub fn skip_to(&mut self, position: u64) -> io::Result<()> {
        let distance = position.saturating_sub(self.position);
        match &mut self.input {
            Input::Plain(file) => {
                let distance = distance.min(file.limit());
                file.set_limit(file.limit() - distance);
                self.position = file.get_mut().seek(SeekFrom::Start(self.position + distance))?;
            }
            Input::Compressed(decoder) => self.position += io::copy(&mut decoder.take(distance), &mut io::sink())?,
        }
        Ok(())
    }

    /// Fills the buffer unless the log ends first, and returns how much it holds.
    pub fn fill(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut filled = 0;
        while filled < buffer.len() {
            let count = match &mut self.input {
                Input::Plain(file) => file.read(&mut buffer[filled..])?,
                Input::Compressed(decoder) => decoder.read(&mut buffer[filled..]).unwrap_or_else(|fault| {
                    self.fault = Some(fault);
                    0
                }),
            };
            if count == 0 {
                break;
            }
            filled += count;
        }
        self.position += filled as u64;
        Ok(filled)
    }

    pub fn find_line_end(&mut self) -> io::Result<LineEnd> {
        let mut buffer = vec![0; 64 << 10];
        loop {
            let (start, count) = (self.position, self.fill(&mut buffer)?);
            match memchr::memchr(b'\n', &buffer[..count]) {
                Some(newline) => return Ok(LineEnd { offset_bytes: start + newline as u64 + 1, has_newline: true }),
                None if count < buffer.len() => return Ok(LineEnd { offset_bytes: self.position, has_newline: false }),
                None => {}
            }
        }
    }
}

/// Decompresses database cells that each hold one line.
pub struct Unpacker {
    context: zstd::bulk::Decompressor<'static>,
    line: Vec<u8>,
}

impl Unpacker {
    pub fn new() -> io::Result<Self> {
        Ok(Self { context: zstd::bulk::Decompressor::new()?, line: Vec::new() })
    }

    pub fn unpack(&mut self, frame: &[u8]) -> Result<&[u8], Damaged> {
        // A frame that outgrows the room fails. Only the part that is written to takes up memory.
        let stated_bytes = zstd::zstd_safe::get_frame_content_size(frame).map_err(|_| Damaged)?;
        self.line.clear();
        self.line
            .try_reserve_exact(stated_bytes.unwrap_or(u64::MAX).min(MAX_LINE_BYTES) as usize)
            .map_err(|_| Damaged)?;
        self.context.decompress_to_buffer(frame, &mut self.line).map_err(|_| Damaged)?;
        Ok(&self.line)
    }
}
