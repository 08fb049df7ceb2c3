//! A session above its messages: its state, its charts, its cost by kind of token, and its subagents.

use std::cmp::Reverse;

use super::chart::Chart;
use super::gauges;
use super::lines::{axis, beside, rule, spread};
use super::stack::Stack;
use crate::model::money::Usd;
use crate::present::currency::Precision;
use crate::present::kinds::Kind;
use crate::present::layout::{grid, pack};
use crate::present::spell;
use crate::present::{self, Cell, Line, Tone, allowances, kinds, standing, states};
use crate::tally::now::activity::{self, Cache, Rate};
use crate::tally::profile::causes::causes;
use crate::tally::query::series::Measure;
use crate::tally::snapshot::sum::Sum;
use crate::tui::state::App;

/// The cells to the left of the charts.
const MARGIN: usize = 11;
/// Older sessions' caches are of no interest.
const RESUMABLE_MS: i64 = 7 * crate::model::calendar::DAY_MS;

pub fn lines(app: &App, room: usize) -> Vec<Line> {
    if app.page().bundles.is_empty() || app.height < 10 {
        return Vec::new();
    }
    let mut lines = vec![pack(state(app, room), "   ", room)];
    let height = (app.height / 5).clamp(4, 10);
    let has_subagents = app.has_subagents();
    match (app.height, room) {
        (22.., 110..) => {
            let side = (room / 4).clamp(33, 44);
            let mut panels = vec![(by_kind(app, side), side)];
            panels.extend(has_subagents.then(|| (threads(app, side, height), side)));
            let chart_width = room - panels.len() * (side + 3);
            panels.insert(0, (charts(app, chart_width, height), chart_width));
            lines.extend(beside(panels));
            lines.push(Vec::new());
        }
        (32.., 70..) => {
            let half = (room - 3) / 2;
            let mut panels = vec![(by_kind(app, half), half)];
            panels.extend(has_subagents.then(|| (threads(app, half, 4), half)));
            lines.extend(charts(app, room, height).into_iter().chain(beside(panels)));
            lines.push(Vec::new());
        }
        (22.., 70..) if has_subagents => {
            let half = (room - 3) / 2;
            lines.extend(beside(vec![(charts(app, half, height), half), (threads(app, half, 5), half)]));
            lines.push(kinds_in_brief(app, room));
        }
        (14.., _) => lines.extend(
            charts(app, room, if app.height >= 22 { height } else { 2 })
                .into_iter()
                .chain((app.height >= 18).then(|| kinds_in_brief(app, room))),
        ),
        _ => {}
    }
    lines
}

/// With their ranks.
fn state(app: &App, room: usize) -> Vec<(u8, Line)> {
    let (page, snapshot) = (app.page(), &app.snapshot);
    let labelled = |label: &str, value: Cell| vec![Tone::Quiet.of(format!("{label} ")), value];
    let mut pieces = Vec::new();
    let session = snapshot.session_of(page.bundles[0]);
    pieces.extend(crate::tally::now::states::of(session, app.now).map(|now| (0, states::phrase(&now, app.now))));
    let rate = Rate::of(snapshot, &page.bundles, app.now);
    pieces.extend(rate.is_spending().then(|| (1, vec![standing::rate(&rate, app.setup.currency, Precision::Cents)])));
    let budget = app.setup.alerts.session_budget(snapshot, session);
    pieces.extend(
        budget.map(|budget| (3, allowances::budget_gauge(&budget, gauges::bar_width(room), app.setup.currency))),
    );
    if let Some(context) = activity::context(snapshot, session, app.now) {
        pieces.push((3, labelled("context", Tone::Plain.of(spell::compact(context.tokens)))));
        pieces.extend(context.cache.filter(|_| app.now.millis_since(page.totals.last_at) < RESUMABLE_MS).map(
            |cache| {
                match cache {
                    Cache::Warm { for_ms } => {
                        (2, labelled("cache", Tone::Active.of(format!("warm for {}", spell::duration(for_ms)))))
                    }
                    Cache::Cold { next_message: None } => (2, labelled("cache", Tone::Plain.of("cold"))),
                    Cache::Cold { next_message: Some(cost) } => (
                        2,
                        labelled(
                            "cache",
                            Tone::Plain
                                .of(format!("cold: next message ≥{}", app.setup.currency.spell(cost, Precision::Fine))),
                        ),
                    ),
                }
            },
        ));
    }
    if let Some(costliest) = page.costliest.and_then(|row| page.item(row)).filter(|item| item.cost() > Usd::ZERO) {
        pieces.push((
            4,
            labelled("costliest", Tone::Strong.of(app.setup.currency.spell(costliest.cost(), Precision::Fine))),
        ));
        pieces.extend(causes(costliest).first().map(|cause| (5, vec![Tone::Warning.of(cause.reason.to_string())])));
    }
    pieces
}

