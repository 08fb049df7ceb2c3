//! How much of each allowance is used, and where that is heading. Every percentage is one that an agent gave.

use crate::model::calendar::{DAY_MS, HOUR_MS, MINUTE_MS, Timestamp};
use crate::model::limit::Limit;
use crate::tally::snapshot::Snapshot;

/// The pace of a short window is that between readings at least, and at most, so far apart.
const PACE_SPAN_MS: std::ops::RangeInclusive<i64> = 5 * MINUTE_MS..=HOUR_MS;
/// Without a newer reading, work has stopped and that pace with it.
const PACE_LASTS_MS: i64 = 20 * MINUTE_MS;

/// One window of one agent's allowance.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Allowance<'a> {
    pub agent: &'a str,
    pub latest: Limit,
    pub forecast: Option<Forecast>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Forecast {
    /// Before the window resets.
    FullAt(Timestamp),
    PercentAtReset(f64),
}

/// By agent, shortest window first. Once a window has reset, its percentage says nothing.
pub fn current(snapshot: &Snapshot, now: Timestamp) -> Vec<Allowance<'_>> {
    snapshot.limits.iter().flat_map(|(agent, readings)| of_agent(agent, readings, now)).collect()
}

/// `readings` are sorted by window, then by time.
pub fn of_agent<'a>(agent: &'a str, readings: &[Limit], now: Timestamp) -> Vec<Allowance<'a>> {
    let allowance = |readings: &[Limit]| {
        let latest = *readings.last()?;
        let lapses_at = latest.resets_at.unwrap_or(latest.seen_at.plus(latest.window_ms()));
        (now < lapses_at).then(|| Allowance { agent, latest, forecast: forecast(readings, now) })
    };
    readings.chunk_by(|one, next| one.window_minutes == next.window_minutes).filter_map(allowance).collect()
}

fn forecast(readings: &[Limit], now: Timestamp) -> Option<Forecast> {
    let latest = readings.last().filter(|latest| latest.used_percent < 100.0)?;
    let resets_at = latest.resets_at?;
    let percent_per_ms = if latest.window_ms() > DAY_MS { long_pace(latest, now) } else { short_pace(readings, now) };
    let percent_per_ms = percent_per_ms.filter(|pace| *pace > 0.0)?;
    let at_reset = latest.used_percent + percent_per_ms * resets_at.millis_since(latest.seen_at) as f64;
    if at_reset < 100.0 {
        return Some(Forecast::PercentAtReset(at_reset));
    }
    let full_at = latest.seen_at.plus(((100.0 - latest.used_percent) / percent_per_ms) as i64);
    (full_at > now).then_some(Forecast::FullAt(full_at))
}

/// An afternoon's pace does not go on through nights, so a week's is taken from its opening at zero, once a tenth of it
/// has passed.
fn long_pace(latest: &Limit, now: Timestamp) -> Option<f64> {
    let elapsed_ms = latest.seen_at.millis_since(latest.opened_at()?);
    let is_telling = elapsed_ms >= latest.window_ms() / 10 && now.millis_since(latest.seen_at) < DAY_MS;
    is_telling.then(|| latest.used_percent / elapsed_ms as f64)
}

fn short_pace(readings: &[Limit], now: Timestamp) -> Option<f64> {
    let latest = readings.last().filter(|latest| now.millis_since(latest.seen_at) < PACE_LASTS_MS)?;
    let span_ms = |earlier: &Limit| latest.seen_at.millis_since(earlier.seen_at);
    let earlier = readings.iter().find(|one| one.shares_window_with(latest) && PACE_SPAN_MS.contains(&span_ms(one)))?;
    Some((latest.used_percent - earlier.used_percent) / span_ms(earlier) as f64)
}
