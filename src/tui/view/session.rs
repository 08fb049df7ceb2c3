//! A session above its messages: its state, its charts, its cost by kind of token, and its subagents.

use std::cmp::Reverse;

use super::chart::Chart;
use super::lines::{axis, beside, rule};
use crate::model::money::Usd;
use crate::present::layout::{grid, pack};
use crate::present::spell;
use crate::present::{self, Cell, Line, Tone, standing};
use crate::tally::activity::{self, Cache, Rate};
use crate::tally::causes::causes;
use crate::tally::series::Measure;
use crate::tally::snapshot::BundleId;
use crate::tally::sum::Sum;
use crate::tui::state::App;

/// Older sessions' caches are of no interest.
const RESUMABLE_MS: i64 = 7 * crate::model::calendar::DAY_MS;

pub fn lines(app: &App, room: usize) -> Vec<Line> {
    if app.page().bundles.is_empty() || app.height < 10 {
        return Vec::new();
    }
    let mut lines = vec![pack(state(app), "   ", room)];
    let height = if app.height >= 40 { 8 } else { 4 };
    match (app.height, room) {
        (22.., 110..) => {
            let side = (room / 4).clamp(33, 40);
            let panels = [
                (charts(app, room - 2 * side - 6, height), room - 2 * side - 6),
                (kinds(app, side), side),
                (threads(app, side, height), side),
            ];
            lines.extend(beside(panels.into()));
            lines.push(Vec::new());
        }
        (32.., 70..) => {
            let half = (room - 3) / 2;
            lines.extend(
                charts(app, room, height)
                    .into_iter()
                    .chain(beside(vec![(kinds(app, half), half), (threads(app, half, 4), half)])),
            );
            lines.push(Vec::new());
        }
        (22.., 70..) => {
            let half = (room - 3) / 2;
            let (left, right) = (charts(app, half, 2), threads(app, half, 3));
            lines.extend(beside(vec![(left, half), (right, half)]));
            lines.push(kinds_in_brief(app, room));
        }
        (14.., _) => {
            lines.extend(charts(app, room, 2).into_iter().chain((app.height >= 18).then(|| kinds_in_brief(app, room))))
        }
        _ => {}
    }
    lines
}

/// With their ranks.
fn state(app: &App) -> Vec<(u8, Line)> {
    let (page, snapshot) = (app.page(), &app.snapshot);
    let labelled = |label: &str, value: Cell| vec![Tone::Quiet.of(format!("{label} ")), value];
    let mut pieces = Vec::new();
    if activity::is_active(&page.totals, app.now) && page.totals.has_listed_usage() {
        pieces.push((1, vec![Tone::Active.of("● "), standing::rate(&Rate::of(snapshot, &page.bundles, app.now))]));
    }
    if let Some(context) = activity::context(snapshot, snapshot.session_of(page.bundles[0]), app.now) {
        pieces.push((3, labelled("context", Tone::Plain.of(spell::compact(context.tokens)))));
        pieces.extend(context.cache.filter(|_| app.now.millis_since(page.totals.last_at) < RESUMABLE_MS).map(
            |cache| match cache {
                Cache::Warm { for_ms } => {
                    (2, labelled("cache", Tone::Active.of(format!("warm for {}", spell::duration(for_ms)))))
                }
                Cache::Cold { next_message: None } => (2, labelled("cache", Tone::Plain.of("cold"))),
                Cache::Cold { next_message: Some(cost) } => (
                    2,
                    labelled("cache", Tone::Plain.of(format!("cold: next message ≥{}", spell::small_dollars(cost)))),
                ),
            },
        ));
    }
    if let Some(dearest) = page.dearest.and_then(|row| page.item(snapshot, row)).filter(|item| item.cost() > Usd::ZERO)
    {
        pieces.push((
            4,
            [vec![Tone::Key.of("d")], labelled("earest", Tone::Strong.of(spell::small_dollars(dearest.cost())))]
                .concat(),
        ));
        pieces.extend(causes(dearest).first().map(|cause| (5, vec![Tone::Warning.of(cause.reason.to_string())])));
    }
    pieces
}

