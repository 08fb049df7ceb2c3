//! The same logs counted three ways.

use std::io::{self, Write};

use anyhow::Result;
use serde::Serialize;

use super::Report;
use super::amounts::{Amounts, priced};
use super::data::Dollars;
use super::table::{OwnColumn, sum_cell, totals_cell, write_lines};
use crate::present::audit::{self as words, MODEL_COLUMNS, Way, ratio};
use crate::present::{self, Column, Tone, spell};
use crate::tally::query;
use crate::tally::query::audit::{Audit, audit};
use crate::tally::snapshot::sum::{Part, Sum};

#[derive(Default, Serialize)]
struct Row {
    key: String,
    #[serde(flatten)]
    amounts: Amounts,
    undercounted_messages: u64,
    missed_output: u64,
    missed_share: Option<f64>,
    missed_cost_usd: Option<Dollars>,
    every_line_cost_usd: Option<Dollars>,
    first_line_cost_usd: Option<Dollars>,
    unfinished_messages: u64,
}

impl Row {
    fn of(query::Row { key, sum, .. }: &query::Row) -> Self {
        Self {
            key: key.to_string(),
            amounts: Amounts::of(sum),
            undercounted_messages: sum.undercounted.messages,
            missed_output: sum.undercounted.tokens,
            missed_share: ratio(sum.undercounted.tokens, sum.tokens.output),
            missed_cost_usd: priced(sum, sum.undercount_cost),
            every_line_cost_usd: priced(sum, sum.every_line_cost),
            first_line_cost_usd: priced(sum, sum.first_line_cost),
            unfinished_messages: sum.unfinished_messages,
        }
    }
}

#[derive(Serialize)]
struct Head {
    totals: Amounts,
    counted: Ways,
    repeated_line_share: Option<f64>,
    unfinished_messages: u64,
    approximately_dated_messages: u64,
    unpriced: Part,
    free: Part,
    local: Part,
    unlogged: Unlogged,
}

#[derive(Serialize)]
struct Ways {
    every_line: Counted,
    first_line: Counted,
    once: Counted,
}

#[derive(Serialize)]
struct Counted {
    input: u64,
    output: u64,
    cache_read: u64,
    cache_write: u64,
    tokens: u64,
    cost_usd: Option<Dollars>,
    tokens_ratio: Option<f64>,
    output_ratio: Option<f64>,
}

#[derive(Serialize)]
struct Unlogged {
    sessions: u64,
    logged_cost_usd: Dollars,
    cost_usd: Dollars,
    tokens: u64,
}

impl Head {
    fn of(Audit { totals, unlogged, .. }: &Audit) -> Self {
        let [every_line, first_line, once] = words::ways(totals).map(|Way { tokens, cost, .. }| Counted {
            input: tokens.input,
            output: tokens.output,
            cache_read: tokens.cache_read,
            cache_write: tokens.cache_write,
            tokens: tokens.total(),
            cost_usd: priced(totals, cost),
            tokens_ratio: ratio(tokens.total(), totals.tokens.total()),
            output_ratio: ratio(tokens.output, totals.tokens.output),
        });
        Self {
            totals: Amounts::of(totals),
            counted: Ways { every_line, first_line, once },
            repeated_line_share: ratio(words::repeated_lines(totals), totals.lines),
            unfinished_messages: totals.unfinished_messages,
            approximately_dated_messages: totals.approximately_dated_messages,
            unpriced: totals.unpriced,
            free: totals.free,
            local: totals.local,
            unlogged: Unlogged {
                sessions: unlogged.sessions,
                logged_cost_usd: Dollars(unlogged.logged_cost),
                cost_usd: Dollars(unlogged.extra_cost),
                tokens: unlogged.extra_tokens,
            },
        }
    }
}

pub fn write(report: Report, out: &mut dyn Write) -> Result<()> {
    let mut audit = audit(report.snapshot, &report.filter.select(report.snapshot));
    report.options.order.arrange(&mut audit.models, &Row::default(), Row::of)?;
    if report.is_table() {
        return Ok(write_text(report, &audit, out)?);
    }
    Ok(report.write_rows(out, Head::of(&audit), &Row::default(), audit.models.iter().map(Row::of))?)
}

fn write_text(report: Report, audit: &Audit, out: &mut dyn Write) -> io::Result<()> {
    let totals = &audit.totals;
    report.write_heading(out, "Audit")?;
    write_list(report, &words::findings(totals), 0, out)?;
    writeln!(out)?;
    if report.is_markdown() {
        let column = |&(title, _): &(&'static str, u8)| OwnColumn::number(title, 0);
        let mut columns: Vec<_> = words::COMPARISON_COLUMNS.iter().map(column).collect();
        columns[0] = OwnColumn::text(words::COMPARISON_COLUMNS[0].0, 0);
        report.write_grid(out, &columns, words::comparison_rows(totals, spell::grouped))?;
    } else {
        write_lines(out, words::comparison(totals, report.width()))?;
        writeln!(out)?;
        write_lines(out, words::bars(totals, report.width()))?;
    }
    write_title(report, "Output that first lines miss", out)?;
    write_models(report, audit, out)?;
    for (title, sentences) in words::remark_sections(audit, &report.snapshot.health) {
        write_title(report, title, out)?;
        write_list(report, &sentences, 2, out)?;
    }
    // The remarks have said these already.
    let unsaid =
        Sum { unfinished_messages: 0, approximately_dated_messages: 0, unlogged: Default::default(), ..*totals };
    report.write_footnotes(out, &unsaid, None)
}

/// The models that miss nothing share a row.
fn write_models(report: Report, audit: &Audit, out: &mut dyn Write) -> io::Result<()> {
    let (missing, exact): (Vec<_>, Vec<_>) = audit.models.iter().partition(|row| row.sum.undercounted.messages > 0);
    let mut rows: Vec<(String, Sum)> = missing.iter().map(|row| (row.key.to_string(), row.sum)).collect();
    if !exact.is_empty() {
        let noun = if missing.is_empty() { "model" } else { "other model" };
        rows.push((spell::counted(exact.len() as u64, noun), exact.iter().map(|row| &row.sum).collect()));
    }
    report.write_table(out, &MODEL_COLUMNS, rows.len() + 1, |line, column, number| match (rows.get(line), column) {
        (Some((name, _)), Column::Name(_)) => Tone::Plain.of(name),
        (Some((_, sum)), column) => sum_cell(sum, column, number),
        (None, column) => totals_cell(&audit.totals, column, number),
    })
}

fn write_title(report: Report, title: &str, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out)?;
    report.write_sentence(out, title)?;
    if report.is_markdown() { writeln!(out) } else { Ok(()) }
}

fn write_list(report: Report, sentences: &[String], indent: usize, out: &mut dyn Write) -> io::Result<()> {
    for sentence in sentences {
        if report.is_markdown() {
            write!(out, "- ")?;
            report.write_sentence(out, sentence)?;
        } else {
            write_lines(out, present::wrap(sentence, Tone::Plain, indent, report.width()))?;
        }
    }
    Ok(())
}
