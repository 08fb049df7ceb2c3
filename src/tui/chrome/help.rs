//! The help: the keys by task, and how to read the view that it was asked for in.

use ratatui::layout::Rect;
use unicode_width::UnicodeWidthStr;

use crate::present::{Line, Tone, wrap};
use crate::tui::app::App;
use crate::tui::context::Context;
use crate::tui::keymap::{Binding, TASKS};
use crate::tui::widgets::canvas::{Canvas, Panel};
use crate::tui::widgets::lines::{padded, spaces};

const COLUMN_WIDTH: usize = 38;
const KEY_WIDTH: usize = 8;
/// The tasks before this one stand in the left column.
const SECOND_COLUMN: usize = 2;

pub fn draw(app: &App, cx: &Context, canvas: &mut Canvas, screen: Rect) {
    let area = screen.centered_horizontally((2 * COLUMN_WIDTH as u16 + 8).into());
    let lines = lines(app, cx, canvas.room(area));
    let area = area.centered_vertically((canvas.panel_height(lines.len()) as u16).into());
    // Scraps of the view beside a narrow help would only distract.
    canvas.clear(if screen.width < 116 || !canvas.has_frames { screen } else { area });
    let closing = vec![Tone::Key.of("esc"), Tone::Quiet.of(" closes")];
    app.help.draw(canvas, area, Panel { tone: Tone::Accent, top_right: closing, ..Panel::new("Help") }, &lines);
}

fn lines(app: &App, cx: &Context, room: usize) -> Vec<Line> {
    let task = |(name, bindings): &(&str, &[Binding])| {
        let keys =
            bindings.iter().map(|it| vec![Tone::Key.of(format!("{:KEY_WIDTH$}", it.label)), Tone::Plain.of(it.help)]);
        [vec![Tone::Strong.of(*name)]].into_iter().chain(keys).collect::<Vec<Line>>()
    };
    let column = |tasks: &[_]| tasks.iter().map(task).collect::<Vec<_>>().join(&Line::new());
    let mut lines = if room >= 2 * COLUMN_WIDTH {
        let (left, right) = (column(&TASKS[..SECOND_COLUMN]), column(&TASKS[SECOND_COLUMN..]));
        let row = |row: usize| {
            let [left, right] = [&left, &right].map(|column| column.get(row).cloned().unwrap_or_default());
            [padded(&left, room / 2 + 1), right].concat()
        };
        (0..left.len().max(right.len())).map(row).collect()
    } else {
        column(TASKS)
    };
    let guide = app.page().view.guide();
    if !guide.is_empty() {
        lines.extend([Line::new(), vec![Tone::Strong.of("Read this screen")]]);
    }
    let indent = guide.iter().map(|(words, _)| words.width() + 2).max().unwrap_or(0);
    for (words, meaning) in guide {
        let mut label = padded(&[Tone::Accent.of(words.replace('$', &cx.currency().sign()))], indent);
        for line in wrap(meaning, Tone::Plain, 0, room.saturating_sub(indent)) {
            lines.push([std::mem::replace(&mut label, vec![spaces(indent)]), line].concat());
        }
    }
    lines
}
