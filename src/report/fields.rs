//! Named values, written as JSON or CSV.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::io::{self, Write};

use crate::model::money::Usd;
use crate::tally::sum::{Pricing, Sum};

#[derive(Clone, Debug)]
pub enum Value<'a> {
    Null,
    Bool(bool),
    Integer(i128),
    /// Written with six decimals.
    Decimal(f64),
    Usd(Usd),
    Text(Cow<'a, str>),
    Object(Fields<'a>),
    List(Vec<Fields<'a>>),
}

pub type Fields<'a> = Vec<(&'static str, Value<'a>)>;

macro_rules! conversions {
    ($($type:ty => $variant:ident),*) => {
        $(impl<'a> From<$type> for Value<'a> {
            fn from(value: $type) -> Self {
                Self::$variant(value.into())
            }
        })*
    };
}

conversions!(bool => Bool, u32 => Integer, u64 => Integer, f64 => Decimal, Usd => Usd, String => Text, &'a str => Text);

impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

/// Builds `Fields` from `name: value` pairs.
macro_rules! fields {
    ($($name:ident: $value:expr),* $(,)?) => {
        vec![$((stringify!($name), $crate::report::fields::Value::from($value))),*]
    };
}
pub(super) use fields;

/// A value by the way it prints.
pub fn shown<'a>(value: Option<impl Display>) -> Value<'a> {
    value.map(|value| value.to_string()).into()
}

/// An amount that stems from a sum, or null when nothing in the sum has a price.
pub fn priced<'a>(sum: &Sum, amount: impl Into<Value<'a>>) -> Value<'a> {
    (sum.pricing() != Pricing::Unpriced).then_some(amount).into()
}

pub fn of_sum<'a>(sum: &Sum) -> Fields<'a> {
    fields! {
        messages: sum.messages,
        lines: sum.lines,
        input: sum.tokens.input,
        output: sum.tokens.output,
        cache_read: sum.tokens.cache_read,
        cache_write: sum.tokens.cache_write,
        tokens: sum.tokens.total(),
        first_line_output: sum.first_line.output,
        every_line_tokens: sum.every_line.total(),
        cost_usd: priced(sum, sum.usd()),
        pricing: sum.pricing().name(),
        unpriced_messages: sum.unpriced.messages,
    }
}

/// A value that is no container, as both formats write it but for the quoting of text.
impl Display for Value<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Bool(value) => value.fmt(out),
            Self::Integer(value) => value.fmt(out),
            // Adding zero drops the sign of a difference that rounds to nothing.
            Self::Decimal(value) => write!(out, "{:.6}", (value * 1e6).round() / 1e6 + 0.0),
            Self::Usd(value) => value.fmt(out),
            Self::Text(value) => value.fmt(out),
            Self::Null | Self::Object(_) | Self::List(_) => Ok(()),
        }
    }
}

/// Writes one row per line as it comes, so that a long report is never held whole.
pub fn write_json<'a>(out: &mut dyn Write, head: &Fields, rows: impl Iterator<Item = Fields<'a>>) -> io::Result<()> {
    out.write_all(b"{\n")?;
    for (name, value) in head {
        write!(out, "  \"{name}\": ")?;
        write_value(out, value)?;
        out.write_all(b",\n")?;
    }
    out.write_all(b"  \"rows\": [")?;
    let mut line = Vec::new();
    for (index, row) in rows.enumerate() {
        line.clear();
        line.extend(if index == 0 { &b"\n    "[..] } else { b",\n    " });
        write_object(&mut line, &row)?;
        out.write_all(&line)?;
    }
    out.write_all(b"\n  ]\n}\n")
}

fn write_object<W: Write + ?Sized>(out: &mut W, fields: &Fields) -> io::Result<()> {
    out.write_all(b"{")?;
    for (index, (name, value)) in fields.iter().enumerate() {
        for part in [if index == 0 { "\"" } else { ", \"" }, name, "\": "] {
            out.write_all(part.as_bytes())?;
        }
        write_value(out, value)?;
    }
    out.write_all(b"}")
}

fn write_value<W: Write + ?Sized>(out: &mut W, value: &Value) -> io::Result<()> {
    match value {
        Value::Null => out.write_all(b"null"),
        Value::Text(text) => Ok(serde_json::to_writer(out, text)?),
        Value::Integer(number) => Ok(serde_json::to_writer(out, number)?),
        Value::Object(fields) => write_object(out, fields),
        Value::List(objects) => {
            out.write_all(b"[")?;
            for (index, fields) in objects.iter().enumerate() {
                out.write_all(if index == 0 { b"" } else { b", " })?;
                write_object(out, fields)?;
            }
            out.write_all(b"]")
        }
        plain => write!(out, "{plain}"),
    }
}

/// `sample` gives the header. `suffix` ends every row, since CSV has no other place for what holds for all of them.
pub fn write_csv<'a>(
    out: &mut dyn Write,
    sample: &Fields,
    suffix: &Fields,
    rows: impl Iterator<Item = Fields<'a>>,
) -> io::Result<()> {
    let mut writer = csv::Writer::from_writer(out);
    // The conversion that the csv crate offers would hide a closed pipe.
    let plain = |error: csv::Error| match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    };
    writer.write_record(sample.iter().chain(suffix).map(|field| field.0)).map_err(plain)?;
    let mut cell = Vec::new();
    for row in rows {
        for (_, value) in row.iter().chain(suffix) {
            cell.clear();
            // A spreadsheet would run text that starts like a formula.
            if matches!(value, Value::Text(text) if text.trim_start().starts_with(['=', '+', '-', '@'])) {
                cell.push(b'\'');
            }
            write!(cell, "{value}")?;
            writer.write_field(&cell).map_err(plain)?;
        }
        writer.write_record(None::<&[u8]>).map_err(plain)?;
    }
    writer.flush()
}
