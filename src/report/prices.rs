//! The rates in use.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::Arc;

use anyhow::{Result, bail};
use serde::Serialize;

use super::Report;
use super::table::OwnColumn;
use crate::model::calendar::Timestamp;
use crate::model::message::Marks;
use crate::model::misuse::Misuse;
use crate::model::text;
use crate::present::detail::per_million;
use crate::present::field::{Field, Fields, Value, Width, sums};
use crate::present::spell;
use crate::present::{self, Cell, Tone};
use crate::prices::names::{self, MAKERS, Route};
use crate::prices::rates::{Rates, charge};
use crate::prices::{Model, Prices};
use crate::tally::query::reprice;
use crate::tally::snapshot::sum::Pricing;

struct Line<'a> {
    model: &'a Model,
    /// When these rates apply, if not always.
    condition: Option<String>,
    rates: Option<Rates>,
}

/// One model in full, those that a part of a name finds, or without a name those in the logs.
pub fn write(report: Report, prices: &Prices, name: Option<&str>, out: &mut dyn Write) -> Result<()> {
    let models = match name {
        Some(name) => named(prices, name)?,
        None => Some(in_use(report)).filter(|models| !models.is_empty()).map_or_else(|| named(prices, "claude"), Ok)?,
    };
    let now = report.snapshot.taken_at;
    let lines: Vec<Line> =
        models.iter().flat_map(|model| lines(model, now, name.is_some() && models.len() == 1)).collect();
    let header = prices.header();
    if !report.is_table() {
        let head = Head { source: &header.source, date: &header.date };
        return Ok(report.write_rows(out, head, &report.columns(&fields())?, lines.iter())?);
    }
    report.write_sentence(
        out,
        &format!("Dollars per million tokens on {} · {}, {}", now.utc_day(), header.source, header.date),
    )?;
    Ok(write_table(report, &lines, out)?)
}

fn in_use(Report { snapshot, filter, .. }: Report) -> Vec<Arc<Model>> {
    let models = filter.select(snapshot).into_iter().map(|id| &snapshot.bundle(id).labels.model);
    let distinct: BTreeMap<_, _> = models.map(|model| ((&*model.id, pricing(model).name()), model)).collect();
    distinct.into_values().cloned().collect()
}

fn named(prices: &Prices, name: &str) -> Result<Vec<Arc<Model>>> {
    let model = |id: &str| Arc::new(prices.model(&"".into(), &text::name(id)));
    if let Some(whole) = reprice::model_named(prices, name) {
        return Ok(vec![Arc::new(whole)]);
    }
    let part = names::normal(name);
    let mut ids: Vec<_> = prices
        .listed_ids()
        .filter(|(provider, id)| MAKERS.contains(&&**provider) && names::normal(id).contains(&part))
        .collect();
    ids.sort();
    ids.dedup();
    if ids.is_empty() {
        bail!(Misuse(format!(
            "no price is known for {name:?}; try an id such as claude-opus-5-5, or a part of one such as opus"
        )));
    }
    Ok(ids.iter().map(|(_, id)| model(id)).collect())
}

fn pricing(model: &Model) -> Pricing {
    match (model.route(), &model.listed) {
        (Route::Free, _) => Pricing::Free,
        (Route::Local, _) => Pricing::Local,
        (Route::Paid, Some(_)) => Pricing::Listed,
        (Route::Paid, None) => Pricing::Unpriced,
    }
}

fn lines(model: &Model, now: Timestamp, in_full: bool) -> Vec<Line<'_>> {
    let Some(tariff) = model.listed.as_ref().map(|listed| &listed.tariff) else {
        return vec![Line { model, condition: None, rates: None }];
    };
    let line = |condition, at, prompt, marks| Line { model, condition, rates: Some(tariff.rates(at, prompt, marks)) };
    let hourly = tariff.varies_by_hour().then(|| "at this hour".to_owned());
    let mut lines = vec![line(hourly, now, 0, Marks::empty())];
    for above in tariff.prompt_steps(now).into_iter().skip(1) {
        lines.push(line(Some(format!("prompt above {}", spell::grouped(above))), now, above + 1, Marks::empty()));
    }
    if in_full {
        lines.extend(tariff.options(now).map(|(name, mark)| line(Some(name.into()), now, 0, mark)));
        for change in tariff.changes() {
            let (word, at) = if change > now { ("from", change) } else { ("before", change.plus(-1)) };
            lines.push(line(Some(format!("{word} {}", change.utc_day())), at, 0, Marks::empty()));
        }
    }
    lines
}

