//! Each kind of row has one table of fields. The screen, tables, JSON, CSV and all sorting read it, so they agree.
//!
//! A field is one entry, such as this one in `messages::fields`:
//!
//! ```text
//! Field::new("web_searches", "SEARCHES", |row, cx| Value::Count(row.item(cx).message.web_searches.into()))
//! ```
//!
//! That puts it into JSON and CSV, and makes it known to `--sort` and `--columns`. With `.importance(…)` tables show it
//! unasked. A table's order is that of CSV, whose columns scripts count, so a new field goes last.

mod column;
mod context;
pub mod sums;
mod value;

use std::cmp::Reverse;
use std::ops::Deref;

pub use self::column::{Audience, Column, Importance, InParts, NAME_WIDTH, Section, Width};
pub use self::context::{Counts, FieldContext};
pub use self::sums::{Figures, Summed};
pub use self::value::{SortKey, Value};
use super::Cell;
use crate::model::misuse::Misuse;

type RowValue<R> = for<'a> fn(&R, &FieldContext<'a>) -> Value<'a>;
type RowCell<R> = fn(&R, &FieldContext) -> Cell;
type SumValue = for<'a> fn(Figures, &FieldContext<'a>) -> Value<'a>;
type SumCell = fn(Figures, &FieldContext) -> Cell;

/// One thing that is known of a row of type `R`.
pub struct Field<R> {
    pub column: Column,
    reader: Reader<R>,
    /// For a cell that says more than its value does.
    cell: Option<RowCell<R>>,
}

enum Reader<R> {
    Row(RowValue<R>),
    /// Totals have such a field too.
    Sum {
        figures: fn(&R) -> Figures,
        value: SumValue,
        cell: Option<SumCell>,
    },
}

impl<R> Field<R> {
    /// `name` is its name in JSON and CSV.
    pub fn new(name: &'static str, heading: &'static str, value: RowValue<R>) -> Self {
        Self { column: Column::new(name, heading, Section::Details), reader: Reader::Row(value), cell: None }
    }

    /// Has tables show it unasked.
    pub fn importance(mut self, importance: impl Into<Option<Importance>>) -> Self {
        self.column.importance = importance.into();
        self
    }

    pub fn section(mut self, section: Section) -> Self {
        self.column.section = section;
        self
    }

    pub fn width(mut self, width: Width) -> Self {
        self.column.width = width;
        self
    }

    pub fn audience(mut self, audience: Audience) -> Self {
        self.column.audience = audience;
        self
    }

    pub fn in_parts(mut self, in_parts: InParts) -> Self {
        self.column.in_parts = in_parts;
        self
    }

    /// Gives it a cell of its own, in place of its value spelled out.
    pub fn shown(mut self, cell: RowCell<R>) -> Self {
        self.cell = Some(cell);
        self
    }

    pub fn value<'a>(&self, row: &R, cx: &FieldContext<'a>) -> Value<'a> {
        match self.reader {
            Reader::Row(value) => value(row, cx),
            Reader::Sum { figures, value, .. } => value(figures(row), cx),
        }
    }

    pub fn cell(&self, row: &R, cx: &FieldContext) -> Cell {
        match (self.cell, &self.reader) {
            (Some(cell), _) => cell(row, cx),
            (None, Reader::Row(value)) => value(row, cx).cell(cx),
            (None, Reader::Sum { figures, .. }) => self.total_cell(figures(row), cx).unwrap_or_default(),
        }
    }

    /// `None` for a field that totals lack.
    pub fn total<'a>(&self, totals: Figures, cx: &FieldContext<'a>) -> Option<Value<'a>> {
        let Reader::Sum { value, .. } = self.reader else { return None };
        Some(value(totals, cx))
    }

    pub fn total_cell(&self, totals: Figures, cx: &FieldContext) -> Option<Cell> {
        let Reader::Sum { value, cell, .. } = self.reader else { return None };
        Some(cell.map_or_else(|| value(totals, cx).cell(cx), |cell| cell(totals, cx)))
    }

    /// Rows that cost the same, as free ones do, stand in the order of their tokens.
    pub fn sort_key(&self, row: &R, cx: &FieldContext) -> (SortKey, Reverse<u64>) {
        let value = self.value(row, cx);
        let tokens = match (&self.reader, &value) {
            (Reader::Sum { figures, .. }, Value::Amount(_)) => figures(row).sum.tokens.total(),
            _ => 0,
        };
        (value.sort_key(), Reverse(tokens))
    }
}

