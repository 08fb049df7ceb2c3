//! Finds a bill's header, and tells from it whose export it is and where its values stand.

use anyhow::{Result, ensure};

use super::Issuer;
use super::records::{Record, Records};

pub const NOT_DOLLARS: &str = "is not in US dollars; convert it, in a column named cost_usd";

const MAX_RECORDS_ABOVE_HEADER: usize = 100;

// Each list has the names of one column, the best first, as `plain_name` writes them.
const DATE: &[&str] =
    &["usagedateutc", "date", "day", "dateutc", "usagedate", "starttimeiso", "starttime", "createdat"];
const MODEL: &[&str] = &["modelversion", "model", "modelpermaslug", "lineitem"];
const COST: &[&str] = &["costusd", "cost", "amountvalue", "costtotal"];
const CURRENCY: &[&str] = &["amountcurrency", "currency", "currencycode"];
/// Input, output, cache read, and the two kinds of cache write.
const TOKENS: [&str; 5] = [
    "usageinputtokensnocache",
    "usageoutputtokens",
    "usageinputtokenscacheread",
    "usageinputtokenscachewrite5m",
    "usageinputtokenscachewrite1h",
];
/// A column that only one provider's export has.
const SIGNATURES: [(&str, Issuer); 4] = [
    ("usagedateutc", Issuer::Anthropic),
    ("amountvalue", Issuer::OpenAi),
    ("modelpermaslug", Issuer::OpenRouter),
    ("generationid", Issuer::OpenRouter),
];

pub struct Columns {
    pub delimiter: u8,
    /// The header's own line.
    pub line: u64,
    pub issuer: Issuer,
    pub date: usize,
    pub model: Option<usize>,
    /// What a row without a model is for.
    pub cost_type: Option<usize>,
    pub cost: Option<usize>,
    /// Only where the name of the cost column leaves the currency open.
    pub currency: Option<usize>,
    /// In the order of `TOKENS`, and only in a bill without dollars.
    pub tokens: [Option<usize>; 5],
    header: Vec<String>,
}

impl Columns {
    /// `head` is the start of the file.
    pub fn find(head: &[u8]) -> Option<Self> {
        b",;\t|".iter().copied().find_map(|delimiter| {
            let mut records = Records::new(head, head, delimiter);
            for _ in 0..MAX_RECORDS_ABOVE_HEADER {
                if let Some(columns) = Self::of_header(&records.read().ok()??, delimiter) {
                    return Some(columns);
                }
            }
            None
        })
    }

    fn of_header(record: &Record, delimiter: u8) -> Option<Self> {
        let names: Vec<String> = record.cells().map(plain_name).collect();
        let column = |wanted: &[&str]| wanted.iter().find_map(|wanted| names.iter().position(|name| name == wanted));
        let cost = column(COST);
        cost.or(column(&TOKENS))?;
        let signature = SIGNATURES.into_iter().find(|(name, _)| column(&[name]).is_some());
        Some(Self {
            delimiter,
            line: record.line,
            issuer: signature.map_or(Issuer::Unknown, |(_, issuer)| issuer),
            date: column(DATE)?,
            model: column(MODEL),
            cost_type: column(&["costtype"]),
            cost,
            currency: column(CURRENCY).filter(|_| cost.is_some_and(|cost| !names[cost].ends_with("usd"))),
            tokens: TOKENS.map(|name| column(&[name]).filter(|_| cost.is_none())),
            header: record.cells().map(String::from).collect(),
        })
    }

    /// Names are compared without their signs, so `Cost (€)` passes for `cost` until here.
    pub fn check_currency_sign(&self) -> Result<()> {
        let name = self.cost.map_or("", |cost| &self.header[cost]);
        let has_foreign_sign = name.chars().any(|c| !c.is_ascii() && !c.is_whitespace());
        ensure!(!has_foreign_sign || plain_name(name).ends_with("usd"), "the column {name:?} {NOT_DOLLARS}");
        Ok(())
    }

    /// Whether a record holds a charge, as opposed to nothing, a remark, a total or the header again.
    pub fn is_charge(&self, record: &Record) -> bool {
        let mut filled = record.cells().filter(|cell| !cell.is_empty());
        let Some(first) = filled.next() else { return false };
        let is_remark = filled.next().is_none() && first.starts_with(|c: char| c.is_alphabetic() || c == '#');
        let is_dated = record.cell(Some(self.date)).contains(|c: char| c.is_ascii_digit());
        let names = || record.cells().map(plain_name);
        let is_total = || names().any(|name| name.contains("total") || name.starts_with("sum"));
        let is_header = || names().eq(self.header.iter().map(|cell| plain_name(cell)));
        !is_remark && (is_dated || !is_total() && !is_header())
    }

    /// Fails if the record's cells do not stand under their names.
    pub fn check_shape(&self, record: &Record) -> Result<()> {
        let line = record.line;
        let expected = self.header.len();
        let found = record.cells().count();
        let needed = [Some(self.date), self.cost].into_iter().chain(self.tokens).flatten().max().unwrap_or(0);
        let overflows = record.cells().skip(expected).any(|cell| !cell.is_empty());
        let is_row = |text: &str| text.matches(char::from(self.delimiter)).count() >= needed.max(expected - 1);
        let swallows_rows = record.cells().any(|cell| cell.lines().skip(1).any(is_row));
        ensure!(!swallows_rows, "line {line} opens a quote that it does not close");
        ensure!(found > needed && !overflows, "line {line} has {found} cells where the header has {expected}");
        Ok(())
    }
}

/// `Cost (USD)` as `costusd`.
fn plain_name(cell: &str) -> String {
    cell.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect()
}
