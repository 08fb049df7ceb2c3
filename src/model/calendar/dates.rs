//! The dates that a report or a screen was asked for. They are kept as asked, because `today` moves on.

use anyhow::{Result, anyhow, bail};
use chrono::{DateTime, NaiveTime, Timelike};

use super::{Day, Period, SECOND_MS, Timestamp, Window, Zone};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Dates {
    /// By `--since` and `--until`.
    Typed { since: Option<Bound>, until: Option<Bound> },
    /// The day, week or month that lies so many steps after the present one.
    Period(Period, i32),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Bound {
    /// Such as `this-week`.
    Days(String),
    /// It stays where it is, even if it was typed as `today 14:30`.
    Moment(Timestamp),
}

impl Dates {
    pub fn typed(since: Option<&str>, until: Option<&str>, today: Day, zone: &Zone) -> Result<Self> {
        let bound = |typed: Option<&str>, flag| {
            let Some(text) = typed else { return Ok(None) };
            let days = named_days(text, today).map(|_| Bound::Days(text.into()));
            days.or_else(|| moment(text, today, zone).map(Bound::Moment)).map(Some).ok_or_else(|| {
                anyhow!(
                    "{flag} {text:?} is not a date; write 2026-10-01, 2026-10-01T14:30, 20261001, 2026-10, today, \
                    yesterday, this-week, last-month or 7d"
                )
            })
        };
        let dates = Self::Typed { since: bound(since, "--since")?, until: bound(until, "--until")? };
        let window = dates.window(today, zone);
        if let (Some(since), Some(until)) = (since, until) {
            let span = window.span(zone);
            if window.has_times() && span.start == span.end {
                bail!("there is no time between --since {since} and --until {until}");
            }
            if window.since > window.until || span.start > span.end {
                bail!("--since {since} is after --until {until}; write --since {until} --until {since}");
            }
        }
        Ok(dates)
    }

    pub fn window(&self, today: Day, zone: &Zone) -> Window {
        let (since, until) = match self {
            Self::Period(period, steps) => return period.window(today, *steps),
            Self::Typed { since, until } => (since, until),
        };
        let days = |bound: &Option<Bound>| bound.as_ref()?.days(today);
        let mut window = Window::days(days(since).map(|(first, _)| first), days(until).map(|(_, last)| last));
        if let Some(Bound::Moment(from)) = since {
            window = window.starting_at(*from, zone);
        }
        if let Some(Bound::Moment(to)) = until {
            window = window.ending_at(*to, zone);
        }
        window
    }

    /// The last day of the period that they begin with: Sunday, for `this-week`.
    pub fn named_end(&self, today: Day) -> Option<Day> {
        match self {
            Self::Typed { since, .. } => since.as_ref()?.days(today).map(|(_, last)| last),
            Self::Period(period, steps) => period.window(today, *steps).until,
        }
    }
}

impl Bound {
    fn days(&self, today: Day) -> Option<(Day, Day)> {
        if let Self::Days(text) = self { named_days(text, today) } else { None }
    }
}

/// `2026-10-05T14:30`, `yesterday 9:05:30`, `14:30` for today's, or an instant with its own offset, as JSON has them.
fn moment(text: &str, today: Day, zone: &Zone) -> Option<Timestamp> {
    let text = text.trim().to_ascii_uppercase();
    let with_offset = |format| DateTime::parse_from_str(&text.replacen(' ', "T", 1), format).ok();
    if let Some(time) = with_offset("%Y-%m-%dT%H:%M:%S%.f%#z").or_else(|| with_offset("%Y-%m-%dT%H:%M%#z")) {
        return Timestamp::from_millis(time.timestamp_millis());
    }
    let (date, clock) = text.rsplit_once(['T', ' ']).unwrap_or(("today", &text));
    let (day, _) = named_days(date, today).filter(|(first, last)| first == last)?;
    let clock = ["%H:%M:%S%.f", "%H:%M"].iter().find_map(|format| NaiveTime::parse_from_str(clock, format).ok())?;
    let clock_ms = i64::from(clock.num_seconds_from_midnight()) * SECOND_MS + i64::from(clock.nanosecond() / 1_000_000);
    Some(zone.instant(day, clock_ms))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_moment_is_read_in_the_zone_unless_it_has_its_own() {
        let (zone, today) = (Zone::named("Europe/Berlin").unwrap(), Day::parse("2026-10-06").unwrap());
        for (text, expected) in [
            ("2026-10-05T14:30", Some("2026-10-05T12:30:00Z")),
            (" 2026-10-05t14:30:15 ", Some("2026-10-05T12:30:15Z")),
            ("2026/10/5 9:05", Some("2026-10-05T07:05:00Z")),
            ("Yesterday 14:30", Some("2026-10-05T12:30:00Z")),
            ("14:30", Some("2026-10-06T12:30:00Z")),
            ("2026-10-05T14:30Z", Some("2026-10-05T14:30:00Z")),
            ("2026-10-05T14:30:00.250Z", Some("2026-10-05T14:30:00.250Z")),
            ("2026-10-05 14:30:00+05:30", Some("2026-10-05T09:00:00Z")),
            // Clocks show the first twice, and skip the second.
            ("2026-10-25T02:30", Some("2026-10-25T00:30:00Z")),
            ("2026-03-29T02:30", Some("2026-03-29T01:30:00Z")),
            ("2026-03-29T03:00", Some("2026-03-29T01:00:00Z")),
            ("2026-10-05T25:00", None),
            ("2026-10-05T14", None),
            ("2026-10-05 2:30 pm", None),
            ("last-week 14:30", None),
        ] {
            assert_eq!(moment(text, today, &zone).map(|at| at.to_string()).as_deref(), expected, "{text}");
        }
    }
}
