//! The dates on the command line. They are kept as typed, because `today` moves on while the live view runs.

use crate::model::calendar::{Day, Period, Timestamp, Window, Zone};
use crate::tally::query::compare::Comparison;

#[derive(Clone, Debug)]
pub struct Dates {
    pub since: Option<String>,
    pub until: Option<String>,
}

impl Dates {
    /// Each end is read by itself, so that it stays when the other moves past it.
    pub fn window(&self, today: Day) -> Window {
        let read = |since, until| Window::parse(since, until, today).unwrap_or_default();
        Window { since: read(self.since.as_deref(), None).since, until: read(None, self.until.as_deref()).until }
    }

    /// What `--compare` sets these dates against. `rows` is the period of a report that has a row for each.
    /// `None` where that is all time, which nothing comes before.
    pub fn comparison(&self, rows: Option<Period>, now: Timestamp, zone: &Zone) -> Option<Comparison> {
        let today = zone.day(now);
        let window = self.window(today);
        let Some(first) = window.since else { return Some(Comparison::of_each(rows?, window, now, zone)) };
        if window.until.is_some_and(|last| last != today) {
            return Comparison::before(window, now, zone);
        }
        // `this-week` is seven days long on a Tuesday too, and so is the last row of `weekly`.
        let named_end = Window::parse(None, self.since.as_deref(), today).unwrap_or_default().until;
        let last_row = rows.filter(|period| period.first_day(first) == first).map(|period| period.window(today, 0));
        let end = named_end.max(last_row.and_then(|row| row.until)).filter(|&end| end >= today);
        Comparison::before(Window { until: end, ..window }, now, zone)
    }
}
