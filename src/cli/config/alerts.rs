//! The `[alerts]` table of the config.

use std::path::Path;

use serde::Deserialize;

use crate::ingest::Home;
use crate::model::money::Usd;
use crate::tally::now::alerts::Rules;
use crate::tally::now::states::Kind;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Alerts {
    hour_usd: Option<Budget>,
    day_usd: Option<Budget>,
    month_usd: Option<Budget>,
    session_usd: Option<Budget>,
    limit_percent: Option<Percent>,
    states: Option<Vec<Kind>>,
    command: Vec<String>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "f64")]
struct Budget(Usd);

impl TryFrom<f64> for Budget {
    type Error = &'static str;

    fn try_from(dollars: f64) -> Result<Self, Self::Error> {
        let is_valid = dollars > 0.0 && dollars <= 1e9;
        is_valid.then(|| Self(Usd::from_dollars(dollars))).ok_or("expected dollars above 0; leave it out for no budget")
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "f64")]
struct Percent(f64);

impl TryFrom<f64> for Percent {
    type Error = &'static str;

    fn try_from(percent: f64) -> Result<Self, Self::Error> {
        (1.0..=100.0).contains(&percent).then_some(Self(percent)).ok_or("expected a percentage from 1 to 100")
    }
}

impl Alerts {
    /// No shell runs it, so a `~` in the program's path is expanded here.
    pub fn command(&self, home: &Home) -> Vec<String> {
        let mut words = self.command.clone();
        if let Some(program) = words.first_mut() {
            *program = home.expand(Path::new(program)).to_string_lossy().into();
        }
        words
    }

    pub fn rules(&self) -> Rules {
        let usd = |budget: Option<Budget>| budget.map(|budget| budget.0);
        Rules {
            hour: usd(self.hour_usd),
            day: usd(self.day_usd),
            month: usd(self.month_usd),
            session: usd(self.session_usd),
            limit_percent: self.limit_percent.map(|percent| percent.0),
            states: self
                .states
                .clone()
                .unwrap_or_else(|| Kind::ALL.into_iter().filter(|kind| kind.needs_user()).collect()),
        }
    }
}
