//! Grouped reports as JSON and CSV.

use std::io::{self, Write};

use serde::Serialize;

use super::Grouped;
use crate::model::calendar::Period;
use crate::present::field::{Field, InParts, Summed, Value};
use crate::report::Format;
use crate::report::data::{self, Object};
use crate::tally::query::{By, Row, Totals};

#[derive(Serialize)]
struct RowWithParts<'a> {
    #[serde(flatten)]
    whole: Object<'a>,
    /// Under the name of their list.
    #[serde(flatten)]
    parts: std::collections::BTreeMap<&'static str, Vec<Object<'a>>>,
}

impl<'a> Grouped<'a> {
    pub(super) fn write_data(
        &self,
        out: &mut dyn Write,
        columns: &[&Field<Row>],
        rows: &[Row],
        totals: &Totals,
    ) -> io::Result<()> {
        let head = self.report.totals(&self.fields, totals.figures());
        match self.split {
            None => self.report.write_rows(out, head, columns, rows.iter()),
            Some(by) if self.report.format == Format::Json => {
                self.report.write_json(out, head, rows.iter().map(|row| self.with_parts(columns, row, by)))
            }
            Some(_) => data::write_csv(out, columns, rows.iter().flat_map(|row| self.csv_lines(columns, row))),
        }
    }

    fn with_parts(&self, columns: &[&Field<Row>], row: &Row, by: By) -> RowWithParts<'a> {
        let of_part = |part: Row| {
            let split = columns.iter().filter(|field| field.column.in_parts == InParts::Split);
            let figures = split.filter_map(|field| Some((field.column.name, field.total(part.figures(), &self.cx)?)));
            Object([("key", Value::text(part.key.to_string()))].into_iter().chain(figures).collect())
        };
        let parts = self.parts(row).into_iter().map(of_part).collect();
        RowWithParts { whole: Object::of(columns, row, &self.cx), parts: [(list_name(by), parts)].into() }
    }

    /// One for each part, or one for a row that has no usage to split.
    fn csv_lines(&self, columns: &[&Field<Row>], row: &Row) -> Vec<Object<'a>> {
        let parts = self.parts(row);
        let line = |place: usize| {
            let value = |field: &Field<Row>| match (field.column.in_parts, parts.get(place)) {
                (InParts::Split, Some(part)) => field.value(part, &self.cx),
                (InParts::Split, None) if self.split.map(By::noun) == Some(field.column.name) => Value::Null,
                (InParts::Once, _) if place > 0 => Value::Null,
                _ => field.value(row, &self.cx),
            };
            Object(columns.iter().map(|field| (field.column.name, value(field))).collect())
        };
        (0..parts.len().max(1)).map(line).collect()
    }
}

fn list_name(by: By) -> &'static str {
    match by {
        // `sessions` is their count.
        By::Session => "by_session",
        By::Model => "models",
        By::Project => "projects",
        By::Branch => "branches",
        By::Agent => "agents",
        By::Machine => "machines",
        By::Skill => "skills",
        By::Subagent => "subagents",
        By::Period(Period::Day) => "days",
        By::Period(Period::Week) => "weeks",
        By::Period(Period::Month) => "months",
    }
}
