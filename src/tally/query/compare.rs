//! Sets some days against as many days before them.
//!
//! The earlier usage is moved forward onto the days that it is compared with. It then has the same keys as the present,
//! under any grouping, and its rows add up to its totals.

use std::ops::Range;

use foldhash::HashMap;

use super::filter::Filter;
use super::{By, GroupKey, Row};
use crate::model::calendar::{DAY_MS, Dates, Day, Period, Timestamp, Window, Zone};
use crate::tally::snapshot::sum::Sum;
use crate::tally::snapshot::{BundleId, Snapshot};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Comparison {
    shift: Shift,
    /// The earlier days.
    pub window: Window,
    /// While the later period is running, where the same part of the earlier one ends.
    pub cut_at: Option<Timestamp>,
}

/// How far apart the two periods lie. Months differ in length, so whole ones are compared with whole ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Shift {
    Days(i32),
    Months(i32),
}

impl Shift {
    fn spanning(first: Day, last: Day) -> Self {
        let days = days_between(first, last) + 1;
        let next = last.plus(1);
        if first == first.first_of_month() && next == next.first_of_month() {
            const DAYS_A_MONTH: f64 = 30.437;
            Self::Months((f64::from(days) / DAYS_A_MONTH).round() as i32)
        } else {
            Self::Days(days)
        }
    }

    /// The day so many shifts later. Where its month is too short to have it, the error holds that month's last day.
    fn moved(self, day: Day, times: i32) -> Result<Day, Day> {
        match self {
            Self::Days(days) => Ok(day.plus(days * times)),
            Self::Months(months) => {
                let month = Period::Month.window(day, months * times);
                let (first, last) = month.since.zip(month.until).unwrap_or((day, day));
                Some(first.plus(days_between(day.first_of_month(), day))).filter(|&same| same <= last).ok_or(last)
            }
        }
    }

    /// The first day that moves forward onto `day` or past it.
    fn back(self, day: Day) -> Day {
        self.moved(day, -1).unwrap_or_else(|last| last.plus(1))
    }
}

fn days_between(first: Day, last: Day) -> i32 {
    (last.utc_start().millis_since(first.utc_start()) / DAY_MS) as i32
}

impl Comparison {
    /// What some dates are set against, on the screen and in reports. `rows` is the period of a table that has a row for
    /// each. `None` where that is all time, which nothing comes before.
    pub fn of(dates: &Dates, rows: Option<Period>, now: Timestamp, zone: &Zone) -> Option<Self> {
        let today = zone.day(now);
        let window = dates.window(today, zone);
        let mut comparison = match window.since {
            None => Self::of_each(rows?, window, now, zone),
            Some(_) if window.has_times() && rows.is_none() => return Some(Self::just_before(window, now, zone)),
            Some(_) if window.until.is_some_and(|last| last != today) => Self::before(window, now, zone)?,
            Some(first) => {
                // `this-week` is seven days long on a Tuesday too, and so is the last row of `weekly`.
                let last_row = rows.filter(|rows| rows.first_day(first) == first).map(|rows| rows.window(today, 0));
                let end = dates.named_end(today).max(last_row.and_then(|row| row.until)).filter(|&end| end >= today);
                Self::before(Window { until: end, ..window }, now, zone)?
            }
        };
        // Days meet whole days, so their times of day move back with them.
        let moved =
            |at: Timestamp| Some(zone.instant(comparison.shift.moved(zone.day(at), -1).ok()?, zone.clock_ms(at)));
        let (from, to) = (window.from.and_then(moved), window.to.filter(|&to| to <= now).and_then(moved));
        comparison.window = Window { from, to, ..comparison.window };
        comparison.cut_at = comparison.cut_at.filter(|_| to.is_none());
        Some(comparison)
    }

    /// As long a time as has passed of a window, up to the moment at which that begins.
    fn just_before(window: Window, now: Timestamp, zone: &Zone) -> Self {
        let Range { start, end } = window.span(zone);
        let first = start.plus(-end.min(now).millis_since(start).max(0));
        let shift = Shift::Days(days_between(zone.day(first), zone.day(start)));
        Self { shift, window: Window::default().starting_at(first, zone).ending_at(start, zone), cut_at: None }
    }

    /// For a running period, give its whole window: this week up to Sunday. An open end stands for today.
    /// `None` if the window has no first day.
    fn before(window: Window, now: Timestamp, zone: &Zone) -> Option<Self> {
        let first = window.since?;
        let last = window.until.unwrap_or(zone.day(now).max(first));
        Some(Self::shifted(Shift::spanning(first, last), Window::between(first, last), now, zone))
    }

    /// Sets each day, week or month against the one before it.
    fn of_each(period: Period, window: Window, now: Timestamp, zone: &Zone) -> Self {
        let shift = match period {
            Period::Day => Shift::Days(1),
            Period::Week => Shift::Days(7),
            Period::Month => Shift::Months(1),
        };
        Self::shifted(shift, window, now, zone)
    }

