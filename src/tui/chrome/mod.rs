//! Draws the screen: the top line, the view, the footer, and the help above them all.

mod footer;
mod help;
mod top_line;

use ratatui::Frame;

use super::app::{App, Mode};
use super::theme::{self, Theme};
use super::widgets::canvas::{Canvas, Split};

pub fn draw(app: &App, frame: &mut Frame) {
    let (screen, cx) = (frame.area(), app.context());
    let mut canvas = Canvas::new(frame.buffer_mut(), Theme { uses_colour: cx.setup.uses_colour });
    let mut area = screen;
    // In a very short pane, the rows are all there is room for.
    if screen.height >= 6 {
        top_line::draw(app, &cx, &mut canvas, &mut area);
    }
    if screen.height >= 4 {
        let lines = footer::lines(app, &cx, usize::from(screen.width).saturating_sub(2), screen.height.into());
        let mut footer = area.take_bottom(lines.len());
        footer.take_left(1);
        canvas.lines(footer, &lines);
    }
    app.page().view.draw(&cx, &mut canvas, area);
    if app.mode == Mode::Help {
        help::draw(app, &cx, &mut canvas, screen);
    }
    app.targets.replace(canvas.targets);
    if !cx.setup.has_unicode {
        theme::reduce_to_ascii(frame.buffer_mut());
    }
}
