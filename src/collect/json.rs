//! Field types that keep an odd value in one field from costing a record its counts.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::path::Path;

use anyhow::{Context, Result};
use serde::de::{self, Deserialize, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use crate::calendar::Timestamp;
use crate::message::Damaged;

/// Bytes as text, without a byte order mark. Invalid bytes only ever stand in text that no count depends on.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    // The strict check is many times faster than the lossy conversion.
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}

pub fn parse<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T, Damaged> {
    serde_json::from_str(text).map_err(|_| Damaged)
}

/// Reads a file that is one JSON document, and hands its text to `take`.
pub fn read_document(path: &Path, take: impl FnOnce(&str) -> serde_json::Result<()>) -> Result<()> {
    let bytes = std::fs::read(path)?;
    if bytes.is_empty() {
        return Ok(());
    }
    take(&decode(&bytes)).context("not the JSON that was expected")
}

/// Any value, decoded only on request.
#[derive(Clone, Copy, Debug, Default, serde::Deserialize)]
#[serde(transparent)]
pub struct Raw<'a>(#[serde(borrow)] Option<&'a RawValue>);

impl<'a> Raw<'a> {
    /// Neither absent nor null.
    pub fn is_set(self) -> bool {
        self.0.is_some()
    }

    /// The string, unless it is empty or the value is something else. Half an emoji becomes U+FFFD.
    pub fn get(self) -> Option<Cow<'a, str>> {
        let quoted = self.0?.get();
        let inner = quoted.strip_prefix('"')?.strip_suffix('"').filter(|inner| !inner.is_empty())?;
        if memchr::memchr(b'\\', inner.as_bytes()).is_none() {
            return Some(inner.into());
        }
        serde_json::Deserializer::from_str(quoted).deserialize_bytes(LossyText).ok().map(Cow::Owned)
    }

    pub fn text(self) -> Cow<'a, str> {
        self.get().unwrap_or_default()
    }

    /// Whether the value is this word, which must need no escapes.
    pub fn is(self, word: &str) -> bool {
        self.0.is_some_and(|raw| raw.get().strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) == Some(word))
    }

    pub fn is_true(self) -> bool {
        self.0.is_some_and(|raw| raw.get() == "true")
    }

    pub fn parse<T: Deserialize<'a>>(self) -> Option<T> {
        parse(self.0?.get()).ok()
    }

    /// An RFC 3339 string or a number of milliseconds.
    pub fn time(self) -> Option<Timestamp> {
        match self.get() {
            Some(text) => Timestamp::parse(&text),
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

impl<'de> Deserialize<'de> for Count {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        source.deserialize_any(Count(0))
    }
}

impl Visitor<'_> for Count {
    type Value = Self;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a count")
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(Self(0))
    }

    fn visit_u64<E>(self, count: u64) -> Result<Self, E> {
        Ok(Self(count))
    }

    fn visit_f64<E: de::Error>(self, count: f64) -> Result<Self, E> {
        if count >= 0.0 && count.fract() == 0.0 { Ok(Self(count as u64)) } else { Err(E::custom("not a count")) }
    }
}

/// An object, or `None` for any other value. Kinds of record often use one field name for different things.
#[derive(Debug)]
pub struct Object<T>(pub Option<T>);

impl<T> Default for Object<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Object<T> {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        source.deserialize_any(ObjectVisitor(PhantomData)).map(Self)
    }
}

struct ObjectVisitor<T>(PhantomData<T>);

macro_rules! not_objects {
    ($($visit:ident($($value:ty)?)),*) => {
        $(fn $visit<E>(self $(, _: $value)?) -> Result<Option<T>, E> {
            Ok(None)
        })*
    };
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for ObjectVisitor<T> {
    type Value = Option<T>;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("any value")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Option<T>, A::Error> {
        T::deserialize(de::value::MapAccessDeserializer::new(map)).map(Some)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Option<T>, A::Error> {
        IgnoredAny.visit_seq(items).map(|_| None)
    }

    not_objects!(visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));
}
