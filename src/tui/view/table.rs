//! The rows of a page that are on the screen, under their headings.

use unicode_width::UnicodeWidthStr;

use super::chart::Chart;
use super::columns;
use crate::model::calendar::Period;
use crate::model::money::Usd;
use crate::model::text;
use crate::present::field::{Counts, FieldContext, NAME_WIDTH, Section};
use crate::present::groups::{GONE, Group};
use crate::present::layout::{self, Layout, Shape};
use crate::present::{Cell, Line, Tone, kinds, spell, states};
use crate::tally::query::series::Measure;
use crate::tally::query::{By, GroupKey, Row, reprice};
use crate::tui::entry::Entry;
use crate::tui::fields::PageFields;
use crate::tui::state::App;
use crate::tui::steps::Span;
use crate::tui::subject::Subject;

/// Besides those on the screen, so many rows set the columns' widths, which keeps them from jumping while scrolling.
const MEASURED_ROWS: usize = 100;

pub struct Table<'a> {
    app: &'a App,
    fields: PageFields,
    cx: FieldContext<'a>,
    columns: Vec<&'static str>,
    layout: Layout,
    full_bar: Usd,
}

impl<'a> Table<'a> {
    pub fn new(app: &'a App, shown: &[usize]) -> Self {
        let page = app.page();
        let cx = context(app);
        let fields = PageFields::of(page.subject, &cx);
        let mut table =
            Self { app, fields, cx, columns: Vec::new(), layout: Layout::default(), full_bar: full_bar(app, shown) };
        let first_rows = 0..page.row_count().min(MEASURED_ROWS);
        let measured: Vec<usize> = first_rows.chain(shown.iter().copied()).chain(page.costliest).collect();
        let shaped = |(column, rank)| Some((column, table.shape(column, rank, &measured)?));
        let (columns, shapes): (Vec<&str>, Vec<Shape>) = columns::of(app).into_iter().filter_map(shaped).unzip();
        let room = app.width.saturating_sub(layout::width(&table.markers(None)) + 1);
        let airy_from = if page.running > 0 { 140 } else { 90 };
        table.layout = Layout::fit(&shapes, room, if app.width < airy_from { 1 } else { 2 });
        table.columns = columns;
        table
    }

    /// `None` for a column with nothing in it.
    fn shape(&self, column: &str, rank: u8, measured: &[usize]) -> Option<Shape> {
        let page = self.app.page();
        let rank = if column == page.sort && page.has_chosen_sort() { rank.min(1) } else { rank };
        if let Some((least, wanted, most)) = chart_widths(column) {
            return Some(Shape { rank, least, wanted, most, is_number: false });
        }
        let field = self.fields.column(column)?;
        let natural = measured.iter().map(|&row| self.text(row, column).text.width()).max().unwrap_or(0);
        let mut shape = Shape { rank, ..field.shape(natural.max(layout::width(&self.title(column, 0)))) };
        // In a narrow pane, names give way so that the figures stay.
        if field.section == Section::Name && rank == 0 && shape.least < shape.most {
            let fair = match (self.app.shows_kinds, page.running) {
                (true, _) => self.app.width / 5,
                (false, 0) => self.app.width * 2 / 5,
                (false, _) => (self.app.width / 5).max(15),
            };
            shape.least = shape.least.min(NAME_WIDTH).min(fair);
        }
        // One long name in a column of short ones would take room from every row.
        if matches!(column, "top_model" | "model" | "project") && self.app.width < 200 {
            shape.most = shape.most.min(16);
        }
        (natural > 0 || rank == 0).then_some(shape)
    }

    fn title(&self, column: &str, width: usize) -> Line {
        let page = self.app.page();
        let heading = self.fields.column(column).map_or("", |field| field.heading);
        vec![match column {
            "kind_bar" => return kinds::legend(width),
            "sparkline" => Tone::Strong.of(if width < "OVER TIME".len() { "TREND" } else { "OVER TIME" }),
            "doing" => Cell::default(),
            _ if column != page.sort => Tone::Strong.of(heading),
            _ => Tone::Key.of(format!("{}{}", heading, if page.is_ascending() { "▴" } else { "▾" })),
        }]
    }

    pub fn heading(&self) -> Line {
        [self.markers(None), self.layout.line_of_parts(|column, width| self.title(self.columns[column], width))]
            .concat()
    }

    pub fn row(&self, index: usize) -> Line {
        let is_selected = index == self.app.page().index;
        let line = self.layout.line_of_parts(|place, width| {
            let column = self.columns[place];
            if chart_widths(column).is_some() {
                return self.drawing(index, column, width);
            }
            let cell = self.text(index, column);
            vec![match cell.tone {
                _ if is_selected && place == 0 => {
                    let name = spell::shorten(&cell.text, width);
                    Tone::Chosen.of(format!("{name}{}", " ".repeat(width.saturating_sub(name.width()))))
                }
                Tone::Plain | Tone::Quiet if is_selected => Tone::Strong.of(cell.text),
                _ => cell,
            }]
        });
        [self.markers(Some(index)), line].concat()
    }