/// `height` is shared between the two charts. Below four, a stack could not be read, and spending takes it all.
fn charts(app: &App, width: usize, height: usize) -> Vec<Line> {
    let page = app.page();
    let span = (page.totals.first_at, page.totals.last_at);
    let margin = MARGIN + app.setup.currency.extra_width();
    let plot = width.saturating_sub(margin);
    let spending = Chart::spending(&app.snapshot, &page.bundles, &page.totals, plot);
    let stack = Stack::new(page.findings().map_or(&[], |findings| &findings.filling), span, plot, width);
    let spent = if spending.measure == Measure::Cost { "cost" } else { "tokens" };
    let labelled = |rows: Vec<Line>, labels: &[String]| {
        let labels = labels.iter().map(String::as_str).chain(std::iter::repeat(""));
        rows.into_iter()
            .zip(labels)
            .map(|(row, label)| [vec![Tone::Quiet.of(format!("{label:margin$}"))], row].concat())
            .collect()
    };
    let has_stack = height >= 4;
    let spending_height = if has_stack { height / 3 } else { height };
    let parts: [Vec<Line>; 4] = [
        labelled(vec![axis(&app.setup.zone, span, false, plot)], &["Over time".into()]),
        labelled(
            spending.rows(spending_height).map(|row| vec![row]).collect(),
            &[spent.into(), format!("peak {}", spending.scale(app.setup.currency))],
        ),
        labelled(
            stack.rows(height - spending_height),
            &["context".into(), format!("peak {}", spell::compact(stack.peak))],
        ),
        has_stack.then(|| spread(Line::new(), stack.legend.clone(), width + 1)).into_iter().collect(),
    ];
    parts.concat()
}

fn cost_by_kind(sum: &Sum) -> impl Iterator<Item = Kind> {
    let searches = Kind { name: "web searches", tone: Tone::Quiet, count: String::new(), cost: sum.cost.searches };
    kinds::of(sum).into_iter().chain((searches.cost > Usd::ZERO).then_some(searches))
}

fn by_kind(app: &App, width: usize) -> Vec<Line> {
    let totals = &app.page().totals;
    let row = |kind: Kind| {
        let mut row = vec![Tone::Plain.of(kind.name), Tone::Quiet.of(kind.count)];
        if totals.has_listed_usage() {
            let share = kind.cost.dollars() / totals.usd().dollars().max(f64::MIN_POSITIVE);
            row.push(Tone::Plain.of(app.setup.currency.cents(kind.cost)));
            row.push(kind.tone.of(spell::bar(share, width.saturating_sub(29))));
        }
        row
    };
    let rows: Vec<Vec<Cell>> = cost_by_kind(totals).map(row).collect();
    [vec![rule("By kind", width)], grid(&[(0, false), (1, true), (0, true), (2, false)], &rows, width)].concat()
}

fn kinds_in_brief(app: &App, room: usize) -> Line {
    let totals = &app.page().totals;
    let piece = |(kind, rank): (Kind, u8)| {
        let amount = if totals.has_listed_usage() { app.setup.currency.cents(kind.cost) } else { kind.count };
        (rank, vec![Tone::Quiet.of(format!("{} ", kind.name)), Tone::Plain.of(amount)])
    };
    pack(cost_by_kind(totals).zip([4, 3, 1, 2, 5]).map(piece).collect(), "  ", room)
}

/// The main thread and the subagents by name, costliest first.
fn threads(app: &App, width: usize, height: usize) -> Vec<Line> {
    let snapshot = &app.snapshot;
    let mut by_name = std::collections::BTreeMap::<&str, (u64, Sum)>::new();
    for own in app
        .page()
        .bundles
        .chunk_by(|&one, &next| snapshot.bundle(one).labels.thread == snapshot.bundle(next).labels.thread)
    {
        let (count, sum) = by_name.entry(snapshot.author(own[0])).or_default();
        *count += 1;
        sum.add(&crate::tally::query::sum(snapshot, own));
    }
    let mut all: Vec<(String, u64, Sum)> =
        by_name.into_iter().map(|(name, (count, sum))| (name.into(), count, sum)).collect();
    all.sort_by_key(|(_, _, sum)| Reverse((sum.usd(), sum.tokens.total())));
    if all.len() > height {
        let rest = all.split_off(height - 1);
        all.push(("others".into(), rest.iter().map(|one| one.1).sum(), rest.iter().map(|one| &one.2).collect()));
    }
    let row = |(name, count, sum): &(String, u64, Sum)| {
        let name = if *count > 1 { format!("{count}× {name}") } else { name.clone() };
        vec![
            Tone::Plain.of(name),
            Tone::Quiet.of(spell::compact(sum.tokens.total())),
            present::cost(sum, app.setup.currency),
        ]
    };
    let rows: Vec<Vec<Cell>> = all.iter().map(row).collect();
    [vec![rule("Subagents", width)], grid(&[(0, false), (1, true), (0, true)], &rows, width)].concat()
}
