//! Reads the fields that matter out of a log's JSON, so that an odd value in one never costs a record its counts.
//!
//! Records are filled in place from a pull parser, which takes half the time of a derived `Deserialize`.

use std::borrow::Cow;
use std::fmt;
use std::path::Path;

use anyhow::{Result, anyhow};
use jiter::{Jiter, JiterError, Peek};
use serde::de::{Deserialize, Deserializer, IgnoredAny, Visitor};

use crate::calendar::Timestamp;
use crate::message::Damaged;

/// How deep records may nest. Values that are only passed over have no limit.
const MAX_DEPTH: u8 = 16;

/// Bytes as text, without a byte order mark. Invalid bytes only ever stand in text that no count depends on.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    // The strict check is many times faster than the lossy conversion.
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}

/// Reads text that is one JSON object.
pub fn parse<'a, T: Field<'a>>(text: &'a str) -> Result<T, Damaged> {
    let (mut record, mut parser) = (T::default(), Parser::new(text, 0));
    if parser.jiter.peek()? != Peek::Object {
        return Err(Damaged);
    }
    record.read(&mut parser)?;
    parser.jiter.finish()?;
    Ok(record)
}

/// Reads a file that is one JSON document, and hands its text to `take`.
pub fn read_document(path: &Path, take: impl FnOnce(&str) -> Result<(), Damaged>) -> Result<()> {
    let bytes = std::fs::read(path)?;
    if bytes.is_empty() {
        return Ok(());
    }
    take(&decode(&bytes)).map_err(|Damaged| anyhow!("its JSON is damaged or only half written"))
}

/// The length of the JSON value that some text starts with, whatever its depth and its escapes.
pub fn leading_value(text: &str) -> Option<usize> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    values.next()?.ok().map(|_| values.byte_offset())
}

impl From<JiterError> for Damaged {
    fn from(_: JiterError) -> Self {
        Self
    }
}

pub struct Parser<'a> {
    jiter: Jiter<'a>,
    text: &'a str,
    depth: u8,
}

impl<'a> Parser<'a> {
    fn new(text: &'a str, depth: u8) -> Self {
        Self { jiter: Jiter::new(text.as_bytes()), text, depth }
    }

    /// Passes over a value and returns its text.
    #[inline]
    pub fn skip(&mut self) -> Result<&'a str, Damaged> {
        let (kind, start) = (self.jiter.peek()?, self.jiter.current_index());
        match self.jiter.known_skip(kind) {
            Ok(()) => self.text.get(start..self.jiter.current_index()).ok_or(Damaged),
            Err(_) => self.skip_odd(start),
        }
    }

    /// Half an emoji in a reply, or a deeply nested tool call, is valid JSON that the pull parser refuses.
    #[cold]
    fn skip_odd(&mut self, start: usize) -> Result<&'a str, Damaged> {
        let rest = self.text.get(start..).ok_or(Damaged)?;
        let (value, rest) = rest.split_at(leading_value(rest).ok_or(Damaged)?);
        *self = Self::new(rest, self.depth);
        Ok(value)
    }

    /// Reads an object. `choose` names the field for a key, and `read` reads it. Any other value is passed over.
    #[inline]
    pub fn object<F>(
        &mut self,
        mut choose: impl FnMut(&[u8]) -> Option<F>,
        mut read: impl FnMut(F, &mut Self) -> Result<(), Damaged>,
    ) -> Result<(), Damaged> {
        if self.jiter.peek()? != Peek::Object {
            return self.skip().map(drop);
        }
        self.depth = Some(self.depth + 1).filter(|&depth| depth <= MAX_DEPTH).ok_or(Damaged)?;
        let mut next = self.jiter.next_object_bytes()?.map(&mut choose);
        while let Some(field) = next {
            match field {
                Some(field) => read(field, self)?,
                None => _ = self.skip()?,
            }
            next = self.jiter.next_key_bytes()?.map(&mut choose);
        }
        self.depth -= 1;
        Ok(())
    }
}

/// A value that can be read over its default. A value of another type leaves the default.
pub trait Field<'a>: Default {
    fn read(&mut self, parser: &mut Parser<'a>) -> Result<(), Damaged>;
}

