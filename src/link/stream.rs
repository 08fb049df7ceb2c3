//! What `export --follow` prints: the lines of an export, with notes between them. Each note is `{"link": …}`.
//!
//! A hello comes first. Messages count only once a bookmark has followed them, so a link can break anywhere.

use std::io::{self, BufRead, Read, Write};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::bookmark::Bookmark;
use crate::history::export::{Import, LINK_NOTE_START, MAX_LINE_BYTES};
use crate::history::limits::ExportedCourse;
use crate::model::remote::RemoteSession;
use crate::model::text::{self, Name};

/// Both ends must have the same. Raise it when a note changes shape.
const LINK_VERSION: u32 = 1;
/// No more lines than this come without a bookmark.
pub const MAX_BATCH_LINES: usize = 4096;
/// A login may print so much before the hello.
const MAX_BANNER_BYTES: usize = 64 << 10;

#[derive(Serialize, Deserialize)]
struct Line<N> {
    link: N,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Note {
    /// No later version may change this one, or the ends could not tell that they differ.
    Hello { version: u32, machine: Name },
    /// The readings of one window of a limit. It belongs to the lines before the next bookmark.
    Limit(ExportedCourse),
    /// What one who has taken in all lines so far has.
    Bookmark(String),
    /// The sessions that are new or have changed, and the ids of those that no longer run.
    Sessions { changed: Vec<RemoteSession>, ended: Vec<Name> },
    /// The sender is still there.
    Heartbeat,
}

impl Note {
    pub fn hello(machine: &Name) -> Self {
        Self::Hello { version: LINK_VERSION, machine: machine.clone() }
    }

    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        // A banner need not end its last line.
        let start: &[u8] = if matches!(self, Self::Hello { .. }) { b"\n" } else { b"" };
        out.write_all(&[start, &serde_json::to_vec(&Line { link: self })?, b"\n"].concat())
    }
}

/// What a stream has said, checked and cleaned.
pub enum Arrival {
    Messages(Box<Import>, Box<Bookmark>),
    Sessions { changed: Vec<RemoteSession>, ended: Vec<Name> },
    Heartbeat,
}

pub struct Reader<R> {
    input: R,
    /// What the other machine is called here.
    name: Name,
    /// What it calls itself, once it has said hello.
    own_name: Option<Name>,
    line: Vec<u8>,
}

impl<R: BufRead> Reader<R> {
    pub fn new(input: R, name: Name) -> Self {
        Self { input, name, own_name: None, line: Vec::new() }
    }

    /// `None` at the end. Messages that no bookmark has followed by then are dropped, and come again next time.
    pub fn next_arrival(&mut self) -> Result<Option<Arrival>> {
        let own_name = match &self.own_name {
            Some(name) => name.clone(),
            None => match self.await_hello()? {
                Some(name) => self.own_name.insert(name).clone(),
                None => return Ok(None),
            },
        };
        let mut import = Import::renaming(own_name, self.name.clone());
        for count in 0..=MAX_BATCH_LINES {
            if !self.read_line()? {
                ensure!(count == 0, "the link broke before all was sent");
                return Ok(None);
            }
            let line = self.line.trim_ascii();
            if !line.starts_with(LINK_NOTE_START) {
                import.take_line(line).context("it sent a line that is no part of an export")?;
                continue;
            }
            return Ok(Some(match serde_json::from_slice::<Line<Note>>(line).context("it sent a broken line")?.link {
                Note::Limit(course) => {
                    import.take_course(&course)?;
                    continue;
                }
                Note::Bookmark(text) => Arrival::Messages(Box::new(import), Box::new(Bookmark::read(&text))),
                Note::Sessions { changed, ended } if count == 0 => {
                    Arrival::Sessions { changed: changed.into_iter().map(RemoteSession::cleaned).collect(), ended }
                }
                Note::Heartbeat if count == 0 => Arrival::Heartbeat,
                _ => bail!("it sent its lines out of order"),
            }));
        }
        bail!("it sent more than {MAX_BATCH_LINES} lines without a bookmark")
    }

    fn await_hello(&mut self) -> Result<Option<Name>> {
        let mut banner_bytes = 0;
        while self.read_line()? {
            if let Ok(Line { link: Note::Hello { version, machine } }) = serde_json::from_slice(&self.line) {
                let older = if version < LINK_VERSION { "there" } else { "here" };
                ensure!(version == LINK_VERSION, "it has another version of tallytop; upgrade the one {older}");
                return Ok(Some(text::name(&machine)));
            }
            banner_bytes += self.line.len();
            ensure!(banner_bytes <= MAX_BANNER_BYTES, "its command prints something else than tallytop's export");
        }
        Ok(None)
    }

    /// Returns false at the end.
    fn read_line(&mut self) -> Result<bool> {
        self.line.clear();
        let count = self.input.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut self.line)?;
        if count > 0 && !self.line.ends_with(b"\n") {
            ensure!((count as u64) < MAX_LINE_BYTES, "it sent a line that is longer than 1 MiB");
            ensure!(self.own_name.is_none(), "the link broke in the middle of a line");
        }
        Ok(count > 0)
    }
}
