//! Reads the new part of a JSON Lines log. A half-written line waits, and a damaged one loses nothing but itself.

use std::borrow::Cow;
use std::cell::Cell;
use std::collections::TryReserveError;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result};
use memchr::arch::all::packedpair::HeuristicFrequencyRank;
use memchr::memmem::{Finder, FinderBuilder};
use memchr::{memchr, memchr_iter, memrchr};
use rayon::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::json::Field;
use super::stream::{LineEnd, MAX_LINE_BYTES, Stream, is_compressed};
use super::{Medium, json, salvage, stamp};
use crate::model::log::{Cursor, Stamp};
use crate::model::message::{Damaged, Key};
use crate::model::sink::Sink;
use crate::model::timeline::{Happening, Reach, Timeline};
use crate::model::title;
use crate::system::files;

/// Small enough to stay in the processor's cache between the read and the search.
const BLOCK_BYTES: usize = 256 << 10;
/// Past this size a log's blocks are parsed on all cores.
const LARGE_LOG_BYTES: u64 = 32 << 20;
/// How much to read at a time, and how far at most, in search of the first prompt.
const START_BLOCK_BYTES: usize = 32 << 10;
const START_BYTES: u64 = 8 << 20;
/// How far before the end to look for the last events, until some are found.
const END_BYTES: [u64; 3] = [256 << 10, 2 << 20, 16 << 20];
const OPENING_BYTES: usize = 448;
const CLOSING_BYTES: usize = 160;
const RECENT_BYTES: usize = 1024;

/// A format's rule. The value is what the rule remembers between lines, and is stored with the cursor.
pub trait LineRule: Default + Serialize + DeserializeOwned {
    type Line<'a>: Field<'a> + Send;

    /// Rules out, without parsing, lines that cannot matter. A log's first line is always parsed, and so is
    /// every line of a timeline.
    fn is_candidate(line: &[u8]) -> bool;

    fn take(&mut self, line: &Self::Line<'_>, path: &Path, sink: &mut dyn Sink) -> Result<(), Damaged>;

    /// Runs after the last line of each reading.
    fn finish(&mut self, _path: &Path, _sink: &mut dyn Sink) {}
}

/// Finds a JSON key or string by its end, such as `usage"`.
pub fn finder(ending: &'static str) -> Finder<'static> {
    /// Inside a string a quote always follows a backslash, so a letter before a quote is rare whatever the text says.
    struct QuoteAndLastLetter(u8);

    impl HeuristicFrequencyRank for QuoteAndLastLetter {
        fn rank(&self, byte: u8) -> u8 {
            if byte == b'"' || byte == self.0 { 0 } else { 200 }
        }
    }
    let last_letter = ending.trim_end_matches('"').bytes().last().unwrap_or_default();
    FinderBuilder::new().build_forward_with_ranker(QuoteAndLastLetter(last_letter), ending)
}

/// Whether any of some words stands anywhere in a line.
pub fn mentions(line: &[u8], words: &[Finder]) -> bool {
    words.iter().any(|word| word.find(line).is_some())
}

/// What follows some words near the start of a line, where agents usually say what kind it is. What stands there can
/// rule a line out, but what is missing there proves nothing, since the order of keys varies.
pub fn after_opening<'a>(line: &'a [u8], words: &Finder) -> Option<&'a [u8]> {
    let start = words.find(&line[..line.len().min(OPENING_BYTES)])?;
    Some(&line[start + words.needle().len()..])
}

/// The same near the end of a line.
pub fn after_closing<'a>(line: &'a [u8], words: &Finder) -> Option<&'a [u8]> {
    after_opening(&line[line.len().saturating_sub(CLOSING_BYTES)..], words)
}

