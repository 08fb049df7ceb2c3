//! A limit's windows as rows and as words. Shares are estimates, so they are whole points and say "about".

use super::currency::{Currency, Precision};
use super::field::Importance::{Essential, High, Low, Medium, VeryHigh};
use super::field::{Field, FieldContext, Fields, InParts, Section, Value, Width, sums};
use super::{Cell, Tone, allowances, groups, spell};
use crate::model::calendar::{DAY_MS, Timestamp};
use crate::model::limit::{FIVE_HOURS, WEEK};
use crate::model::money::Usd;
use crate::tally::now::blocks;
use crate::tally::now::limit_use::Left;
use crate::tally::query::{By, GroupKey, Row};
use crate::tally::snapshot::Snapshot;
use crate::tally::snapshot::limits::{Division, LimitWindow, Worth};

pub const TOO_FEW_READINGS: &str = "too few readings to say what used it";

/// `None` for one of Claude's blocks that no reading is known of.
pub fn window_of<'a>(row: &Row, snapshot: &'a Snapshot) -> Option<&'a LimitWindow> {
    Some(&snapshot.limits.windows[row.limit?.window])
}

fn division<'a>(row: &Row, cx: &FieldContext<'a>) -> Option<&'a Division> {
    cx.snapshot.limits.division(cx.snapshot, window_of(row, cx.snapshot)?)
}

pub fn opened_at(row: &Row) -> Timestamp {
    if let GroupKey::Block(at) = row.key { at } else { row.sum.first_at }
}

/// `week`, `opus week`
pub fn short_name(window: &LimitWindow) -> String {
    format!("{} {}", window.scope, allowances::window(&window.latest())).trim_start().into()
}

/// `claude`, and whatever tells it from another account of that agent.
pub fn owner(snapshot: &Snapshot, window: &LimitWindow) -> String {
    let limits = &snapshot.limits;
    let is_rival =
        |other: &&LimitWindow| other.agent == window.agent && other.plan != window.plan && limits.is_local(other.plan);
    let overlaps = |other: &LimitWindow| {
        limits.windows.iter().any(|own| own.plan == window.plan && own.span().contains(&other.seen_at()))
    };
    match window.account.rsplit('-').next().and_then(|hash| hash.get(..4)) {
        _ if !limits.is_local(window.plan) => format!("{}@{}", window.agent, limits.machine_of(window.plan)),
        Some(hash) if limits.windows.iter().rev().filter(is_rival).take(16).any(overlaps) => {
            format!("{}:{hash}", window.agent)
        }
        _ => window.agent.to_string(),
    }
}

/// `claude week`
pub fn name(snapshot: &Snapshot, window: &LimitWindow) -> String {
    format!("{} {}", owner(snapshot, window), short_name(window))
}

/// `19%`, `<1%`
pub fn points(points: f64) -> String {
    if points > 0.0 && points < 0.5 { "<1%".into() } else { format!("{points:.0}%") }
}

/// `about 4% of this week's limit`
pub fn share(share: f64, window: &LimitWindow, now: Timestamp) -> String {
    let amount = if share < 0.5 { "under 1%".into() } else { format!("about {}", points(share)) };
    match (window.minutes, now < window.ends_at) {
        (WEEK, true) => format!("{amount} of this week's limit"),
        (WEEK, false) => format!("{amount} of that week's limit"),
        _ => format!("{amount} of the {} limit", short_name(window)),
    }
}

/// `12%/h`, `0.4%/h`
pub fn pace(points_an_hour: f64) -> String {
    format!("{points_an_hour:.*}%/h", usize::from(points_an_hour < 2.95))
}

/// `$350–430`
fn range(low: Usd, high: Usd, currency: Currency) -> String {
    let [low, high] = [low, high].map(|amount| currency.spell(amount, Precision::Rounded));
    if low == high { low } else { format!("{low}–{}", high.trim_start_matches(&currency.sign())) }
}

/// `$17–19`
pub fn worth(Worth { low, high, .. }: Worth, currency: Currency) -> String {
    range(Usd::from_dollars(low), Usd::from_dollars(high), currency)
}

/// `what is left is worth about $350–430, or 9 of your usual sessions`
pub fn left(Left { low, high, sessions }: Left, currency: Currency) -> String {
    let sessions = sessions.map_or_default(|count| match count {
        ..0.75 => ", less than one of your usual sessions".into(),
        _ => format!(", or {count:.0} of your usual sessions"),
    });
    format!("what is left is worth about {}{sessions}", range(low, high, currency))
}

/// `31h`, `2h10m`
pub fn locked_out(millis: i64) -> String {
    if millis >= DAY_MS / 2 {
        format!("{}h", millis * 24 / DAY_MS)
    } else {
        spell::duration(millis).trim_end_matches("00m").into()
    }
}

