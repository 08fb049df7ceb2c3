//! One window of one limit, put together from the readings of all who saw it.

use std::ops::Range;
use std::sync::OnceLock;

use super::rule::Division;
use crate::model::calendar::{MINUTE_MS, Timestamp};
use crate::model::limit::{Course, Limit, Reading};
use crate::model::text::Name;

/// A far fall that lasts this long is a reset that the provider made ahead of time.
const LASTING_MS: i64 = 10 * MINUTE_MS;

#[derive(Debug)]
pub struct LimitWindow {
    pub agent: Name,
    /// The same for all windows of one account, within a snapshot.
    pub plan: usize,
    /// A hash, or empty where no log names the account.
    pub account: Name,
    /// Empty for the whole plan.
    pub scope: Name,
    pub minutes: u32,
    /// An estimate where the reset is unknown.
    pub opened_at: Timestamp,
    pub resets_at: Option<Timestamp>,
    /// Its reset, or else when another window took its place.
    pub ends_at: Timestamp,
    /// In the order of time. They never fall, and there is at least one.
    pub readings: Vec<Reading>,
    pub(super) names_all: bool,
    pub(super) division: OnceLock<Option<Division>>,
}

impl LimitWindow {
    /// The windows of one limit, oldest first. Its courses all have the same scope and length.
    pub(super) fn all_of(agent: &Name, plan: usize, account: &Name, mut courses: Vec<Course>) -> Vec<Self> {
        let Some(example) = courses.first().cloned() else { return Vec::new() };
        let length_ms = example.latest().window_ms();
        let mut loose: Vec<Reading> =
            courses.extract_if(.., |course| course.resets_at.is_none()).flat_map(|course| course.readings).collect();
        loose.sort_by_key(|reading| reading.at);
        courses.sort_by_key(|course| course.resets_at);
        courses.dedup_by(|later, kept| kept.takes(&later.latest()).then(|| kept.merge(later)).is_some());

        let mut windows = Vec::new();
        let mut add = |opened_at, resets_at: Option<Timestamp>, names_all, readings: Vec<Reading>| {
            windows.push(Self {
                agent: agent.clone(),
                plan,
                account: account.clone(),
                scope: example.scope.clone(),
                minutes: example.window_minutes,
                opened_at,
                resets_at,
                ends_at: resets_at.unwrap_or(readings[0].at.plus(length_ms)),
                readings,
                names_all,
                division: OnceLock::new(),
            });
        };
        for mut course in courses {
            let Some(reset) = course.resets_at else { continue };
            let mut opened_at = reset.plus(-length_ms);
            let within = loose.partition_point(|it| it.at < opened_at)..loose.partition_point(|it| it.at < reset);
            if !within.is_empty() {
                course.merge(&Course { readings: loose.drain(within).collect(), ..course.clone() });
            }
            for run in runs(&course.readings) {
                let next_opens_at = run[run.len() - 1].at.next();
                add(std::mem::replace(&mut opened_at, next_opens_at), Some(reset), course.names_all, run);
            }
        }
        // Without a reset, a fall or the passing of a whole length shows that another window has opened.
        let mut rest = &loose[..];
        let mut earliest = Timestamp::MIN;
        while let [first, ..] = rest {
            let goes_on = |[one, next]: &[Reading; 2]| {
                next.percent >= one.percent && next.at.millis_since(first.at) < length_ms && one.percent > 0.0
            };
            let (run, later) = rest.split_at(1 + rest.array_windows().take_while(|pair| goes_on(pair)).count());
            let last_at = run[run.len() - 1].at;
            add(earliest.max(last_at.plus(-length_ms)), None, example.names_all, run.to_vec());
            (earliest, rest) = (last_at.next(), later);
        }

        windows.sort_by_key(|window| window.seen_at());
        for place in 1..windows.len() {
            let next_opened_at = windows[place].opened_at;
            windows[place - 1].end_by(next_opened_at);
        }
        windows
    }

    /// No window ends before its last reading.
    pub(super) fn end_by(&mut self, at: Timestamp) {
        self.ends_at = self.ends_at.min(at.max(self.seen_at().next()));
    }

    pub fn length_ms(&self) -> i64 {
        i64::from(self.minutes) * MINUTE_MS
    }

    pub fn used_percent(&self) -> f64 {
        self.readings[self.readings.len() - 1].percent
    }

    pub fn seen_at(&self) -> Timestamp {
        self.readings[self.readings.len() - 1].at
    }

    pub fn latest(&self) -> Limit {
        let (used_percent, seen_at) = (self.used_percent(), self.seen_at());
        Limit { window_minutes: self.minutes, used_percent, resets_at: self.resets_at, seen_at }
    }

    pub fn span(&self) -> Range<Timestamp> {
        self.opened_at..self.ends_at
    }

    /// The part of it that readings cover.
    pub fn measured(&self) -> Range<Timestamp> {
        self.opened_at..self.seen_at().next().min(self.ends_at)
    }

    /// What was known to be used at an instant.
    pub fn percent_at(&self, at: Timestamp) -> f64 {
        self.readings[..self.readings.partition_point(|reading| reading.at <= at)].last().map_or(0.0, |it| it.percent)
    }

    /// How long it has been full.
    pub fn locked_out_ms(&self, now: Timestamp) -> Option<i64> {
        let full = self.readings.iter().find(|reading| reading.percent >= 100.0)?;
        Some(self.ends_at.min(now).millis_since(full.at).max(0))
    }

    /// Whether both are windows of one limit.
    pub fn is_like(&self, other: &Self) -> bool {
        (self.plan, self.minutes, &self.scope) == (other.plan, other.minutes, &other.scope)
    }
}

/// Parts a window's readings where the provider reset it early. A fall that did not last counts as no change.
fn runs(readings: &[Reading]) -> Vec<Vec<Reading>> {
    let mut runs: Vec<Vec<Reading>> = Vec::new();
    for run in readings.chunk_by(|one, next| next.percent >= one.percent) {
        match runs.last_mut() {
            Some(earlier) if run[run.len() - 1].at.millis_since(run[0].at) < LASTING_MS => {
                let highest = earlier[earlier.len() - 1].percent;
                earlier.extend(run.iter().filter(|reading| reading.percent >= highest));
            }
            _ => runs.push(run.to_vec()),
        }
    }
    runs
}