fn kinds(rates: Rates) -> [u64; 5] {
    [rates.tokens.input, rates.tokens.output, rates.tokens.cache_read, rates.tokens.cache_write, rates.cache_write_1h]
}

#[derive(Serialize)]
struct Head<'a> {
    source: &'a str,
    date: &'a str,
}

impl Line<'_> {
    fn per_million(&self, rate: fn(&Rates) -> u64) -> Value<'static> {
        self.rates.map(|rates| Value::usd(charge(1_000_000, rate(&rates)))).into()
    }
}

/// Dollars for a million tokens, or for one search.
fn fields<'a>() -> Fields<Line<'a>> {
    let text = |name, heading, value| Field::<Line>::new(name, heading, value).width(Width::Whole);
    Fields::new([
        text("key", "MODEL", |line, _| Value::text(line.model.id.to_string())),
        text("pricing", "PRICING", |line, _| Value::text(pricing(line.model).name())),
        text("when", "WHEN", |line, _| line.condition.clone().map(Value::text).into()),
        Field::new("input", "UNCACHED", |line: &Line, _| line.per_million(|rates| rates.tokens.input)),
        Field::new("output", "OUTPUT", |line: &Line, _| line.per_million(|rates| rates.tokens.output)),
        Field::new("cache_read", "C.READ", |line: &Line, _| line.per_million(|rates| rates.tokens.cache_read)),
        Field::new("cache_write", "C.WRITE", |line: &Line, _| line.per_million(|rates| rates.tokens.cache_write)),
        Field::new("cache_write_1h", "C.WRITE 1H", |line: &Line, _| line.per_million(|rates| rates.cache_write_1h)),
        Field::new("web_search", "SEARCH", |line: &Line, _| {
            line.rates.map(|rates| Value::usd(charge(1, rates.search))).into()
        }),
        text("listed_as", "LISTED AS", |line, _| {
            line.model.listed.as_ref().map(|listed| Value::text(listed.name.to_string())).into()
        }),
        text("source", "SOURCE", |line, _| {
            line.model.listed.as_ref().map(|listed| Value::text(listed.source.to_string())).into()
        }),
    ])
    .and(sums::frame())
}

const COLUMNS: [OwnColumn; 7] = [
    OwnColumn::text("MODEL", 0),
    OwnColumn::number("UNCACHED", 0),
    OwnColumn::number("OUTPUT", 0),
    OwnColumn::number("C.READ", 1),
    OwnColumn::number("C.WRITE", 2),
    OwnColumn::number("C.WRITE 1H", 3),
    OwnColumn::text("SOURCE", 4),
];

fn write_table(report: Report, lines: &[Line], out: &mut dyn Write) -> io::Result<()> {
    let mut rows: Vec<Vec<Cell>> = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        let is_first = index == 0 || !std::ptr::eq(lines[index - 1].model, line.model);
        let name = [if is_first { &line.model.id } else { " " }]
            .into_iter()
            .chain(line.condition.as_deref())
            .collect::<Vec<_>>()
            .join(" ");
        let label = present::without_price(pricing(line.model)).unwrap_or_default();
        let unrated = || [&*label.text, "", "", "", ""].map(String::from);
        let rates = line.rates.map_or_else(unrated, |rates| kinds(rates).map(per_million));
        let source = line.model.listed.as_ref().filter(|_| is_first).map(|listed| listed.source.clone());
        rows.push([name].into_iter().chain(rates).chain(source).map(|text| Tone::Plain.of(text)).collect());
    }
    writeln!(out)?;
    report.write_grid(out, &COLUMNS, rows)
}