thread_local! {
    static BUFFER: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

pub fn read<R: LineRule>(path: &Path, cursor: &mut Cursor, sink: &mut dyn Sink) -> Result<()> {
    let now = stamp(path, &path.metadata()?, Medium::Lines);
    if now == cursor.stamp {
        if let Some(batch) = sink.counts() {
            batch.appended = true;
        }
        return Ok(());
    }
    if let Some(timeline) = sink.timeline().filter(|timeline| timeline.reach == Reach::End) {
        return read_end::<R>(path, now, timeline);
    }
    let reader = match Reader::<R>::resume(path, cursor, now.size_bytes, now.identity)? {
        Some(reader) => reader,
        None => {
            *cursor = Cursor::default();
            Reader::new(path, R::default(), Stream::open(path, now.size_bytes)?, Vec::new())
        }
    };
    if let Some(batch) = sink.counts() {
        batch.appended = cursor.offset_bytes > 0;
    }
    cursor.stamp = now;
    reader.read(cursor, sink)
}

/// Reads a log's last lines for a timeline.
fn read_end<R: LineRule>(path: &Path, stamp: Stamp, timeline: &mut Timeline) -> Result<()> {
    for end_bytes in END_BYTES {
        let mut reader = Reader::new(path, R::default(), Stream::open(path, stamp.size_bytes)?, Vec::new());
        let mut cursor = Cursor { stamp, ..Cursor::default() };
        if stamp.size_bytes <= end_bytes || is_compressed(path) {
            return reader.read(&mut cursor, timeline);
        }
        reader.leap_to(stamp.size_bytes - end_bytes, &mut cursor)?;
        reader.read(&mut cursor, timeline)?;
        if !timeline.events.is_empty() {
            break;
        }
    }
    Ok(())
}

/// Whether a search for the first prompt that can serve as a title is over.
fn has_read_enough(cursor: &Cursor, timeline: &Timeline) -> bool {
    let gives_title = |happening: &Happening| matches!(happening, Happening::Prompt(text) if title::of(text).is_some());
    let has_prompt = || timeline.events.iter().any(|event| gives_title(&event.happening));
    timeline.reach == Reach::Start && (cursor.offset_bytes > START_BYTES || has_prompt())
}

struct Reader<'a, R> {
    path: &'a Path,
    rule: R,
    stream: Stream,
    /// A second pass that measures long lines, so that one over the limit is never held.
    scout: Option<Stream>,
    /// The bytes just before the cursor.
    recent: Vec<u8>,
}

impl<'a, R: LineRule> Reader<'a, R> {
    fn new(path: &'a Path, rule: R, stream: Stream, recent: Vec<u8>) -> Self {
        Self { path, rule, stream, scout: None, recent }
    }

    /// Goes on from the cursor if the file has only grown since.
    fn resume(path: &'a Path, cursor: &Cursor, size_bytes: u64, identity: u64) -> Result<Option<Self>> {
        let grew = identity == cursor.stamp.identity && size_bytes > cursor.stamp.size_bytes;
        let (true, Ok(rule)) = (grew && !is_compressed(path), postcard::from_bytes(&cursor.state)) else {
            return Ok(None);
        };
        let mut stream = Stream::open(path, size_bytes)?;
        let recent = read_before(&mut stream, cursor.offset_bytes)?;
        Ok((Key::of(&recent) == cursor.recent_bytes).then(|| Self::new(path, rule, stream, recent)))
    }

    /// Takes in the first line, which names the thread, and moves on to the first line that begins after `offset`.
    fn leap_to(&mut self, offset: u64, cursor: &mut Cursor) -> Result<()> {
        let first_end = self.find_line_end(cursor)?.offset_bytes;
        let mut first = vec![0; first_end.min(offset).min(BLOCK_BYTES as u64) as usize];
        self.stream.fill(&mut first)?;
        // What it says in words is long past, so that goes into a sink of its own.
        self.take_text(&files::as_text(&first), &mut Timeline::new(Reach::Start));
        self.stream.skip_to(offset)?;
        (cursor.offset_bytes, cursor.in_long_line) = (offset, true);
        Ok(())
    }

    fn read(mut self, cursor: &mut Cursor, sink: &mut dyn Sink) -> Result<()> {
        let mut buffer = BUFFER.take();
        let outcome = self.read_to_end(&mut buffer, cursor, sink);
        if buffer.len() <= 4 * BLOCK_BYTES {
            BUFFER.set(buffer);
        }
        self.rule.finish(self.path, sink);
        cursor.recent_bytes = Key::of(&self.recent);
        cursor.state = postcard::to_stdvec(&self.rule)?;
        outcome.and(self.stream.fault.map_or(Ok(()), Err).context("it does not decompress to its end"))
    }

