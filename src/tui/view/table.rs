//! The rows of a page that are on the screen, under their headings.

use std::ops::Range;

use unicode_width::UnicodeWidthStr;

use super::chart::Chart;
use crate::model::calendar::Period;
use crate::model::money::Usd;
use crate::model::text;
use crate::present::groups::{GONE, Group};
use crate::present::layout::{Layout, Shape};
use crate::present::messages::{self, Style};
use crate::present::spell;
use crate::present::{Cell, Column, Line, NAME_WIDTH, Tone, audit};
use crate::tally::{By, GroupKey, Row};
use crate::tui::page::{Page, Subject};
use crate::tui::state::App;

/// Besides those on the screen, so many rows set the columns' widths, which keeps them from jumping while scrolling.
const MEASURED_ROWS: usize = 100;

/// The heading, then a line for each row.
pub fn lines(app: &App, rows: Range<usize>) -> Vec<Line> {
    let (page, columns) = (app.page(), columns(app));
    let title = |column: Column| match column == page.sort {
        true => Tone::Key.of(format!("{}{}", column.title(), if page.is_ascending() { "▴" } else { "▾" })),
        false => Tone::Strong.of(column.title()),
    };
    let measured: Vec<usize> =
        (0..page.row_count().min(MEASURED_ROWS)).chain(rows.clone()).chain(page.dearest).collect();
    let shape = |&(column, rank): &(Column, u8)| {
        let natural = measured.iter().map(|&row| cell(app, row, column, 0).text.width()).max().unwrap_or(0);
        let shape = column.shape(
            if column == page.sort && page.has_chosen_sort() { rank.min(1) } else { rank },
            natural.max(title(column).text.width()),
        );
        // In a narrow pane, names give way so that the sparkline and the cost both stay.
        let least = if matches!(column, Column::Name(_)) && shape.least == NAME_WIDTH {
            NAME_WIDTH.min(app.width * 2 / 5)
        } else {
            shape.least
        };
        (natural > 0 || matches!(column, Column::Sparkline | Column::Bar) || rank == 0)
            .then_some((column, Shape { least, ..shape }))
    };
    let (columns, shapes): (Vec<Column>, Vec<Shape>) = columns.iter().filter_map(shape).unzip();
    let margin = markers(app, None).iter().map(|marker| marker.text.width()).sum::<usize>();
    let layout = Layout::fit(&shapes, app.width.saturating_sub(margin + 1), if app.width < 90 { 1 } else { 2 });

    let heading = [
        markers(app, None),
        layout.line(|column, width| match columns[column] {
            Column::Sparkline if width < Column::Sparkline.title().len() => Tone::Strong.of("TREND"),
            column => title(column),
        }),
    ]
    .concat();
    let row = |row: usize| {
        let mut line = layout.line(|column, width| cell(app, row, columns[column], width));
        if row == page.index {
            line.iter_mut()
                .filter(|cell| matches!(cell.tone, Tone::Plain | Tone::Quiet))
                .for_each(|cell| cell.tone = Tone::Strong);
            // The first column, with the padding that follows it.
            line.iter_mut().take(2).for_each(|cell| cell.tone = Tone::Chosen);
            let rest = layout.widths[0].saturating_sub(crate::present::layout::width(&line[..line.len().min(2)]));
            if let Some(padding) = line.get_mut(2) {
                padding.text.truncate(padding.text.len().saturating_sub(rest));
                line.insert(2, Tone::Chosen.of(" ".repeat(rest)));
            }
        }
        [markers(app, Some(row)), line].concat()
    };
    [if rows.is_empty() { Line::new() } else { heading }].into_iter().chain(rows.map(row)).collect()
}

