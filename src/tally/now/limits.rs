//! The limits whose windows are open.

use std::cmp::Reverse;

use crate::model::calendar::Timestamp;
use crate::model::limit::Limit;
use crate::tally::snapshot::Snapshot;
use crate::tally::snapshot::limits::LimitWindow;
use crate::tally::snapshot::limits::forecast;
pub use crate::tally::snapshot::limits::forecast::Forecast;

/// One open window.
#[derive(Clone, Copy, Debug)]
pub struct Allowance<'a> {
    pub agent: &'a str,
    pub window: &'a LimitWindow,
    pub latest: Limit,
    pub forecast: Option<Forecast>,
}

impl<'a> Allowance<'a> {
    pub fn of(snapshot: &'a Snapshot, window: &'a LimitWindow, now: Timestamp) -> Self {
        let forecast = forecast::of(&snapshot.limits, window, &snapshot.zone, now);
        Self { agent: &window.agent, window, latest: window.latest(), forecast }
    }
}

/// By agent and account, shortest window first. A limit of one model shows once it is in use. Accounts that only
/// imports know of may be a colleague's, and show only where this machine has none of that agent.
pub fn current(snapshot: &Snapshot, now: Timestamp) -> Vec<Allowance<'_>> {
    let limits = &snapshot.limits;
    let is_shown = |window: &&LimitWindow| {
        let has_own = || limits.windows.iter().any(|other| other.agent == window.agent && limits.is_local(other.plan));
        now < window.ends_at
            && (window.scope.is_empty() || window.used_percent() > 0.0)
            && (limits.is_local(window.plan) || !has_own())
    };
    let open = limits.series().filter_map(<[_]>::last).filter(is_shown);
    open.map(|window| Allowance::of(snapshot, window, now)).collect()
}

/// The one that will stop the user first: the full one that lasts longest, the one that fills soonest, or the fullest.
pub fn tightest<'a, 'b>(allowances: &'b [Allowance<'a>]) -> Option<&'b Allowance<'a>> {
    allowances.iter().max_by_key(|Allowance { window, forecast, .. }| {
        // A forecast from a low level is too far off to outrank a fuller window.
        let is_nearly_full = window.used_percent() >= 50.0;
        let full_at = if let Some(Forecast::FullAt(at)) = forecast { Some(Reverse(*at)) } else { None };
        let blocks_until = (window.used_percent() >= 100.0).then_some(window.ends_at);
        (blocks_until, window.used_percent() >= 90.0, full_at.filter(|_| is_nearly_full), window.used_percent() as u32)
    })
}
