//! Flags, environment and config, resolved once.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::agents;
use crate::cli::config::Config;
use crate::cli::flags::Flags;
use crate::cli::progress::Bar;
use crate::history::export::UNNAMED_MACHINE;
use crate::history::{History, Progress};
use crate::ingest::inventory::Inventory;
use crate::ingest::live::{Live, Observer};
use crate::ingest::presence::Presence;
use crate::ingest::tracker::Tracker;
use crate::ingest::{Home, Root};
use crate::ledger::{OtherHome, Rules};
use crate::link::Machine;
use crate::link::links::{Links, Publisher};
use crate::meter::{Meter, Scope};
use crate::model::calendar::{Dates, Day, Period, Timestamp, Window, Zone};
use crate::model::misuse::Misuse;
use crate::model::project::{self, GivenNames};
use crate::model::text::{self, Name};
use crate::present::currency::Currency;
use crate::prices::{Overrides, Prices};
use crate::system::desktop::Desktop;
use crate::system::machine;
use crate::system::repositories::Repositories;
use crate::tally::now::alerts;
use crate::tally::query::compare::Comparison;
use crate::tally::query::filter::Filter;
use crate::tally::query::subscriptions::Plans;
use crate::tally::snapshot::Snapshot;
use crate::tally::snapshot::pricer::Pricer;

#[derive(Clone, Debug)]
pub struct Settings {
    pub home: PathBuf,
    pub roots: Vec<Root>,
    pub zone: Zone,
    pub machine: Name,
    /// None where the logs were named on the command line.
    pub linked_machines: Vec<Machine>,
    other_homes: Vec<OtherHome>,
    pub config_path: PathBuf,
    pub history: Keeping,
    pub history_path: PathBuf,
    pub prices_path: PathBuf,
    pub subscriptions: Plans,
    pub project_names: GivenNames,
    pub currency: Currency,
    pub alerts: alerts::Rules,
    pub alert_command: Vec<String>,
    /// What the live view opens on, unless the flags give dates.
    pub opening_period: Option<Period>,
    pub desktop: Desktop,
    pub uses_mouse: bool,
    pub uses_colour: bool,
    pub has_unicode: bool,
    overrides: Overrides,
    filter: Filter,
    pub(super) dates: Dates,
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
        let (config_path, data) = (config_path(home), own_folder(home, "XDG_DATA_HOME", ".local/share"));
        let config = if demo_home.is_some() { Config::default() } else { Config::load(&config_path)? };
        let misuse = |error: anyhow::Error| Misuse(error.to_string());
        let zone = match (&flags.timezone, &config.timezone, home.variable("TZ")) {
            (Some(name), ..) => Zone::named(name).map_err(misuse)?,
            (None, Some(named), _) => named.0.clone(),
            (None, None, Some(tz)) => Zone::from_tz(&tz.to_string_lossy()).context("in the TZ variable")?,
            (None, None, None) => Zone::system(),
        };
        let dates =
            Dates::typed(flags.since.as_deref(), flags.until.as_deref(), zone.day(now), &zone).map_err(misuse)?;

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
        let others = homes.iter().skip(1).map(|other| &*other.path).chain(dirs.iter().map(|dir| &**dir));
        let other_homes = if is_chosen { Vec::new() } else { super::homes::others(others, home) };
        let own_roots = homes.iter().flat_map(|home| agents::ALL.iter().flat_map(|agent| (agent.roots)(home)));

