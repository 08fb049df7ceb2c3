//! Writes any serialisable row as JSON or CSV.
//!
//! Both formats come from serde_json's serialiser, each through a formatter of its own, so they cannot disagree on a
//! name or a number. A row for CSV is a struct of plain values, and of other such structs that it flattens.

use std::cell::Cell;
use std::fmt::Display;
use std::io::{self, BufWriter, Write};

use serde::{Serialize, Serializer};
use serde_json::ser::{CharEscape, Formatter};

use crate::model::money::Usd;

/// The columns that 0.2.0 did not have. They go after all others, so that scripts which count columns keep working.
const LATER_COLUMNS: &[&str] = &[
    "unlogged_tokens",
    "unlogged_usd",
    "estimated_messages",
    "unexplained_usd",
    "unexplained_tokens",
    "state",
    "doing",
    "state_since",
    "tools",
    "prompt_time",
    "cost",
    "currency",
];

/// An amount that is written digit for digit, which a float could not be.
#[derive(Clone, Copy, Debug, Default)]
pub struct Dollars(pub Usd);

impl Serialize for Dollars {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // serde has no decimals. Both formatters take bytes for a number that is already spelled.
        serializer.serialize_bytes(self.0.to_string().as_bytes())
    }
}

/// A value that is written as the text that it prints as.
#[derive(Clone, Copy, Debug, Default)]
pub struct Shown<T>(pub T);

impl<T: Display> Serialize for Shown<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

fn write_decimal<W: Write + ?Sized>(out: &mut W, value: f64) -> io::Result<()> {
    // Adding zero drops the sign of a difference that rounds to nothing.
    write!(out, "{:.6}", (value * 1e6).round() / 1e6 + 0.0)
}

/// Writes the fields of `head`, and then each row as it comes, so that a long report is never held whole.
pub fn write_json(
    out: &mut dyn Write,
    head: impl Serialize,
    rows: impl Iterator<Item = impl Serialize>,
) -> io::Result<()> {
    #[derive(Serialize)]
    struct Document<H, R> {
        #[serde(flatten)]
        head: H,
        rows: R,
    }
    write_object(out, Document { head, rows: Streamed(Cell::new(Some(rows))) })
}

pub fn write_object(out: &mut dyn Write, document: impl Serialize) -> io::Result<()> {
    let mut out = BufWriter::new(out);
    document.serialize(&mut serde_json::Serializer::with_formatter(&mut out, RowPerLine { depth: 0 }))?;
    out.flush()
}

/// A list that can be serialised once.
struct Streamed<I>(Cell<Option<I>>);

impl<I: Iterator<Item: Serialize>> Serialize for Streamed<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.take().into_iter().flatten())
    }
}

/// Gives a line to each field of the document, and to each element of its lists.
struct RowPerLine {
    /// How many objects are open.
    depth: usize,
}

impl RowPerLine {
    fn separate<W: Write + ?Sized>(&self, out: &mut W, is_first: bool, new_line: &[u8]) -> io::Result<()> {
        if !is_first {
            out.write_all(b",")?;
        }
        match self.depth {
            1 => out.write_all(new_line),
            _ if is_first => Ok(()),
            _ => out.write_all(b" "),
        }
    }
}

impl Formatter for RowPerLine {
    fn begin_object<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        self.depth += 1;
        out.write_all(b"{")
    }

    fn end_object<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        self.depth -= 1;
        out.write_all(if self.depth == 0 { b"\n}\n" } else { b"}" })
    }

    fn begin_object_key<W: Write + ?Sized>(&mut self, out: &mut W, is_first: bool) -> io::Result<()> {
        self.separate(out, is_first, b"\n  ")
    }

    fn begin_object_value<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        out.write_all(b": ")
    }

    fn begin_array_value<W: Write + ?Sized>(&mut self, out: &mut W, is_first: bool) -> io::Result<()> {
        self.separate(out, is_first, b"\n    ")
    }

    fn end_array<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        out.write_all(if self.depth == 1 { b"\n  ]" } else { b"]" })
    }

    fn write_f64<W: Write + ?Sized>(&mut self, out: &mut W, value: f64) -> io::Result<()> {
        write_decimal(out, value)
    }

    fn write_byte_array<W: Write + ?Sized>(&mut self, out: &mut W, digits: &[u8]) -> io::Result<()> {
        out.write_all(digits)
    }
}

