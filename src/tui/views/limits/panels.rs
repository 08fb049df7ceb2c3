//! The panels around what used a window: its gauge and course, and the windows before it.

use ratatui::layout::Rect;

use super::contents::Summary;
use crate::model::calendar::DAY_MS;
use crate::present::layout::{grid, pack, width};
use crate::present::{self, Line, Tone, allowances, limits, spell};
use crate::tally::now::blocks;
use crate::tally::now::limits::Allowance;
use crate::tally::snapshot::Snapshot;
use crate::tally::snapshot::limits::LimitWindow;
use crate::tui::context::Context;
use crate::tui::widgets::canvas::{Canvas, Panel, Split};
use crate::tui::widgets::chart::Chart;
use crate::tui::widgets::lines::{ends, spaces};

/// Takes its room from the top of the area.
pub fn draw_window(cx: &Context, canvas: &mut Canvas, area: &mut Rect, snapshot: &Snapshot, summary: &Summary) {
    let (zone, room) = (&snapshot.zone, canvas.room(*area));
    let value = vec![present::cost(&summary.row.sum, cx.currency()), Tone::Quiet.of(" at API prices")];
    let Some(window) = limits::window_of(&summary.row, snapshot) else {
        let reset = allowances::moment(zone, blocks::end(limits::opened_at(&summary.row)), cx.now);
        let panel = Panel::new("claude 5h").and(Tone::Plain.of(format!("resets about {reset}")));
        let advice = vec![Tone::Quiet.of("No reading yet. For percentages, run: tallytop setup")];
        return canvas.panel(area.take_top(canvas.panel_height(2)), &panel, &[value, advice]);
    };
    let is_open = cx.now < window.ends_at;
    let when = match window.resets_at.filter(|_| is_open) {
        Some(at) => format!("resets {}", allowances::moment(zone, at, cx.now)),
        None if window.length_ms() > DAY_MS => ends(zone, (window.opened_at, window.ends_at)).join(" to "),
        None => format!("{}–{}", zone.format(window.opened_at, "%b %-d, %H:%M"), zone.format(window.ends_at, "%H:%M")),
    };
    let mut panel = Panel::new(&limits::name(snapshot, window)).and(Tone::Plain.of(when));
    if is_open {
        panel.top_right = vec![Tone::Quiet.of(format!("read {}", spell::ago(cx.now.millis_since(window.seen_at()))))];
    }

    let percent = allowances::percent(&window.latest());
    let mut gauge = allowances::gauge("", window.used_percent() / 100.0, (room / 3).clamp(6, 60), percent);
    gauge.remove(0);
    let forecast = is_open.then(|| Allowance::of(snapshot, window, cx.now).forecast).flatten();
    let by_hours = (window.length_ms() > DAY_MS && forecast.is_some()).then(|| Tone::Quiet.of("at your usual hours"));
    let outlook = [
        (1, locked_out(cx, window)),
        (2, forecast.map(|forecast| allowances::forecast(zone, forecast, cx.now))),
        (3, by_hours.map(|words| vec![words])),
    ];
    let outlook = outlook.into_iter().filter_map(|(rank, words)| Some((rank, words?))).collect();
    let outlook = pack(outlook, " ", room.saturating_sub(width(&gauge) + 3));
    let verdict = match (summary.elsewhere, summary.left) {
        (None, _) => pack(vec![(0, vec![Tone::Quiet.of(limits::TOO_FEW_READINGS)]), (1, value)], " · ", room),
        (_, Some(left)) => {
            let words = limits::left(left, cx.currency());
            let brief = words.replace("what is left is worth", "left:").replace(" of your usual", " usual");
            vec![Tone::Plain.of(if words.chars().count() <= room { words } else { brief })]
        }
        (Some(_), None) => value,
    };
    let chart_height = if canvas.has_frames { usize::from(area.height).saturating_sub(14).min(20) / 3 } else { 0 };
    let mut lines = vec![[gauge, vec![spaces(3)], outlook].concat(), verdict];
    if chart_height > 0 {
        let mut chart = course(cx, window, room).lines(chart_height);
        // The empty room above the course means nothing without its scale.
        if chart[0].iter().all(|cell| cell.text.trim().is_empty()) {
            chart[0] = vec![Tone::Faint.of("╌".repeat(room.saturating_sub(5))), Tone::Quiet.of(" 100%")];
        }
        lines.extend(chart);
        [panel.bottom_left, panel.bottom_right] =
            ends(zone, (window.opened_at, window.ends_at)).map(|end| vec![Tone::Quiet.of(end)]);
    }
    canvas.panel(area.take_top(canvas.panel_height(lines.len())), &panel, &lines);
}

fn locked_out(cx: &Context, window: &LimitWindow) -> Option<Line> {
    Some(vec![Tone::Danger.of(format!("out for {}", limits::locked_out(window.locked_out_ms(cx.now)?)))])
}

/// How full it was from its opening to its end. What is still to come stays blank.
fn course(cx: &Context, window: &LimitWindow, columns: usize) -> Chart {
    let step_ms = window.ends_at.millis_since(window.opened_at) / columns.max(1) as i64;
    let level = |column: i64| match window.opened_at.plus(column * step_ms) {
        start if start > cx.now => 0.0,
        start => window.percent_at(start.plus(step_ms)),
    };
    Chart::unbroken(&(0..columns as i64).map(level).collect::<Vec<_>>(), columns, Tone::Cost).up_to(100.0)
}

pub fn draw_others(cx: &Context, canvas: &mut Canvas, area: Rect, snapshot: &Snapshot, summary: &Summary) {
    let row = |&(place, worth): &(usize, Option<_>)| {
        let window = &snapshot.limits.windows[place];
        let format = if window.length_ms() > DAY_MS { "%b %e" } else { "%b %e %H:%M" };
        let is_shown = summary.row.limit.is_some_and(|it| it.window == place);
        vec![
            (if is_shown { Tone::Key } else { Tone::Quiet }).of(snapshot.zone.format(window.opened_at, format)),
            allowances::tone(&window.latest()).of(limits::points(window.used_percent())),
            locked_out(cx, window).map_or_default(|mut line| line.remove(0)),
            Tone::Plain.of(worth.map_or_default(|worth| format!("{} a point", limits::worth(worth, cx.currency())))),
        ]
    };
    let rows: Vec<_> = summary.others.iter().map(row).collect();
    let lines = grid(&[(0, false), (0, true), (1, false), (2, true)], &rows, canvas.room(area));
    canvas.panel(area, &Panel::new("Window by window"), &lines);
}
