//! Named values, written as JSON or CSV.

use std::borrow::Cow;
use std::fmt::Display;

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

impl serde::Serialize for Value<'_> {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => out.serialize_none(),
            Self::Bool(value) => value.serialize(out),
            Self::Integer(value) => value.serialize(out),
            Self::Decimal(value) => value.serialize(out),
            Self::Usd(value) => super::data::Dollars(*value).serialize(out),
            Self::Text(value) => value.serialize(out),
            Self::Object(fields) => out.collect_map(fields.iter().map(|(name, value)| (name, value))),
        }
    }
}
