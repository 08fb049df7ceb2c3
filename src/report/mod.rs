//! Tallies printed once, as a table, JSON or CSV.
//!
//! A report is one function. It tallies, has its `Order` arrange the rows, and then hands either serialisable rows to
//! `write_rows`, or cells to `write_table` or `write_grid`. messages.rs is the shortest example.

mod amounts;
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

use std::io::{self, Write};

use serde::Serialize;

use self::data::Shown;
use self::order::Order;
use crate::meter::recall;
use crate::model::calendar::{Day, SECOND_MS, Timestamp};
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

/// The window and the moment, which every report states because logs keep moving.
#[derive(Serialize)]
struct Frame<'a> {
    snapshot_at: Shown<Timestamp>,
    since: Option<Shown<Day>>,
    until: Option<Shown<Day>>,
    timezone: &'a str,
}

/// All that stands before the rows in JSON.
#[derive(Serialize)]
struct JsonHead<'a, H> {
    #[serde(flatten)]
    frame: Frame<'a>,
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
    previous_since: Option<Shown<Day>>,
    previous_until: Option<Shown<Day>>,
    previous_cut_at: Option<Shown<Timestamp>>,
}

impl Report<'_> {
    fn is_table(&self) -> bool {
        matches!(self.format, Format::Table(_))
    }

    /// Whether it is for the user's own eyes. Anything else is kept or passed on, and has words only if they are asked for.
    fn is_private(&self) -> bool {
        self.is_table() && !self.is_markdown()
    }

    /// Reads the first prompts that the bundles' untitled sessions go by.
    fn recall_labels(&self, bundles: impl Iterator<Item = BundleId>) {
        if self.is_private() || self.options.shows_words {
            recall::words(bundles.map(|id| &**self.snapshot.session_of(id)), Wanted::FirstPrompt);
        }
    }

    /// Writes JSON or CSV. Only JSON has the fields of `head`. CSV takes its header from `blank`, as it may have no rows.
    fn write_rows<R: Serialize>(
        &self,
        out: &mut dyn Write,
        head: impl Serialize,
        blank: &R,
        rows: impl Iterator<Item = R>,
    ) -> io::Result<()> {
        let frame = Frame {
            snapshot_at: Shown(self.snapshot.taken_at.floor(SECOND_MS)),
            since: self.filter.window.since.map(Shown),
            until: self.filter.window.until.map(Shown),
            timezone: self.snapshot.zone.name(),
        };
        if self.format == Format::Csv {
            return data::write_csv(out, frame, blank, rows);
        }
        let head = JsonHead {
            frame,
            skipped_lines: self.snapshot.health.skipped_lines,
            unreadable_files: self.snapshot.health.unreadable_files,
            history_error: self.snapshot.history_error(),
            previous: self.options.comparison.map(|Comparison { window, cut_at, .. }| Previous {
                previous_since: window.since.map(Shown),
                previous_until: window.until.map(Shown),
                previous_cut_at: cut_at.map(|cut| Shown(cut.floor(SECOND_MS))),
            }),
            price_as: self.options.price_as.as_ref().map(|model| &*model.id),
            own: head,
        };
        data::write_json(out, head, rows)
    }
}
