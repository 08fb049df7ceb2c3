//! The top of a session: what it is, when it ran, what it is doing, and how its context grew.

use std::cmp::Reverse;

use ratatui::layout::Rect;

use crate::model::calendar::DAY_MS;
use crate::present::currency::Precision;
use crate::present::layout::{grid, pack, width};
use crate::present::{self, Line, Tone, allowances, spell, standing, states};
use crate::tally::now::activity::{self, Cache, Rate};
use crate::tally::profile::filling::Sample;
use crate::tally::profile::sources::Source;
use crate::tally::query::{self, GroupKey, Row};
use crate::tally::snapshot::{BundleId, Session};
use crate::tui::context::Context;
use crate::tui::widgets::canvas::{Canvas, Panel, Split};
use crate::tui::widgets::chart::Chart;
use crate::tui::widgets::columns::project;
use crate::tui::widgets::lines::{ends, spread, when};

/// Older sessions' caches are of no interest.
const RESUMABLE_MS: i64 = 7 * DAY_MS;
/// Of the list beside the context's chart.
const SOURCES_WIDTH: usize = 19;

/// Takes two lines from the area, or what a small one can spare. `share` says what it took of the plan's limit.
pub fn draw(
    cx: &Context,
    canvas: &mut Canvas,
    area: &mut Rect,
    session: &Session,
    bundles: &[BundleId],
    share: Option<&str>,
) {
    let key = GroupKey::Session { id: session.thread.id.clone(), agent: session.agent.clone() };
    let row = Row::new(key, query::sum(cx.snapshot, bundles), bundles.to_vec());
    let room = usize::from(area.width).saturating_sub(2);
    let figures = pack(figures(cx, session, &row), " · ", room / 2);
    let standing = pack(standing(cx, session, &row, room), " · ", room.saturating_sub(width(&figures) + 2));
    let share = Vec::from_iter(share.filter(|words| words.len() + 12 <= room).map(|words| Tone::Plain.of(words)));
    let facts = pack(facts(cx, session, &row), " · ", room.saturating_sub(width(&share) + 2 * share.len()));
    let lines = [spread(&facts, &share, room), spread(&standing, &figures, room)];
    let lines = &lines[lines.len() - usize::from(area.height / 4).min(2)..];
    let mut top = area.take_top(lines.len());
    top.take_left(1);
    canvas.lines(top, lines);
}

/// What it is and when it ran. Each piece has its rank, here and below.
fn facts(cx: &Context, session: &Session, row: &Row) -> Vec<(u8, Line)> {
    let labels = &cx.snapshot.bundle(row.bundles[row.bundles.len() - 1]).labels;
    let facts = [
        (4, Tone::Plain.of(&*labels.branch)),
        (5, Tone::Plain.of(&*session.agent)),
        (3, Tone::Plain.of(spell::short_model(row.top_model(cx.snapshot)))),
        (
            3,
            Tone::Plain.of(if labels.machine == cx.setup.machine {
                String::new()
            } else {
                format!("on {}", labels.machine)
            }),
        ),
        (1, Tone::Plain.of(when(&cx.setup.zone, (row.sum.first_at, row.sum.last_at), cx.now))),
        (2, Tone::Warning.of(if session.is_gone { "log deleted, so no words" } else { "" })),
    ];
    let known = facts.into_iter().filter(|fact| !fact.1.text.is_empty()).map(|(rank, cell)| (rank, vec![cell]));
    [(0, project(session))].into_iter().chain(known).collect()
}

