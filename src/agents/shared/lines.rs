//! Helps the rules for JSON Lines.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::Result;
use memchr::memmem::Finder;

use crate::ingest::lines::{self, LineRule};
use crate::model::log::Cursor;
use crate::model::sink::Sink;

/// Whether a key, at any depth of a line, has one of some strings for its value. `key` ends with its closing quote.
pub fn has_value(line: &[u8], key: &Finder, values: &[&str]) -> bool {
    let value_at = |start: usize| {
        let after_key = line[start + key.needle().len()..].trim_ascii_start();
        let value = after_key.strip_prefix(b":")?.trim_ascii_start().strip_prefix(b"\"")?;
        Some(&value[..memchr::memchr(b'"', value)?])
    };
    key.find_iter(line).filter_map(value_at).any(|found| values.iter().any(|value| value.as_bytes() == found))
}

/// The lines at the start of a log, or none if it cannot be read.
pub fn first_lines(log: &Path) -> impl Iterator<Item = String> {
    const START_BYTES: u64 = 1 << 20;
    let file = log.is_file().then(|| File::open(log).ok()).flatten();
    file.into_iter().flat_map(|file| BufReader::new(file.take(START_BYTES)).lines().map_while(Result::ok))
}

/// Runs a rule over the whole of a log that another log depends on, and returns what the rule has gathered.
pub fn gather<R: LineRule>(path: &Path, sink: &mut dyn Sink) -> Result<R> {
    anyhow::ensure!(path.is_file(), "it is not a regular file");
    let mut cursor = Cursor::default();
    lines::read::<R>(path, &mut cursor, sink)?;
    Ok(postcard::from_bytes(&cursor.state)?)
}
