//! The top of the screen: the views, and where spending stands.

use super::chart::Chart;
use super::gauges;
use super::lines::{axis, rule, spread};
use crate::model::calendar::{Period, Window};
use crate::present::currency::Precision;
use crate::present::layout::{pack, width};
use crate::present::{Line, Tone, audit, change, spell, standing, states};
use crate::tally::now::states::Kind;
use crate::tui::state::{App, VIEWS, scale_width};
use crate::tui::subject::Subject;

const NAME: &str = "tallytop ";
const TABS_WIDTH: usize = 62;
const GAP: &str = "   ";

pub fn lines(app: &App) -> Vec<Line> {
    let room = app.width.saturating_sub(2);
    let gauges = gauges::lines(app, room);
    if !app.has_tabs() {
        // An opened page needs that line for its own name, and a very short pane leaves it to the gauges.
        let has_summary = app.opened.is_empty() && app.height >= 4 + 2 * gauges.len();
        return if has_summary { [summary(app, room), gauges].concat() } else { gauges };
    }
    let mut lines = vec![title(app, room), pack(figures(app), GAP, room)];
    lines.extend(gauges);
    let is_overview =
        app.opened.is_empty() && matches!(app.page().subject, Subject::Groups(_)) && !app.page().subject.is_profile();
    if is_overview && app.overview.totals.messages > 0 && app.height >= 22 {
        lines.extend(chart(app, room));
    } else {
        lines.push(rule("", room));
    }
    lines
}

/// The header of a small pane: one line, and in a tall one a second for the running sessions.
fn summary(app: &App, room: usize) -> Vec<Line> {
    let overview = &app.overview;
    let beside = beside_total(app);
    let rate = vec![standing::rate(&overview.rate, app.setup.currency, Precision::Cents)];
    let mut figures = vec![
        (0, standing::spent("today", &overview.today, app.setup.currency)),
        (if beside.is_some() { 6 } else { 2 }, rate),
    ];
    let mut counts: Vec<(u8, Line)> = running(app, 3, 6).collect();
    if app.height < 16 {
        figures.append(&mut counts);
    }
    if app.period != Some((Period::Day, 0)) {
        let rank = if app.window() == Window::default() { 8 } else { 1 };
        figures.push((rank, standing::spent(&period(app), &overview.totals, app.setup.currency)));
    }
    figures.extend(beside.map(|figure| (2, figure)));
    let state = state(app, false);
    let first = spread(pack(figures, "  ", room.saturating_sub(width(&state) + 1)), state, room);
    [first].into_iter().chain((!counts.is_empty()).then(|| pack(counts, "  ", room))).collect()
}

fn title(app: &App, room: usize) -> Line {
    let tabs: Line = [Tone::Strong.of(name(app))].into_iter().chain(tabs(app).into_iter().flatten()).collect();
    let period = (if app.period.is_some() { Tone::Key } else { Tone::Quiet }).of(period(app));
    let flags = app.flags().description().into_iter().map(|flag| (2, vec![Tone::Key.of(flag)]));
    let right = flags.chain([
        (1, vec![period]),
        (3, vec![Tone::Quiet.of(app.setup.zone.name())]),
        (0, state(app, has_clock(app))),
    ]);
    let right = pack(right.collect(), " · ", room.saturating_sub(width(&tabs) + 1));
    spread(tabs, right, room)
}

/// Spending over the period, with its scale on the left and its time below.
fn chart(app: &App, room: usize) -> Vec<Line> {
    let overview = &app.overview;
    let plot = room - scale_width(app.setup.currency);
    let chart = Chart::of_steps(&overview.series, &overview.totals, plot);
    let margin = |label: &str, tick: &str| {
        let label_width = scale_width(app.setup.currency) - 2;
        vec![Tone::Quiet.of(format!("{:>label_width$.label_width$} ", label)), Tone::Faint.of(tick)]
    };
    let scale = format!("{}/{}", chart.scale(app.setup.currency), overview.step.name());
    let margins = [margin(&scale, "┤")].into_iter().chain(std::iter::repeat(margin("", "│")));
    let rows = margins.zip(chart.rows((app.height / 12).min(4))).map(|(margin, row)| [margin, vec![row]].concat());
    let instants = overview.span.instants(&app.snapshot);
    let time = axis(&app.setup.zone, instants, overview.totals.first_at < instants.0, plot - 1);
    rows.chain([[margin("", "└ "), time].concat()]).collect()
}

