//! Rows with a cursor, drawn as a table in a panel. Only the rows in sight are made.

use std::borrow::Borrow;
use std::cell::{Cell, RefCell};
use std::ops::Range;

use ratatui::layout::Rect;

use super::canvas::{Canvas, Panel, Split};
use super::empty;
use super::lines::spaces;
use super::table::Table;
use crate::present::layout::width;
use crate::present::{Tone, spell};
use crate::tally::snapshot::sum::Sum;
use crate::tui::context::Context;
use crate::tui::keymap::Action;
use crate::tui::view::Outcome;

/// Besides those in sight, so many of the first rows set the columns' widths.
const MEASURED_ROWS: usize = 40;

/// A cursor that leaves the rows in sight by more than this has jumped.
const JUMP_ROWS: usize = 3;

pub struct List<R> {
    rows: Vec<R>,
    index: usize,
    /// Until a key moves it, the cursor stays at the top while the first reading brings rows.
    is_placed: bool,
    is_filled: bool,
    /// How far each part was scrolled in the last frame.
    offsets: RefCell<Vec<usize>>,
    /// How many rows were in sight around the cursor.
    page_size: Cell<usize>,
}

/// Some of a list's rows, in a panel of their own. The cursor moves from one part into the next.
pub struct Part {
    /// Tells it from the list's other parts, counting from 0.
    pub number: usize,
    pub rows: Range<usize>,
    pub area: Rect,
    pub panel: Panel,
}

impl<R> Default for List<R> {
    fn default() -> Self {
        Self {
            rows: Vec::new(),
            index: 0,
            is_placed: false,
            is_filled: false,
            offsets: RefCell::default(),
            page_size: Cell::new(1),
        }
    }
}

impl<R> List<R> {
    pub fn rows(&self) -> &[R] {
        &self.rows
    }

    pub fn index(&self) -> usize {
        self.index
    }

    pub fn selected(&self) -> Option<&R> {
        self.rows.get(self.index)
    }

    pub fn select(&mut self, index: usize) {
        self.index = index.min(self.rows.len().saturating_sub(1));
        self.is_placed |= !self.rows.is_empty();
    }

    /// The cursor stays on its row, wherever that moves. If the row is gone, it goes to the top.
    pub fn replace(&mut self, cx: &Context, rows: Vec<R>, is_same: impl Fn(&R, &R) -> bool) {
        let selected = self.selected().filter(|_| self.is_placed);
        self.index = selected.and_then(|old| rows.iter().position(|new| is_same(old, new))).unwrap_or(0);
        (self.rows, self.is_filled) = (rows, true);
        self.is_placed |= !cx.is_reading();
    }

    /// Takes the keys that move the cursor.
    pub fn act(&mut self, action: Action) -> Outcome {
        self.select(match action {
            Action::Move(rows) => self.index.saturating_add_signed(rows),
            Action::MovePages(pages) => self.index.saturating_add_signed(pages * self.page_size.get() as isize),
            Action::First => 0,
            Action::Last => usize::MAX,
            Action::Select(index) => index,
            _ => return Outcome::Ignored,
        });
        Outcome::Done
    }

    /// Takes the keys that look for a row by its figures: `d`, `n` and `N`. Rows without a sum are passed over.
    pub fn seek(&mut self, action: Action, sum: impl Fn(&R) -> Option<Sum>) -> Outcome {
        match action {
            Action::Costliest => self.select_largest(|row| sum(row).map(|sum| (sum.usd(), sum.tokens.total()))),
            Action::NextUndercount(step) => {
                let count = self.rows.len();
                let place = |distance| (self.index + count).saturating_add_signed(step * distance as isize) % count;
                let is_undercounted =
                    |&index: &usize| sum(&self.rows[index]).is_some_and(|it| it.undercounted.messages > 0);
                match (1..=count).map(place).find(is_undercounted) {
                    Some(index) => self.act(Action::Select(index)),
                    None => Outcome::say("Other tools would miss nothing here."),
                }
            }
            _ => Outcome::Ignored,
        }
    }

    /// The first, if several are as large.
    pub fn select_largest<K: Ord>(&mut self, size: impl Fn(&R) -> K) -> Outcome {
        match (0..self.rows.len()).rev().max_by_key(|&index| size(&self.rows[index])) {
            Some(index) => self.act(Action::Select(index)),
            None => Outcome::say("There are no rows."),
        }
    }

    /// All rows in one panel.
    pub fn whole(&self, area: Rect, panel: Panel) -> Part {
        Part { number: 0, rows: 0..self.rows.len(), area, panel }
    }

    /// Draws rows that are of the table's own type. Returns those in sight.
    pub fn draw(&self, cx: &Context, canvas: &mut Canvas, part: Part, table: &Table<R>) -> &[R] {
        self.draw_as(cx, canvas, part, table, |row| row)
    }