/// What it is doing, and the state of its cache.
fn standing(cx: &Context, session: &Session, row: &Row, room: usize) -> Vec<(u8, Line)> {
    let mut pieces = Vec::new();
    let idle_ms = cx.now.millis_since(row.sum.last_at);
    match crate::tally::now::states::of(session, cx.now) {
        Some(state) => {
            pieces.push((0, states::with_age(&state, cx.now)));
            let words = states::in_words(&state, cx.now);
            let words = words.tone.of(spell::shorten(&words.text, room.saturating_sub(34).max(room / 3)));
            pieces.extend((!words.text.is_empty()).then(|| (1, vec![words])));
        }
        None => pieces.push((0, vec![Tone::Quiet.of(format!("last call {}", spell::ago(idle_ms)))])),
    }
    let context = (idle_ms < RESUMABLE_MS).then(|| activity::context(cx.snapshot, session, cx.now)).flatten();
    let cache = context.and_then(|context| context.cache).map(|cache| match cache {
        Cache::Warm { for_ms } => format!("cache warm for {}", spell::duration(for_ms)),
        Cache::Cold { next_message: None } => "cache cold".into(),
        Cache::Cold { next_message: Some(cost) } => {
            format!("cache cold: going on costs at least {}", cx.currency().cents(cost))
        }
    });
    pieces.extend(cache.map(|words| (2, vec![Tone::Quiet.of(words)])));
    pieces
}

/// What it has cost.
fn figures(cx: &Context, session: &Session, row: &Row) -> Vec<(u8, Line)> {
    let currency = cx.currency();
    let mut pieces = Vec::new();
    let rate = Rate::of_row(cx.snapshot, row, cx.now);
    if rate.is_spending() {
        pieces.push((1, vec![standing::rate(&rate, currency, Precision::Rounded), Tone::Quiet.of(" now")]));
    }
    let budget = cx.setup.alerts.session_budget(cx.snapshot, session);
    pieces.extend(budget.map(|budget| (3, allowances::budget_gauge(&budget, 6, currency))));
    pieces.push((0, vec![present::cost(&row.sum, currency)]));
    if row.bundles.len() < session.bundles.len() {
        let whole = present::cost(&session.total.sum(), currency).text;
        pieces.push((2, vec![Tone::Quiet.of(format!("{whole} for the whole session"))]));
    }
    pieces.extend(standing::unlogged(&row.sum, currency).map(|unlogged| (4, unlogged)));
    pieces
}

/// The context's size from the first call to the last, and what it holds at the end. Pauses take no room in it.
pub fn draw_context(cx: &Context, canvas: &mut Canvas, area: Rect, samples: &[Sample]) {
    let Some((first, last)) = samples.first().zip(samples.last()) else { return };
    let peak = samples.iter().map(Sample::tokens).max().unwrap_or(0);
    let mut panel = Panel::new("Context").and(Tone::Plain.of(format!("{} tokens", spell::compact(last.tokens()))));
    if peak > last.tokens() {
        panel.top_right = vec![Tone::Quiet.of(format!("peak {}", spell::compact(peak)))];
    }
    panel.bottom_left = vec![Tone::Quiet.of(ends(&cx.setup.zone, (first.at, last.at)).join(" to "))];
    let mut inside = canvas.frame(area, &panel);
    if usize::from(inside.width) >= SOURCES_WIDTH + 16 && last.sources.iter().any(|it| it.0 != Source::Unknown) {
        let list = inside.take_right(SOURCES_WIDTH);
        inside.take_right(2);
        canvas.lines(list, &largest_sources(last, list.height.into()));
    }
    let columns = usize::from(inside.width);
    let values: Vec<f64> = samples.iter().map(|sample| sample.tokens() as f64).collect();
    canvas.lines(inside, &Chart::unbroken(&values, columns, Tone::Accent).lines(inside.height.into()));
}

fn largest_sources(sample: &Sample, count: usize) -> Vec<Line> {
    let name = |source: &Source| match source {
        Source::Opening | Source::Replies => source.to_string(),
        _ => source.label(),
    };
    let mut sources: Vec<(String, u64)> =
        sample.sources.iter().map(|(source, tokens)| (name(source), *tokens)).collect();
    sources.sort_by_key(|source| Reverse(source.1));
    if sources.len() > count {
        let rest = sources.split_off(count.saturating_sub(1));
        sources.push(("the rest".into(), rest.iter().map(|source| source.1).sum()));
    }
    let row = |(name, tokens): (String, u64)| {
        vec![Tone::Quiet.of(format!("{:12}", spell::shorten(&name, 12))), Tone::Plain.of(spell::compact(tokens))]
    };
    grid(&[(0, false), (0, true)], &sources.into_iter().map(row).collect::<Vec<_>>(), SOURCES_WIDTH)
}
