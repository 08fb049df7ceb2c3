//! The tables of the config that say whose usage it is, what is paid for it, and in which currency.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::Amount;
use crate::ingest::Home;
use crate::model::money::Usd;
use crate::model::project::{GivenName, GivenNames};
use crate::model::text::{self, Name};
use crate::present::currency::Currency;
use crate::tally::query::subscriptions::Plan;

/// Dollars a month, alone or in a table with the day of renewal.
#[derive(Debug)]
pub struct Subscription(pub Plan);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SubscriptionTable {
    usd: Amount,
    renews: Option<DayOfMonth>,
}

#[derive(Deserialize)]
#[serde(try_from = "i64")]
struct DayOfMonth(u8);

impl TryFrom<i64> for DayOfMonth {
    type Error = &'static str;

    fn try_from(day: i64) -> Result<Self, Self::Error> {
        (1..=31).contains(&day).then_some(Self(day as u8)).ok_or("expected a day of the month, from 1 to 31")
    }
}

impl From<SubscriptionTable> for Subscription {
    fn from(table: SubscriptionTable) -> Self {
        Self(Plan { fee: Usd::from_dollars(table.usd.0), renews: table.renews.map_or(1, |day| day.0) })
    }
}

// An untagged enum would take both forms too, but could not say what is wrong with either.
impl<'de> Deserialize<'de> for Subscription {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(EitherSubscription)
    }
}

struct EitherSubscription;

impl<'de> Visitor<'de> for EitherSubscription {
    type Value = Subscription;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("dollars a month, such as 200, or { usd = 200, renews = 17 }")
    }

    fn visit_i64<E: Error>(self, dollars: i64) -> Result<Subscription, E> {
        self.visit_f64(dollars as f64)
    }

    fn visit_f64<E: Error>(self, dollars: f64) -> Result<Subscription, E> {
        Ok(SubscriptionTable { usd: dollars.try_into().map_err(E::custom)?, renews: None }.into())
    }

    fn visit_map<M: MapAccess<'de>>(self, table: M) -> Result<Subscription, M::Error> {
        SubscriptionTable::deserialize(MapAccessDeserializer::new(table)).map(Into::into)
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = r#"a table such as { code = "EUR", per_dollar = 0.92 }"#)]
pub struct OwnCurrency {
    code: Code,
    per_dollar: ExchangeRate,
}

impl OwnCurrency {
    pub fn currency(&self) -> Currency {
        Currency::Own { code: self.code.0, per_dollar: self.per_dollar.0 }
    }
}

/// Only letters, as it also goes into status lines, where tmux would obey a `#`.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
struct Code([u8; 3]);

impl TryFrom<String> for Code {
    type Error = &'static str;

    fn try_from(code: String) -> Result<Self, Self::Error> {
        let code = code.trim().to_ascii_uppercase();
        let letters = <[u8; 3]>::try_from(code.as_bytes()).ok().filter(|code| code.iter().all(u8::is_ascii_alphabetic));
        letters.map(Self).ok_or("expected the three letters of a currency, such as EUR")
    }
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "f64")]
struct ExchangeRate(f64);

impl TryFrom<f64> for ExchangeRate {
    type Error = &'static str;

    fn try_from(rate: f64) -> Result<Self, Self::Error> {
        (1e-6..=1e7).contains(&rate).then_some(Self(rate)).ok_or("expected what one US dollar buys, such as 0.92")
    }
}

/// Each pattern, with the name that it gives.
#[derive(Debug, Default, Deserialize)]
#[serde(try_from = "BTreeMap<String, Patterns>")]
pub struct Projects(BTreeMap<String, Name>);

impl TryFrom<BTreeMap<String, Patterns>> for Projects {
    type Error = String;

    fn try_from(table: BTreeMap<String, Patterns>) -> Result<Self, String> {
        let mut names = BTreeMap::new();
        for (name, patterns) in table {
            let name = text::name(name.trim());
            if name.is_empty() {
                return Err("a project needs a name before the =".into());
            }
            for Pattern(pattern) in patterns.0 {
                if let Some(other) = names.insert(pattern.clone(), name.clone()).filter(|other| *other != name) {
                    return Err(format!("{pattern:?} stands under both {other:?} and {name:?}; keep one"));
                }
            }
        }
        Ok(Self(names))
    }
}

impl Projects {
    pub fn given_names(&self, home: &Home) -> GivenNames {
        let given = |(pattern, name): (&String, &Name)| {
            GivenName::new(name.clone(), &home.expand(Path::new(pattern)).to_string_lossy())
        };
        GivenNames::new(self.0.iter().map(given).collect())
    }
}

/// A list, or one pattern without the brackets.
struct Patterns(Vec<Pattern>);

impl<'de> Deserialize<'de> for Patterns {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(EitherPatterns)
    }
}

struct EitherPatterns;

impl<'de> Visitor<'de> for EitherPatterns {
    type Value = Patterns;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(r#"a list of folders, such as ["~/acme/*", "~/src/acme-*"]"#)
    }

    fn visit_str<E: Error>(self, pattern: &str) -> Result<Patterns, E> {
        Ok(Patterns(vec![pattern.to_owned().try_into().map_err(E::custom)?]))
    }

    fn visit_seq<S: SeqAccess<'de>>(self, list: S) -> Result<Patterns, S::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(list)).map(Patterns)
    }
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Pattern(String);

impl TryFrom<String> for Pattern {
    type Error = &'static str;

    fn try_from(pattern: String) -> Result<Self, Self::Error> {
        // Between double quotes, TOML reads the `\n` of `C:\new` as a line break.
        if pattern.contains(char::is_control) {
            return Err("a backslash between double quotes starts an escape; use single quotes or forward slashes");
        }
        let pattern = pattern.trim().replace('\\', "/");
        match pattern.trim_end_matches('/') {
            "" => Err("expected a folder, such as ~/acme/*"),
            folder if folder.starts_with(['$', '%']) || folder.starts_with("./") || folder.starts_with("../") => {
                Err("variables and relative paths are not expanded here; start with ~/ or /")
            }
            folder => Ok(Self(folder.into())),
        }
    }
}
