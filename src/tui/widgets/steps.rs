//! Parts a period into the steps of a chart: whole days where it is long, so that no old message has to be loaded.

use std::cell::RefCell;

use foldhash::HashMap;

use crate::model::calendar::{DAY_MS, Day, MINUTE_MS, Timestamp, Window};
use crate::tally::query::GroupKey;
use crate::tally::query::series::{Measure, series};
use crate::tally::snapshot::{BundleId, Snapshot};

const STEP_MINUTES: [usize; 8] = [10, 15, 30, 60, 120, 240, 360, 720];
const STEP_DAYS: [usize; 6] = [1, 2, 7, 14, 30, 90];
/// A chart goes back as far as one day in so many has usage.
const SPARSEST: usize = 3;

/// The days that charts over the period cover.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub first: Day,
    pub last: Day,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    Minutes(usize),
    Days(usize),
}

fn days_from(first: Day, last: Day) -> usize {
    (last.utc_start().millis_since(first.utc_start()) / DAY_MS).max(0) as usize
}

impl Span {
    pub fn day(day: Day) -> Self {
        Self { first: day, last: day }
    }

    /// The window's days. Where it is open, it leaves out the months before or after the bulk of the usage.
    pub fn of(snapshot: &Snapshot, bundles: &[BundleId], window: Window, today: Day) -> Self {
        let mut used: Vec<Day> = bundles.iter().map(|&id| snapshot.day_of(id)).collect();
        used.dedup();
        used.sort_unstable();
        used.dedup();
        let latest = used.iter().rfind(|&&day| day <= today.plus(1)).copied().unwrap_or(today);
        let last = window.until.unwrap_or(if days_from(latest, today) < 7 { latest.max(today) } else { latest });
        used.retain(|&day| day <= last);
        let is_dense_from = |&(earlier, &day): &(usize, &Day)| {
            let days = days_from(day, last);
            days < 30 || days < SPARSEST * (used.len() - earlier)
        };
        let dense = used.iter().enumerate().find(is_dense_from).map(|(_, &day)| day);
        Self { first: window.since.or(dense).unwrap_or(last).min(last), last }
    }

    fn day_count(self) -> usize {
        days_from(self.first, self.last) + 1
    }

    /// The first and the last instant.
    pub fn instants(self, snapshot: &Snapshot) -> (Timestamp, Timestamp) {
        (snapshot.zone.start(self.first), snapshot.zone.start(self.last.plus(1)).plus(-1))
    }

    /// The shortest step that leaves each a column.
    pub fn step(self, columns: usize) -> Step {
        let days = self.day_count();
        let minutes = STEP_MINUTES.into_iter().find(|minutes| days <= 7 && days * 1440 / minutes <= columns);
        let least_days = days.div_ceil(columns.max(1));
        let round_days = STEP_DAYS.into_iter().find(|&step| step >= least_days);
        minutes.map_or(Step::Days(round_days.unwrap_or(least_days)), Step::Minutes)
    }

    /// A value for each step. Usage outside the span is left out.
    pub fn values(self, snapshot: &Snapshot, bundles: &[BundleId], step: Step, measure: Measure) -> Vec<f64> {
        let is_within = |&id: &BundleId| (self.first..=self.last).contains(&snapshot.day_of(id));
        let within: Vec<BundleId> = bundles.iter().copied().filter(is_within).collect();
        match step {
            Step::Minutes(minutes) => {
                let (first, last) = self.instants(snapshot);
                let count = last.next().millis_since(first) / (minutes as i64 * MINUTE_MS);
                series(snapshot, &within, (first, last), count.max(1) as usize, measure)
            }
            Step::Days(days) => {
                let mut values = vec![0.0; self.day_count().div_ceil(days)];
                let is_same_day = |&one: &BundleId, &next: &BundleId| snapshot.day_of(one) == snapshot.day_of(next);
                for alike in snapshot.by_session(&within).flat_map(|own| own.chunk_by(is_same_day)) {
                    let sum = snapshot.sum_of_session(alike);
                    let value = if measure == Measure::Cost { sum.usd().dollars() } else { sum.tokens.total() as f64 };
                    values[days_from(self.first, snapshot.day_of(alike[0])) / days] += value;
                }
                values
            }
        }
    }
}

impl Step {
    /// `day`, `15 minutes`
    pub fn name(self) -> String {
        match self {
            Self::Minutes(60) => "hour".into(),
            Self::Minutes(minutes @ 61..) => format!("{} hours", minutes / 60),
            Self::Minutes(minutes) => format!("{minutes} minutes"),
            Self::Days(1) => "day".into(),
            Self::Days(7) => "week".into(),
            Self::Days(days) => format!("{days} days"),
        }
    }
}

/// Keeps the values of a view's charts from one frame to the next, since they can take all of history to add up.
#[derive(Default)]
pub struct Spending(RefCell<HashMap<ChartKey, Vec<f64>>>);

type ChartKey = (Option<GroupKey>, Step);

impl Spending {
    /// Those of a row, or of all rows together.
    pub fn of(&self, row: Option<&GroupKey>, step: Step, add_up: impl FnOnce() -> Vec<f64>) -> Vec<f64> {
        self.0.borrow_mut().entry((row.cloned(), step)).or_insert_with(add_up).clone()
    }
}
