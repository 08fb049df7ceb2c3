//! Writes rows as JSON or CSV.

use std::cell::Cell;
use std::fmt::{self, Display, Write as _};
use std::io::{self, BufWriter, Write};

use serde::{Serialize, Serializer};
use serde_json::ser::Formatter;

use crate::model::money::Usd;
use crate::present::Amount;
use crate::present::field::{Field, FieldContext, Value};
use crate::tally::snapshot::sum::Sum;

/// The values of a row, each under its name.
pub struct Object<'a>(pub Vec<(&'static str, Value<'a>)>);

impl<'a> Object<'a> {
    pub fn of<R>(columns: &[&Field<R>], row: &R, cx: &FieldContext<'a>) -> Self {
        Self(columns.iter().map(|field| (field.column.name, field.value(row, cx))).collect())
    }
}

impl Serialize for Object<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}

impl Serialize for Value<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_none(),
            Self::Text(text) => serializer.serialize_str(text),
            Self::Flag(flag) => flag.serialize(serializer),
            Self::Count(count) | Self::Tokens(count) => count.serialize(serializer),
            Self::Difference(count) => count.serialize(serializer),
            Self::Millis(millis) => millis.serialize(serializer),
            Self::Amount(amount) => amount.known().map(Dollars).serialize(serializer),
            Self::Dollars(float) | Self::Share(float) | Self::Number(float) => float.serialize(serializer),
            Self::Time(at) => serializer.collect_str(at),
        }
    }
}

/// An amount that stems from a sum, or null when nothing in the sum has a price.
pub fn priced(sum: &Sum, amount: Usd) -> Option<Dollars> {
    Amount::of(sum, amount).known().map(Dollars)
}

/// An amount that is written digit for digit, which a float could not be.
#[derive(Clone, Copy, Debug, Default)]
pub struct Dollars(pub Usd);

impl Serialize for Dollars {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // serde has no decimals. The formatter takes bytes for a number that is already spelled.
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

fn decimal(value: f64) -> impl Display {
    // Adding zero drops the sign of a difference that rounds to nothing.
    fmt::from_fn(move |out| write!(out, "{:.6}", (value * 1e6).round() / 1e6 + 0.0))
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
        write!(out, "{}", decimal(value))
    }

    fn write_byte_array<W: Write + ?Sized>(&mut self, out: &mut W, digits: &[u8]) -> io::Result<()> {
        out.write_all(digits)
    }
}

pub fn write_csv<'a, R>(
    out: &mut dyn Write,
    columns: &[&Field<R>],
    rows: impl Iterator<Item = Object<'a>>,
) -> io::Result<()> {
    let mut writer = csv::Writer::from_writer(out);
    writer.write_record(columns.iter().map(|field| field.column.name)).map_err(plain_error)?;
    let mut cell = String::new();
    for row in rows {
        for (_, value) in &row.0 {
            cell.clear();
            spell_for_csv(value, &mut cell).map_err(io::Error::other)?;
            writer.write_field(&cell).map_err(plain_error)?;
        }
        writer.write_record(None::<&[u8]>).map_err(plain_error)?;
    }
    writer.flush()
}

fn spell_for_csv(value: &Value, cell: &mut String) -> fmt::Result {
    match value {
        Value::Null => Ok(()),
        Value::Text(text) => {
            // A terminal would obey a control character.
            cell.extend(text.chars().map(|letter| if letter < ' ' { ' ' } else { letter }));
            // A spreadsheet would run text that starts like a formula.
            if cell.trim_start().starts_with(['=', '+', '-', '@']) {
                cell.insert(0, '\'');
            }
            Ok(())
        }
        Value::Flag(flag) => write!(cell, "{flag}"),
        Value::Count(count) | Value::Tokens(count) => write!(cell, "{count}"),
        Value::Difference(count) => write!(cell, "{count}"),
        Value::Millis(millis) => write!(cell, "{millis}"),
        Value::Amount(amount) => amount.known().map_or(Ok(()), |usd| write!(cell, "{usd}")),
        Value::Dollars(float) | Value::Share(float) | Value::Number(float) => write!(cell, "{}", decimal(*float)),
        Value::Time(at) => write!(cell, "{at}"),
    }
}

/// The conversion that the csv crate offers would hide a closed pipe.
fn plain_error(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    }
}