/// `2 working`, for each state. Three ranks from `urgent_rank` go to those that need the user, and two from `calm_rank`
/// to the others.
fn running(app: &App, urgent_rank: u8, calm_rank: u8) -> impl Iterator<Item = (u8, Line)> {
    states::counts(&app.overview.kinds).map(move |(kind, count)| {
        let rank = match kind {
            Kind::Waiting => urgent_rank,
            Kind::Repeating => urgent_rank + 1,
            Kind::Limited => urgent_rank + 2,
            Kind::Working => calm_rank,
            Kind::Quiet | Kind::Idle => calm_rank + 1,
        };
        (rank, vec![count])
    })
}

fn has_clock(app: &App) -> bool {
    app.width >= 100
}

fn name(app: &App) -> &'static str {
    if app.width >= 90 { NAME } else { "" }
}

fn tabs(app: &App) -> Vec<Line> {
    let state = if has_clock(app) {
        "live 14:32"
    } else if app.pause.is_some() {
        "paused"
    } else {
        "live"
    };
    let has_names = app.width >= name(app).len() + TABS_WIDTH + format!("   {} - {state}", period(app)).len();
    let tab = |(index, (name, _)): (usize, &(&str, _))| match index + 1 {
        number if index == app.view => vec![Tone::Chosen.of(format!(" {number} {name} "))],
        number if has_names => vec![Tone::Key.of(format!(" {number}")), Tone::Plain.of(format!(" {name} "))],
        number => vec![Tone::Key.of(format!(" {number} "))],
    };
    VIEWS.iter().enumerate().map(tab).collect()
}

pub fn tab_at(app: &App, column: usize, row: usize) -> Option<usize> {
    let mut rest = column.checked_sub(1 + name(app).len()).filter(|_| row == 0 && app.has_tabs())?;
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
    let clock = with_clock.then(|| Tone::Quiet.of(app.setup.zone.format(app.now, " %H:%M")));
    match (&app.pause, app.snapshot.health.reading_percent) {
        (Some(_), _) => vec![Tone::Chosen.of("paused")],
        (None, Some(percent)) => vec![Tone::Warning.of(format!("reading {percent}%"))],
        (None, None) => [Tone::Active.of("live")].into_iter().chain(clock).collect(),
    }
}

/// What the total would have been if it were paid for, or else how it has changed.
fn beside_total(app: &App) -> Option<Line> {
    let overview = &app.overview;
    if app.only_zero_cost {
        return overview
            .if_paid
            .map(|cost| vec![Tone::Quiet.of("would cost "), Tone::Plain.of(app.setup.currency.cents(cost))]);
    }
    overview.earlier.map(|earlier| change::phrase(&overview.totals, &earlier, app.setup.currency))
}

/// With their ranks.
fn figures(app: &App) -> Vec<(u8, Line)> {
    let overview = &app.overview;
    let totals = &overview.totals;
    let count = |number: String, noun: &str| vec![Tone::Plain.of(number), Tone::Quiet.of(format!(" {noun}"))];
    let mut figures = vec![(0, standing::spent("today", &overview.today, app.setup.currency))];
    figures.extend(standing::unlogged(&overview.today, app.setup.currency).map(|unlogged| (9, unlogged)));
    // A total that the user asked to have compared comes first.
    let beside = beside_total(app);
    let (total_rank, rate_rank, calm_rank) = if beside.is_some() { (1, 5, 7) } else { (7, 1, 5) };
    figures.push((
        rate_rank,
        vec![Tone::Quiet.of("now "), standing::rate(&overview.rate, app.setup.currency, Precision::Cents)],
    ));
    figures.extend(running(app, 2, calm_rank));
    figures.push((total_rank, standing::spent("total", totals, app.setup.currency)));
    figures.extend(beside.map(|figure| (total_rank, figure)));
    figures.extend(standing::unlogged(totals, app.setup.currency).map(|unlogged| (9, unlogged)));
    figures.extend([
        (11, count(spell::compact(totals.tokens.total()), "tokens")),
        (12, count(spell::grouped(totals.messages), if totals.messages == 1 { "message" } else { "messages" })),
    ]);
    if let Some(ratio) = audit::ratio(totals.every_line.total(), totals.tokens.total()) {
        let is_roomy = app.width >= if overview.kinds.is_empty() { 116 } else { 180 };
        let words = if is_roomy { "adding up lines would give " } else { "line sum " };
        figures.push((10, vec![Tone::Quiet.of(words), Tone::Plain.of(format!("{ratio:.1}×"))]));
    }
    figures
}
