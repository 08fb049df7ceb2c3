//! Flags, environment and config, resolved once.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};

use crate::agents;
use crate::cli::config::Config;
use crate::cli::flags::Flags;
use crate::history::History;
use crate::ingest::tracker::Tracker;
use crate::ingest::{Home, Root};
use crate::model::calendar::{Day, Timestamp, Window, Zone};
use crate::model::money::Usd;
use crate::model::text::{self, Name};
use crate::model::thread;
use crate::prices::{Overrides, Prices};
use crate::tally::filter::Filter;
use crate::tally::snapshot::Camera;

/// A mistake on the command line, which ends the program with status 2.
#[derive(Debug)]
pub struct Misuse(pub String);

impl fmt::Display for Misuse {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0)
    }
}

impl std::error::Error for Misuse {}

#[derive(Clone, Debug)]
pub struct Settings {
    pub home: PathBuf,
    pub roots: Vec<Root>,
    pub zone: Zone,
    pub machine: Name,
    pub config_path: PathBuf,
    pub history: Keeping,
    pub history_path: PathBuf,
    pub prices_path: PathBuf,
    /// Dollars a month, by agent.
    pub subscriptions: BTreeMap<String, Usd>,
    pub uses_mouse: bool,
    pub uses_colour: bool,
    overrides: Overrides,
    filter: Filter,
    /// As typed, because `today` moves on while the live view runs.
    since: Option<String>,
    until: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keeping {
    On,
    OffInConfig,
    /// The logs were named on the command line.
    OffForTheseLogs,
}

impl Settings {
    /// `demo_home` holds the simulated logs when `--demo` is given.
    pub fn resolve(flags: &Flags, home: &Home, demo_home: Option<&Path>, now: Timestamp) -> Result<Self> {
        let own_folder = |variable, default: &str| {
            home.variable(variable)
                .filter(|path| path.is_absolute())
                .unwrap_or_else(|| home.path.join(default))
                .join("tallytop")
        };
        let (config_path, data) =
            (own_folder("XDG_CONFIG_HOME", ".config").join("config.toml"), own_folder("XDG_DATA_HOME", ".local/share"));
        let config = if demo_home.is_some() { Config::default() } else { Config::load(&config_path)? };
        let misuse = |error: anyhow::Error| Misuse(error.to_string());
        let zone = match (&flags.timezone, &config.timezone, home.variable("TZ")) {
            (Some(name), ..) => Zone::named(name).map_err(misuse)?,
            (None, Some(named), _) => named.0.clone(),
            (None, None, Some(tz)) => Zone::from_tz(&tz.to_string_lossy()).context("in the TZ variable")?,
            (None, None, None) => Zone::system(),
        };
        Window::parse(flags.since.as_deref(), flags.until.as_deref(), zone.day(now)).map_err(misuse)?;

        if let Some(missing) = flags.dir.iter().chain(&flags.home).find(|path| !home.expand(path).exists()) {
            return Err(Misuse(format!("{} does not exist", missing.display())).into());
        }
        let is_chosen = demo_home.is_some() || !flags.dir.is_empty() || !flags.home.is_empty();
        let (homes, dirs): (Vec<Home>, Vec<PathBuf>) = if is_chosen {
            let homes = flags.home.iter().map(|path| home.expand(path)).chain(demo_home.map(Into::into));
            (homes.map(Home::at).collect(), flags.dir.iter().map(|path| home.expand(path)).collect())
        } else {
            // A relative path must not depend on where tallytop happens to be started.
            let place = |path: &PathBuf| home.path.join(home.expand(path));
            (
                [home.clone()].into_iter().chain(config.homes.iter().map(place).map(Home::at)).collect(),
                config.dirs.iter().map(place).collect(),
            )
        };
        let own_roots = homes.iter().flat_map(|home| agents::ALL.iter().flat_map(|agent| (agent.roots)(home)));

        Ok(Self {
            home: home.path.clone(),
            roots: own_roots.chain(dirs.into_iter().map(Root::any)).collect(),
            zone,
            machine: text::name(
                &config.machine.clone().unwrap_or_else(|| gethostname::gethostname().to_string_lossy().into()),
            ),
            config_path,
            history: match config.history {
                _ if is_chosen => Keeping::OffForTheseLogs,
                Some(false) => Keeping::OffInConfig,
                _ => Keeping::On,
            },
            history_path: data.join("history.db"),
            prices_path: data.join("prices.jsonl"),
            subscriptions: config
                .subscriptions
                .iter()
                .map(|(agent, fee)| (agent.0.clone(), Usd::from_dollars(fee.0)))
                .collect(),
            uses_mouse: config.mouse != Some(false),
            uses_colour: home.variable("NO_COLOR").is_none(),
            overrides: config.overrides(),
            filter: Filter {
                agents: flags.agent.iter().map(|agent| agent.to_lowercase()).collect(),
                machine: flags.machine.clone(),
                project: flags.project.as_deref().map(project_name),
                model: flags.model.clone(),
                session: flags.session.clone(),
                ..Filter::default()
            },
            since: flags.since.clone(),
            until: flags.until.clone(),
        })
    }

    /// History alone, even where the config turns it off.
    pub fn without_logs(&self) -> Self {
        Self { roots: Vec::new(), history: Keeping::On, ..self.clone() }
    }

    /// What the flags select on a given day.
    pub fn filter(&self, today: Day) -> Filter {
        let day = |since, until| Window::parse(since, until, today).unwrap_or_default();
        self.filter.over(Window {
            since: day(self.since.as_deref(), None).since,
            until: day(None, self.until.as_deref()).until,
        })
    }

    /// `patience` is how long to wait while another process writes history.
    pub fn tracker(&self, patience: Duration) -> Tracker {
        let history = (self.history == Keeping::On).then(|| History::at(self.history_path.clone(), patience));
        Tracker::start(self.roots.clone(), agents::ALL, history)
    }

    /// Also returns what is wrong with the fetched prices, in which case the embedded ones are used.
    pub fn camera(&self) -> Result<(Camera, Option<String>)> {
        let mut prices = Prices::embedded(self.overrides.clone())?;
        let fault = prices.add_fetched(&self.prices_path).err().map(|error| format!("{error:#}"));
        Ok((Camera::new(prices, self.zone.clone(), self.machine.clone()), fault))
    }

    /// The places looked in, for people. Of an agent's rarer places, only those that exist.
    pub fn places(&self) -> Vec<String> {
        let mut named = Vec::new();
        let worth_naming = self.roots.iter().filter(|root| {
            let agent = root.agent.map(|agent| agent.name);
            let is_first = !named.contains(&agent);
            named.push(agent);
            is_first || agent.is_none() || root.path.exists()
        });
        let mut places: Vec<String> = worth_naming.map(|root| text::path(&root.path, &self.home)).collect();
        places.dedup();
        places
    }
}

/// `--project .` means the folder that tallytop was started in, or the repository of which that is a worktree.
fn project_name(typed: &str) -> String {
    let here = matches!(typed, "." | "..").then(|| std::fs::canonicalize(typed).ok()).flatten();
    here.map_or_else(|| typed.into(), |folder| thread::repository(&folder.to_string_lossy()))
}
