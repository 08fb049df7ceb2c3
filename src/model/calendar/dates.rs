//! The dates that a report or a screen was asked for. They are kept as asked, because `today` moves on.

use super::{Day, Period, Window, Zone};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Dates {
    /// As `--since` and `--until` take them.
    Typed { since: Option<String>, until: Option<String> },
    /// The day, week or month that lies so many steps after the present one.
    Period(Period, i32),
}

impl Dates {
    /// Each end is read by itself, so that it stays when the other moves past it.
    pub fn window(&self, today: Day, _zone: &Zone) -> Window {
        let read = |since, until| Window::parse(since, until, today).unwrap_or_default();
        match self {
            Self::Typed { since, until } => {
                Window { since: read(since.as_deref(), None).since, until: read(None, until.as_deref()).until }
            }
            Self::Period(period, steps) => period.window(today, *steps),
        }
    }

    /// The last day of the period that they begin with: Sunday, for `this-week`.
    pub fn named_end(&self, today: Day, zone: &Zone) -> Option<Day> {
        match self {
            Self::Typed { since, .. } => Self::Typed { since: None, until: since.clone() }.window(today, zone).until,
            Self::Period(..) => self.window(today, zone).until,
        }
    }
}