    /// Draws rows that `make` turns into the table's type, for lists that are too long to hold in that form.
    pub fn draw_as<'r, T, B: Borrow<T>>(
        &'r self,
        cx: &Context,
        canvas: &mut Canvas,
        part: Part,
        table: &Table<T>,
        make: impl Fn(&'r R) -> B,
    ) -> &'r [R] {
        let Part { number, rows, area, mut panel } = part;
        let mut inside = canvas.inside(area);
        let room = usize::from(inside.width);
        if rows.is_empty() {
            canvas.panel(area, &panel, &empty::lines(cx, !self.is_filled, room));
            return &[];
        }
        let mut in_sight = self.scroll(number, &rows, inside.height.into());
        let made = |range: Range<usize>| -> Vec<B> { self.rows[range].iter().map(&make).collect() };
        let shown = made(in_sight.clone());
        let first_end = rows.end.min(rows.start + MEASURED_ROWS);
        let before = made(rows.start..first_end.min(in_sight.start));
        let after = made(in_sight.end.min(first_end)..first_end);
        let others: Vec<&T> = before.iter().chain(&after).map(Borrow::borrow).collect();
        let shown: Vec<&T> = shown.iter().map(Borrow::borrow).collect();
        let fitted = table.fit(&shown, &others, room);

        // Headings stand in the frame, and the title gives up its additions for them. Failing that, they get a line.
        let headings = fitted.headings_beside_names();
        let title_room = headings.first().map_or(room, |(start, _)| start.saturating_sub(2));
        let has_heading_line = width(&panel.title[..panel.title.len().min(1)]) > title_room && inside.height > 8;
        let first_made = in_sight.start;
        while !has_heading_line && width(&panel.title) > title_room && panel.title.len() > 2 {
            panel.title.truncate(panel.title.len() - 2);
        }
        self.add_place(&mut panel, &rows, table);
        canvas.frame(area, &panel);
        if has_heading_line {
            canvas.line(inside.take_top(1), &fitted.headings());
            if in_sight.len() > inside.height.into() {
                let drops_first = self.index + 1 == in_sight.end;
                in_sight = in_sight.start + usize::from(drops_first)..in_sight.end - usize::from(!drops_first);
            }
        } else if area.height > 1 {
            for (start, heading) in headings {
                let x = inside.x + start as u16 - 1;
                let place = Rect { x, width: (inside.right() + 1).saturating_sub(x), height: 1, ..area };
                canvas.line(place, &[spaces(1), heading, spaces(1)]);
            }
        }
        for (index, place) in in_sight.clone().zip(inside.rows()) {
            canvas.row(place, &fitted.line(shown[index - first_made]), index, index == self.index);
        }
        canvas.scroll_bar(inside, in_sight.start - rows.start, rows.len());
        &self.rows[in_sight]
    }

    /// The rows of a part that fit a height, with the cursor in sight if it is among them.
    pub fn scroll(&self, number: usize, rows: &Range<usize>, height: usize) -> Range<usize> {
        let mut offsets = self.offsets.borrow_mut();
        if offsets.len() <= number {
            offsets.resize(number + 1, 0);
        }
        let offset = &mut offsets[number];
        if rows.contains(&self.index) {
            let place = self.index - rows.start;
            // After a jump, the rows on both sides of the cursor are of interest.
            if place + JUMP_ROWS < *offset || place >= *offset + height + JUMP_ROWS {
                *offset = place.saturating_sub(height / 2);
            }
            *offset = (*offset).clamp((place + 1).saturating_sub(height.max(1)), place);
            self.page_size.set(height.max(1));
        } else if self.index >= rows.end {
            // The top of a part holds what matters most, and should be in sight once the cursor has left it.
            *offset = 0;
        }
        *offset = (*offset).min(rows.len().saturating_sub(height));
        rows.start + *offset..rows.end.min(rows.start + *offset + height)
    }

    /// Puts `by cost · 3 of 24` before the words in the panel's lower right corner.
    fn add_place<T>(&self, panel: &mut Panel, rows: &Range<usize>, table: &Table<T>) {
        let order = table.sort().filter(|sort| sort.is_chosen()).map(|sort| Tone::Key.of(sort.description()));
        let place = rows.contains(&self.index).then(|| {
            let [place, count] = [self.index - rows.start + 1, rows.len()].map(|it| spell::grouped(it as u64));
            Tone::Quiet.of(format!("{place} of {count}"))
        });
        let mut pieces: Vec<_> = order.into_iter().chain(place).map(|cell| vec![cell]).collect();
        pieces.extend((!panel.bottom_right.is_empty()).then(|| panel.bottom_right.clone()));
        panel.bottom_right = pieces.join(&Tone::Quiet.of(" · "));
    }
}
