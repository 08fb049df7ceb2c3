//! Sets some days against as many days before them.
//!
//! The earlier usage is moved forward onto the days that it is compared with. It then has the same keys as the present,
//! under any grouping, and its rows add up to its totals.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};

use super::filter::Filter;
use super::{By, GroupKey, Row};
use crate::model::calendar::{DAY_MS, Day, Period, Timestamp, Window, Zone};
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

    fn forward(self, day: Day) -> Day {
        self.moved(day, 1).unwrap_or_else(|last| last)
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
    /// For a running period, give its whole window: this week up to Sunday. An open end stands for today.
    /// `None` if the window has no first day.
    pub fn before(window: Window, now: Timestamp, zone: &Zone) -> Option<Self> {
        let first = window.since?;
        let last = window.until.unwrap_or(zone.day(now).max(first));
        Some(Self::shifted(Shift::spanning(first, last), Window::between(first, last), now, zone))
    }

    /// Sets each day, week or month against the one before it.
    pub fn of_each(period: Period, window: Window, now: Timestamp, zone: &Zone) -> Self {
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
            (None, Ok(same_day)) => (same_day, Some(at_same_clock(now, same_day, zone))),
            (None, Err(last_of_month)) => (last_of_month, None),
        };
        Self { shift, window: Window { since, until: Some(until) }, cut_at }
    }

    /// What a filter selects of the earlier days.
    pub fn select(&self, snapshot: &Snapshot, filter: &Filter) -> Vec<BundleId> {
        let mut bundles = filter.over(self.window).select(snapshot);
        bundles.retain(|&id| self.cut_at.is_none_or(|cut| snapshot.bundle(id).first_at < cut));
        bundles
    }

    /// Groups bundles that came from `select`.
    pub fn group(&self, snapshot: &Snapshot, bundles: &[BundleId], by: By) -> Earlier {
        let finest = if let By::Period(_) = by { By::Period(Period::Day) } else { by };
        let mut rows = HashMap::<GroupKey, Row>::default();
        for mut row in super::group(snapshot, bundles, finest) {
            if let Some(cut) = self.cut_at.filter(|&cut| cut <= row.sum.last_at) {
                row.sum = super::sum_within(snapshot, &row.bundles, &(Timestamp::MIN..cut));
            }
            if let (By::Period(period), GroupKey::Period(_, day)) = (by, &row.key) {
                row.key = GroupKey::Period(period, period.first_day(self.shift.forward(*day)));
            }
            let joined =
                rows.entry(row.key.clone()).or_insert_with_key(|key| Row::placeholder(key.clone(), Vec::new()));
            joined.sum.add(&row.sum);
            joined.bundles.extend(row.bundles);
        }
        rows.values_mut().for_each(|row| row.bundles.sort_unstable());
        Earlier(rows)
    }
}

/// The instant on another day at which clocks show the same time, even if they change on one of the two days.
fn at_same_clock(at: Timestamp, day: Day, zone: &Zone) -> Timestamp {
    let clock = |at| Timestamp::parse(&zone.format(at, "1970-01-01 %H:%M:%S%.3f")).unwrap_or_default().millis();
    let noon = zone.start(day).plus(DAY_MS / 2);
    let guess = noon.plus(clock(at) - clock(noon));
    let guess = guess.clamp(zone.start(day), zone.start(day.plus(1)).plus(-1));
    guess.plus(clock(at) - clock(guess))
}

/// The rows of the earlier period, under the keys of the later one.
#[derive(Debug, Default)]
pub struct Earlier(HashMap<GroupKey, Row>);

impl Earlier {
    pub fn row(&self, key: &GroupKey) -> Option<&Row> {
        self.0.get(key)
    }

    pub fn sum(&self, key: &GroupKey) -> Sum {
        self.row(key).map(|row| row.sum).unwrap_or_default()
    }

    pub fn total(&self) -> Sum {
        self.0.values().map(|row| &row.sum).collect()
    }

    /// Adds a placeholder for each row that only the earlier period has: last, but for periods, which stay in order.
    pub fn add_missing(&self, rows: &mut Vec<Row>) {
        let present: HashSet<&GroupKey> = rows.iter().map(|row| &row.key).collect();
        let mut missing: Vec<&Row> = self.0.values().filter(|row| !present.contains(&row.key)).collect();
        missing.sort_by_key(|row| (Reverse(row.sum.usd()), &row.key));
        rows.extend(missing.into_iter().map(|row| Row::placeholder(row.key.clone(), row.bundles.clone())));
        if rows.first().is_some_and(|row| matches!(row.key, GroupKey::Period(..))) {
            rows.sort_by(|one, other| one.key.cmp(&other.key));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The earlier days and the local time of the cut.
    fn earlier(days: &str, now: &str) -> (String, Option<String>) {
        let zone = Zone::named("America/New_York").unwrap();
        let now = Timestamp::parse(now).unwrap();
        let window = Window::parse(Some(days), Some(days), zone.day(now)).unwrap();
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
