//! Reads the fields that matter out of a log's JSON, so that an odd value in one never costs a record its counts.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use anyhow::{Result, anyhow};
use serde::de::{Deserialize, Deserializer, Visitor};
use smallvec::SmallVec;

use super::scan::{self, End};
use crate::model::calendar::Timestamp;
use crate::model::message::Damaged;
use crate::system::files;

/// How deep records may nest. Values that are only passed over have no limit.
const MAX_DEPTH: u8 = 16;

/// Reads text that is one JSON object.
pub fn parse<'a, T: Field<'a>>(text: &'a str) -> Result<T, Damaged> {
    let mut record = T::default();
    parse_into(&mut record, text)?;
    Ok(record)
}

/// The same without moving the record, which can be as large as the line that it is read from.
pub fn parse_into<'a>(record: &mut impl Field<'a>, text: &'a str) -> Result<(), Damaged> {
    let json = text.as_bytes();
    let (b'{', start) = scan::token(json, 0)? else { return Err(Damaged) };
    let end = record.read(text, start, 0)?;
    if scan::token(json, end).is_err() { Ok(()) } else { Err(Damaged) }
}

/// Reads a file that is one JSON document, and hands its text to `take`.
pub fn read_document(path: &Path, take: impl FnOnce(&str) -> Result<(), Damaged>) -> Result<()> {
    let bytes = std::fs::read(path)?;
    if bytes.is_empty() {
        return Ok(());
    }
    take(&files::as_text(&bytes)).map_err(|Damaged| anyhow!("its JSON is damaged or only half written"))
}

/// A value that can be read over its default. A value of another type leaves the default.
pub trait Field<'a>: Default {
    /// Reads the value that starts at `at`, inside so many records.
    fn read(&mut self, json: &'a str, at: usize, depth: u8) -> End;
}

/// Whether the value at `at` is an object to look into.
#[inline(always)]
pub fn is_record(json: &str, at: usize, depth: u8) -> Result<bool, Damaged> {
    match json.as_bytes()[at] {
        b'{' if depth >= MAX_DEPTH => Err(Damaged),
        first => Ok(first == b'{'),
    }
}

/// Declares structs by the JSON keys of their fields. Every field may be absent, and keys may come in any order.
///
/// Keys that come in the order declared are read fastest, because confirming a key costs far less than finding its end
/// and looking it up. That lasts until the first key that is not declared, so a record that is read very often also
/// declares the keys that it has no use for.
macro_rules! records {
    ($($(#[$about:meta])* $name:ident $(<$life:lifetime>)? { $($(#[$note:meta])* $($key:literal)|+ => $field:ident: $type:ty,)* })*) => {$(
        $(#[$about])*
        #[derive(Default)]
        pub(super) struct $name $(<$life>)? {
            $($(#[$note])* pub(super) $field: $type,)*
        }

        impl<'a> $crate::ingest::json::Field<'a> for $name $(<$life>)? {
            fn read(&mut self, json: &'a str, at: usize, depth: u8) -> $crate::ingest::scan::End {
                use $crate::ingest::json::{Field, is_record};
                use $crate::ingest::scan::{self, Next};

                let bytes = json.as_bytes();
                if !is_record(json, at, depth)? {
                    return scan::value(bytes, at);
                }
                // The bracket or comma before the next key.
                let mut before = at;
                $($(if let Some(start) = scan::value_of_key(bytes, before + 1, concat!("\"", $key, "\":")) {
                    match scan::next_member(bytes, Field::read(&mut self.$field, json, start, depth + 1)?)? {
                        Next::Comma(comma) => before = comma,
                        Next::End(end) => return Ok(end),
                    }
                })+)*
                scan::object(bytes, before, #[inline(always)] |key, at| match key {
                    $(_ if $(key == $key.as_bytes())||+ => Field::read(&mut self.$field, json, at, depth + 1),)*
                    _ => scan::value(bytes, at),
                })
            }
        }
    )*};
}
pub(crate) use records;

/// An object, or `None` for any other value. Kinds of record often use one key for different things.
impl<'a, T: Field<'a>> Field<'a> for Option<T> {
    fn read(&mut self, json: &'a str, at: usize, depth: u8) -> End {
        match json.as_bytes()[at] {
            b'{' => self.get_or_insert_default().read(json, at, depth),
            _ => scan::value(json.as_bytes(), at),
        }
    }
}

impl<'a, T: Field<'a>> Field<'a> for Box<T> {
    fn read(&mut self, json: &'a str, at: usize, depth: u8) -> End {
        T::read(self, json, at, depth)
    }
}

impl<'a, T: Field<'a>> Field<'a> for Vec<T> {
    #[inline]
    fn read(&mut self, json: &'a str, at: usize, depth: u8) -> End {
        read_list(json, at, depth, |item| self.push(item))
    }
}

/// Visits the objects in an array, apart from those too short to say anything, which would take far more memory than
/// text.
#[inline(always)]
fn read_list<'a, T: Field<'a>>(json: &'a str, at: usize, depth: u8, mut keep: impl FnMut(T)) -> End {
    const MIN_BYTES: usize = 12;
    let bytes = json.as_bytes();
    if bytes[at] != b'[' {
        return scan::value(bytes, at);
    }
    scan::items(bytes, at, b']', |start| {
        if bytes[start] != b'{' {
            return scan::value(bytes, start);
        }
        let mut item = T::default();
        let end = item.read(json, start, depth)?;
        if end - start >= MIN_BYTES {
            keep(item);
        }
        Ok(end)
    })
}

