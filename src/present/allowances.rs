//! Limits and budgets, as words and as gauges.

use super::currency::Currency;
use super::{Line, Tone, at_least, spell};
use crate::model::calendar::{HOUR_MS, MINUTE_MS, Timestamp, Zone};
use crate::model::limit::Limit;
use crate::tally::now::alerts::{Budget, Scope};
use crate::tally::now::limits::{Allowance, Forecast};
use crate::tally::snapshot::limits::LimitWindow;

/// `5h`, `week`
pub fn window(limit: &Limit) -> String {
    match limit.window_minutes {
        10_080 => "week".into(),
        minutes if minutes % 1440 == 0 => format!("{}d", minutes / 1440),
        minutes if minutes % 60 == 0 => format!("{}h", minutes / 60),
        minutes => format!("{minutes}m"),
    }
}

/// `23.5%`
pub fn percent(limit: &Limit) -> String {
    format!("{}%", (limit.used_percent * 10.0).round() / 10.0)
}

/// The tone of a share that is close to all there is.
fn urgency(share: f64) -> Option<Tone> {
    match share {
        0.9.. => Some(Tone::Danger),
        0.7.. => Some(Tone::Warning),
        _ => None,
    }
}

pub fn tone(limit: &Limit) -> Tone {
    urgency(limit.used_percent / 100.0).unwrap_or(Tone::Strong)
}

/// `5h 23%`
pub fn brief(window: &LimitWindow) -> Line {
    let limit = window.latest();
    vec![Tone::Quiet.of(super::limits::short_name(window) + " "), tone(&limit).of(percent(&limit))]
}

/// `17:00`, or `Thu 17:00` where the hour alone would not say which day.
pub fn moment(zone: &Zone, at: Timestamp, now: Timestamp) -> String {
    let format = match at.millis_since(now) / HOUR_MS {
        ..12 => "%H:%M",
        12..168 => "%a %H:%M",
        _ => "%b %-d",
    };
    zone.format(at, format)
}

/// `this evening`, `on Thursday morning`: as exact as a forecast of days can be.
fn part_of_day(zone: &Zone, at: Timestamp, now: Timestamp) -> String {
    // The small hours belong to the night before.
    let day = zone.day(at.plus(-5 * HOUR_MS));
    let part = match at.millis_since(zone.start(day)) / HOUR_MS {
        ..12 => "morning",
        12..18 => "afternoon",
        18..22 => "evening",
        _ => "night",
    };
    match zone.day(now) {
        today if day <= today && part == "night" => "tonight".into(),
        today if day <= today => format!("this {part}"),
        today if day < today.plus(7) => format!("on {} {part}", day.format("%A")),
        _ => format!("on {}", day.format("%b %-d")),
    }
}

/// `full at 15:40`, `full on Thursday evening`, `on pace for 88%`
pub fn forecast(zone: &Zone, forecast: Forecast, now: Timestamp) -> Line {
    vec![match forecast {
        Forecast::FullAt(at) if at.millis_since(now) > 6 * HOUR_MS => {
            Tone::Warning.of(format!("full {}", part_of_day(zone, at, now)))
        }
        Forecast::FullAt(at) => Tone::Warning.of(format!("full at {}", moment(zone, at, now))),
        Forecast::PercentAtReset(percent) => Tone::Quiet.of(format!("on pace for {percent:.0}%")),
    }]
}

/// The age of the oldest of some readings.
pub fn age_ms(allowances: &[Allowance], now: Timestamp) -> i64 {
    allowances.iter().map(|allowance| now.millis_since(allowance.latest.seen_at)).max().unwrap_or(0)
}

/// `(3m ago)`
pub fn age(age_ms: i64) -> String {
    if age_ms < MINUTE_MS { "(just now)".into() } else { format!("({} ago)", spell::age(age_ms)) }
}

/// `5h ━━━━━━━╸── 74%`
pub fn gauge(label: &str, share: f64, width: usize, value: String) -> Line {
    let filled = spell::bar(share, width);
    let track = "─".repeat(width - filled.chars().count());
    vec![
        Tone::Quiet.of(format!("{label} ")),
        urgency(share).unwrap_or(Tone::Cost).of(filled),
        Tone::Faint.of(track),
        urgency(share).unwrap_or(Tone::Strong).of(format!(" {value}")),
    ]
}

pub fn scope_name(scope: Scope) -> &'static str {
    match scope {
        Scope::Hour => "hour",
        Scope::Day(_) => "day",
        Scope::Month(_) => "month",
        Scope::Session => "session",
    }
}

/// `$41.20 of $50`
pub fn spent_of(budget: &Budget, currency: Currency) -> String {
    let spent = at_least(&budget.spent, budget.spent.usd(), currency);
    format!("{spent} of {}", currency.cents(budget.allowed).trim_end_matches(".00"))
}

/// `day ━━━━━━━━── $41.20 of $50`. A short gauge is for a narrow pane, and gives only the share.
pub fn budget_gauge(budget: &Budget, width: usize, currency: Currency) -> Line {
    let value =
        if width < 6 { format!("{:.0}%", (budget.share() * 100.0).floor()) } else { spent_of(budget, currency) };
    gauge(scope_name(budget.scope), budget.share(), width, value)
}