        Ok(Self {
            home: home.path.clone(),
            roots: own_roots.chain(dirs.into_iter().map(Root::any)).collect(),
            zone,
            machine: machine_name(config.machine.as_deref(), &data.join("history.db")),
            other_homes,
            linked_machines: if is_chosen { Vec::new() } else { config.machines.resolve(home) },
            config_path,
            history: match config.history {
                _ if is_chosen => Keeping::OffForTheseLogs,
                Some(false) => Keeping::OffInConfig,
                _ => Keeping::On,
            },
            history_path: data.join("history.db"),
            prices_path: data.join("prices.jsonl"),
            subscriptions: config.plans(),
            project_names: config.project_names(home),
            currency: config.currency(),
            alerts: config.alerts.rules(),
            alert_command: config.alerts.command(home),
            opening_period: config.period.period().filter(|_| flags.since.is_none() && flags.until.is_none()),
            desktop: Desktop::of(|name| home.variable(name).map(Into::into)),
            uses_mouse: config.mouse != Some(false),
            uses_colour: home.variable("NO_COLOR").is_none(),
            has_unicode: has_unicode(home),
            overrides: config.overrides(),
            filter: Filter {
                agents: flags.agent.iter().map(|agent| agent.to_lowercase()).collect(),
                machine: flags.machine.clone(),
                projects: flags.project.iter().map(|typed| project_name(typed)).collect(),
                model: flags.model.clone(),
                session: flags.session.clone(),
                ..Filter::default()
            },
            dates,
        })
    }

    /// History alone, even where the config turns it off.
    pub fn without_logs(&self) -> Self {
        Self { roots: Vec::new(), history: Keeping::On, ..self.clone() }
    }

    /// What the flags select on a given day.
    pub fn filter(&self, today: Day) -> Filter {
        self.filter.over(self.dates.window(today, &self.zone))
    }

    /// The sessions that a snapshot needs for the flags' filters over some days.
    pub fn scope(&self, window: Window) -> Scope {
        if self.filter.takes_names() { Scope::everything() } else { Scope::of(window, &self.zone) }
    }

    /// The same with the period that they are set against.
    pub fn scope_with(&self, window: Window, comparison: Option<Comparison>) -> Scope {
        let Some(Comparison { window: earlier, cut_at, .. }) = comparison else { return self.scope(window) };
        let moments = earlier.moments().chain(cut_at).collect();
        Scope { moments, ..self.scope(Window::days(earlier.since, window.until)) }
    }

    /// What keeps history up to date, and what prices it. `patience` is how long to wait for another process's change.
    pub fn instruments(&self, scope: Scope, patience: Duration, progress: Progress) -> Result<(Tracker, Meter)> {
        let mut prices = Prices::embedded(self.overrides.clone())?;
        let price_fault = prices.add_fetched(&self.prices_path).err().map(|error| format!("{error:#}"));
        let window = self.dates.window(self.zone.day(Timestamp::now()), &self.zone);
        let moments = window.moments().chain(scope.moments.iter().copied()).collect();
        let pricer = Arc::new(Pricer::new(prices, self.zone.clone(), moments));
        let rejects = agents::ALL.iter().map(|agent| (agent.name, agent.rejects)).collect();
        let rules = Rules {
            rejects,
            cuts: pricer.clone(),
            progress: progress.clone(),
            machine: self.machine.clone(),
            other_homes: self.other_homes.clone(),
        };
        let path = (self.history == Keeping::On).then(|| self.history_path.clone());
        if let Some(path) = &path {
            machine::keep_name(path);
        }
        let history = History::new(path, patience, progress);
        let tracker = Tracker::new(Inventory::new(self.roots.clone(), agents::ALL), history, rules, patience);
        let mut meter = Meter::new(pricer, self.machine.clone(), scope);
        meter.price_fault = price_fault;
        meter.project_names = self.project_names.clone();
        Ok((tracker, meter))
    }

    /// What finds out which sessions run. It has not looked yet.
    pub fn presence(&self) -> Presence {
        Presence::new(&self.roots, agents::ROSTERS, self.desktop.tmux.clone())
    }

    /// Follows the logs and the linked machines on threads of their own, and hands over each snapshot.
    pub fn follow(&self, publish: impl FnMut(Result<Snapshot>) + Send + 'static) -> Result<Live> {
        let links = Links::new(&self.linked_machines);
        let live = self.follow_with(|meter| Publisher { meter, links: links.clone(), publish })?;
        let connections = links.connect(&live.handle());
        Ok(live.accompanied_by(connections))
    }

    /// Follows this machine's logs alone.
    pub fn follow_with<O: Observer>(&self, observer: impl FnOnce(Meter) -> O) -> Result<Live> {
        const PATIENCE: Duration = Duration::from_secs(3);
        // An upgrade of history shows its progress here, before a screen can take the terminal over.
        let bar = Bar::default();
        let (mut upgrader, _) = self.instruments(Scope::everything(), PATIENCE, bar.progress())?;
        upgrader.view(|_| Ok(()))?;
        upgrader.history.rest();
        bar.clear();
        let (tracker, meter) = self.instruments(Scope::everything(), PATIENCE, Arc::new(|_, _, _| {}))?;
        Live::start(tracker, self.presence(), observer(meter))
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

pub fn config_path(home: &Home) -> PathBuf {
    own_folder(home, "XDG_CONFIG_HOME", ".config").join("config.toml")
}

pub(super) fn own_folder(home: &Home, variable: &str, default: &str) -> PathBuf {
    let named = home.variable(variable).filter(|path| path.is_absolute());
    named.unwrap_or_else(|| home.path.join(default)).join("tallytop")
}

/// Containers and Windows name no locale at all, though their terminals show UTF-8.
fn has_unicode(home: &Home) -> bool {
    let locale = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().find_map(|name| home.variable(name));
    locale.is_none_or(|locale| locale.to_string_lossy().to_lowercase().replace('-', "").contains("utf8"))
}

/// An export that names no machine could not be told from others.
fn machine_name(configured: Option<&str>, history: &Path) -> Name {
    let own = machine::name(history);
    let names = [configured.unwrap_or_default(), &own, UNNAMED_MACHINE];
    text::name(names.into_iter().find(|name| !name.trim().is_empty()).unwrap_or_default())
}

/// `--project .` means the repository that tallytop was started in.
fn project_name(typed: &str) -> String {
    let here = matches!(typed, "." | "..").then(|| std::fs::canonicalize(typed).ok()).flatten();
    let Some(here) = here else { return typed.into() };
    // Windows marks a resolved path in a way that agents do not.
    let here = text::name(here.to_string_lossy().trim_start_matches(r"\\?\"));
    project::repository(&Repositories::default().of(&here)).into()
}