/// Those of a row that is one window. `split` is what its parts are.
pub fn fields(split: Option<By>, cx: &FieldContext) -> Fields<Row> {
    type Own = Field<Row>;
    fn number(number: Option<f64>) -> Value<'static> {
        number.map(Value::Number).into()
    }
    fn worth_of(row: &Row, cx: &FieldContext) -> Option<Worth> {
        division(row, cx)?.worth
    }
    fn locked_out_ms(row: &Row, cx: &FieldContext) -> Option<i64> {
        window_of(row, cx.snapshot)?.locked_out_ms(cx.now)
    }
    let key = Own::new("key", "LIMIT", |row, _| Value::text(row.key.to_string())).shown(|row, cx| {
        let name = window_of(row, cx.snapshot).map_or("claude 5h".into(), |window| name(cx.snapshot, window));
        Tone::Plain.of(format!("{} {name}", cx.snapshot.zone.format(opened_at(row), "%Y-%m-%d %H:%M")))
    });
    Fields::new([key.section(Section::Name).importance(Essential).width(Width::Text { least: 26, wanted: 40 })])
        .and(split.map(groups::part_key))
        .and([
            Own::new("agent", "AGENT", |row, cx| {
                Value::text(window_of(row, cx.snapshot).map_or(blocks::AGENT, |window| &window.agent))
            })
            .width(Width::Whole),
            Own::new("account", "ACCOUNT", |row, cx| {
                Value::unless_empty(window_of(row, cx.snapshot).map_or("", |window| &window.account))
            })
            .width(Width::Whole),
            Own::new("scope", "SCOPE", |row, cx| {
                Value::unless_empty(window_of(row, cx.snapshot).map_or("", |window| &window.scope))
            })
            .width(Width::Whole),
            Own::new("window_minutes", "MINUTES", |row, cx| {
                Value::Count(window_of(row, cx.snapshot).map_or(FIVE_HOURS, |window| window.minutes).into())
            }),
            Own::new("opened_at", "OPENED", |row, _| Value::Time(opened_at(row))),
            Own::new("resets_at", "RESETS", |row, cx| {
                let guess = Some(blocks::end(opened_at(row)));
                window_of(row, cx.snapshot).map_or(guess, |window| window.resets_at).map(Value::Time).into()
            }),
            Own::new("used_percent", "USED", |row, cx| {
                number(window_of(row, cx.snapshot).map(LimitWindow::used_percent))
            })
            .shown(|row, cx| {
                let latest = window_of(row, cx.snapshot).map(LimitWindow::latest);
                latest.map_or_default(|latest| allowances::tone(&latest).of(allowances::percent(&latest)))
            })
            .importance(Essential),
            Own::of_sum_shown(
                "limit_percent",
                "HERE",
                |it, _| number(it.limit_points),
                |it, _| it.limit_points.map_or_default(|share| Tone::Plain.of(points(share))),
            )
            .section(Section::Details)
            .importance(Essential),
            Own::new("elsewhere_percent", "ELSEWHERE", |row, cx| number(division(row, cx).map(|it| it.elsewhere)))
                .shown(|row, cx| match division(row, cx) {
                    Some(division) if division.elsewhere > 0.0 => Tone::Plain.of(points(division.elsewhere)),
                    _ => Cell::default(),
                })
                .in_parts(InParts::Once)
                .importance(VeryHigh),
            Own::new("usd_per_percent", "A POINT", |row, cx| {
                worth_of(row, cx).map(|it| Value::Dollars(it.mean)).into()
            })
            .shown(|row, cx| worth_of(row, cx).map_or_default(|it| Tone::Plain.of(worth(it, cx.currency))))
            .importance(High),
            Own::new("usd_per_percent_low", "A POINT, LOW", |row, cx| {
                worth_of(row, cx).map(|it| Value::Dollars(it.low)).into()
            }),
            Own::new("usd_per_percent_high", "A POINT, HIGH", |row, cx| {
                worth_of(row, cx).map(|it| Value::Dollars(it.high)).into()
            }),
            Own::new("locked_out_ms", "OUT FOR", |row, cx| locked_out_ms(row, cx).map(Value::Millis).into())
                .shown(|row, cx| locked_out_ms(row, cx).map_or_default(|millis| Tone::Danger.of(locked_out(millis))))
                .in_parts(InParts::Once)
                .importance(Medium),
            Own::new("active", "ACTIVE", |row, cx| {
                let is_open = |window: &LimitWindow| window.span().contains(&cx.now);
                Value::Flag(window_of(row, cx.snapshot).map_or(blocks::is_open(opened_at(row), cx.now), is_open))
            }),
        ])
        .and(sums::counts(cx))
        .only_on_request(&["input", "output", "cache_read", "cache_write"])
        .change("tokens", |field| field.importance(Low))
        .and(sums::frame())
        .and(sums::doubts())
        .and(sums::closing(cx))
}
