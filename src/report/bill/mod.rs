//! Reads a provider's CSV export, also after it has been through a spreadsheet.
//!
//! Rows are added up as they are read, so memory grows with the days and models and not with the file.

mod columns;
mod doubt;
mod issuer;
mod records;
mod values;

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use foldhash::HashMap;

use self::columns::{Columns, NOT_DOLLARS};
pub use self::issuer::Issuer;
use self::records::{Record, Records};
use self::values::{AmountColumn, DateColumn};
pub use self::values::{DateOrder, DecimalMark};
use crate::model::calendar::{Day, Window};
use crate::model::message::Tokens;
use crate::model::text;
use crate::prices::names;
use crate::system::files;

const MAX_BILL_BYTES: u64 = 256 << 20;
const HEAD_BYTES: u64 = 256 << 10;
/// Ten years of fifty models a day. A file with more has something else in its model column.
const MAX_DAYS_AND_MODELS: usize = 200_000;

/// The name of what a bill charges for web searches, where it lists them apart from the models.
pub const WEB_SEARCH: &str = "web-search";

#[derive(Debug)]
pub struct Bill {
    pub issuer: Issuer,
    pub unit: Unit,
    /// From its first day to its last, idle ones included.
    pub window: Window,
    /// By UTC day and by `names::canonical` of the model, which is empty where the bill names none.
    pub charges: BTreeMap<(Day, String), Charge>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Dollars,
    Tokens,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Charge {
    /// Negative for a credit.
    pub dollars: f64,
    pub tokens: Tokens,
}

impl Charge {
    pub fn add(&mut self, other: Self) {
        self.dollars += other.dollars;
        self.tokens = self.tokens.plus(other.tokens);
    }
}

impl Bill {
    pub fn read(path: &Path, order: Option<DateOrder>, mark: Option<DecimalMark>) -> Result<Self> {
        let read = || {
            let mut text = files::decoded(std::fs::File::open(path)?).take(MAX_BILL_BYTES + 1);
            let bill = Self::add_up(&mut text, order, mark);
            ensure!(text.limit() > 0, "it is larger than {} MiB", MAX_BILL_BYTES >> 20);
            bill
        };
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    pub fn parse(text: &str, order: Option<DateOrder>, mark: Option<DecimalMark>) -> Result<Self> {
        Self::add_up(text.as_bytes(), order, mark)
    }

    fn add_up(mut text: impl Read, order: Option<DateOrder>, mark: Option<DecimalMark>) -> Result<Self> {
        let mut head = Vec::new();
        text.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
        ensure!(!head.starts_with(b"PK\x03\x04"), "it is a spreadsheet or an archive; save it as CSV");
        let columns = Columns::find(&head)
            .context("no header names a date and an amount; expected columns such as date, model, cost_usd")?;
        columns.check_currency_sign()?;

        let mut records = Records::new(head.as_slice().chain(text), &head, columns.delimiter);
        let mut sums = Sums {
            dates: DateColumn::new(order),
            amounts: AmountColumn::new(mark, columns.delimiter),
            by_day_and_model: HashMap::default(),
            columns: &columns,
        };
        while let Some(record) = records.read()? {
            if record.line > columns.line && columns.is_charge(&record) {
                sums.add(&record)?;
            }
        }
        sums.into_bill()
    }
}

/// The rows so far, under both ways to read their dates and both ways to read their amounts.
struct Sums<'a> {
    columns: &'a Columns,
    dates: DateColumn,
    amounts: AmountColumn,
    by_day_and_model: HashMap<RowKey, [Charge; 2]>,
}

#[derive(PartialEq, Eq, Hash)]
struct RowKey {
    days: [Option<Day>; 2],
    /// As the bill spells it. `None` for a row that only shows the bill to cover its day.
    model: Option<String>,
}

impl Sums<'_> {
    fn add(&mut self, record: &Record) -> Result<()> {
        let (columns, line) = (self.columns, record.line);
        columns.check_shape(record)?;
        let currency = record.cell(columns.currency);
        let is_dollars = ["", "usd", "$", "us$"].iter().any(|dollars| currency.eq_ignore_ascii_case(dollars));
        ensure!(is_dollars, "line {line}: an amount in {currency:?} {NOT_DOLLARS}");

        let days = self.dates.read(line, record.cell(Some(columns.date)))?;
        let dollars = self.amounts.read(line, record.cell(columns.cost))?;
        let [input, output, cache_read, short_write, long_write] =
            columns.tokens.map(|column| values::count(line, record.cell(column)));
        let cache_write = short_write?.saturating_add(long_write?);
        let tokens = Tokens { input: input?, output: output?, cache_read: cache_read?, cache_write };

        // Providers export rows for idle days and free calls, which the logs' side leaves out too.
        let is_empty = dollars == [0.0; 2] && tokens.total() == 0 && columns.issuer != Issuer::Unknown;
        let model = columns.issuer.model_of(record.cell(columns.model), record.cell(columns.cost_type));
        let key = RowKey { days, model: (!is_empty).then(|| text::name(model).to_string()) };
        for (sum, dollars) in self.by_day_and_model.entry(key).or_default().iter_mut().zip(dollars) {
            sum.add(Charge { dollars, tokens });
        }
        ensure!(
            self.by_day_and_model.len() <= MAX_DAYS_AND_MODELS,
            "line {line}: it has more than {MAX_DAYS_AND_MODELS} pairs of a day and a model"
        );
        Ok(())
    }

    fn into_bill(self) -> Result<Bill> {
        ensure!(!self.by_day_and_model.is_empty(), "it has no rows below its header");
        let date_way = self.dates.way()?;
        let amount_way = self.amounts.way()?;
        let days = || self.by_day_and_model.keys().filter_map(|key| key.days[date_way]);
        let mut charges = BTreeMap::<_, Charge>::new();
        for (key, sums) in &self.by_day_and_model {
            if let (Some(day), Some(model)) = (key.days[date_way], &key.model) {
                charges.entry((day, names::canonical(model))).or_default().add(sums[amount_way]);
            }
        }
        Ok(Bill {
            issuer: self.columns.issuer,
            unit: if self.columns.cost.is_some() { Unit::Dollars } else { Unit::Tokens },
            window: Window::days(days().min(), days().max()),
            charges,
        })
    }
}
