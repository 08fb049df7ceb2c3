//! Spans of days, and the units of the calendar.

use std::fmt;
use std::ops::{Range, RangeInclusive};

use super::{Day, Timestamp, Zone};

/// A range of days with both ends included. An open end has no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Window {
    pub since: Option<Day>,
    pub until: Option<Day>,
    /// Where it begins within its first day.
    pub from: Option<Timestamp>,
    /// Where it ends within its last day. This instant lies outside it.
    pub to: Option<Timestamp>,
}

impl Window {
    pub fn days(since: Option<Day>, until: Option<Day>) -> Self {
        Self { since, until, from: None, to: None }
    }

    pub fn between(since: Day, until: Day) -> Self {
        Self::days(Some(since), Some(until))
    }

    pub fn starting_at(self, from: Timestamp, zone: &Zone) -> Self {
        Self { since: Some(zone.day(from)), from: Some(from), ..self }
    }

    pub fn ending_at(self, to: Timestamp, zone: &Zone) -> Self {
        Self { until: Some(zone.day(to.plus(-1))), to: Some(to), ..self }
    }

    pub fn has_times(self) -> bool {
        self.from.is_some() || self.to.is_some()
    }

    pub fn moments(self) -> impl Iterator<Item = Timestamp> {
        self.from.into_iter().chain(self.to)
    }

    pub fn span(self, zone: &Zone) -> Range<Timestamp> {
        let start = self.from.or_else(|| Some(zone.start(self.since?))).unwrap_or(Timestamp::MIN);
        start..self.to.or_else(|| Some(zone.start(self.until?.plus(1)))).unwrap_or(Timestamp::MAX.next())
    }

    /// Whether it has any of a day.
    pub fn contains(self, day: Day) -> bool {
        self.since.is_none_or(|since| since <= day) && self.until.is_none_or(|until| day <= until)
    }

    /// Whether its times of day leave it any of some instants on one of its days.
    pub fn meets(self, times: RangeInclusive<Timestamp>) -> bool {
        self.from.is_none_or(|from| from <= *times.end()) && self.to.is_none_or(|to| *times.start() < to)
    }

    /// For JSON and CSV: a day, or an instant in UTC.
    pub fn spelled_since(self) -> Option<String> {
        self.from.map(|at| at.to_string()).or_else(|| Some(self.since?.to_string()))
    }

    pub fn spelled_until(self) -> Option<String> {
        self.to.map(|at| at.to_string()).or_else(|| Some(self.until?.to_string()))
    }

    /// For people, with the times of day that `Display` lacks.
    pub fn describe(self, zone: &Zone) -> String {
        let end = |at: Option<Timestamp>, day: Option<Day>| match at {
            Some(at) => Some(zone.format(at, "%Y-%m-%d %H:%M:%S").trim_suffix(":00").to_owned()),
            None => day.map(|day| day.to_string()),
        };
        phrase(end(self.from, self.since), end(self.to, self.until))
    }
}

impl fmt::Display for Window {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&phrase(self.since, self.until))
    }
}

fn phrase<T: fmt::Display + PartialEq>(since: Option<T>, until: Option<T>) -> String {
    match (since, until) {
        (None, None) => "all time".into(),
        (Some(since), None) => format!("since {since}"),
        (None, Some(until)) => format!("until {until}"),
        (Some(since), Some(until)) if since == until => since.to_string(),
        (Some(since), Some(until)) => format!("{since} to {until}"),
    }
}

/// A calendar unit. Weeks start on Monday.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Period {
    Day,
    Week,
    Month,
}

impl Period {
    pub fn first_day(self, day: Day) -> Day {
        match self {
            Self::Day => day,
            Self::Week => day.monday(),
            Self::Month => day.first_of_month(),
        }
    }

    /// The period that lies `steps` periods after the one holding `day`.
    pub fn window(self, day: Day, steps: i32) -> Window {
        let first = self.first_day(day);
        let start = |steps: i32| match self {
            Self::Day => first.plus(steps),
            Self::Week => first.plus(7 * steps),
            Self::Month => first.plus_months(steps),
        };
        Window::between(start(steps), start(steps + 1).plus(-1))
    }
}