    fn group(&self, row: &'a Row) -> Group<'a> {
        Group { snapshot: &self.app.snapshot, row, now: self.app.now }
    }

    /// The cursor, a row's state and, with `u`, its undercount. Without a row, as much space.
    fn markers(&self, index: Option<usize>) -> Line {
        let page = self.app.page();
        let mark = |is_on: bool, tone: Tone, mark: &str| tone.of(if is_on { mark } else { " " });
        let group = index.and_then(|index| page.group(index)).map(|row| self.group(row));
        let state = match (group, group.and_then(Group::state)) {
            (_, Some(state)) if state.kind.is_spending() || state.kind.needs_user() => states::tone(state.kind).of("●"),
            (_, Some(_)) => Tone::Quiet.of("○"),
            (Some(group), _) if page.subject == Subject::Groups(By::Session) && group.session().is_gone => {
                Tone::Quiet.of(GONE)
            }
            _ => mark(page.subject != Subject::Audit && group.is_some_and(Group::is_at_work), Tone::Active, "●"),
        };
        let mut markers = vec![mark(index == Some(page.index), Tone::Key, ">"), state];
        if self.app.marks_undercounts() {
            let has_undercount = index.is_some_and(|index| page.has_undercount(index));
            markers.push(mark(has_undercount, Tone::Undercount, "▲"));
        }
        markers.push(Tone::Plain.of(" "));
        markers
    }

    fn text(&self, index: usize, column: &str) -> Cell {
        let app = self.app;
        let Some(entry) = app.page().entry(index) else { return Cell::default() };
        let cell = || self.fields.cell(entry, column, &self.cx).unwrap_or_default();
        match (entry, column) {
            (Entry::Group(Row { key: GroupKey::Model(id), .. }), "key") if app.width < 80 => {
                Tone::Plain.of(text::base_name(id).replace("claude-", ""))
            }
            (Entry::Group(row), "cost_as_usd") => reprice::if_paid(&app.snapshot, row.own_bundles())
                .map_or_default(|cost| Tone::Plain.of(self.cx.currency.cents(cost))),
            (Entry::Group(row), "key" | "title" | "cost_usd") if row.is_placeholder() => Tone::Quiet.of(cell().text),
            _ => cell(),
        }
    }

    fn drawing(&self, index: usize, column: &str, width: usize) -> Line {
        let Some(entry) = self.app.page().entry(index) else { return Line::new() };
        let cost = entry.cost();
        match entry {
            Entry::Group(row) if row.is_placeholder() => Line::new(),
            Entry::Group(row) if column == "sparkline" => vec![self.chart(row, width).sparkline()],
            _ if self.full_bar == Usd::ZERO => Line::new(),
            Entry::Message(item) => self.bar(cost, width, |full, width| kinds::stacked_bar(&item.sum(), full, width)),
            _ => self.bar(cost, width, |full, width| {
                vec![Tone::Cost.of(spell::bar(cost.dollars() / full.dollars(), width))]
            }),
        }
    }

    /// `draw` is given the cost that fills a width. A bar that goes beyond the scale ends in an arrow.
    fn bar(&self, cost: Usd, width: usize, draw: impl Fn(Usd, usize) -> Line) -> Line {
        if cost <= self.full_bar {
            return draw(self.full_bar, width);
        }
        [draw(cost, width - 1), vec![Tone::Cost.of("▶")]].concat()
    }

    /// A session's chart spans its life, a day's that day, and any other the period.
    fn chart(&self, row: &Row, width: usize) -> Chart {
        let snapshot = &self.app.snapshot;
        let span = match row.key {
            GroupKey::Session { .. } => return Chart::spending(snapshot, &row.bundles, &row.sum, width),
            GroupKey::Period(Period::Day, day) => Span::day(day),
            _ => self.app.overview.span,
        };
        let steps = span.values(snapshot, &row.bundles, span.step(width), Measure::of(&row.sum));
        Chart::of_steps(&steps, &row.sum, width)
    }
}

/// The least, wanted and greatest width of a column that is drawn.
fn chart_widths(column: &str) -> Option<(usize, usize, usize)> {
    match column {
        "sparkline" => Some((6, 12, 24)),
        "bar" => Some((4, 10, 24)),
        "kind_bar" => Some((8, 18, 120)),
        _ => None,
    }
}

pub fn context(app: &App) -> FieldContext<'_> {
    let page = app.page();
    let snapshot = page.findings().map_or(&app.snapshot, |findings| &findings.calculation.snapshot);
    let is_one_day = snapshot.zone.day(page.totals.first_at) == snapshot.zone.day(page.totals.last_at);
    FieldContext {
        now: app.now,
        compares: page.compares,
        counts: Counts::Rounded,
        marks_undercounts: app.marks_undercounts(),
        time_format: match (is_one_day, app.width) {
            (true, ..50) => "%H:%M",
            (true, _) => "%H:%M:%S",
            (false, ..100) => "%m-%d %H:%M",
            (false, _) => "%m-%d %H:%M:%S",
        },
        ..FieldContext::new(snapshot, app.setup.currency)
    }
}

/// The cost that fills a bar: that of the costliest row on the screen. Sessions and messages differ a thousandfold, so
/// the costliest tenth of them may go beyond the scale rather than flatten all the others.
fn full_bar(app: &App, shown: &[usize]) -> Usd {
    let page = app.page();
    let mut costs: Vec<Usd> = shown.iter().filter_map(|&row| page.entry(row).map(Entry::cost)).collect();
    costs.retain(|&cost| cost > Usd::ZERO);
    costs.sort_unstable_by(|one, other| other.cmp(one));
    let Some(&costliest) = costs.first() else { return Usd::ZERO };
    let has_outliers = matches!(page.subject, Subject::Groups(By::Session) | Subject::Messages);
    let usual = costs[costs.len() / 10];
    if has_outliers && costliest > usual.scaled(3, 2) { usual.scaled(5, 4) } else { costliest }
}
