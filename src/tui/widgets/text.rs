//! Lines of text that scroll, and a page that is nothing else.

use std::cell::Cell;

use ratatui::layout::Rect;

use super::canvas::{Canvas, Panel};
use crate::present::{Line, Tone};
use crate::tui::context::Context;
use crate::tui::keymap::Action;
use crate::tui::view::{Hint, Outcome, Page, Scope, View};

#[derive(Default)]
pub struct Scroll {
    offset: usize,
    /// How many lines the last frame had room for, and how many more there were.
    height: Cell<usize>,
    hidden: Cell<usize>,
}

impl Scroll {
    /// Takes the keys that move.
    pub fn act(&mut self, action: Action) -> Outcome {
        let offset = self.offset.min(self.hidden.get());
        self.offset = match action {
            Action::Move(lines) => offset.saturating_add_signed(lines),
            Action::MovePages(pages) => offset.saturating_add_signed(pages * self.height.get() as isize),
            Action::First => 0,
            Action::Last => self.hidden.get(),
            _ => return Outcome::Ignored,
        };
        Outcome::Done
    }

    /// Whether there are lines out of sight in a direction.
    pub fn can_move(&self, lines: isize) -> bool {
        if lines < 0 { self.offset.min(self.hidden.get()) > 0 } else { self.offset < self.hidden.get() }
    }

    pub fn draw(&self, canvas: &mut Canvas, area: Rect, mut panel: Panel, lines: &[Line]) {
        self.height.set(canvas.inside(area).height.into());
        self.hidden.set(lines.len().saturating_sub(self.height.get()));
        if self.can_move(1) {
            let corner = if canvas.is_framed(area) { &mut panel.bottom_right } else { &mut panel.top_right };
            *corner = vec![Tone::Key.of("↓"), Tone::Quiet.of(" more")];
        }
        let offset = self.offset.min(self.hidden.get());
        canvas.panel(area, &panel, &lines[offset..]);
        canvas.scroll_bar(canvas.inside(area), offset, lines.len());
    }
}

/// A page of text. `lines` is given the width.
pub fn page(name: &str, lines: impl Fn(&Context, usize) -> Vec<Line> + 'static) -> Page {
    Page::new(Scope::named(name), Text { title: name.into(), lines, scroll: Scroll::default() })
}

struct Text<F> {
    title: String,
    lines: F,
    scroll: Scroll,
}

impl<F: Fn(&Context, usize) -> Vec<Line>> View for Text<F> {
    fn refresh(&mut self, _: &Context) {}

    fn draw(&self, cx: &Context, canvas: &mut Canvas, area: Rect) {
        let lines = (self.lines)(cx, canvas.room(area).min(120));
        self.scroll.draw(canvas, area, Panel::new(&self.title), &lines);
    }

    fn act(&mut self, action: Action, _: &Context) -> Outcome {
        self.scroll.act(action)
    }

    fn hints(&self, _: &Context) -> Vec<Hint> {
        Vec::new()
    }

    fn guide(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    fn can_search(&self) -> bool {
        false
    }
}