impl<R: Summed> Field<R> {
    /// A field that reads only a row's figures.
    pub fn of_sum(name: &'static str, heading: &'static str, value: SumValue) -> Self {
        let column = Column::new(name, heading, Section::Figures);
        let reader = Reader::Sum { figures: R::figures, value, cell: None };
        Self { column: Column { in_parts: InParts::Split, ..column }, reader, cell: None }
    }

    /// The same with a cell of its own, for rows and totals alike.
    pub fn of_sum_shown(name: &'static str, heading: &'static str, value: SumValue, cell: SumCell) -> Self {
        let reader = Reader::Sum { figures: R::figures, value, cell: Some(cell) };
        Self { reader, ..Self::of_sum(name, heading, value) }
    }
}

/// The fields of one kind of row, in the order of CSV.
pub struct Fields<R>(Vec<Field<R>>);

impl<R> Deref for Fields<R> {
    type Target = [Field<R>];

    fn deref(&self) -> &[Field<R>] {
        &self.0
    }
}

impl<R> Fields<R> {
    pub fn new(fields: impl IntoIterator<Item = Field<R>>) -> Self {
        Self(fields.into_iter().collect())
    }

    pub fn and(mut self, more: impl IntoIterator<Item = Field<R>>) -> Self {
        self.0.extend(more);
        self
    }

    pub fn and_if(self, is_wanted: bool, more: impl IntoIterator<Item = Field<R>>) -> Self {
        if is_wanted { self.and(more) } else { self }
    }

    /// Adapts a field that several kinds of row share.
    pub fn change(self, name: &str, change: impl Fn(Field<R>) -> Field<R>) -> Self {
        Self::new(self.0.into_iter().map(|field| if field.column.name == name { change(field) } else { field }))
    }

    /// Keeps some shared fields out of the default table.
    pub fn only_on_request(self, names: &[&str]) -> Self {
        names.iter().fold(self, |fields, name| fields.change(name, |field| field.importance(None)))
    }

    pub fn get(&self, name: &str) -> Option<&Field<R>> {
        self.iter().find(|field| field.column.name == name)
    }

    /// Those of a table that nobody chose the columns of, in its order.
    pub fn usual(&self) -> Vec<&Field<R>> {
        let mut fields: Vec<_> = self.iter().filter(|field| field.column.importance.is_some()).collect();
        fields.sort_by_key(|field| field.column.section);
        fields
    }

    pub fn in_json(&self) -> impl Iterator<Item = &Field<R>> {
        self.iter().filter(|field| field.column.audience == Audience::All)
    }

    pub fn in_csv(&self) -> impl Iterator<Item = &Field<R>> {
        self.iter().filter(|field| field.column.audience != Audience::People)
    }

    /// The field that a user means, by its name or its heading. A unit can be left out, as in `cost` for `cost_usd`.
    pub fn find(&self, typed: &str) -> Result<&Field<R>, Misuse> {
        let wanted = typed.trim().to_lowercase().replace(['-', ' '], "_");
        let spellings = match &*wanted {
            "name" => vec!["key".into()],
            "date" => ["date", "time", "day", "week", "month", "first_at"].map(String::from).into(),
            name => vec![name.into(), format!("{name}_usd"), format!("{name}_at")],
        };
        let named = |name: &String| self.in_csv().find(|field| field.column.name == name);
        let headed = |name: &String| {
            self.in_csv().find(|field| field.column.heading.replace(' ', "_").eq_ignore_ascii_case(name))
        };
        let found = match &*wanted {
            "date" => spellings.iter().find_map(|name| named(name).or_else(|| headed(name))),
            _ => spellings.iter().find_map(named).or_else(|| headed(&wanted)),
        };
        found.ok_or_else(|| {
            let names: Vec<_> = self.in_json().map(|field| field.column.name).collect();
            Misuse(format!("this report has no field {typed:?}; try one of: {}", names.join(", ")))
        })
    }
}
