//! Columns, and how they share a width. Whole columns drop as the pane narrows, and spare room goes to the name.

use std::borrow::Borrow;

use unicode_width::UnicodeWidthStr;

use super::lines::cut;
use super::sort::Sort;
use crate::present::field::{FieldContext, Fields, Section, Width};
use crate::present::layout::{Layout, Shape, width};
use crate::present::{Cell, Line, Tone, spell};

/// The columns for rows of type `R`, from left to right.
///
/// Each has a rank, and the highest is dropped first. Rank 0 always stays. One of 10 or more is shown only once the others
/// have the width that they want. A column with nothing in it is left out.
pub struct Table<'a, R> {
    columns: Vec<Column<'a, R>>,
    sort: Option<&'a Sort>,
}

struct Column<'a, R> {
    /// That of its field, if it has one.
    name: &'static str,
    heading: String,
    rank: u8,
    /// Whether it says what the row is about.
    is_name: bool,
    content: Content<'a, R>,
}

type Drawing<'a, R> = Box<dyn Fn(&R, usize) -> Line + 'a>;

enum Content<'a, R> {
    Text(Width, Box<dyn Fn(&R) -> Line + 'a>),
    /// With its least, wanted and greatest width.
    Drawn([usize; 3], Drawing<'a, R>),
    /// An amount beside the largest on the screen.
    Bar(Box<dyn Fn(&R) -> f64 + 'a>),
}

impl<R> Default for Table<'_, R> {
    fn default() -> Self {
        Self { columns: Vec::new(), sort: None }
    }
}

impl<'a, R> Table<'a, R> {
    /// Its heading shows the order, and a chosen order's column stays in sight.
    pub fn sorted(sort: &'a Sort) -> Self {
        Self { columns: Vec::new(), sort: Some(sort) }
    }

    fn with(mut self, heading: &str, rank: u8, content: Content<'a, R>) -> Self {
        self.columns.push(Column { name: "", heading: heading.into(), rank, is_name: false, content });
        self
    }

    /// A column from a table of fields. It is left out if the table has no such field.
    pub fn field<T>(self, fields: &'a Fields<T>, name: &'static str, rank: u8, cx: &'a FieldContext) -> Self
    where
        R: Borrow<T>,
    {
        let Some(field) = fields.get(name) else { return self };
        let column = field.column;
        let table = self.text(column.heading, rank, column.width, move |row| vec![field.cell(row.borrow(), cx)]);
        let table = table.sorted_as(name);
        if column.section == Section::Name { table.as_name() } else { table }
    }

    /// A column that is no field, or that shows one in its own way.
    pub fn text(self, heading: &str, rank: u8, width: Width, content: impl Fn(&R) -> Line + 'a) -> Self {
        self.with(heading, rank, Content::Text(width, Box::new(content)))
    }

    /// A chart or gauge, which is told its width. `widths` are the least, the wanted and the greatest.
    pub fn drawn(self, heading: &str, rank: u8, widths: [usize; 3], draw: impl Fn(&R, usize) -> Line + 'a) -> Self {
        self.with(heading, rank, Content::Drawn(widths, Box::new(draw)))
    }

    /// A bar for each row's amount, on the scale of the largest on the screen.
    pub fn bar(self, rank: u8, amount: impl Fn(&R) -> f64 + 'a) -> Self {
        self.with("", rank, Content::Bar(Box::new(amount)))
    }

    /// Says which field the last column shows.
    pub fn sorted_as(mut self, name: &'static str) -> Self {
        if let Some(column) = self.columns.last_mut() {
            column.name = name;
        }
        self
    }

    /// Says that the last column names the row. The panel's title may then cover its heading.
    pub fn as_name(mut self) -> Self {
        if let Some(column) = self.columns.last_mut() {
            column.is_name = true;
        }
        self
    }

    /// Adds columns on a condition.
    pub fn when(self, is_wanted: bool, add: impl FnOnce(Self) -> Self) -> Self {
        if is_wanted { add(self) } else { self }
    }

    pub(super) fn sort(&self) -> Option<&Sort> {
        self.sort
    }

    /// `others` are measured too, which keeps the columns from jumping while the rows scroll.
    pub fn fit<'t>(&'t self, shown: &[&R], others: &[&R], room: usize) -> Fitted<'t, 'a, R> {
        let mut columns = Vec::new();
        let mut shapes = Vec::new();
        for column in &self.columns {
            let is_chosen = self.sort.is_some_and(|sort| sort.is_chosen() && sort.field() == column.name);
            let rank = if is_chosen { column.rank.min(1) } else { column.rank };
            let heading = self.heading(column);
            let mut full_bar = 0.0;
            let shape = match &column.content {
                Content::Text(kind, content) => {
                    let widest = |rows: &[&R]| rows.iter().map(|row| width(&content(row))).max().unwrap_or(0);
                    let (in_sight, elsewhere) = (widest(shown), widest(others));
                    // While it has nothing to show, it keeps its place only if there is room to spare.
                    let rank = if in_sight == 0 && rank > 0 { u8::MAX } else { rank };
                    let widest = in_sight.max(elsewhere);
                    (widest > 0 || rank == 0).then(|| text_shape(*kind, rank, widest, &heading, column.is_name, room))
                }
                &Content::Drawn([least, wanted, most], _) => {
                    let [least, wanted, most] = [least, wanted, most].map(|it| it.max(heading.text.width()));
                    Some(Shape { rank, least, wanted, most, is_number: false })
                }
                Content::Bar(amount) => {
                    full_bar = shown.iter().map(|row| amount(row)).fold(0.0, f64::max);
                    (full_bar > 0.0).then_some(Shape {
                        rank,
                        least: 4,
                        wanted: 6,
                        most: room / 9 + 4,
                        is_number: false,
                    })
                }
            };
            if let Some(shape) = shape {
                columns.push(FittedColumn { column, heading, full_bar });
                shapes.push(shape);
            }
        }
        let gap = if room < 66 { 1 } else { 2 };
        let is_name = |place: usize| columns[place].column.is_name;
        let mut layout = fit_names_first(&shapes, is_name, room, gap);
        let used: usize = layout.widths.iter().filter(|&&width| width > 0).map(|width| width + gap).sum();
        let stretched = (0..columns.len()).rfind(|&place| is_name(place) && layout.widths[place] > 0);
        if let Some(place) = stretched {
            layout.widths[place] += (room + gap).saturating_sub(used);
        }
        Fitted { columns, layout }
    }

    fn heading(&self, column: &Column<R>) -> Cell {
        match self.sort.filter(|sort| sort.is_chosen() && sort.field() == column.name) {
            Some(_) => Tone::Key.of(&column.heading),
            None => Tone::Quiet.of(&column.heading),
        }
    }
}

/// Other columns grow beyond the width that they want only once no name is cut.
fn fit_names_first(shapes: &[Shape], is_name: impl Fn(usize) -> bool, room: usize, gap: usize) -> Layout {
    let places = 0..shapes.len();
    let modest = |place: usize| Shape {
        most: if is_name(place) { shapes[place].most } else { shapes[place].wanted },
        ..shapes[place]
    };
    let layout = Layout::fit(&places.clone().map(modest).collect::<Vec<_>>(), room, gap);
    let growing = |place: usize| match layout.widths[place] {
        0 => Shape::rigid(0, 0, false),
        width => Shape { rank: 0, least: width, wanted: width, ..shapes[place] },
    };
    Layout::fit(&places.map(growing).collect::<Vec<_>>(), room, gap)
}

fn text_shape(kind: Width, rank: u8, widest: usize, heading: &Cell, is_name: bool, room: usize) -> Shape {
    let natural = widest.max(heading.text.width());
    let (least, wanted, most) = match kind {
        Width::Number => return Shape::rigid(rank, natural, true),
        Width::Whole => (natural, natural, natural),
        Width::Steady(kept) => (natural.max(kept), natural.max(kept), natural.max(kept)),
        // A name has a fair part of the width before any optional column gets some.
        Width::Text { least, wanted } if is_name && rank == 0 => {
            (least.min(room / 3).max(room / 4), wanted.max(room * 2 / 5), natural)
        }
        // One long word in a column of short ones would take room from every row.
        Width::Text { least, wanted } => (least, wanted, wanted * 3 / 2),
    };
    Shape { rank, least: least.min(natural), wanted: wanted.min(natural), most: most.min(natural), is_number: false }
}

/// A table with the widths for one frame.
pub struct Fitted<'t, 'a, R> {
    columns: Vec<FittedColumn<'t, 'a, R>>,
    layout: Layout,
}

struct FittedColumn<'t, 'a, R> {
    column: &'t Column<'a, R>,
    heading: Cell,
    full_bar: f64,
}

impl<R> Fitted<'_, '_, R> {
    pub fn line(&self, row: &R) -> Line {
        self.layout.line_of_parts(|place, room| {
            let FittedColumn { column, full_bar, .. } = &self.columns[place];
            match &column.content {
                // The layout fills a number that does not fit with `#`, since a cut one would be misread.
                Content::Text(Width::Number, content) => content(row),
                Content::Text(_, content) => cut(&content(row), room),
                Content::Drawn(_, draw) => cut(&draw(row, room), room),
                Content::Bar(amount) => vec![Tone::Cost.of(spell::bar(amount(row) / full_bar, room))],
            }
        })
    }

    pub fn headings(&self) -> Line {
        self.layout.line(|place, _| self.columns[place].heading.clone())
    }

    /// The headings of all but the names, each with how far in it begins.
    pub fn headings_beside_names(&self) -> Vec<(usize, Cell)> {
        let line = self.layout.line(|place, _| match &self.columns[place] {
            FittedColumn { column, .. } if column.is_name => Cell::default(),
            FittedColumn { heading, .. } => heading.clone(),
        });
        let starts = (0..line.len()).map(|place| width(&line[..place]));
        starts.zip(line.iter().cloned()).filter(|(_, cell)| !cell.text.trim().is_empty()).collect()
    }
}
