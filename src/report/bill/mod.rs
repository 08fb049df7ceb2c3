//! Reads a provider's CSV export, also after it has been through a spreadsheet.

mod values;

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use self::values::Located;
pub use self::values::{DateOrder, DecimalMark};
use crate::model::calendar::Day;
use crate::model::message::Tokens;
use crate::model::text;
use crate::system::files;

const MAX_BILL_BYTES: u64 = 256 << 20;
const MAX_LINES_ABOVE_HEADER: usize = 100;

const NOT_DOLLARS: &str = "is not in US dollars; convert it, in a column named cost_usd";

const DATE: &[&str] = &["usagedateutc", "date", "day", "dateutc", "usagedate"];
const MODEL: &[&str] = &["modelversion", "model"];
const COST: &[&str] = &["costusd", "cost"];
const CURRENCY: &[&str] = &["currency", "currencycode"];
/// Input, output, cache read, and the two kinds of cache write.
const TOKENS: [&str; 5] = [
    "usageinputtokensnocache",
    "usageoutputtokens",
    "usageinputtokenscacheread",
    "usageinputtokenscachewrite5m",
    "usageinputtokenscachewrite1h",
];

#[derive(Debug, PartialEq)]
pub struct Bill {
    pub is_anthropic: bool,
    pub has_models: bool,
    /// Otherwise it has tokens.
    pub has_dollars: bool,
    pub charges: Vec<Charge>,
}

#[derive(Debug, PartialEq)]
pub struct Charge {
    /// In UTC.
    pub day: Day,
    pub model: String,
    /// Negative for a credit.
    pub dollars: f64,
    pub tokens: Tokens,
}

struct Header {
    delimiter: u8,
    records_above: usize,
    names: Vec<String>,
    cells: csv::StringRecord,
}

impl Header {
    fn find(text: &str) -> Option<Self> {
        [b',', b';', b'\t', b'|'].into_iter().find_map(|delimiter| {
            let candidates = records(text, delimiter).take(MAX_LINES_ABOVE_HEADER).enumerate();
            let mut headers = candidates.map(|(records_above, (record, _))| Self {
                delimiter,
                records_above,
                names: names(&record),
                cells: record,
            });
            headers.find(|header| {
                header.column(DATE).is_some() && header.column(COST).or(header.column(&TOKENS)).is_some()
            })
        })
    }

    fn column(&self, wanted: &[&str]) -> Option<usize> {
        wanted.iter().find_map(|wanted| self.names.iter().position(|name| name == wanted))
    }
}

/// `Cost (USD)` as `costusd`.
fn names(record: &csv::StringRecord) -> Vec<String> {
    record.iter().map(|cell| cell.to_lowercase().chars().filter(char::is_ascii_alphanumeric).collect()).collect()
}

/// Each with its line.
fn records(text: &str, delimiter: u8) -> impl Iterator<Item = (csv::StringRecord, u64)> {
    let reader = csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .trim(csv::Trim::All)
        .from_reader(text.as_bytes());
    reader.into_records().flatten().map(move |record| {
        // A record's position is where the one before it ended, which can be several line ends earlier.
        let (byte, line) = record.position().map_or((0, 1), |position| (position.byte() as usize, position.line()));
        let ends = text.as_bytes()[byte..].iter().take_while(|byte| matches!(byte, b'\r' | b'\n'));
        (record, line + ends.filter(|&&byte| byte == b'\n').count() as u64)
    })
}

impl Bill {
    pub fn read(path: &Path, order: Option<DateOrder>, mark: Option<DecimalMark>) -> Result<Self> {
        let read = || {
            let mut bytes = Vec::new();
            files::decoded(std::fs::File::open(path)?).take(MAX_BILL_BYTES + 1).read_to_end(&mut bytes)?;
            ensure!(bytes.len() as u64 <= MAX_BILL_BYTES, "it is larger than {} MiB", MAX_BILL_BYTES >> 20);
            ensure!(!bytes.starts_with(b"PK\x03\x04"), "it is a spreadsheet or an archive; save it as CSV");
            Self::parse(&files::as_text(&bytes), order, mark)
        };
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    pub fn parse(text: &str, order: Option<DateOrder>, mark: Option<DecimalMark>) -> Result<Self> {
        let header = Header::find(text)
            .context("no header names a date and an amount; expected columns such as date, model, cost_usd")?;
        let (date, model, cost) = (header.column(DATE), header.column(MODEL), header.column(COST));
        let token_columns = TOKENS.map(|name| header.column(&[name]).filter(|_| cost.is_none()));
        let needed = [date, cost].into_iter().chain(token_columns).flatten().max().unwrap_or(0);
        let mut rows = Vec::new();
        for (record, line) in records(text, header.delimiter).skip(header.records_above + 1) {
            let has_digit = |column: Option<usize>| {
                column
                    .and_then(|column| record.get(column))
                    .is_some_and(|cell| cell.contains(|c: char| c.is_ascii_digit()))
            };
            let filled = record.iter().filter(|cell| !cell.is_empty()).count();
            let is_total =
                !has_digit(date) && names(&record).iter().any(|name| name.contains("total") || name.starts_with("sum"));
            let is_remark =
                filled == 1 && record.iter().any(|cell| cell.starts_with(|c: char| c.is_alphabetic() || c == '#'));
            if filled == 0 || is_total || is_remark || names(&record) == header.names {
                continue;
            }
            if record.len() <= needed || record.iter().skip(header.names.len()).any(|cell| !cell.is_empty()) {
                bail!("line {line} has {} cells where the header has {}", record.len(), header.names.len());
            }
            rows.push((record, line));
        }
        ensure!(!rows.is_empty(), "it has no rows below its header");

        let cells = |column: Option<usize>| -> Vec<Located> {
            rows.iter()
                .map(|(record, line)| (column.and_then(|column| record.get(column)).unwrap_or_default(), *line))
                .collect()
        };
        if let Some(cost) = cost.filter(|&cost| !header.names[cost].ends_with("usd")) {
            // Names are compared without their signs.
            let name = &header.cells[cost];
            ensure!(name.chars().all(|c| c.is_ascii() || c.is_whitespace()), "the column {name:?} {NOT_DOLLARS}");
            let is_dollars = |(currency, _): &Located| matches!(&*currency.to_lowercase(), "" | "usd" | "$" | "us$");
            if let Some((currency, line)) = cells(header.column(CURRENCY)).into_iter().find(|cell| !is_dollars(cell)) {
                bail!("line {line}: an amount in {currency:?} {NOT_DOLLARS}");
            }
        }
        let days = values::dates(&cells(date), order)?;
        let dollars = values::amounts(&cells(cost), mark, (header.delimiter == b',').then_some(DecimalMark::Point))?;
        let (models, counts) = (cells(model), token_columns.map(cells));
        let charge = |index: usize| {
            let [input, output, cache_read, short, long] = counts.each_ref().map(|column| values::count(column[index]));
            let tokens = Tokens {
                input: input?,
                output: output?,
                cache_read: cache_read?,
                cache_write: short?.saturating_add(long?),
            };
            Ok(Charge {
                day: days[index],
                model: text::name(models[index].0).to_string(),
                dollars: dollars[index],
                tokens,
            })
        };
        Ok(Self {
            is_anthropic: header.column(&DATE[..1]).is_some(),
            has_models: model.is_some(),
            has_dollars: cost.is_some(),
            charges: (0..rows.len()).map(charge).collect::<Result<_>>()?,
        })
    }
}
