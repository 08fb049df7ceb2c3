//! When a rate applies. Price lists give dates and hours in UTC.

use serde::Deserialize;

use crate::model::calendar::{DAY_MS, Day, MINUTE_MS, Timestamp};

/// The minutes of the day at which a span starts and ends. It may run through midnight.
pub type Minutes = (u32, u32);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Days {
    #[default]
    All,
    Weekdays,
}

#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    /// `Timestamp::MIN` if it always applied.
    pub from: Timestamp,
    pub before: Option<Timestamp>,
    pub minutes: Option<Minutes>,
    pub days: Days,
}

impl Schedule {
    pub fn new(from: Option<&str>, before: Option<&str>, minutes: Option<Minutes>, days: Days) -> Self {
        let start_of = |date: Option<&str>| date.and_then(Day::parse).map(Day::utc_start);
        Self { from: start_of(from).unwrap_or(Timestamp::MIN), before: start_of(before), minutes, days }
    }

    #[inline]
    pub fn covers(&self, at: Timestamp) -> bool {
        self.from <= at
            && self.before.is_none_or(|before| at < before)
            && self.minutes.is_none_or(|minutes| is_within(at, minutes))
            && (self.days == Days::All || !at.utc_day().is_weekend())
    }

    /// The instants at which it starts and ends for good.
    pub fn dates(&self) -> impl Iterator<Item = Timestamp> {
        self.before.into_iter().chain((self.from > Timestamp::MIN).then_some(self.from))
    }

    /// The minutes of a day at which it can start or stop to apply.
    pub fn daily_changes(&self) -> impl Iterator<Item = u32> {
        let midnight = (self.days != Days::All).then_some(0);
        self.minutes.into_iter().flat_map(|(start, end)| [start, end]).chain(midnight)
    }
}

fn is_within(at: Timestamp, (start, end): Minutes) -> bool {
    let minute = (at.millis().rem_euclid(DAY_MS) / MINUTE_MS) as u32;
    if start <= end { (start..end).contains(&minute) } else { !(end..start).contains(&minute) }
}

/// Whether the clock reaches that minute of some day after `first`, and by `last`.
pub fn passes_minute(first: Timestamp, last: Timestamp, minute: u32) -> bool {
    let times_passed = |at: Timestamp| (at.millis() - i64::from(minute) * MINUTE_MS).div_euclid(DAY_MS);
    times_passed(first) != times_passed(last)
}
