//! Phrases for where things stand now, which the header and the status lines share.

use super::groups::Group;
use super::{Cell, Line, Tone, at_least, cost};
use crate::model::calendar::{MINUTE_MS, Timestamp};
use crate::model::limit::Limit;
use crate::model::money::Usd;
use crate::present::spell;
use crate::tally::activity::Rate;
use crate::tally::blocks;
use crate::tally::snapshot::{Health, Snapshot};
use crate::tally::subscriptions::Worth;
use crate::tally::sum::{Pricing, Sum};

/// `today $41.20`
pub fn spent(label: &str, sum: &Sum) -> Line {
    vec![Tone::Quiet.of(format!("{label} ")), cost(sum)]
}

/// `$11.20/h`
pub fn rate(rate: &Rate) -> Cell {
    let tone = if rate.is_spending() { Tone::Active } else { Tone::Quiet };
    tone.of(at_least(&rate.recent, rate.per_hour(), spell::dollars) + "/h")
}

/// `$1,240.00 for $200.00 (6.2×)`
pub fn worth(Worth { fee, usage }: &Worth) -> String {
    let words = format!("{} for {}", at_least(usage, usage.usd(), spell::dollars), spell::dollars(*fee));
    if *fee == Usd::ZERO || usage.pricing() == Pricing::Unpriced {
        return words;
    }
    let bound = if usage.unpriced.messages > 0 { "≥" } else { "" };
    format!("{words} ({bound}{:.1}×)", usage.usd().dollars() / fee.dollars())
}

/// When an open block resets and, once there is a rate, what it is heading for.
pub fn outlook(block: Group, start: Timestamp) -> Vec<String> {
    let end = blocks::end(start);
    let reset = format!(
        "resets {} (in {})",
        block.snapshot.zone.format(end, "%H:%M"),
        spell::duration(end.millis_since(block.now))
    );
    // The rate between the first and last message says little after a short burst, or once work has stopped.
    let sum = &block.row.sum;
    let is_steady =
        sum.last_at.millis_since(sum.first_at) >= 5 * MINUTE_MS && block.now.millis_since(sum.last_at) < 30 * MINUTE_MS;
    let projection = blocks::outlook(start, sum, block.now).filter(|_| is_steady && sum.pricing() != Pricing::Unpriced);
    [reset]
        .into_iter()
        .chain(projection.map(|outlook| format!("heading for {}", at_least(sum, outlook.cost_at_end, spell::dollars))))
        .collect()
}

/// `5h 23%`
pub fn limit(limit: &Limit) -> Line {
    let window = match limit.window_minutes {
        10_080 => "week".into(),
        minutes if minutes % 1440 == 0 => format!("{}d", minutes / 1440),
        minutes if minutes % 60 == 0 => format!("{}h", minutes / 60),
        minutes => format!("{minutes}m"),
    };
    let tone = if limit.used_percent >= 80.0 { Tone::Warning } else { Tone::Strong };
    vec![Tone::Quiet.of(window + " "), tone.of(format!("{}%", (limit.used_percent * 10.0).round() / 10.0))]
}

/// The percentages that each agent gave. Once a window has reset, its percentage says nothing.
fn current_limits(snapshot: &Snapshot, now: Timestamp) -> Vec<(&str, Vec<Limit>)> {
    let is_current = |limit: &Limit| {
        now < limit.resets_at.unwrap_or(limit.seen_at.plus(i64::from(limit.window_minutes) * MINUTE_MS))
    };
    let by_agent = snapshot
        .limits
        .iter()
        .map(|(agent, all)| (&**agent, all.iter().copied().filter(is_current).collect::<Vec<_>>()));
    by_agent.filter(|(_, limits)| !limits.is_empty()).collect()
}

/// `claude 5h 23% week 41% (3m ago)`, for each agent.
pub fn limits(snapshot: &Snapshot, now: Timestamp) -> Vec<Line> {
    let of_agent = |(agent, limits): (&str, Vec<Limit>)| {
        let age_ms = limits.iter().map(|limit| now.millis_since(limit.seen_at)).max().unwrap_or(0);
        let age = if age_ms < MINUTE_MS { " (just now)".into() } else { format!(" ({} ago)", spell::age(age_ms)) };
        let windows: Vec<Line> = limits.iter().map(limit).collect();
        [vec![Tone::Quiet.of(format!("{agent} "))], windows.join(&Tone::Plain.of(" ")), vec![Tone::Quiet.of(age)]]
            .concat()
    };
    current_limits(snapshot, now).into_iter().map(of_agent).collect()
}

/// `3 lines skipped, 1 file unreadable`, if anything is.
pub fn left_out(health: &Health) -> Option<String> {
    let counts = [(health.skipped_lines, "line", "skipped"), (health.unreadable_files as u64, "file", "unreadable")];
    let parts: Vec<String> = counts
        .iter()
        .filter(|count| count.0 > 0)
        .map(|(count, noun, state)| format!("{} {state}", spell::counted(*count, noun)))
        .collect();
    (!parts.is_empty()).then(|| parts.join(", "))
}
