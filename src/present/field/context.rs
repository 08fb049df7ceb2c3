//! All that a field can read besides its row.

use crate::model::calendar::{Timestamp, Window};
use crate::present::currency::Currency;
use crate::present::spell;
use crate::prices::Model;
use crate::tally::snapshot::Snapshot;

#[derive(Clone, Copy)]
pub struct FieldContext<'a> {
    /// The one that the rows came from.
    pub snapshot: &'a Snapshot,
    pub now: Timestamp,
    /// The dates that the rows cover.
    pub window: Window,
    pub currency: Currency,
    /// Whether rows are set against the period before.
    pub compares: bool,
    pub price_as: Option<&'a Model>,
    pub counts: Counts,
    /// With strftime's placeholders.
    pub time_format: &'static str,
    /// Whether a call's output shows as `3 → 912` where its first line undercounts it.
    pub marks_undercounts: bool,
}

/// How counts of tokens are spelled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counts {
    /// `70,592`
    Exact,
    /// `70.6k`
    Rounded,
}

impl<'a> FieldContext<'a> {
    pub fn new(snapshot: &'a Snapshot, currency: Currency) -> Self {
        Self {
            snapshot,
            now: snapshot.taken_at,
            window: Window::default(),
            currency,
            compares: false,
            price_as: None,
            counts: Counts::Exact,
            time_format: "%Y-%m-%d %H:%M:%S",
            marks_undercounts: false,
        }
    }

    pub fn tokens(&self, count: u64) -> String {
        match self.counts {
            Counts::Exact => spell::grouped(count),
            Counts::Rounded => spell::compact(count),
        }
    }

    pub fn time(&self, at: Timestamp) -> String {
        self.snapshot.zone.format(at, self.time_format)
    }
}
