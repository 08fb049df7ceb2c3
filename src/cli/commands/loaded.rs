//! What every command starts with: history and the logs brought up to date once, and what the user should know of that.

use std::io::{self, Write};
use std::time::Duration;

use anyhow::{Result, bail};

use crate::cli::progress::Bar;
use crate::cli::settings::Settings;
use crate::history::History;
use crate::ingest::Source;
use crate::ingest::inventory::log_name;
use crate::ingest::presence::Presence;
use crate::ingest::tracker::Tracker;
use crate::ledger::Ledger;
use crate::meter::{Meter, Scope};
use crate::model::calendar::{DAY_MS, Timestamp};
use crate::model::text;
use crate::report::{Format, Options, Report};
use crate::tally::query::filter::Filter;
use crate::tally::snapshot::Snapshot;

/// How long to wait for another tallytop to finish writing history.
pub const PATIENCE: Duration = Duration::from_secs(10);

/// A message for the user. It is dropped if nobody is listening.
pub fn tell(message: &str) {
    let lines: Vec<_> = message.trim_end().lines().map(text::clean).collect();
    let _ = writeln!(io::stderr(), "tallytop: {}", lines.join("\n"));
}

pub struct Loaded {
    pub tracker: Tracker,
    pub meter: Meter,
    pub snapshot: Snapshot,
    pub filter: Filter,
    bar: Bar,
}

impl Loaded {
    /// With the sessions that the flags' dates can select.
    pub fn for_dates(settings: &Settings) -> Result<Self> {
        let window = settings.filter(settings.zone.day(Timestamp::now())).window;
        Self::of(settings, settings.scope(window), PATIENCE)
    }

    pub fn of(settings: &Settings, scope: Scope, patience: Duration) -> Result<Self> {
        let bar = Bar::default();
        let (mut tracker, mut meter) = settings.instruments(scope, patience, bar.progress())?;
        // Whatever goes wrong in this first look happens again in the snapshot, where it is dealt with.
        tracker.start(|store| _ = meter.load(store))?;
        tracker.catch_up()?;
        let snapshot = meter.snapshot(&mut tracker, Timestamp::now())?;
        bar.clear();
        let health = &snapshot.health;
        health.history_fault.iter().for_each(|fault| tell(&fault.sentence));
        health.price_fault.iter().for_each(|fault| tell(fault));
        let filter = settings.filter(snapshot.zone.day(snapshot.taken_at));
        Ok(Self { tracker, meter, snapshot, filter, bar })
    }

    /// For the commands that change history, which need one that works.
    pub fn with_history(settings: &Settings) -> Result<Self> {
        let loaded = Self::of(settings, Scope::everything(), PATIENCE)?;
        if loaded.tracker.history.refusal().is_some() {
            bail!("nothing was changed");
        }
        Ok(loaded)
    }

    /// Fails unless the change is kept.
    pub fn change(&mut self, work: impl FnMut(&mut Ledger) -> Result<()>) -> Result<()> {
        let outcome = self.tracker.change(work);
        self.bar.clear();
        match self.tracker.history.refusal() {
            Some(fault) => bail!("{}", fault.sentence),
            None => outcome,
        }
    }

    /// Takes a new snapshot, after history has changed.
    pub fn look_again(&mut self) -> Result<()> {
        self.tracker.refresh()?;
        self.tracker.catch_up()?;
        self.snapshot = self.meter.snapshot(&mut self.tracker, self.snapshot.taken_at)?;
        self.bar.clear();
        Ok(())
    }

    /// Finds out which sessions run, which most reports have no need of.
    pub fn add_states(&mut self, presence: &mut Presence) {
        let now = self.snapshot.taken_at;
        presence.look_at_clients(now);
        if let Some(store) = self.meter.store() {
            presence.note_recent_messages(store, &self.tracker.inventory, now);
        }
        let last_message_at = |source: &Source| self.meter.store()?.log_named(&log_name(&source.path)).ok()??.last_at;
        let is_in_use = |source: &Source| last_message_at(source).is_none_or(|at| now.millis_since(at) < DAY_MS);
        presence.look_at_logs_in_use(&self.tracker.inventory, now, is_in_use);
        self.meter.attach_evidence(&mut self.snapshot, presence, now);
    }

    pub fn report<'a>(&'a self, format: Format, options: &'a Options) -> Report<'a> {
        self.tracker.history.stop_reading_when_idle();
        Report { snapshot: &self.snapshot, filter: &self.filter, format, options }
    }

    /// Puts history to rest. The process is about to end, which frees all else far faster than dropping it would.
    pub fn leave(self) {
        self.leave_by(History::rest);
    }

    /// For a status line, which will run again in a moment. Each run reads the write-ahead log, so that stays short.
    pub fn leave_for_now(self) {
        self.leave_by(|history| history.pause(3 << 20));
    }

    fn leave_by(mut self, let_go: impl FnOnce(&History)) {
        if self.tracker.history.has_met_damage() {
            tell("history is damaged, so some messages may be missing above; it is being repaired");
            let _ = self.tracker.refresh().and_then(|()| self.tracker.catch_up());
            self.bar.clear();
        }
        let_go(&self.tracker.history);
        std::mem::forget(self);
    }
}
