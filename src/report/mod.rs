//! Tallies printed once, as a table, JSON or CSV.
//!
//! A report is one function. It takes its table of fields from `present`, tallies, has its `Order` arrange the rows, and
//! hands them to `write_rows` or `write_table`. prompts.rs is a short example.

pub mod audit;
pub mod bill;
mod data;
mod footnotes;
pub mod groups;
mod markdown;
pub mod messages;
pub mod order;
pub mod prices;
pub mod profile;
pub mod prompts;
pub mod reconcile;
pub mod status;
mod table;

use std::borrow::Borrow;
use std::io::{self, Write};

use serde::Serialize;

use self::data::{Object, Shown};
use self::order::Order;
use crate::meter::recall;
use crate::model::calendar::{SECOND_MS, Timestamp};
use crate::model::misuse::Misuse;
use crate::present::currency::Currency;
use crate::present::field::{Field, FieldContext, Fields, Figures, sums};
use crate::prices::Model;
use crate::tally::query::By;
use crate::tally::query::compare::Comparison;
use crate::tally::query::filter::Filter;
use crate::tally::snapshot::words::Wanted;
use crate::tally::snapshot::{BundleId, Snapshot};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Table(Destination),
    Json,
    Csv,
}

/// What a table is written for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Destination {
    Terminal {
        width: usize,
    },
    /// A file or a pipe, which has room for every column.
    Plain,
    Markdown,
}

/// What the command line asks of a report's rows.
#[derive(Default)]
pub struct Options {
    pub order: Order,
    /// The names of the only fields to show, if there are any.
    pub columns: Vec<String>,
    pub currency: Currency,
    /// A second grouping, within each row.
    pub split: Option<By>,
    pub comparison: Option<Comparison>,
    pub price_as: Option<Model>,
    /// Whether words from the logs were asked for.
    pub shows_words: bool,
}

/// What every report is made from.
#[derive(Clone, Copy)]
pub struct Report<'a> {
    pub snapshot: &'a Snapshot,
    pub filter: &'a Filter,
    pub format: Format,
    pub options: &'a Options,
}

/// The head of a report that has nothing else beside its rows.
#[derive(Serialize)]
struct Totals<'a> {
    totals: Object<'a>,
}

/// All that stands before the rows in JSON.
#[derive(Serialize)]
struct JsonHead<'a, H> {
    #[serde(flatten)]
    frame: Object<'a>,
    skipped_lines: u64,
    unreadable_files: usize,
    history_error: Option<&'a str>,
    #[serde(flatten)]
    previous: Option<Previous>,
    #[serde(skip_serializing_if = "Option::is_none")]
    price_as: Option<&'a str>,
    #[serde(flatten)]
    own: H,
}

/// The period that `--compare` looks back to.
#[derive(Serialize)]
struct Previous {
    previous_since: Option<String>,
    previous_until: Option<String>,
    previous_cut_at: Option<Shown<Timestamp>>,
}

impl<'a> Report<'a> {
    fn is_table(&self) -> bool {
        matches!(self.format, Format::Table(_))
    }

    /// Whether it is for the user's own eyes. Anything else is kept or passed on, and has words only if they are asked for.
    fn is_private(&self) -> bool {
        matches!(self.format, Format::Table(Destination::Terminal { .. }))
    }

    /// Reads the first prompts that the bundles' untitled sessions go by.
    fn recall_labels(&self, bundles: impl Iterator<Item = BundleId>) {
        if self.is_private() || self.options.shows_words {
            recall::words(bundles.map(|id| &**self.snapshot.session_of(id)), Wanted::FirstPrompt);
        }
    }

    pub fn context(&self) -> FieldContext<'a> {
        FieldContext {
            window: self.filter.window,
            compares: self.options.comparison.is_some(),
            price_as: self.options.price_as.as_ref(),
            ..FieldContext::new(self.snapshot, self.options.currency)
        }
    }

    /// The fields that were asked for, or else those that the format usually has.
    fn columns<'f, R>(&self, fields: &'f Fields<R>) -> Result<Vec<&'f Field<R>>, Misuse> {
        match self.format {
            Format::Json => Ok(fields.in_json().collect()),
            _ if self.has_chosen_columns() => self.options.columns.iter().map(|name| fields.find(name)).collect(),
            Format::Csv => Ok(fields.in_csv().collect()),
            Format::Table(_) => Ok(fields.usual()),
        }
    }

    fn has_chosen_columns(&self) -> bool {
        !self.options.columns.is_empty()
    }

    fn totals<R>(&self, fields: &Fields<R>, totals: Figures) -> Totals<'a> {
        let cx = self.context();
        let values = fields.in_json().filter_map(|field| Some((field.column.name, field.total(totals, &cx)?)));
        Totals { totals: Object(values.collect()) }
    }

    /// Writes JSON or CSV, each row as it comes. Only JSON has the fields of `head`.
    fn write_rows<R>(
        &self,
        out: &mut dyn Write,
        head: impl Serialize,
        columns: &[&Field<R>],
        rows: impl Iterator<Item = impl Borrow<R>>,
    ) -> io::Result<()> {
        let cx = self.context();
        let rows = rows.map(|row| Object::of(columns, row.borrow(), &cx));
        if self.format == Format::Csv { data::write_csv(out, columns, rows) } else { self.write_json(out, head, rows) }
    }

    fn write_json(
        &self,
        out: &mut dyn Write,
        head: impl Serialize,
        rows: impl Iterator<Item = impl Serialize>,
    ) -> io::Result<()> {
        let frame = Object::of(&sums::frame().each_ref(), &(), &self.context());
        let head = JsonHead {
            frame,
            skipped_lines: self.snapshot.health.skipped_lines,
            unreadable_files: self.snapshot.health.unreadable_files,
            history_error: self.snapshot.history_error(),
            previous: self.options.comparison.map(|Comparison { window, cut_at, .. }| Previous {
                previous_since: window.spelled_since(),
                previous_until: window.spelled_until(),
                previous_cut_at: cut_at.map(|cut| Shown(cut.floor(SECOND_MS))),
            }),
            price_as: self.options.price_as.as_ref().map(|model| &*model.id),
            own: head,
        };
        data::write_json(out, head, rows)
    }
}
