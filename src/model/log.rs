//! A log, and how far it has been read.

use super::calendar::Timestamp;
use super::message::Key;
use super::text::Name;

/// A log's number in history.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LogId(pub i64);

/// What `stat` says of a file. While it stays the same, the file is not opened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stamp {
    pub size_bytes: u64,
    pub modified_ms: i64,
    /// Differs when another file takes the name.
    pub identity: u64,
    /// A hash of the exact times, and of the stamp of a database's write-ahead log.
    pub change: Key,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cursor {
    pub stamp: Stamp,
    /// The end of the last whole line, after decompression.
    pub offset_bytes: u64,
    /// A hash of the bytes just before the offset, which differs once the file is rewritten.
    pub recent_bytes: Key,
    /// The offset lies inside a line that is too long to read.
    pub in_long_line: bool,
    /// A hash of the log's start, which it keeps when it is moved or compressed.
    pub lineage: Key,
    pub skipped: Skipped,
    /// What the reader needs in order to go on, in a shape of its own.
    pub state: Vec<u8>,
    /// Why the file, as it was at this stamp, cannot be read to its end.
    pub failure: Option<Name>,
}

/// Lines that could not be counted, by reason.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Skipped {
    pub damaged: u64,
    pub too_long: u64,
}

/// The code that wrote a cursor. No other can go on from it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reader {
    pub agent: Name,
    pub version: u32,
    pub format: Name,
    pub state_version: u32,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Log {
    pub id: LogId,
    /// The file's path, or a name for messages that came from elsewhere.
    pub name: Name,
    /// The machine that the messages were imported from. `None` for a log of this machine.
    pub machine: Option<Name>,
    pub reader: Reader,
    pub cursor: Cursor,
    pub is_on_disk: bool,
    /// Shared by a log and the one it was moved to, whose lines are the same lines. A copy gets another.
    pub line_set: Key,
    /// The time of its last record.
    pub last_at: Option<Timestamp>,
}

impl Log {
    pub fn fingerprint(&self) -> Key {
        let Reader { agent, version, format, state_version } = &self.reader;
        fingerprint(self.cursor.stamp, [agent, format], [*version, *state_version])
    }
}

/// Stays the same until a file changes, or the agent, format or either version of the code that reads it.
pub fn fingerprint(stamp: Stamp, names: [&str; 2], versions: [u32; 2]) -> Key {
    let numbers = [stamp.size_bytes, stamp.modified_ms as u64, stamp.identity];
    names.into_iter().fold(stamp.change, Key::and).and_numbers(numbers).and_numbers(versions.map(u64::from))
}