/// A value whose key may be absent, where that differs from its default.
#[derive(Clone, Copy, Debug, Default)]
pub struct Given<T>(pub Option<T>);

impl<'a, T: Field<'a>> Field<'a> for Given<T> {
    #[inline(always)]
    fn read(&mut self, json: &'a str, at: usize, depth: u8) -> End {
        self.0.get_or_insert_default().read(json, at, depth)
    }
}

/// The content of a message, which APIs give as one string or as a list of parts.
#[derive(Debug, Default)]
pub struct TextOrList<'a, T> {
    pub text: Raw<'a>,
    /// Most have one part.
    pub list: SmallVec<T, 1>,
}

impl<'a, T: Field<'a>> Field<'a> for TextOrList<'a, T> {
    fn read(&mut self, json: &'a str, at: usize, depth: u8) -> End {
        match json.as_bytes()[at] {
            b'[' => read_list(json, at, depth, |part| self.list.push(part)),
            _ => self.text.read(json, at, depth),
        }
    }
}

/// Content of which only the words matter. Its parts are read only when they are asked for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Parts<'a>(pub Raw<'a>);

impl<'a> Field<'a> for Parts<'a> {
    fn read(&mut self, json: &'a str, at: usize, depth: u8) -> End {
        self.0.read(json, at, depth)
    }
}

impl Parts<'_> {
    /// The string itself, or the first `text` in a list.
    pub fn words(self) -> String {
        let text_of = |part| Raw::record::<Part>(part).ok()?.text.get();
        self.0.get().or_else(|| self.0.items().into_iter().find_map(text_of)).unwrap_or_default().into()
    }
}

records! {
    Part<'a> {
        "text" => text: Raw<'a>,
    }
}

/// An object whose keys are data, such as model ids.
impl<'a, T: Field<'a>> Field<'a> for BTreeMap<String, T> {
    fn read(&mut self, json: &'a str, at: usize, depth: u8) -> End {
        if !is_record(json, at, depth)? {
            return scan::value(json.as_bytes(), at);
        }
        scan::object(json.as_bytes(), at, |key, at| {
            let name = Raw(&format!("\"{}\"", files::as_text(key))).text().into_owned();
            self.entry(name).or_default().read(json, at, depth + 1)
        })
    }
}

/// Any value, decoded only on request. It is empty when absent.
#[derive(Clone, Copy, Debug, Default)]
pub struct Raw<'a>(&'a str);

impl<'a> Field<'a> for Raw<'a> {
    #[inline(always)]
    fn read(&mut self, json: &'a str, at: usize, _: u8) -> End {
        let end = scan::value(json.as_bytes(), at)?;
        // A value begins and ends with ASCII, or at the end of the text.
        self.0 = &json[at..end];
        Ok(end)
    }
}

impl<'a> Raw<'a> {
    /// The value that starts at a place in some JSON.
    pub fn at(json: &'a str, start: usize) -> Option<Self> {
        Some(Self(json.get(start..scan::value(json.as_bytes(), start).ok()?)?))
    }

    /// The value as the log spells it.
    pub fn json(self) -> &'a str {
        self.0
    }

    /// The items of an array, and nothing for any other value.
    pub fn items(self) -> Vec<Self> {
        let mut items = Vec::new();
        if self.0.starts_with('[') {
            // The items before any damage are still good.
            let _ = scan::items(self.0.as_bytes(), 0, b']', |start| {
                let mut item = Self::default();
                item.read(self.0, start, 0).inspect(|_| items.push(item))
            });
        }
        items
    }

    /// Neither absent nor null.
    pub fn is_set(self) -> bool {
        !matches!(self.0, "" | "null")
    }

    /// The string, unless it is empty or the value is something else. Half an emoji becomes U+FFFD.
    #[inline]
    pub fn get(self) -> Option<Cow<'a, str>> {
        let inner = self.inner().filter(|inner| !inner.is_empty())?;
        if memchr::memchr(b'\\', inner.as_bytes()).is_none() {
            return Some(inner.into());
        }
        self.unescape()
    }

    #[cold]
    fn unescape(self) -> Option<Cow<'a, str>> {
        serde_json::Deserializer::from_str(self.0).deserialize_bytes(LossyText).ok().map(Cow::Owned)
    }

    #[inline]
    fn inner(self) -> Option<&'a str> {
        let [b'"', .., b'"'] = self.0.as_bytes() else { return None };
        self.0.get(1..self.0.len() - 1)
    }

    #[inline]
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
            None => Timestamp::from_millis(self.0.parse().ok().or_else(|| Some(self.parse::<f64>()? as i64))?),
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
    #[inline(always)]
    fn read(&mut self, json: &'a str, at: usize, _: u8) -> End {
        /// So many digits, and one more, cannot overflow.
        const MAX_DIGITS: usize = 18;
        let mut count = 0;
        for (&byte, place) in json.as_bytes()[at..].iter().zip(at..=at + MAX_DIGITS) {
            match byte {
                b'0'..=b'9' => count = count * 10 + u64::from(byte - b'0'),
                b',' | b'}' if place > at => {
                    self.0 = count;
                    return Ok(place);
                }
                _ => break,
            }
        }
        self.read_unusual(json, at)
    }
}

impl Count {
    #[cold]
    fn read_unusual(&mut self, json: &str, at: usize) -> End {
        let mut raw = Raw::default();
        let end = raw.read(json, at, 0)?;
        let whole = raw.parse::<f64>().filter(|count| *count >= 0.0 && count.fract() == 0.0);
        self.0 = if raw.is_set() { whole.ok_or(Damaged)? as u64 } else { 0 };
        Ok(end)
    }
}
