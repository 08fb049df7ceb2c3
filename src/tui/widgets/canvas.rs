//! Paints lines and framed panels, and notes what a click would hit.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;

use super::lines::cut;
use crate::present::layout::width;
use crate::present::{Cell, Line, Tone};
use crate::tui::keymap::Action;
use crate::tui::theme::Theme;

/// In a smaller pane, a panel keeps only the rule that holds its title.
const FRAMES_FROM: (u16, u16) = (64, 18);
/// From this width on, the selected row gets a panel beside the list.
const SIDE_PANEL_FROM: u16 = 160;

/// What a click does.
#[derive(Clone, Copy, Debug)]
pub struct Target(pub Action);

pub struct Canvas<'a> {
    buffer: &'a mut Buffer,
    theme: Theme,
    pub has_frames: bool,
    pub targets: Vec<(Rect, Target)>,
}

/// The frame around some lines, with words in its four corners. Those at the bottom need a frame to be shown.
#[derive(Clone)]
pub struct Panel {
    pub title: Line,
    pub top_right: Line,
    pub bottom_left: Line,
    pub bottom_right: Line,
    /// Of the frame.
    pub tone: Tone,
}

impl Panel {
    pub fn new(title: &str) -> Self {
        Self {
            title: vec![Tone::Strong.of(title)],
            top_right: Line::new(),
            bottom_left: Line::new(),
            bottom_right: Line::new(),
            tone: Tone::Faint,
        }
    }

    /// Adds to the title, as in `Models · this week`. Empty words add nothing.
    pub fn and(mut self, words: Cell) -> Self {
        if !words.text.is_empty() {
            self.title.extend([Tone::Quiet.of(" · "), words]);
        }
        self
    }
}

/// Cuts pieces off an area. Each is as large as asked, or as what is left.
pub trait Split {
    fn take_top(&mut self, height: usize) -> Rect;
    fn take_bottom(&mut self, height: usize) -> Rect;
    fn take_left(&mut self, width: usize) -> Rect;
    fn take_right(&mut self, width: usize) -> Rect;
    /// Room for the details of the selected row, if the area is wide enough.
    fn take_side_panel(&mut self) -> Option<Rect>;
}

impl Split for Rect {
    fn take_top(&mut self, height: usize) -> Rect {
        let piece = Rect { height: height.min(self.height.into()) as u16, ..*self };
        (self.y, self.height) = (piece.bottom(), self.height - piece.height);
        piece
    }

    fn take_bottom(&mut self, height: usize) -> Rect {
        let rest = self.take_top(usize::from(self.height).saturating_sub(height));
        std::mem::replace(self, rest)
    }

    fn take_left(&mut self, width: usize) -> Rect {
        let piece = Rect { width: width.min(self.width.into()) as u16, ..*self };
        (self.x, self.width) = (piece.right(), self.width - piece.width);
        piece
    }

    fn take_right(&mut self, width: usize) -> Rect {
        let rest = self.take_left(usize::from(self.width).saturating_sub(width));
        std::mem::replace(self, rest)
    }

    fn take_side_panel(&mut self) -> Option<Rect> {
        (self.width >= SIDE_PANEL_FROM).then(|| self.take_right(usize::from(self.width * 3 / 10).min(64)))
    }
}

impl<'a> Canvas<'a> {
    pub fn new(buffer: &'a mut Buffer, theme: Theme) -> Self {
        let has_frames = buffer.area.width >= FRAMES_FROM.0 && buffer.area.height >= FRAMES_FROM.1;
        Self { buffer, theme, has_frames, targets: Vec::new() }
    }

    /// The height of a panel that holds so many lines.
    pub fn panel_height(&self, lines: usize) -> usize {
        lines + 1 + usize::from(self.has_frames)
    }

    /// Where the lines of a panel go. Frames give way before lines do.
    pub fn inside(&self, mut area: Rect) -> Rect {
        let is_framed = self.is_framed(area);
        area.take_top(usize::from(area.height > 1));
        area.take_bottom(usize::from(is_framed));
        area.take_left(1 + usize::from(is_framed));
        area.take_right(1 + usize::from(is_framed));
        area
    }

    /// How wide the lines of a panel can be.
    pub fn room(&self, area: Rect) -> usize {
        self.inside(area).width.into()
    }

