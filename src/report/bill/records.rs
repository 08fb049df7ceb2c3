//! CSV records one at a time, each with the line that an editor shows it on.

use std::io::{self, Read};

use anyhow::Result;

pub struct Records<R> {
    reader: csv::Reader<io::Chain<R, &'static [u8]>>,
    line_end: u8,
    cells: csv::StringRecord,
    records_read: u64,
}

pub struct Record<'a> {
    pub line: u64,
    cells: &'a csv::StringRecord,
}

impl<R: Read> Records<R> {
    /// `head` is the start of `text`, which shows how its lines end.
    pub fn new(text: R, head: &[u8], delimiter: u8) -> Self {
        // The reader's own handling of CRLF leaves the LF for the next record, so its line count is one behind on
        // Windows files alone. With LF as the only end, the CR is white space in the last cell.
        let count = |end| memchr::memchr_iter(end, head).count();
        let line_end: &[u8] = if count(b'\r') > 2 * count(b'\n') { b"\r" } else { b"\n" };
        let reader = csv::ReaderBuilder::new()
            .delimiter(delimiter)
            .terminator(csv::Terminator::Any(line_end[0]))
            .has_headers(false)
            .flexible(true)
            .from_reader(text.chain(line_end));
        Self { reader, line_end: line_end[0], cells: csv::StringRecord::new(), records_read: 0 }
    }

    pub fn read(&mut self) -> Result<Option<Record<'_>>> {
        let mut bytes = std::mem::take(&mut self.cells).into_byte_record();
        if !self.reader.read_byte_record(&mut bytes)? {
            return Ok(None);
        }
        self.records_read += 1;
        let line = match self.line_end {
            // The reader now stands at the start of the line after the record.
            b'\n' => {
                let inner_ends = memchr::memchr_iter(b'\n', bytes.as_slice()).count() as u64;
                self.reader.position().line().saturating_sub(1 + inner_ends)
            }
            _ => self.records_read,
        };
        self.cells = csv::StringRecord::from_byte_record_lossy(bytes);
        Ok(Some(Record { line: line.max(self.records_read), cells: &self.cells }))
    }
}

impl<'a> Record<'a> {
    pub fn cells(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.cells.iter().map(str::trim)
    }

    /// Empty if the bill or the record lacks the column.
    pub fn cell(&self, column: Option<usize>) -> &'a str {
        column.and_then(|column| self.cells.get(column)).unwrap_or_default().trim()
    }
}