    fn read_to_end(&mut self, buffer: &mut Vec<u8>, cursor: &mut Cursor, sink: &mut dyn Sink) -> Result<()> {
        if cursor.in_long_line {
            let end = self.find_line_end(cursor)?;
            self.pass_long_line(end, cursor)?;
        }
        let cores = rayon::current_num_threads();
        let unread_bytes = cursor.stamp.size_bytes.saturating_sub(cursor.offset_bytes);
        let is_large = cores > 1 && unread_bytes > LARGE_LOG_BYTES && !sink.wants_words();
        let block_bytes = match sink.timeline().map(|timeline| timeline.reach) {
            Some(Reach::Start) => START_BLOCK_BYTES,
            _ if is_large => BLOCK_BYTES * 4 * cores.min(16),
            _ => BLOCK_BYTES,
        };
        // The part of the buffer that holds the start of a line, and how much to read behind it.
        let (mut held, mut wanted) = (0..0, block_bytes);
        while !cursor.in_long_line && !sink.timeline().is_some_and(|timeline| has_read_enough(cursor, timeline)) {
            held = make_room(buffer, held, wanted).context("a line is too long to hold")?;
            let count = self.stream.fill(&mut buffer[held.end..held.end + wanted])?;
            let bytes = &buffer[held.start..held.end + count];
            let (whole, rest) = bytes.split_at(memrchr(b'\n', bytes).map_or(0, |newline| newline + 1));
            self.take_block(whole, is_large, cursor, sink);
            if count < wanted {
                // The last line counts without its newline once it is a whole object.
                if matches!(salvage::records(&files::as_text(rest)), (records, 0) if !records.is_empty()) {
                    self.take_block(rest, false, cursor, sink);
                }
                break;
            }
            (held, wanted) = (held.start + whole.len()..held.end + count, block_bytes);
            if whole.is_empty() {
                let end = self.find_line_end(cursor)?;
                let length = (end.offset_bytes - u64::from(end.has_newline))
                    .saturating_sub(cursor.offset_bytes)
                    .max(held.len() as u64);
                if length > MAX_LINE_BYTES {
                    cursor.skipped.too_long += 1;
                    self.pass_long_line(end, cursor)?;
                    held = 0..0;
                } else {
                    wanted = length as usize + 1 - held.len();
                }
            }
        }
        Ok(())
    }

    fn find_line_end(&mut self, cursor: &Cursor) -> Result<LineEnd> {
        let scout = match &mut self.scout {
            Some(scout) if scout.position() <= self.stream.position() => scout,
            scout => scout.insert(Stream::open(self.path, cursor.stamp.size_bytes)?),
        };
        scout.skip_to(self.stream.position())?;
        Ok(scout.find_line_end()?)
    }

    fn pass_long_line(&mut self, end: LineEnd, cursor: &mut Cursor) -> Result<()> {
        let offset = end.offset_bytes;
        self.stream.skip_to(offset)?;
        (cursor.offset_bytes, cursor.in_long_line) = (offset, !end.has_newline);
        self.recent = match is_compressed(self.path) {
            true => Vec::new(),
            false => read_before(&mut Stream::open(self.path, offset)?, offset)?,
        };
        Ok(())
    }

    fn take_block(&mut self, block: &[u8], in_parallel: bool, cursor: &mut Cursor, sink: &mut dyn Sink) {
        let mut rest = block;
        if cursor.offset_bytes == 0 && !block.is_empty() {
            let first;
            (first, rest) = block.split_at(memchr(b'\n', block).unwrap_or(block.len()));
            cursor.lineage = Key::of(first.trim_ascii());
            cursor.skipped.damaged += self.take_text(&files::as_text(first), sink);
        }
        if in_parallel {
            let texts: Vec<(Vec<Cow<str>>, u64)> = pieces(rest).into_par_iter().map(collect_candidates::<R>).collect();
            let parsed: Vec<Vec<Result<R::Line<'_>, Damaged>>> =
                texts.par_iter().map(|(texts, _)| texts.iter().map(|text| json::parse(text)).collect()).collect();
            for ((texts, torn), lines) in texts.iter().zip(&parsed) {
                let skipped = texts
                    .iter()
                    .zip(lines)
                    .map(|(text, line)| self.take_parsed(text, line.as_ref().map_err(|_| Damaged), sink));
                cursor.skipped.damaged += torn + skipped.sum::<u64>();
            }
        } else {
            let wants_all = sink.timeline().is_some_and(|timeline| timeline.reach != Reach::Prompts);
            let is_wanted = |line: &[u8]| if wants_all { !line.is_empty() } else { R::is_candidate(line) };
            let torn = candidates(rest, is_wanted, |text| cursor.skipped.damaged += self.take_text(&text, sink));
            cursor.skipped.damaged += torn;
        }
        cursor.offset_bytes += block.len() as u64;
        self.recent.extend_from_slice(&block[block.len().saturating_sub(RECENT_BYTES)..]);
        self.recent.drain(..self.recent.len().saturating_sub(RECENT_BYTES));
    }

