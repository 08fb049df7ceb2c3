//! The top of the screen: the tabs, where the user is, and what applies to all views.

use ratatui::layout::Rect;
use unicode_width::UnicodeWidthStr;

use crate::model::calendar::{DAY_MS, Window};
use crate::model::remote::{Link, Reach};
use crate::present::layout::{pack, width};
use crate::present::{Line, Tone, spell, states};
use crate::tui::app::App;
use crate::tui::context::Context;
use crate::tui::keymap::Action;
use crate::tui::view::STEP;
use crate::tui::views::TABS;
use crate::tui::widgets::canvas::{Canvas, Split, Target};
use crate::tui::widgets::lines::{spaces, spread};

const NAME: &str = " tallytop ";

/// Takes its lines from the area. In a small pane, the trail of opened pages takes the place of the tabs.
pub fn draw(app: &App, cx: &Context, canvas: &mut Canvas, area: &mut Rect) {
    let room = usize::from(area.width).saturating_sub(1);
    let (row, status) = (area.take_top(1), status(app, cx));
    let urgent_width = width(&pack(status.iter().filter(|piece| piece.0 <= 1).cloned().collect(), " · ", room / 2));
    let left = match cx.is_opened && !canvas.has_frames {
        true => trail(app, room.saturating_sub(urgent_width + 2)),
        false => tabs(app, canvas, row, room.saturating_sub(urgent_width + 2)),
    };
    let right = pack(status, " · ", room.saturating_sub(width(&left) + 2).max(urgent_width));
    canvas.line(row, &spread(&left, &right, room));
    if cx.is_opened && canvas.has_frames {
        canvas.line(area.take_top(1), &trail(app, room));
    }
}

/// With their names if there is room. Otherwise all but the current one's are cut short, or left out.
fn tabs(app: &App, canvas: &mut Canvas, mut row: Rect, room: usize) -> Line {
    let named_width: usize = TABS.iter().map(|(name, _)| name.len() + 4).sum();
    let mut line = Line::new();
    if NAME.len() + named_width + "  2 need you · 14:32".len() <= room {
        line.push(Tone::Strong.of(NAME));
        row.take_left(NAME.len());
    }
    for (index, (name, _)) in TABS.iter().enumerate() {
        let tab = match index + 1 {
            number if index == app.tab => vec![Tone::Chosen.of(format!(" {number} {name} "))],
            number if named_width <= room => {
                vec![Tone::Key.of(format!(" {number}")), Tone::Plain.of(format!(" {name} "))]
            }
            number if TABS.len() * " 2 Mod".len() + TABS[app.tab].0.len() <= room => {
                vec![Tone::Key.of(format!(" {number}")), Tone::Plain.of(format!(" {name:.3}"))]
            }
            number => vec![Tone::Key.of(format!(" {number} "))],
        };
        canvas.targets.push((row.take_left(width(&tab)), Target(Action::Tab(index))));
        line.extend(tab);
    }
    line
}

/// The names of the pages on the way here. The first give way, so that the last keeps its room.
fn trail(app: &App, room: usize) -> Line {
    let mut names: Vec<&str> = app.trail().into_iter().flat_map(|page| page.scope.name.split(STEP)).collect();
    let last = names.pop().unwrap_or_default();
    let steps: Vec<String> = names.iter().map(|name| format!("{}{STEP}", spell::shorten(name, 32))).collect();
    let way = |first: usize| format!("{}{}", if first > 0 { "… › " } else { "" }, steps[first..].concat());
    let fitting = (0..=steps.len()).map(way).find(|way| way.width() + last.width().min(room * 3 / 5) < room);
    vec![spaces(1), Tone::Quiet.of(fitting.unwrap_or_default()), Tone::Strong.of(last)]
}

/// The pieces on the right, with their ranks. Ranks 0 and 1 take room from the tabs' names.
fn status(app: &App, cx: &Context) -> Vec<(u8, Line)> {
    let mut pieces = Vec::new();
    // The first screen says so itself.
    if app.tab > 0 || cx.is_opened {
        pieces.extend(states::needing_user(&app.shared.states).map(|words| (2, vec![words])));
    }
    pieces.extend(cx.flags().description().into_iter().map(|flag| (3, vec![Tone::Key.of(flag)])));
    pieces.extend(machines(app));
    for Link { machine, reach } in &cx.snapshot.links {
        match reach {
            Reach::Connected => {}
            Reach::Connecting => pieces.push((2, vec![Tone::Quiet.of(format!("connecting to {machine}"))])),
            Reach::Lost { since, .. } => {
                let format = if cx.now.millis_since(*since) < DAY_MS { "%H:%M" } else { "%a %H:%M" };
                let since = cx.setup.zone.format(*since, format);
                pieces.push((1, vec![Tone::Warning.of(format!("{machine} out of reach since {since}"))]));
            }
        }
    }
    if cx.filter.window != Window::default() && cx.dates.is_some() {
        pieces.push((1, vec![Tone::Key.of(cx.period_name())]));
    }
    match (&app.pause, cx.snapshot.health.reading_percent) {
        (Some(_), _) => pieces.push((0, vec![Tone::WarningBadge.of(" paused ")])),
        (None, Some(percent)) => pieces.push((0, vec![Tone::Warning.of(format!("reading {percent}%"))])),
        (None, None) => pieces.push((4, vec![Tone::Quiet.of(cx.setup.zone.format(cx.now, "%H:%M"))])),
    }
    pieces
}

/// `laptop + box`, where history has sessions of several.
fn machines(app: &App) -> Vec<(u8, Line)> {
    match &app.shared.machines[..] {
        [] | [_] => Vec::new(),
        few @ ([_, _] | [_, _, _]) => vec![(5, vec![Tone::Quiet.of(few.join(" + "))])],
        many => vec![(5, vec![Tone::Quiet.of(format!("{} machines", many.len()))])],
    }
}