/// Declares structs by the JSON keys of their fields. Every field may be absent.
macro_rules! records {
    ($($(#[$about:meta])* $name:ident $(<$life:lifetime>)? { $($(#[$note:meta])* $($key:literal)|+ => $field:ident: $type:ty,)* })*) => {$(
        $(#[$about])*
        #[derive(Default)]
        struct $name $(<$life>)? {
            $($(#[$note])* $field: $type,)*
        }

        impl<'a> $crate::collect::json::Field<'a> for $name $(<$life>)? {
            fn read(&mut self, parser: &mut $crate::collect::json::Parser<'a>) -> Result<(), $crate::message::Damaged> {
                #[allow(non_camel_case_types)]
                enum Which { $($field),* }
                parser.object(
                    |key| match key {
                        $(_ if $(key == $key.as_bytes())||+ => Some(Which::$field),)*
                        _ => None,
                    },
                    |which, parser| match which {
                        $(Which::$field => $crate::collect::json::Field::read(&mut self.$field, parser),)*
                    },
                )
            }
        }
    )*};
}
pub(crate) use records;

/// An object, or `None` for any other value. Kinds of record often use one key for different things.
impl<'a, T: Field<'a>> Field<'a> for Option<T> {
    fn read(&mut self, parser: &mut Parser<'a>) -> Result<(), Damaged> {
        match parser.jiter.peek()? {
            Peek::Object => self.get_or_insert_default().read(parser),
            _ => parser.skip().map(drop),
        }
    }
}

impl<'a, T: Field<'a>> Field<'a> for Box<T> {
    fn read(&mut self, parser: &mut Parser<'a>) -> Result<(), Damaged> {
        T::read(self, parser)
    }
}

/// The objects in an array, apart from empty ones, which could otherwise take a hundred times their size in memory.
impl<'a, T: Field<'a>> Field<'a> for Vec<T> {
    fn read(&mut self, parser: &mut Parser<'a>) -> Result<(), Damaged> {
        if parser.jiter.peek()? != Peek::Array {
            return parser.skip().map(drop);
        }
        let mut next = parser.jiter.known_array()?;
        while next.is_some() {
            let (mut item, start) = (None, parser.jiter.current_index());
            item.read(parser)?;
            self.extend(item.filter(|_| parser.jiter.current_index().abs_diff(start) > MIN_ITEM_BYTES));
            next = parser.jiter.array_step()?;
        }
        Ok(())
    }
}

/// No record with a count in it is this short.
const MIN_ITEM_BYTES: usize = 16;

/// An object whose keys are data, such as model ids.
impl<'a, T: Field<'a>> Field<'a> for std::collections::BTreeMap<String, T> {
    fn read(&mut self, parser: &mut Parser<'a>) -> Result<(), Damaged> {
        let name = |key: &[u8]| Some(Raw(&format!("\"{}\"", decode(key))).text().into_owned());
        parser.object(name, |key, parser| self.entry(key).or_default().read(parser))
    }
}

/// Any value, decoded only on request. It is empty when absent.
#[derive(Clone, Copy, Debug, Default)]
pub struct Raw<'a>(&'a str);

impl<'a> Field<'a> for Raw<'a> {
    #[inline]
    fn read(&mut self, parser: &mut Parser<'a>) -> Result<(), Damaged> {
        parser.skip().map(|value| self.0 = value)
    }
}

impl<'a> Raw<'a> {
    /// Neither absent nor null.
    pub fn is_set(self) -> bool {
        !matches!(self.0, "" | "null")
    }

    /// The string, unless it is empty or the value is something else. Half an emoji becomes U+FFFD.
    #[inline]
    pub fn get(self) -> Option<Cow<'a, str>> {
        let inner = self.inner().filter(|inner| !inner.is_empty())?;
        // Without an early exit this compiles to a few vector instructions.
        if !inner.bytes().fold(false, |found, byte| found | (byte == b'\\')) {
            return Some(inner.into());
        }
        serde_json::Deserializer::from_str(self.0).deserialize_bytes(LossyText).ok().map(Cow::Owned)
    }

    fn inner(self) -> Option<&'a str> {
        self.0.strip_prefix('"')?.strip_suffix('"')
    }

    pub fn text(self) -> Cow<'a, str> {
        self.get().unwrap_or_default()
    }

    /// Whether the value is this word, which must need no escapes.
    #[inline]
    pub fn is(self, word: &str) -> bool {
        self.inner() == Some(word)
    }

    pub fn is_true(self) -> bool {
        self.0 == "true"
    }

    /// For values that are rare or that only some records need.
    pub fn parse<T: Deserialize<'a>>(self) -> Option<T> {
        self.is_set().then(|| serde_json::from_str(self.0).ok())?
    }

    /// Reads the value only now, so that damage in it costs nothing around it.
    pub fn record<T: Field<'a>>(self) -> Result<T, Damaged> {
        parse(self.0)
    }

    /// An RFC 3339 string or a number of milliseconds.
    pub fn time(self) -> Option<Timestamp> {
        match self.inner() {
            Some(text) => Timestamp::parse(text),
            None => Timestamp::from_millis(self.parse::<f64>()? as i64),
        }
    }
}

struct LossyText;

impl Visitor<'_> for LossyText {
    type Value = String;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
        Ok(String::from_utf8_lossy(bytes).into())
    }
}

/// A number of tokens. Null is zero; a negative, fractional or textual count fails its record.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Count(pub u64);

impl<'a> Field<'a> for Count {
    #[inline]
    fn read(&mut self, parser: &mut Parser<'a>) -> Result<(), Damaged> {
        let text = parser.skip()?;
        let whole_float = || text.parse::<f64>().ok().filter(|count| *count >= 0.0 && count.fract() == 0.0);
        self.0 = text
            .parse()
            .ok()
            .or_else(|| if text == "null" { Some(0) } else { Some(whole_float()? as u64) })
            .ok_or(Damaged)?;
        Ok(())
    }
}
