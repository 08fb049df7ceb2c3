//! Simulated limits. Claude Code gives its percentages to the status line, so no log could hold them.

use std::ops::Range;

use crate::model::calendar::{DAY_MS, HOUR_MS, MINUTE_MS, Timestamp};
use crate::model::limit::{FIVE_HOURS, Limit, WEEK};
use crate::tally::now::blocks;
use crate::tally::snapshot::Snapshot;
use crate::tally::snapshot::limits::{self, Limits};

const FIVE_HOUR_PERCENT: f64 = 74.0;
const WEEK_PERCENT: f64 = 41.0;
const ELSEWHERE_PERCENT: f64 = 7.0;

#[derive(Clone, Copy)]
pub struct Allowances {
    pub(super) began: Timestamp,
}

/// An instant, and the dollars or points that were used at it.
type Use = (Timestamp, f64);

impl Allowances {
    /// As if the status line had reported after every call. The open windows stay as full as they are while the demo
    /// runs. Some of this week went elsewhere, and the week before ran out.
    pub fn add_to(self, snapshot: &mut Snapshot, now: Timestamp) {
        let on_plan = |&id: &u32| *snapshot.session_of(id).agent == *blocks::AGENT && limits::uses_plan(snapshot, id);
        let points = snapshot.bundle_ids().filter(on_plan).flat_map(|id| snapshot.bundle(id).points());
        let calls: Vec<Use> = points.map(|point| (point.at.min(now), point.dollars.into())).collect();
        let within = |span: Range<Timestamp>| calls.iter().copied().filter(move |(at, _)| span.contains(at));

        let mut readings = Vec::new();
        let limits = [
            (FIVE_HOURS, self.began.plus(110 * MINUTE_MS), FIVE_HOUR_PERCENT),
            (WEEK, self.began.plus(7 * DAY_MS / 2), WEEK_PERCENT - ELSEWHERE_PERCENT),
        ];
        for (window_minutes, next_reset, percent) in limits {
            let length_ms = i64::from(window_minutes) * MINUTE_MS;
            let dollars: f64 = within(next_reset.plus(-length_ms)..next_reset).map(|(_, dollars)| dollars).sum();
            // Readings are rounded down.
            let points_per_dollar = (percent + 0.5) / dollars.max(0.01);
            for age in 0..14 * DAY_MS / length_ms {
                let reset = next_reset.plus(-age * length_ms);
                let mut uses: Vec<Use> = within(reset.plus(-length_ms)..reset)
                    .map(|(at, dollars)| (at, dollars * points_per_dollar))
                    .collect();
                match (window_minutes, age) {
                    (WEEK, 0) => uses.extend([(self.began.plus(-30 * HOUR_MS), ELSEWHERE_PERCENT), (now, 0.0)]),
                    (WEEK, _) => uses.push((reset.plus(-5 * HOUR_MS), 100.0)),
                    (_, 0) => uses.push((now, 0.0)),
                    _ => {}
                }
                uses.sort_by_key(|(at, _)| *at);
                let mut used = 0.0;
                for (seen_at, points) in uses {
                    used += points;
                    readings.push(Limit {
                        window_minutes,
                        used_percent: used.floor().min(100.0),
                        resets_at: Some(reset),
                        seen_at,
                    });
                }
            }
        }
        let machine = snapshot.bundle_ids().next().map_or_default(|id| snapshot.bundle(id).labels.machine.clone());
        snapshot.limits = Limits::of_agent(blocks::AGENT, &readings, &machine, now);
    }
}