/// `blank` gives the header. `frame` is added to every row, since CSV has no other place for what holds for all.
pub fn write_csv<R: Serialize>(
    out: &mut dyn Write,
    frame: impl Serialize,
    blank: &R,
    rows: impl Iterator<Item = R>,
) -> io::Result<()> {
    let names = [names(blank)?, names(&frame)?].concat();
    let mut order: Vec<usize> = (0..names.len()).collect();
    order.sort_by_key(|&column| LATER_COLUMNS.iter().position(|later| *later == names[column]));

    let mut writer = csv::Writer::from_writer(out);
    writer.write_record(order.iter().map(|&column| &names[column])).map_err(plain_error)?;
    let frame = Cells::of(&frame)?;
    let frame: Vec<Value> = frame.values().collect();
    let mut cells = Cells::default();
    for row in rows {
        cells.fill(&row, Names::Dropped)?;
        let mut values = Vec::with_capacity(names.len());
        values.extend(cells.values());
        values.extend(&frame);
        for &column in &order {
            match values[column] {
                // A spreadsheet would run text that starts like a formula.
                Value::Text(text) if text.trim_start().starts_with(['=', '+', '-', '@']) => {
                    writer.write_field(format!("'{text}"))
                }
                Value::Text(text) => writer.write_field(text),
                Value::Bare(bytes) => writer.write_field(bytes),
            }
            .map_err(plain_error)?;
        }
        writer.write_record(None::<&[u8]>).map_err(plain_error)?;
    }
    writer.flush()
}

/// The conversion that the csv crate offers would hide a closed pipe.
fn plain_error(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    }
}

/// The names of a row's fields.
pub fn names(row: &impl Serialize) -> io::Result<Vec<String>> {
    let mut cells = Cells::default();
    cells.fill(row, Names::Kept)?;
    let name = |value| match value {
        Value::Text(name) => name.to_owned(),
        Value::Bare(_) => String::new(),
    };
    Ok(cells.values().step_by(2).map(name).collect())
}

#[derive(Clone, Copy)]
pub enum Value<'a> {
    Text(&'a str),
    /// A number, `true` or `false` as JSON spells it, or nothing for null.
    Bare(&'a [u8]),
}

/// UTF-8 uses neither of these bytes.
const STARTS_TEXT: u8 = 0xfe;
const ENDS_CELL: u8 = 0xff;

/// The values of one row, in a buffer that can serve the next.
#[derive(Default)]
pub struct Cells(Vec<u8>);

impl Cells {
    pub fn of(row: &impl Serialize) -> io::Result<Self> {
        let mut cells = Self(Vec::with_capacity(512));
        cells.fill(row, Names::Dropped)?;
        Ok(cells)
    }

    fn fill(&mut self, row: &impl Serialize, names: Names) -> io::Result<()> {
        self.0.clear();
        let formatter = Flat { names, is_muted: false };
        Ok(row.serialize(&mut serde_json::Serializer::with_formatter(&mut self.0, formatter))?)
    }

    pub fn values(&self) -> impl Iterator<Item = Value<'_>> {
        self.0.split_inclusive(|&byte| byte == ENDS_CELL).map(|cell| match &cell[..cell.len() - 1] {
            [STARTS_TEXT, text @ ..] => Value::Text(str::from_utf8(text).unwrap_or_default()),
            bare => Value::Bare(bare),
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Names {
    /// Each as a cell before its value.
    Kept,
    Dropped,
}

/// Writes the bytes of `Cells`.
struct Flat {
    names: Names,
    /// Within a name that is dropped.
    is_muted: bool,
}

impl Flat {
    fn put<W: Write + ?Sized>(&self, out: &mut W, bytes: &[u8]) -> io::Result<()> {
        if self.is_muted { Ok(()) } else { out.write_all(bytes) }
    }
}

impl Formatter for Flat {
    fn begin_object<W: Write + ?Sized>(&mut self, _: &mut W) -> io::Result<()> {
        Ok(())
    }

    fn end_object<W: Write + ?Sized>(&mut self, _: &mut W) -> io::Result<()> {
        Ok(())
    }

    fn begin_object_key<W: Write + ?Sized>(&mut self, _: &mut W, _: bool) -> io::Result<()> {
        self.is_muted = self.names == Names::Dropped;
        Ok(())
    }

    fn begin_object_value<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        self.put(out, &[ENDS_CELL])?;
        self.is_muted = false;
        Ok(())
    }

    fn end_object_value<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        out.write_all(&[ENDS_CELL])
    }

    fn begin_string<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        self.put(out, &[STARTS_TEXT])
    }

    fn end_string<W: Write + ?Sized>(&mut self, _: &mut W) -> io::Result<()> {
        Ok(())
    }

    fn write_string_fragment<W: Write + ?Sized>(&mut self, out: &mut W, text: &str) -> io::Result<()> {
        self.put(out, text.as_bytes())
    }

    fn write_char_escape<W: Write + ?Sized>(&mut self, out: &mut W, escape: CharEscape) -> io::Result<()> {
        match escape {
            CharEscape::Quote => self.put(out, b"\""),
            CharEscape::ReverseSolidus => self.put(out, b"\\"),
            // All else that JSON escapes is a control character, which a terminal would obey.
            _ => self.put(out, b" "),
        }
    }

    fn write_null<W: Write + ?Sized>(&mut self, _: &mut W) -> io::Result<()> {
        Ok(())
    }

    fn write_f64<W: Write + ?Sized>(&mut self, out: &mut W, value: f64) -> io::Result<()> {
        write_decimal(out, value)
    }

    fn write_byte_array<W: Write + ?Sized>(&mut self, out: &mut W, digits: &[u8]) -> io::Result<()> {
        out.write_all(digits)
    }
}
