//! What every command starts with: history and the logs brought up to date once, and what the user should know of that.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use indicatif::{ProgressBar, ProgressStyle};

use crate::cli::flags::Flags;
use crate::cli::settings::Settings;
use crate::ingest::Source;
use crate::ingest::live;
use crate::ingest::tracker::Tracker;
use crate::model::calendar::Timestamp;
use crate::model::text;
use crate::present::standing;
use crate::report::{Format, Report};
use crate::tally::filter::Filter;
use crate::tally::snapshot::{Camera, Health, Snapshot};

/// How long to wait for another tallytop to finish writing history.
const PATIENCE: Duration = Duration::from_secs(10);
const PROGRESS_DELAY: Duration = Duration::from_millis(300);

/// A message for the user. It is dropped if nobody is listening.
pub fn tell(message: &str) {
    let lines: Vec<_> = message.trim_end().lines().map(text::clean).collect();
    let _ = writeln!(io::stderr(), "tallytop: {}", lines.join("\n"));
}

fn read_with_progress(tracker: &mut Tracker, unread: Vec<Source>) {
    let total_bytes = unread.iter().map(|source| tracker.unread_bytes(source)).sum();
    let (started, mut done_bytes, mut bar) = (Instant::now(), 0, None);
    tracker.read(unread, |bytes| {
        done_bytes += bytes;
        // The bar draws on stderr, and only if that is a terminal.
        if started.elapsed() > PROGRESS_DELAY && done_bytes < total_bytes {
            let style = || {
                ProgressStyle::with_template("reading logs {wide_bar} {bytes}/{total_bytes}")
                    .unwrap_or(ProgressStyle::default_bar())
            };
            bar.get_or_insert_with(|| ProgressBar::new(total_bytes).with_style(style())).set_position(done_bytes);
        }
    });
    bar.iter().for_each(ProgressBar::finish_and_clear);
}

pub struct Survey {
    pub tracker: Tracker,
    pub camera: Camera,
    pub snapshot: Snapshot,
    pub filter: Filter,
    places: Option<Vec<String>>,
}

impl Survey {
    pub fn take(settings: &Settings) -> Result<Self> {
        let (mut tracker, (mut camera, price_fault)) = (settings.tracker(PATIENCE), settings.camera()?);
        // Reading and saving can each bring in another process's work, which then has to be caught up with.
        for round in 0..3 {
            let unread = tracker.unread();
            if round > 0 && unread.is_empty() {
                break;
            }
            read_with_progress(&mut tracker, unread);
            tracker.save();
        }
        tracker.history_fault.iter().chain(&price_fault).for_each(|fault| tell(fault));
        let health = Health { price_fault, ..live::health(&tracker) };
        let snapshot = camera.snapshot(&mut tracker.ledger, Timestamp::now(), health);
        let filter = settings.filter(snapshot.zone.day(snapshot.taken_at));
        let places = (snapshot.sessions.is_empty() && snapshot.health.log_count == 0).then(|| settings.places());
        Ok(Self { tracker, camera, snapshot, filter, places })
    }

    /// For the commands that change history, which need one that works.
    pub fn with_history(settings: &Settings) -> Result<Self> {
        let survey = Self::take(settings)?;
        if survey.tracker.history_fault.is_some() {
            bail!("nothing was changed");
        }
        Ok(survey)
    }

    pub fn frame(&self, flags: &Flags) -> Report<'_> {
        let width = || {
            io::stdout()
                .is_terminal()
                .then(crossterm::terminal::size)?
                .ok()
                .map(|size| size.0.into())
                .filter(|&width| width > 0)
        };
        let format = match flags {
            Flags { json: true, .. } => Format::Json,
            Flags { csv: true, .. } => Format::Csv,
            _ => Format::Table(width()),
        };
        Report { snapshot: &self.snapshot, filter: &self.filter, format }
    }

    /// Says first why a report may be empty or short.
    pub fn report(&self, flags: &Flags, write: impl FnOnce(Report) -> Result<()>) -> Result<()> {
        if let Some(places) = self.places.as_ref().filter(|_| !flags.json && !flags.csv) {
            tell(&format!("no logs in {}; to see how it would look, add --demo", places.join(", ")));
        }
        self.filter.unknown_names(&self.snapshot).iter().for_each(|sentence| tell(sentence));
        if let Some(left_out) = standing::left_out(&self.snapshot.health).filter(|_| flags.csv) {
            tell(&format!("{left_out}; see `tallytop doctor`"));
        }
        write(self.frame(flags))
    }

    /// The process is about to end, which frees everything far faster than dropping it would.
    pub fn leave(self) {
        std::mem::forget(self);
    }
}