    fn shifted(shift: Shift, window: Window, now: Timestamp, zone: &Zone) -> Self {
        let today = zone.day(now);
        let since = window.since.map(|day| shift.back(day));
        let (until, cut_at) = match (window.until.filter(|&last| last < today), shift.moved(today, -1)) {
            (Some(last), _) => (shift.back(last.plus(1)).plus(-1), None),
            (None, Ok(same_day)) => (same_day, Some(zone.instant(same_day, zone.clock_ms(now)))),
            (None, Err(last_of_month)) => (last_of_month, None),
        };
        Self { shift, window: Window::days(since, Some(until)), cut_at }
    }

    /// What a filter selects of the earlier days.
    pub fn select(&self, snapshot: &Snapshot, filter: &Filter) -> Vec<BundleId> {
        let mut bundles = filter.over(self.window).select(snapshot);
        bundles.retain(|&id| self.cut_at.is_none_or(|cut| snapshot.bundle(id).first_at < cut));
        bundles
    }

    /// What bundles that came from `select` add up to.
    pub fn sum(&self, snapshot: &Snapshot, bundles: &[BundleId]) -> Sum {
        if self.cut_at.is_none() && !self.window.has_times() {
            return super::sum(snapshot, bundles);
        }
        let end = self.cut_at.or(self.window.to).unwrap_or(Timestamp::MAX.next());
        super::sum_within(snapshot, bundles, &(self.window.from.unwrap_or(Timestamp::MIN)..end))
    }

    /// Gives each row what it came to among bundles that came from `select`. A row that only those have gets a
    /// placeholder: last, but for periods, which stay in order.
    pub fn add_to(&self, rows: &mut Vec<Row>, snapshot: &Snapshot, bundles: &[BundleId], by: By) {
        let mut earlier = self.group(snapshot, bundles, by);
        for row in rows.iter_mut() {
            row.earlier = earlier.remove(&row.key).map(Box::new);
        }
        let mut missing: Vec<Row> = earlier.into_values().collect();
        missing.sort_by(|one, other| other.sum.usd().cmp(&one.sum.usd()).then_with(|| one.key.cmp(&other.key)));
        for earlier in missing {
            let placeholder = Row::placeholder(earlier.key.clone(), earlier.bundles.clone());
            rows.push(Row { earlier: Some(earlier.into()), ..placeholder });
        }
        if let By::Period(_) = by {
            rows.sort_by(|one, other| one.key.cmp(&other.key));
        }
    }

    /// The rows of the earlier period, under the keys of the later one.
    fn group(&self, snapshot: &Snapshot, bundles: &[BundleId], by: By) -> HashMap<GroupKey, Row> {
        let finest = if let By::Period(_) = by { By::Period(Period::Day) } else { by };
        let mut rows = HashMap::<GroupKey, Row>::default();
        for mut row in super::group(snapshot, bundles, finest) {
            if self.window.has_times() || self.cut_at.is_some_and(|cut| cut <= row.sum.last_at) {
                row.sum = self.sum(snapshot, &row.bundles);
            }
            if let (By::Period(period), Some(day)) = (by, row.first_day()) {
                let later = match self.shift.moved(day, 1) {
                    // February has no day for 30 January, which keeps a row of its own.
                    Err(_) if period == Period::Day => day,
                    Ok(later) | Err(later) => later,
                };
                row.key = GroupKey::Period(period, period.first_day(later));
            }
            let joined = rows.entry(row.key.clone()).or_insert_with(|| Row::new(row.key, Sum::default(), Vec::new()));
            joined.sum.add(&row.sum);
            joined.bundles.extend(row.bundles);
        }
        for row in rows.values_mut() {
            row.bundles.sort_unstable();
        }
        rows
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The earlier days and the local time of the cut.
    fn earlier(days: &str, now: &str) -> (String, Option<String>) {
        let zone = Zone::named("America/New_York").unwrap();
        let now = Timestamp::parse(now).unwrap();
        let window = Dates::typed(Some(days), Some(days), zone.day(now), &zone).unwrap().window(zone.day(now), &zone);
        let comparison = Comparison::before(window, now, &zone).unwrap();
        (comparison.window.to_string(), comparison.cut_at.map(|cut| zone.format(cut, "%d %H:%M")))
    }

    #[test]
    fn a_running_period_meets_the_same_part_of_the_one_before() {
        for (days, now, window, cut) in [
            ("this-week", "2026-11-04T14:30:00-05:00", "2026-10-26 to 2026-10-28", Some("28 14:30")),
            ("today", "2026-11-02T14:30:00-05:00", "2026-11-01", Some("01 14:30")),
            ("today", "2026-11-02T00:30:00-05:00", "2026-11-01", Some("01 00:30")),
            ("today", "2026-03-09T00:30:00-04:00", "2026-03-08", Some("08 00:30")),
            ("this-month", "2027-03-10T09:00:00-05:00", "2027-02-01 to 2027-02-10", Some("10 09:00")),
            ("this-month", "2027-03-30T09:00:00-04:00", "2027-02-01 to 2027-02-28", None),
            ("last-month", "2027-03-30T09:00:00-04:00", "2027-01-01 to 2027-01-31", None),
        ] {
            assert_eq!(earlier(days, now), (window.into(), cut.map(String::from)), "{days} at {now}");
        }
    }
}
