//! Spans of days, as they are typed and as the calendar has them.

use anyhow::{Result, anyhow, bail};
use std::fmt;

use super::Day;

/// A range of days with both ends included. An open end has no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Window {
    pub since: Option<Day>,
    pub until: Option<Day>,
}

impl Window {
    pub fn between(since: Day, until: Day) -> Self {
        Self { since: Some(since), until: Some(until) }
    }

    /// From the spellings that `--since` and `--until` take.
    pub fn parse(since: Option<&str>, until: Option<&str>, today: Day) -> Result<Self> {
        let days = |text: &str, flag| {
            named_days(text, today).ok_or_else(|| {
                anyhow!(
                    "{flag} {text:?} is not a date; write 2026-10-01, 20261001, 2026-10, today, yesterday, \
                    this-week, last-month or 7d"
                )
            })
        };
        let (typed_since, typed_until) = (since.unwrap_or_default(), until.unwrap_or_default());
        let since = since.map(|text| days(text, "--since")).transpose()?.map(|days| days.0);
        let until = until.map(|text| days(text, "--until")).transpose()?.map(|days| days.1);
        if let (Some(since), Some(until)) = (since, until)
            && since > until
        {
            bail!("--since {since} is after --until {until}; write --since {typed_until} --until {typed_since}");
        }
        Ok(Self { since, until })
    }

    pub fn spelled_since(self) -> Option<String> {
        self.since.map(|day| day.to_string())
    }

    pub fn spelled_until(self) -> Option<String> {
        self.until.map(|day| day.to_string())
    }

    pub fn contains(self, day: Day) -> bool {
        self.since.is_none_or(|since| since <= day) && self.until.is_none_or(|until| day <= until)
    }
}

impl fmt::Display for Window {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match (self.since, self.until) {
            (None, None) => write!(out, "all time"),
            (Some(since), None) => write!(out, "since {since}"),
            (None, Some(until)) => write!(out, "until {until}"),
            (Some(since), Some(until)) if since == until => write!(out, "{since}"),
            (Some(since), Some(until)) => write!(out, "{since} to {until}"),
        }
    }
}

/// The first and last day that a spelling stands for.
fn named_days(text: &str, today: Day) -> Option<(Day, Day)> {
    let text = text.trim().to_ascii_lowercase();
    let parts: Vec<&str> = match text.len() {
        8 if text.bytes().all(|byte| byte.is_ascii_digit()) => vec![&text[..4], &text[4..6], &text[6..]],
        _ => text.split(['-', '/', ' ']).collect(),
    };
    let ends = |window: Window| window.since.zip(window.until);
    let day = match parts[..] {
        ["this", "week"] => return ends(Period::Week.window(today, 0)),
        ["last", "week"] => return ends(Period::Week.window(today, -1)),
        ["this", "month"] => return ends(Period::Month.window(today, 0)),
        ["last", "month"] => return ends(Period::Month.window(today, -1)),
        ["today"] => today,
        ["yesterday"] => today.plus(-1),
        [days] => today.plus(1 - i32::from(days.strip_suffix('d')?.parse::<std::num::NonZeroU16>().ok()?.get())),
        [year, month] if year.len() == 4 => {
            return ends(Period::Month.window(Day::new(year.parse().ok()?, month.parse().ok()?, 1)?, 0));
        }
        [year, month, day] if year.len() == 4 => Day::new(year.parse().ok()?, month.parse().ok()?, day.parse().ok()?)?,
        _ => return None,
    };
    Some((day, day))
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