fn charts(app: &App, width: usize, height: usize) -> Vec<Line> {
    let (page, snapshot) = (app.page(), &app.snapshot);
    let (span, session) = ((page.totals.first_at, page.totals.last_at), crate::tally::bundle::ThreadId::MAIN);
    let main: Vec<BundleId> =
        page.bundles.iter().copied().filter(|&id| snapshot.bundle(id).labels.thread == session).collect();
    let plot = width.saturating_sub(11);
    let (spending, context) = (
        Chart::spending(snapshot, &page.bundles, &page.totals, span, plot),
        Chart::context(snapshot, &main, span, plot),
    );
    let spent = if spending.measure == Measure::Cost { "cost" } else { "tokens" };
    let labelled = |chart: &Chart, labels: &[&str]| {
        let labels = labels.iter().chain(std::iter::repeat(&""));
        chart
            .rows(height / 2)
            .zip(labels)
            .map(|(row, label)| vec![Tone::Quiet.of(format!("{label:11}")), row])
            .collect::<Vec<Line>>()
    };
    let peak = format!("peak {}", spell::compact(context.peak() as u64));
    let title = [vec![Tone::Quiet.of(format!("{:11}", "Over time"))], axis(&app.settings.zone, span, plot)].concat();
    [vec![title], labelled(&spending, &[spent]), labelled(&context, &["context", &peak])].concat()
}

fn cost_by_kind(sum: &Sum) -> impl Iterator<Item = (&'static str, u64, Usd)> {
    let kinds = ["input", "output", "cache read", "cache write"]
        .into_iter()
        .zip(sum.tokens.kinds())
        .zip(sum.cost.tokens.kinds());
    let searches = (sum.cost.searches > Usd::ZERO).then_some(("web searches", 0, sum.cost.searches));
    kinds.map(|((name, count), cost)| (name, count, cost)).chain(searches)
}

fn kinds(app: &App, width: usize) -> Vec<Line> {
    let totals = &app.page().totals;
    let row = |(name, count, cost): (&str, u64, Usd)| {
        let priced = totals.has_listed_usage().then(|| {
            let share = cost.dollars() / totals.usd().dollars().max(f64::MIN_POSITIVE);
            [Tone::Plain.of(spell::dollars(cost)), Tone::Cost.of(spell::bar(share, width.saturating_sub(29)))]
        });
        [Tone::Plain.of(name), Tone::Quiet.of(spell::compact(count))]
            .into_iter()
            .chain(priced.into_iter().flatten())
            .collect()
    };
    let rows: Vec<Vec<Cell>> = cost_by_kind(totals).map(row).collect();
    [vec![rule("By kind", width)], grid(&[(0, false), (1, true), (0, true), (2, false)], &rows, width)].concat()
}

fn kinds_in_brief(app: &App, room: usize) -> Line {
    let totals = &app.page().totals;
    let piece = |((name, count, cost), rank): ((&str, u64, Usd), u8)| {
        let amount = if totals.has_listed_usage() { spell::dollars(cost) } else { spell::compact(count) };
        (rank, vec![Tone::Quiet.of(format!("{name} ")), Tone::Plain.of(amount)])
    };
    pack(cost_by_kind(totals).zip([4, 3, 1, 2, 5]).map(piece).collect(), "  ", room)
}

/// The main thread and the subagents by name, dearest first.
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
        sum.add(&crate::tally::sum(snapshot, own));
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
        vec![Tone::Plain.of(name), Tone::Quiet.of(spell::compact(sum.tokens.total())), present::cost(sum)]
    };
    let rows: Vec<Vec<Cell>> = all.iter().map(row).collect();
    [vec![rule("Subagents", width)], grid(&[(0, false), (1, true), (0, true)], &rows, width)].concat()
}
