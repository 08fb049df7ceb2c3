//! All that a view can read besides its own state.

use std::sync::Arc;

use super::background::Jobs;
use super::setup::Setup;
use crate::model::calendar::{Dates, Day, Period, Timestamp, Window, Zone};
use crate::present::currency::Currency;
use crate::present::field::{Counts, FieldContext};
use crate::tally::query::compare::Comparison;
use crate::tally::query::filter::Filter;
use crate::tally::snapshot::words::Wanted;
use crate::tally::snapshot::{Session, Snapshot};

/// What keys switch on and off for all views.
#[derive(Clone, Copy, Debug, Default)]
pub struct Switches {
    pub marks_undercounts: bool,
    /// Whether the tokens by kind take the room of other columns.
    pub shows_kinds: bool,
    pub only_zero_cost: bool,
}

pub struct Context<'a> {
    pub setup: &'a Setup,
    pub snapshot: &'a Arc<Snapshot>,
    /// Counts the snapshots, so that a view can tell a new one without holding on to the old.
    pub edition: u64,
    pub now: Timestamp,
    /// What the flags, the period and the opened pages select. It leaves out this page's search.
    pub filter: Filter,
    /// The words of this page's search, in lower case.
    pub search: Vec<String>,
    /// Whether `/` has been pressed, even if nothing is typed yet.
    pub is_searching: bool,
    /// `None` on a page that has dates of its own.
    pub dates: Option<Dates>,
    pub switches: Switches,
    /// Whether the page was opened from another, and is not a tab.
    pub is_opened: bool,
    pub jobs: &'a Jobs,
}

impl Context<'_> {
    pub fn today(&self) -> Day {
        self.setup.zone.day(self.now)
    }

    pub fn currency(&self) -> Currency {
        self.setup.currency
    }

    /// What the flags alone select. Limits and plans follow this, whatever is typed or opened.
    pub fn flags(&self) -> Filter {
        (self.setup.filter)(self.today())
    }

    /// The filter, narrowed to the usage that has the search's words in its names.
    pub fn searched_filter(&self) -> Filter {
        Filter { words: [&self.filter.words[..], &self.search].concat(), ..self.filter.clone() }
    }

    /// Whether the first reading of the logs is still filling the rows.
    pub fn is_reading(&self) -> bool {
        self.snapshot.health.reading_percent.is_some()
    }

    /// The period before. `None` over all time.
    pub fn comparison(&self) -> Option<Comparison> {
        Comparison::of(self.dates.as_ref()?, None, self.now, &self.setup.zone)
    }

    /// Such as `this week`. Empty on a page whose own name says which dates it covers.
    pub fn period_name(&self) -> String {
        self.dates.as_ref().map_or_default(|dates| period_name(dates, self.filter.window, &self.setup.zone))
    }

    /// For the fields of rows from the present snapshot.
    pub fn fields(&self) -> FieldContext<'_> {
        self.fields_of(self.snapshot)
    }

    pub fn fields_of<'s>(&self, snapshot: &'s Snapshot) -> FieldContext<'s> {
        FieldContext {
            now: self.now,
            window: self.filter.window,
            counts: Counts::Rounded,
            marks_undercounts: self.switches.marks_undercounts,
            time_format: "%b %e %H:%M",
            ..FieldContext::new(snapshot, self.currency())
        }
    }

    /// Has these sessions' words read from their logs, unless that is done or under way. A refresh follows.
    pub fn recall<'s>(&self, sessions: impl IntoIterator<Item = &'s Session>, wanted: Wanted) {
        self.jobs.recall(sessions, wanted);
    }
}

/// `window` is that of the dates.
pub fn period_name(dates: &Dates, window: Window, zone: &Zone) -> String {
    match (dates, window.since) {
        (Dates::Period(Period::Day, 0), _) => "today".into(),
        (Dates::Period(Period::Day, -1), _) => "yesterday".into(),
        (Dates::Period(Period::Week, 0), _) => "this week".into(),
        (Dates::Period(Period::Month, 0), _) => "this month".into(),
        (Dates::Period(Period::Day, _), Some(day)) => day.format("%a %b %-d"),
        (Dates::Period(Period::Week, _), Some(monday)) => monday.format("week of %b %-d"),
        (Dates::Period(Period::Month, _), Some(first)) => first.format("%B %Y"),
        _ => window.describe(zone),
    }
}

/// What some dates are set against, to follow "vs".
pub fn earlier_name(dates: &Dates) -> &'static str {
    match dates {
        Dates::Period(Period::Day, 0) => "this time yesterday",
        Dates::Period(Period::Week, 0) => "this time last week",
        Dates::Period(Period::Month, 0) => "this time last month",
        Dates::Period(Period::Day, _) => "the day before",
        Dates::Period(Period::Week, _) => "the week before",
        Dates::Period(Period::Month, _) => "the month before",
        _ => "before",
    }
}

/// Whether each of a search's words occurs in one of some texts.
pub fn has_words<T: AsRef<str>>(texts: impl IntoIterator<Item = T>, words: &[String]) -> bool {
    if words.is_empty() {
        return true;
    }
    let texts: Vec<String> = texts.into_iter().map(|text| text.as_ref().to_lowercase()).collect();
    words.iter().all(|word| texts.iter().any(|text| text.contains(word)))
}
