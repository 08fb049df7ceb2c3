//! Moves the cursor, and keeps it in sight.

use super::state::{App, Mode};
use super::view::{self, Body};

/// Changes the rows under a user who has pressed nothing.
pub fn keeping_place(app: &mut App, change: impl FnOnce(&mut App)) {
    let (height, page) = (view::body(app).height, app.page());
    let shows_end = page.follows_time() && page.offset + height >= page.row_count();
    let is_in_notes = page.index < page.offset && !page.notes.is_empty();
    change(app);
    // New rows scroll into sight for as long as the cursor stays in sight too.
    if shows_end {
        let page = app.page_mut();
        page.offset = page.row_count();
    }
    if !is_in_notes {
        reveal_cursor(app);
    }
}

pub fn scroll_help(app: &mut App, offset: usize, lines: isize) {
    app.mode = Mode::Help { offset: offset.saturating_add_signed(lines).min(view::hidden_help_lines(app)) };
}

/// Scrolls any text that lies in that direction before it moves the cursor.
pub fn travel(app: &mut App, rows: isize) {
    let Body { height, line_count, .. } = view::body(app);
    let page = app.page_mut();
    let is_at_notes = if rows < 0 { page.index < page.offset } else { page.index + 1 >= page.row_count() };
    if let Some(offset) = page.detail_offset {
        let scrolled = offset.saturating_add_signed(rows).min(line_count.saturating_sub(height));
        let neighbour = page.index.checked_add_signed(rows.signum()).filter(|&row| row < page.row_count());
        if scrolled != offset {
            page.detail_offset = Some(scrolled);
        } else if let Some(row) = neighbour {
            go_to(app, row);
        }
    } else if is_at_notes && !page.notes.is_empty() {
        scroll_notes(app, rows);
    } else {
        let row = page.index.saturating_add_signed(rows);
        go_to(app, row);
    }
}

pub fn scroll_notes(app: &mut App, lines: isize) {
    let (Body { height, line_count, .. }, page) = (view::body(app), app.page_mut());
    if !page.notes.is_empty() && page.row_count() > 0 {
        page.offset = page.offset.saturating_add_signed(lines).min(line_count.saturating_sub(height));
    }
}

pub fn go_to(app: &mut App, row: usize) {
    let page = app.page_mut();
    page.select(row);
    page.detail_offset = page.detail_offset.and(Some(0));
    reveal_cursor(app);
}

pub fn reveal_cursor(app: &mut App) {
    let Body { height, held, .. } = view::body(app);
    let height = height.max(1);
    let page = app.page_mut();
    let last_offset = (page.row_count() + page.notes.len()).saturating_sub(height);
    page.offset = page.offset.min(last_offset).clamp((page.index + 1).saturating_sub(height), page.index).max(held);
}
