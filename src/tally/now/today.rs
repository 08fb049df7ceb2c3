//! Today's figures, for the screen and the status lines.

use super::activity::Rate;
use crate::model::calendar::{Timestamp, Window};
use crate::tally::query;
use crate::tally::query::filter::Filter;
use crate::tally::snapshot::Snapshot;
use crate::tally::snapshot::sum::Sum;

#[derive(Default)]
pub struct Today {
    pub spent: Sum,
    pub rate: Rate,
}

impl Today {
    /// Of what a filter selects, whatever its dates.
    pub fn of(snapshot: &Snapshot, filter: &Filter, now: Timestamp) -> Self {
        let today = snapshot.zone.day(now);
        // The minutes that the rate is measured over can reach across midnight, either way.
        let mut bundles = filter.over(Window::between(today.plus(-1), today.plus(1))).select(snapshot);
        let rate = Rate::of(snapshot, &bundles, now);
        bundles.retain(|&id| snapshot.day_of(id) == today);
        Self { spent: query::sum(snapshot, &bundles), rate }
    }
}
