//! The config file. None is needed, and a mistake in one names its line.

mod alerts;
mod billing;
mod machines;

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;

use self::alerts::Alerts;
use self::billing::{OwnCurrency, Projects, Subscription};
use self::machines::Machines;
use crate::agents;
use crate::ingest::Home;
use crate::model::calendar::{Period, Zone};
use crate::model::project::GivenNames;
use crate::model::text::{self, Name};
use crate::present::currency::Currency;
use crate::prices::Overrides;
use crate::prices::catalog::{MAX_RATE, RATE_NAMES, Rate};
use crate::prices::names::Route;
use crate::system::files;
use crate::tally::query::subscriptions::Plans;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub history: Option<bool>,
    pub mouse: Option<bool>,
    pub period: OpeningPeriod,
    pub alerts: Alerts,
    pub machine: Option<String>,
    pub machines: Machines,
    pub timezone: Option<NamedZone>,
    pub dirs: Vec<PathBuf>,
    pub homes: Vec<PathBuf>,
    models: BTreeMap<String, ModelId>,
    routes: BTreeMap<String, Route>,
    prices: BTreeMap<String, ModelPrice>,
    subscriptions: BTreeMap<AgentName, Subscription>,
    projects: Projects,
    currency: Option<OwnCurrency>,
}

/// What the live view opens on.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OpeningPeriod {
    #[default]
    All,
    Today,
    Week,
    Month,
}

impl OpeningPeriod {
    pub fn period(self) -> Option<Period> {
        match self {
            Self::All => None,
            Self::Today => Some(Period::Day),
            Self::Week => Some(Period::Week),
            Self::Month => Some(Period::Month),
        }
    }
}

/// Dollars per million tokens.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct ModelPrice {
    input: Amount,
    output: Amount,
    cache_read: Option<Amount>,
    cache_write: Option<Amount>,
    cache_write_1h: Option<Amount>,
}

impl ModelPrice {
    /// `None` if every rate is zero. That is a template which nobody filled in, and it must not pass for a price of
    /// $0.00. A model is free only where `[routes]` says so.
    fn rates(&self) -> Option<BTreeMap<String, Rate>> {
        let given = [Some(self.input), Some(self.output), self.cache_read, self.cache_write, self.cache_write_1h];
        let is_filled_in = given.iter().flatten().any(|amount| amount.0 > 0.0);
        let named = RATE_NAMES.into_iter().zip(given);
        is_filled_in.then(|| named.filter_map(|(name, amount)| Some((name.into(), Rate::Flat(amount?.0)))).collect())
    }
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
struct ModelId(Name);

impl TryFrom<String> for ModelId {
    type Error = &'static str;

    fn try_from(id: String) -> Result<Self, Self::Error> {
        if id.trim().is_empty() || id.contains('*') {
            return Err("expected the id of one model, such as claude-opus-5-5; the pattern stands before the =");
        }
        Ok(Self(text::name(id.trim())))
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "f64")]
pub struct Amount(pub f64);

impl TryFrom<f64> for Amount {
    type Error = String;

    fn try_from(dollars: f64) -> Result<Self, String> {
        (0.0..=MAX_RATE)
            .contains(&dollars)
            .then_some(Self(dollars))
            .ok_or(format!("expected dollars from 0 to {MAX_RATE}"))
    }
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct AgentName(pub String);

impl TryFrom<String> for AgentName {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let names: Vec<&str> = agents::ALL.iter().map(|agent| agent.name).collect();
        let name = name.to_lowercase();
        if names.contains(&&*name) { Ok(Self(name)) } else { Err(format!("expected one of {}", names.join(", "))) }
    }
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct NamedZone(pub Zone);

impl TryFrom<String> for NamedZone {
    type Error = anyhow::Error;

    fn try_from(name: String) -> Result<Self> {
        Zone::named(&name).map(Self)
    }
}

impl Config {
    pub fn load(path: &Path) -> Result<Self> {
        let text = match std::fs::File::open(path) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                return Ok(Self::default());
            }
            opened => opened.and_then(|file| std::io::read_to_string(files::decoded(file))),
        };
        let text = text.with_context(|| format!("cannot read {}", path.display()))?;
        toml::from_str(&text).map_err(|error| {
            let hint = if has_bare_version(&text, &error) { " (an id with a dot needs quotes)" } else { "" };
            anyhow::Error::new(error).context(format!("there is a mistake in {}{hint}", path.display()))
        })
    }

    pub fn plans(&self) -> Plans {
        self.subscriptions.iter().map(|(agent, subscription)| (agent.0.clone(), subscription.0)).collect()
    }

    pub fn project_names(&self, home: &Home) -> GivenNames {
        self.projects.given_names(home)
    }

    pub fn currency(&self) -> Currency {
        self.currency.as_ref().map_or_default(OwnCurrency::currency)
    }

    pub fn overrides(&self) -> Overrides {
        Overrides {
            models: self.models.iter().map(|(pattern, id)| (pattern.clone(), id.0.clone())).collect(),
            routes: self.routes.clone(),
            rates: self.prices.iter().filter_map(|(model, price)| Some((model.clone(), price.rates()?))).collect(),
        }
    }
}

/// Whether a mistake lies in a key such as `gpt-5.4`, which TOML takes for a table `gpt-5`.
fn has_bare_version(config: &str, error: &toml::de::Error) -> bool {
    let before = error.span().and_then(|span| config.get(..span.start)).unwrap_or_default();
    let line = &config[before.rfind('\n').map_or(0, |newline| newline + 1)..];
    let key = line.split(['=', '"', '\'', '\n']).next().unwrap_or_default();
    key.as_bytes().windows(3).any(|three| matches!(three, [b'0'..=b'9', b'.', b'0'..=b'9']))
}