/// With their ranks: the highest is dropped first.
fn columns(app: &App) -> Vec<(Column, u8)> {
    use Column::*;
    let (page, sessions) = (app.page(), &app.snapshot.sessions);
    let counts = |kinds| [(Input, kinds), (Output, 10), (CacheRead, kinds), (CacheWrite, kinds), (Tokens, 3)];
    let money = [(Missed, 1), (Sparkline, 2), (Cost, 0), (Bar, 6)];
    let mut columns = match page.subject {
        Subject::Groups(by @ By::Session) => {
            let names =
                [(Column::name_of(by), 0), (Agent, 9), (Project, 7), (Model, 8), (Last, 4), (Rate, 5), (Messages, 11)];
            [&names[..], &counts(12), &money].concat()
        }
        Subject::Groups(by @ By::Period(_)) => {
            [&[(Column::name_of(by), 0), (Model, 13), (Sessions, 14), (Messages, 12)][..], &counts(11), &money].concat()
        }
        Subject::Groups(by) => {
            [&[(Column::name_of(by), 0), (Sessions, 14), (Last, 13), (Messages, 12)][..], &counts(11), &money].concat()
        }
        Subject::Audit => audit::MODEL_COLUMNS.into(),
        Subject::Messages | Subject::Undercounts | Subject::Dearest => {
            let output = if shows_undercount(app) { 1 } else { 3 };
            // Where there is no cost, the tokens stand in for it.
            let tokens = if page.totals.has_listed_usage() { 14 } else { 2 };
            let names = [(Time, 0), (Session, 3), (Author, 4), (Model, 10), (Lines, 13)];
            [
                &names[..],
                &[
                    (Input, 12),
                    (CacheRead, 11),
                    (CacheWrite, 11),
                    (Output, output),
                    (Tokens, tokens),
                    (Cost, 0),
                    (Why, 2),
                ],
            ]
            .concat()
        }
    };
    columns.retain(|(column, _)| match column {
        Agent => sessions.iter().any(|session| session.agent != sessions[0].agent),
        Missed => app.shows_undercount || page.subject == Subject::Audit,
        Session => page.subject != Subject::Messages,
        Why => page.totals.has_listed_usage(),
        _ => true,
    });
    columns
}

fn shows_undercount(app: &App) -> bool {
    app.shows_undercount || app.page().subject == Subject::Undercounts
}

/// The cursor, a row's state and, with `u`, its undercount. Without a row, as much space.
fn markers(app: &App, row: Option<usize>) -> Line {
    let (page, snapshot) = (app.page(), &app.snapshot);
    let group = row.and_then(|row| page.group(row)).map(|row| Group { snapshot, row, now: app.now });
    let mark = |is_on: bool, tone: Tone, mark: &str| tone.of(if is_on { mark } else { " " });
    let state = match group {
        Some(group) if page.subject == Subject::Groups(By::Session) && group.session().is_gone => Tone::Quiet.of(GONE),
        _ => mark(group.is_some_and(Group::is_active) && page.subject != Subject::Audit, Tone::Active, "●"),
    };
    let undercount = shows_undercount(app)
        .then(|| mark(row.is_some_and(|row| page.has_undercount(snapshot, row)), Tone::Undercount, "▲"));
    [mark(row == Some(page.index), Tone::Key, ">"), state]
        .into_iter()
        .chain(undercount)
        .chain([Tone::Plain.of(" ")])
        .collect()
}

/// A drawn column fills `width`.
fn cell(app: &App, index: usize, column: Column, width: usize) -> Cell {
    let (page, snapshot) = (app.page(), &app.snapshot);
    match (page.group(index), page.item(snapshot, index)) {
        (Some(row), _) => group_cell(app, page, row, column, width),
        (_, Some(item)) => {
            let is_one_day = snapshot.zone.day(page.totals.first_at) == snapshot.zone.day(page.totals.last_at);
            let time = match (is_one_day, app.width) {
                (true, ..50) => "%H:%M",
                (true, _) => "%H:%M:%S",
                (false, ..100) => "%m-%d %H:%M",
                (false, _) => "%m-%d %H:%M:%S",
            };
            messages::cell(
                item,
                column,
                Style { number: spell::compact, time, shows_undercount: shows_undercount(app) },
            )
        }
        _ => Cell::default(),
    }
}

fn group_cell(app: &App, page: &Page, row: &Row, column: Column, width: usize) -> Cell {
    let snapshot = &app.snapshot;
    match column {
        Column::Sparkline | Column::Bar if width == 0 => Cell::default(),
        Column::Sparkline => {
            let span = match row.key {
                GroupKey::Session { .. } => (row.sum.first_at, row.sum.last_at),
                GroupKey::Period(Period::Day, day) => {
                    (snapshot.zone.start(day), snapshot.zone.start(day.plus(1)).plus(-1))
                }
                _ => app.span(),
            };
            Chart::spending(snapshot, &row.bundles, &row.sum, span, width).rows(1).next().unwrap_or_default()
        }
        Column::Bar if page.top_cost() == Usd::ZERO => Cell::default(),
        Column::Bar => Tone::Cost.of(spell::bar(row.sum.usd().dollars() / page.top_cost().dollars(), width)),
        Column::Name(_) if matches!(row.key, GroupKey::Model(_)) && app.width < 80 => {
            Tone::Plain.of(text::base_name(&row.key.to_string()).replace("claude-", ""))
        }
        column => Group { snapshot, row, now: app.now }.cell(column, spell::compact),
    }
}
