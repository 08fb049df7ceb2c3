//! The top of the screen: the views, and where spending stands.

use super::chart::Chart;
use super::lines::{axis, rule, spread};
use crate::model::calendar::{Period, Window};
use crate::present::groups::Group;
use crate::present::layout::{pack, width};
use crate::present::spell;
use crate::present::{Line, Tone, audit, standing};
use crate::tally::GroupKey;
use crate::tui::state::{App, VIEWS};

const NAME: &str = "tallytop ";
const TABS_WIDTH: usize = 52;
const GAP: &str = "   ";

/// A short pane gets one line, and an opened page there has none to spare.
pub fn lines(app: &App) -> Vec<Line> {
    let room = app.width.saturating_sub(2);
    if !has_tabs(app) {
        let total = (
            if app.window() == Window::default() { 3 } else { 1 },
            standing::spent(&period(app), &app.overview.totals),
        );
        let mut figures =
            vec![(0, standing::spent("today", &app.overview.today)), (2, vec![standing::rate(&app.overview.rate)])];
        figures.extend((app.period != Some((Period::Day, 0))).then_some(total));
        let state = state(app, false);
        let left = pack(figures, "  ", room.saturating_sub(width(&state) + 1));
        return if app.opened.is_empty() && app.height >= 4 { vec![spread(left, state, room)] } else { Vec::new() };
    }
    let tabs: Line = [Tone::Strong.of(name(app))].into_iter().chain(tabs(app).into_iter().flatten()).collect();
    let period = (if app.period.is_some() { Tone::Key } else { Tone::Quiet }).of(period(app));
    let flags = app.settings.filter(app.today()).description().into_iter().map(|flag| (2, vec![Tone::Key.of(flag)]));
    let right = flags.chain([
        (1, vec![period]),
        (3, vec![Tone::Quiet.of(app.settings.zone.name())]),
        (0, state(app, app.width >= 100)),
    ]);
    let right = pack(right.collect(), " · ", room.saturating_sub(width(&tabs) + 1));
    let mut lines = vec![spread(tabs, right, room), pack(figures(app), GAP, room)];
    lines.extend(Some(pack(allowances(app), GAP, room)).filter(|line| !line.is_empty()));
    let is_overview = app.opened.is_empty() && app.view + 1 < VIEWS.len() && app.overview.totals.messages > 0;
    if is_overview && app.height >= 22 {
        let (overview, span) = (&app.overview, app.span());
        let chart = Chart::of_spending(overview.series.clone(), &overview.totals);
        lines.extend(chart.rows((app.height / 16).min(4)).map(|row| vec![row]));
        lines.push(axis(&app.settings.zone, span, room));
    } else {
        lines.push(rule("", room));
    }
    lines
}

pub fn has_tabs(app: &App) -> bool {
    app.height >= 16 && app.width >= 50
}

fn name(app: &App) -> &'static str {
    if app.width >= 80 { NAME } else { "" }
}

fn tabs(app: &App) -> Vec<Line> {
    let has_names = app.width >= name(app).len() + TABS_WIDTH + period(app).len() + " · paused".len();
    let tab = |(index, (name, _)): (usize, &(&str, _))| match index + 1 {
        number if index == app.view => vec![Tone::Chosen.of(format!(" {number} {name} "))],
        number if has_names => vec![Tone::Key.of(format!(" {number}")), Tone::Plain.of(format!(" {name} "))],
        number => vec![Tone::Key.of(format!(" {number} "))],
    };
    VIEWS.iter().enumerate().map(tab).collect()
}

pub fn tab_at(app: &App, column: usize, row: usize) -> Option<usize> {
    let mut rest = column.checked_sub(1 + name(app).len()).filter(|_| row == 0 && has_tabs(app))?;
    tabs(app).iter().position(|tab| rest.checked_sub(width(tab)).map(|beyond| rest = beyond).is_none())
}

pub fn period(app: &App) -> String {
    match (app.period, app.window().since) {
        (Some((Period::Day, 0)), _) => "today".into(),
        (Some((Period::Day, -1)), _) => "yesterday".into(),
        (Some((Period::Week, 0)), _) => "this week".into(),
        (Some((Period::Month, 0)), _) => "this month".into(),
        (Some((Period::Week, _)), Some(monday)) => format!("week of {monday}"),
        (Some((Period::Month, _)), Some(first)) => first.format("%B %Y"),
        _ => app.window().to_string(),
    }
}

pub fn state(app: &App, with_clock: bool) -> Line {
    let clock = with_clock.then(|| Tone::Quiet.of(app.settings.zone.format(app.now, " %H:%M")));
    match (&app.pause, app.snapshot.health.reading_percent) {
        (Some(_), _) => vec![Tone::Chosen.of("paused")],
        (None, Some(percent)) => vec![Tone::Warning.of(format!("reading {percent}%"))],
        (None, None) => [Tone::Active.of("live")].into_iter().chain(clock).collect(),
    }
}

/// With their ranks.
fn figures(app: &App) -> Vec<(u8, Line)> {
    let (overview, totals) = (&app.overview, &app.overview.totals);
    let count = |number: String, noun: &str| vec![Tone::Plain.of(number), Tone::Quiet.of(format!(" {noun}"))];
    let mut figures = vec![
        (0, standing::spent("today", &overview.today)),
        (1, vec![Tone::Quiet.of("now "), standing::rate(&overview.rate)]),
        (1, standing::spent("total", totals)),
        (3, count(spell::compact(totals.tokens.total()), "tokens")),
        (4, count(spell::grouped(totals.messages), if totals.messages == 1 { "message" } else { "messages" })),
    ];
    if let Some(ratio) = audit::ratio(totals.every_line.total(), totals.tokens.total()) {
        let words = if app.width >= 116 { "adding up lines would give " } else { "line sum " };
        figures.push((2, vec![Tone::Quiet.of(words), Tone::Plain.of(format!("{ratio:.1}×"))]));
    }
    figures
}

/// The open block, the percentages that agents gave, and what subscriptions are worth.
fn allowances(app: &App) -> Vec<(u8, Line)> {
    let mut pieces = Vec::new();
    if let Some(row @ crate::tally::Row { key: GroupKey::Block(start), .. }) = &app.block {
        pieces.push((1, standing::spent("claude 5h block", &row.sum)));
        let outlook = standing::outlook(Group { snapshot: &app.snapshot, row, now: app.now }, *start);
        pieces.extend([2, 5].into_iter().zip(outlook).map(|(rank, words)| (rank, vec![Tone::Quiet.of(words)])));
    }
    pieces.extend([3, 4].into_iter().chain(6..).zip(standing::limits(&app.snapshot, app.now)));
    let worth = app
        .overview
        .worth
        .map(|(month, worth)| vec![Tone::Quiet.of(month.format("%b ")), Tone::Plain.of(standing::worth(&worth))]);
    pieces.extend(worth.map(|worth| (4, worth)));
    pieces
}