    fn take_text(&mut self, text: &str, sink: &mut dyn Sink) -> u64 {
        let mut line = R::Line::default();
        let parsed = json::parse_into(&mut line, text).map(|()| &line);
        self.take_parsed(text, parsed, sink)
    }

    /// Returns the number of records skipped.
    fn take_parsed(&mut self, text: &str, line: Result<&R::Line<'_>, Damaged>, sink: &mut dyn Sink) -> u64 {
        if let Ok(line) = line {
            return self.rule.take(line, self.path, sink).is_err().into();
        }
        let (records, mut skipped) = salvage::records(text);
        for record in records {
            if sink.wants_words() || R::is_candidate(record.as_bytes()) {
                let taken = json::parse(record).and_then(|line| self.rule.take(&line, self.path, sink));
                skipped += u64::from(taken.is_err());
            }
        }
        skipped
    }
}

/// Moves the held bytes to the buffer's start, with room behind them.
fn make_room(buffer: &mut Vec<u8>, held: Range<usize>, room: usize) -> Result<Range<usize>, TryReserveError> {
    buffer.copy_within(held.clone(), 0);
    let needed = held.len() + room;
    if buffer.len() < needed {
        buffer.try_reserve_exact(needed - buffer.len())?;
        buffer.resize(needed, 0);
    }
    Ok(0..held.len())
}

fn read_before(stream: &mut Stream, offset: u64) -> Result<Vec<u8>> {
    let mut recent = vec![0; offset.min(RECENT_BYTES as u64) as usize];
    stream.skip_to(offset - recent.len() as u64)?;
    let count = stream.fill(&mut recent)?;
    recent.truncate(count);
    Ok(recent)
}

/// Visits the lines worth parsing, and returns how many of the others are visibly damaged.
fn candidates<'a>(block: &'a [u8], is_wanted: impl Fn(&[u8]) -> bool, mut visit: impl FnMut(Cow<'a, str>)) -> u64 {
    let mut start = 0;
    let mut torn = 0;
    let mut count_tears = |line: &[u8]| {
        if !matches!(line, [] | [b'{', .., b'}']) {
            torn += salvage::records(&files::as_text(line)).1;
        }
    };
    for end in memchr_iter(b'\n', block).chain([block.len()]) {
        let line = block[start..end].trim_ascii();
        start = end + 1;
        if !is_wanted(line) {
            count_tears(line);
        } else if memchr(0, line).is_none() {
            visit(files::as_text(line));
        } else {
            // A crash leaves NUL bytes where lines should be, and what lies on their two sides does not belong together.
            for part in line.split(|&byte| byte == 0).map(<[u8]>::trim_ascii) {
                if is_wanted(part) { visit(files::as_text(part)) } else { count_tears(part) }
            }
        }
    }
    torn
}

fn collect_candidates<R: LineRule>(block: &[u8]) -> (Vec<Cow<'_, str>>, u64) {
    let mut texts = Vec::new();
    let torn = candidates(block, R::is_candidate, |text| texts.push(text));
    (texts, torn)
}

/// Cuts a block between lines.
fn pieces(mut block: &[u8]) -> Vec<&[u8]> {
    let mut pieces = Vec::new();
    while !block.is_empty() {
        let least = block.len().min(BLOCK_BYTES / 2);
        let (piece, rest) = block.split_at(memchr(b'\n', &block[least..]).map_or(block.len(), |end| least + end));
        pieces.push(piece);
        block = rest;
    }
    pieces
}

/// Whether the file still holds the bytes that the cursor passed last.
pub fn is_intact(path: &Path, cursor: &Cursor) -> bool {
    let recent = Stream::open(path, u64::MAX)
        .map_err(Into::into)
        .and_then(|mut stream| read_before(&mut stream, cursor.offset_bytes));
    recent.is_ok_and(|recent| Key::of(recent) == cursor.recent_bytes)
}
