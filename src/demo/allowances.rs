//! Simulated limits. Claude Code gives its percentages to the status line, so no log could hold them.

use crate::model::calendar::{DAY_MS, MINUTE_MS, Timestamp};
use crate::model::limit::Limit;
use crate::tally::snapshot::Snapshot;

#[derive(Clone, Copy)]
pub struct Allowances {
    pub(super) began: Timestamp,
}

impl Allowances {
    /// As if the status line had just said so. The earlier reading gives the short window a pace.
    pub fn add_to(self, snapshot: &mut Snapshot, now: Timestamp) {
        let five_hours = Limit {
            window_minutes: 5 * 60,
            used_percent: 74.0,
            resets_at: Some(self.began.plus(110 * MINUTE_MS)),
            seen_at: now,
        };
        let earlier = Limit { used_percent: 62.0, seen_at: now.plus(-30 * MINUTE_MS), ..five_hours };
        let week = Limit {
            window_minutes: 7 * 24 * 60,
            used_percent: 41.0,
            resets_at: Some(self.began.plus(7 * DAY_MS / 2)),
            seen_at: now,
        };
        snapshot.limits.insert("claude".into(), vec![earlier, five_hours, week]);
    }
}