    pub fn is_framed(&self, area: Rect) -> bool {
        self.has_frames && area.height >= 3 && area.width >= 6
    }

    /// Draws the frame, and returns the area inside it.
    pub fn frame(&mut self, area: Rect, panel: &Panel) -> Rect {
        let mut rest = area;
        if self.is_framed(area) {
            self.border(rest.take_top(1), ["╭", "╮"], &panel.title, &panel.top_right, panel.tone);
            self.border(rest.take_bottom(1), ["╰", "╯"], &panel.bottom_left, &panel.bottom_right, panel.tone);
            for side in [rest.take_left(1), rest.take_right(1)] {
                side.rows().for_each(|row| self.line(row, &[panel.tone.of("│")]));
            }
        } else if area.height > 1 {
            self.border(rest.take_top(1), ["", "─"], &panel.title, &panel.top_right, panel.tone);
        }
        self.inside(area)
    }

    /// A frame with lines in it.
    pub fn panel(&mut self, area: Rect, panel: &Panel, lines: &[Line]) {
        let inside = self.frame(area, panel);
        self.lines(inside, lines);
    }

    /// The words on the right stay whole or go, and those on the left are cut to fit beside them.
    fn border(&mut self, row: Rect, [start, end]: [&str; 2], left: &[Cell], right: &[Cell], tone: Tone) {
        let spaced = |words: &[Cell]| match width(words) {
            0 => Line::new(),
            _ => [&[Tone::Plain.of(" ")], words, &[Tone::Plain.of(" ")]].concat(),
        };
        let room = usize::from(row.width).saturating_sub(start.chars().count() + 1);
        let right = Some(spaced(right)).filter(|right| width(right) + (width(left) + 3).min(room / 2) <= room);
        let right = right.unwrap_or_default();
        let left = spaced(&cut(left, room.saturating_sub(width(&right) + 3)));
        let rule = tone.of("─".repeat(room.saturating_sub(width(&left) + width(&right))));
        self.line(row, &[vec![tone.of(start)], left, vec![rule], right, vec![tone.of(end)]].concat());
    }

    /// Paints the area's first row. What is too long ends in `…`.
    pub fn line(&mut self, area: Rect, line: &[Cell]) {
        self.paint(area, line, Theme::style);
    }

    pub fn lines(&mut self, area: Rect, lines: &[Line]) {
        for (row, line) in area.rows().zip(lines) {
            self.line(row, line);
        }
    }

    /// A row of a list. The selected one is highlighted across its width, and the margins on both sides.
    pub fn row(&mut self, row: Rect, line: &[Cell], index: usize, is_selected: bool) {
        let with_margins = Rect { x: row.x.saturating_sub(1), width: row.width + 2, ..row };
        let with_margins = with_margins.intersection(self.buffer.area);
        if is_selected {
            self.buffer.set_style(with_margins, self.theme.selected_style(Tone::Plain));
            self.paint(with_margins, &[Tone::Key.of("▌")], Theme::selected_style);
            self.paint(row, line, Theme::selected_style);
        } else {
            self.line(row, line);
        }
        self.targets.push((with_margins, Target(if is_selected { Action::Open } else { Action::Select(index) })));
    }

    /// Marks on the frame's right side which part of so many lines is in sight.
    pub fn scroll_bar(&mut self, inside: Rect, first: usize, count: usize) {
        let height = usize::from(inside.height);
        if count <= height || height == 0 || !self.has_frames {
            return;
        }
        let length = (height * height / count).max(1);
        let mut track = Rect { x: inside.right() + 1, width: 1, ..inside };
        track.take_top((first * (height - length)).div_ceil(count - height));
        track.take_top(length).rows().for_each(|row| self.line(row, &[Tone::Quiet.of("┃")]));
    }

    pub fn clear(&mut self, area: Rect) {
        area.intersection(self.buffer.area).positions().for_each(|place| self.buffer[place].reset());
    }

    fn paint(&mut self, area: Rect, line: &[Cell], style: fn(Theme, Tone) -> Style) {
        let area = area.intersection(self.buffer.area);
        if area.is_empty() {
            return;
        }
        let mut x = area.x;
        for cell in &cut(line, area.width.into()) {
            let room = usize::from(area.right().saturating_sub(x));
            (x, _) = self.buffer.set_stringn(x, area.y, &cell.text, room, style(self.theme, cell.tone));
        }
    }
}
