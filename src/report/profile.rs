//! One row per source of context, and beside them what was avoidable.

use std::io::{self, Write};

use anyhow::Result;
use serde::Serialize;

use super::Report;
use super::amounts::{Amounts, Converted, priced};
use super::data::{Dollars, Shown};
use super::table::{OwnColumn, totals_cell, write_lines};
use crate::present::profile::{self, AVOIDABLE_TITLES};
use crate::present::{Column, Heading, Tone};
use crate::tally::profile::avoidable::Avoidable;
use crate::tally::profile::sources::Source;
use crate::tally::profile::{Profile, Share};
use crate::tally::query;
use crate::tally::snapshot::sum::Sum;

#[derive(Serialize)]
struct Row {
    key: String,
    added_tokens: u64,
    tokens: u64,
    cost_usd: Option<Dollars>,
    #[serde(flatten)]
    converted: Option<Converted>,
}

#[derive(Serialize)]
struct Head {
    totals: Totals,
    causes: Vec<Cause>,
}

#[derive(Serialize)]
struct Totals {
    #[serde(flatten)]
    amounts: Amounts,
    added_tokens: u64,
    cache_hit_rate: Option<f64>,
}

#[derive(Serialize)]
struct Cause {
    key: Shown<Avoidable>,
    messages: u64,
    cost_usd: Dollars,
    advice: &'static str,
}

pub fn write(report: Report, by_server: bool, out: &mut dyn Write) -> Result<()> {
    let Report { snapshot, filter, options, .. } = report;
    let bundles = filter.select(snapshot);
    let totals = query::sum(snapshot, &bundles);
    let profile = Profile::of(snapshot, &bundles);
    let mut sources = if by_server { profile.by_server().sources() } else { profile.sources() };
    let row = |(source, share): &(Source, Share)| Row {
        key: source.to_string(),
        added_tokens: share.added_tokens,
        tokens: share.billed_tokens,
        cost_usd: priced(&totals, share.cost),
        converted: Converted::of(&totals, share.cost),
    };
    let blank = row(&(Source::Unknown, Share::default()));
    options.order.arrange(&mut sources, &blank, row)?;
    let added_tokens = sources.iter().map(|(_, share)| share.added_tokens).sum();
    if report.is_table() {
        write_sources(report, &sources, added_tokens, &totals, out)?;
        write_avoidable(report, &profile, &totals, out)?;
        let hits = format!("{} of all context was read from a cache.", profile::cache_hits(&totals));
        let billed = "ADDED counts a token once; BILLED counts it again for every message that sent it.".into();
        return Ok(report.write_footnotes(
            out,
            &totals,
            (totals.tokens.prompt() > 0).then_some([hits, billed]).into_iter().flatten(),
        )?);
    }
    let context = totals.tokens.prompt();
    let cache_hit_rate = (context > 0).then(|| totals.tokens.cache_read as f64 / context as f64);
    let causes = profile.avoidable().into_iter().map(|(cause, saving)| Cause {
        key: Shown(cause),
        messages: saving.messages,
        cost_usd: Dollars(saving.cost),
        advice: cause.advice(),
    });
    let totals = Totals { amounts: Amounts::of(&totals), added_tokens, cache_hit_rate };
    let head = Head { totals, causes: causes.collect() };
    Ok(report.write_rows(out, head, &blank, sources.iter().map(row))?)
}

const COLUMNS: [(Column, u8); 5] = [
    (Column::Name(Heading::Source), 0),
    (Column::Added, 3),
    (Column::Billed, 1),
    (Column::Cost, 0),
    (Column::Share, 2),
];

fn write_sources(
    report: Report,
    sources: &[(Source, Share)],
    added_tokens: u64,
    totals: &Sum,
    out: &mut dyn Write,
) -> io::Result<()> {
    report.write_heading(out, "Profile")?;
    report.write_table(out, &COLUMNS, sources.len() + 1, |line, column, number| match (sources.get(line), column) {
        (Some(row), _) => profile::cell(row, totals, column, number),
        (None, Column::Added) => Tone::Plain.of(number(added_tokens)),
        (None, Column::Billed) => totals_cell(totals, Column::Tokens, number),
        (None, _) => totals_cell(totals, column, number),
    })
}

fn write_avoidable(report: Report, profile: &Profile, totals: &Sum, out: &mut dyn Write) -> io::Result<()> {
    let causes = profile.avoidable();
    if causes.is_empty() {
        return Ok(());
    }
    writeln!(out)?;
    if !report.is_markdown() {
        return write_lines(out, profile::avoidable_lines(profile, totals, report.width(), usize::MAX));
    }
    let [cause, messages, cost, share, advice] = AVOIDABLE_TITLES;
    let numbers = [messages, cost, share].map(|title| OwnColumn::number(title, 0));
    let columns = [&[OwnColumn::text(cause, 0)], &numbers[..], &[OwnColumn::text(advice, 0)]].concat();
    report.write_grid(out, &columns, causes.iter().map(|cause| profile::avoidable_cells(cause, totals)))
}
