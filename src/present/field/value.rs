//! The value of a field, and how it is spelled and sorted.

use std::borrow::Cow;
use std::cmp::Reverse;

use super::FieldContext;
use crate::model::calendar::Timestamp;
use crate::model::money::Usd;
use crate::present::currency::Precision;
use crate::present::{Amount, Cell, Tone, spell};

#[derive(Clone, Debug, PartialEq)]
pub enum Value<'a> {
    Null,
    Text(Cow<'a, str>),
    Flag(bool),
    /// Of anything but tokens, so it is never rounded.
    Count(u64),
    Tokens(u64),
    /// A difference of two counts.
    Difference(i128),
    Millis(i64),
    Amount(Amount),
    /// A difference of two amounts, or an amount from a bill.
    Dollars(f64),
    /// From 0 to 1.
    Share(f64),
    /// Such as a percentage.
    Number(f64),
    Time(Timestamp),
}

/// Numbers come largest first, times earliest first, text in alphabetical order, and null last.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SortKey {
    Number(Reverse<i128>),
    Time(Timestamp),
    Text(String),
    Null,
}

impl<'a> Value<'a> {
    pub fn text(text: impl Into<Cow<'a, str>>) -> Self {
        Self::Text(text.into())
    }

    /// Null in place of empty text.
    pub fn unless_empty(text: &'a str) -> Self {
        if text.is_empty() { Self::Null } else { Self::text(text) }
    }

    /// An amount that no missing price can change.
    pub fn usd(amount: Usd) -> Self {
        Self::Amount(Amount::exact(amount))
    }

    /// Null where the whole is zero.
    pub fn share(part: u64, whole: u64) -> Self {
        if whole == 0 { Self::Null } else { Self::Share(part as f64 / whole as f64) }
    }

    pub fn cell(&self, cx: &FieldContext) -> Cell {
        let sign = |is_negative| if is_negative { "-" } else { "" };
        Tone::Plain.of(match *self {
            Self::Null => String::new(),
            Self::Text(ref text) => text.to_string(),
            Self::Flag(is_set) => if is_set { "yes" } else { "no" }.into(),
            Self::Count(count) => spell::grouped(count),
            Self::Tokens(count) => cx.tokens(count),
            Self::Difference(count) => format!("{}{}", sign(count < 0), cx.tokens(count.unsigned_abs() as u64)),
            Self::Millis(millis) => spell::short_duration(millis),
            Self::Amount(amount) => return amount.cell(cx.currency, Precision::Cents),
            Self::Dollars(amount) => {
                format!("{}{}", sign(amount < 0.0), cx.currency.cents(Usd::from_dollars(amount.abs())))
            }
            Self::Share(share) => spell::percent(share),
            Self::Number(number) => format!("{number:.1}"),
            Self::Time(at) => cx.time(at),
        })
    }

    pub fn sort_key(&self) -> SortKey {
        const TRILLION: f64 = 1e12;
        let number = |number: i128| SortKey::Number(Reverse(number));
        match *self {
            Self::Null => SortKey::Null,
            Self::Text(ref text) => SortKey::Text(text.to_lowercase()),
            Self::Flag(is_set) => number(is_set.into()),
            Self::Count(count) | Self::Tokens(count) => number(count.into()),
            Self::Difference(count) => number(count),
            Self::Millis(millis) => number(millis.into()),
            Self::Amount(amount) => amount.known().map_or(SortKey::Null, |usd| number(usd.picos() as i128)),
            Self::Dollars(float) | Self::Share(float) | Self::Number(float) => {
                number((float * TRILLION).round() as i128)
            }
            Self::Time(at) => SortKey::Time(at),
        }
    }
}

impl<'a> From<Option<Value<'a>>> for Value<'a> {
    fn from(value: Option<Self>) -> Self {
        value.unwrap_or(Self::Null)
    }
}
