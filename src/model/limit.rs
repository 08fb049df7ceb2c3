//! What agents say of a subscription's limits.

use super::calendar::{HOUR_MS, MINUTE_MS, Timestamp};
use super::text::{self, Name};

pub const FIVE_HOURS: u32 = 5 * 60;
pub const WEEK: u32 = 7 * 24 * 60;
/// The scope of a gateway's limit on spending, which is no part of a plan.
pub const SPENDING: &str = "spend";

/// A limit can be overrun a little. Clients have also sent a time in place of a percentage.
const MAX_PERCENT: f64 = 150.0;
const MAX_WINDOW_MINUTES: u32 = 366 * 24 * 60;
/// Some agents give the time left rather than the reset, which then wavers from one reading to the next.
pub const RESET_SLACK_MS: i64 = 5 * MINUTE_MS;
/// Bounds a window whose readings never settle.
const MAX_READINGS: usize = 2048;

/// The share of a limit that an agent said was used.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limit {
    pub window_minutes: u32,
    pub used_percent: f64,
    pub resets_at: Option<Timestamp>,
    pub seen_at: Timestamp,
}

impl Limit {
    pub fn window_ms(&self) -> i64 {
        i64::from(self.window_minutes) * MINUTE_MS
    }

    pub fn opened_at(&self) -> Option<Timestamp> {
        self.resets_at.map(|reset| reset.plus(-self.window_ms()))
    }

    pub fn is_credible(&self) -> bool {
        (0.0..=MAX_PERCENT).contains(&self.used_percent) && (1..=MAX_WINDOW_MINUTES).contains(&self.window_minutes)
    }
}

/// Which of an agent's limits a reading is of.
#[derive(Clone, Copy, Debug, Default)]
pub struct Whose<'a> {
    /// See [`super::account`].
    pub account: &'a str,
    /// Empty for the whole plan. Otherwise a model's name, or [`SPENDING`].
    pub scope: &'a str,
    /// Whether the agent names all windows of the scope at once, so that one it leaves out is gone.
    pub names_all: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reading {
    pub at: Timestamp,
    pub percent: f64,
}

impl Reading {
    /// Readings lag by a few points all the time. Only a fall like this can mean that the provider has reset the limit.
    pub fn is_far_below(self, percent: f64) -> bool {
        self.percent <= percent / 2.0 && self.percent <= percent - 10.0
    }
}

/// The readings of one window of one limit. Where no reset was given, those of one stretch of time.
#[derive(Clone, Debug, PartialEq)]
pub struct Course {
    pub account: Name,
    pub scope: Name,
    pub names_all: bool,
    pub window_minutes: u32,
    pub resets_at: Option<Timestamp>,
    /// In the order of time, and never empty: each change, and the latest.
    pub readings: Vec<Reading>,
}

/// A course as history holds it.
#[derive(Clone, Debug, PartialEq)]
pub struct KeptCourse {
    pub agent: Name,
    /// `None` unless it was imported.
    pub machine: Option<Name>,
    pub course: Course,
}

impl Course {
    /// Adds a reading to the course that it belongs to, unless it cannot be true.
    pub fn add(courses: &mut Vec<Self>, whose: Whose, limit: Limit) {
        /// History joins what a longer search would have.
        const SEARCHED: usize = 16;
        if !limit.is_credible() {
            return;
        }
        let reading = Reading { at: limit.seen_at, percent: (limit.used_percent * 10.0).round() / 10.0 };
        let is_own = |course: &&mut Self| {
            course.takes(&limit) && *course.account == *whose.account && *course.scope == *whose.scope
        };
        match courses.iter_mut().rev().take(SEARCHED).find(is_own) {
            Some(course) => {
                course.resets_at = course.resets_at.min(limit.resets_at);
                course.take(reading);
            }
            None => courses.push(Self {
                account: text::name(whose.account),
                scope: text::name(whose.scope),
                names_all: whose.names_all,
                window_minutes: limit.window_minutes,
                resets_at: limit.resets_at,
                readings: vec![reading],
            }),
        }
    }

    pub fn latest(&self) -> Limit {
        let Reading { at, percent } = self.readings[self.readings.len() - 1];
        Limit { window_minutes: self.window_minutes, used_percent: percent, resets_at: self.resets_at, seen_at: at }
    }

    /// Whether a reading of the same limit belongs here.
    pub fn takes(&self, limit: &Limit) -> bool {
        self.window_minutes == limit.window_minutes
            && match (self.resets_at, limit.resets_at) {
                (Some(own), Some(other)) => own.millis_since(other).abs() < RESET_SLACK_MS,
                (None, None) => self.readings[0].at.floor(limit.window_ms()) == limit.seen_at.floor(limit.window_ms()),
                _ => false,
            }
    }

    /// Takes in more readings of the same window. Repeating it changes nothing.
    pub fn merge(&mut self, other: &Self) {
        self.resets_at = self.resets_at.into_iter().chain(other.resets_at).min();
        self.names_all |= other.names_all;
        self.readings.extend(&other.readings);
        self.tidy();
    }

    fn take(&mut self, reading: Reading) {
        match &mut self.readings[..] {
            // Most readings only repeat the one before.
            [.., before, last] if [before.percent, last.percent] == [reading.percent; 2] && last.at <= reading.at => {
                *last = reading;
            }
            _ => {
                self.readings.push(reading);
                self.tidy();
            }
        }
    }

    /// Drops repeats. Within a known window it also drops what only lags behind, as parallel sessions' readings do.
    fn tidy(&mut self) {
        self.readings.sort_by(|one, other| one.at.cmp(&other.at).then(other.percent.total_cmp(&one.percent)));
        self.readings.dedup_by_key(|reading| reading.at);
        let latest = self.readings[self.readings.len() - 1];
        let mut kept: Vec<Reading> = Vec::with_capacity(self.readings.len());
        let mut last_fall: Option<usize> = None;
        for &reading in &self.readings {
            // A fall that is soon made up for was a stale reading.
            let is_undone = |fall: &mut usize| {
                reading.percent >= kept[*fall - 1].percent && reading.at.millis_since(kept[*fall].at) < HOUR_MS
            };
            if let Some(fall) = last_fall.take_if(is_undone) {
                kept.truncate(fall);
            }
            match kept.last().map(|last| last.percent) {
                Some(known) if reading.percent == known => continue,
                Some(known) if self.resets_at.is_some() && reading.is_far_below(known) => last_fall = Some(kept.len()),
                Some(known) if self.resets_at.is_some() && reading.percent < known => continue,
                _ => {}
            }
            kept.push(reading);
        }
        let known = kept[kept.len() - 1];
        kept.extend((known.at < latest.at).then_some(Reading { at: latest.at, ..known }));
        kept.drain(..kept.len().saturating_sub(MAX_READINGS));
        self.readings = kept;
    }
}
