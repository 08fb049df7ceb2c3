//! The same logs counted three ways.

use std::io::{self, Write};

use anyhow::Result;
use serde::Serialize;

use super::Report;
use super::data::{Dollars, Object, priced};
use super::table::{OwnColumn, write_lines};
use crate::present::audit::{self as words, Way, ratio};
use crate::present::field::{Field, Figures, sums};
use crate::present::{self, Tone, spell};
use crate::tally::query::audit::{Audit, audit};
use crate::tally::query::{GroupKey, Row};
use crate::tally::snapshot::sum::{Part, Sum};

#[derive(Serialize)]
struct Head<'a> {
    totals: Object<'a>,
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

impl<'a> Head<'a> {
    fn of(report: Report<'a>, Audit { totals, unlogged, .. }: &Audit) -> Self {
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
        let cx = report.context();
        Self {
            totals: report.totals(&sums::all(&cx), Figures::of(totals)).totals,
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
    let cx = report.context();
    let fields = words::fields(&cx);
    let columns = report.columns(&fields)?;
    let mut audit = audit(report.snapshot, &report.filter.select(report.snapshot));
    report.options.order.arrange(&mut audit.models, &fields, |field, row| field.sort_key(row, &cx))?;
    if report.is_table() {
        return Ok(write_text(report, &columns, &audit, out)?);
    }
    Ok(report.write_rows(out, Head::of(report, &audit), &columns, audit.models.iter())?)
}

fn write_text(report: Report, models: &[&Field<Row>], audit: &Audit, out: &mut dyn Write) -> io::Result<()> {
    let (totals, currency) = (&audit.totals, report.options.currency);
    report.write_heading(out, "Audit")?;
    write_list(report, &words::findings(totals, currency), 0, out)?;
    writeln!(out)?;
    if report.is_markdown() {
        let column = |&(title, _): &(&'static str, u8)| OwnColumn::number(title, 0);
        let mut columns: Vec<_> = words::COMPARISON_COLUMNS.iter().map(column).collect();
        columns[0] = OwnColumn::text(words::COMPARISON_COLUMNS[0].0, 0);
        report.write_grid(out, &columns, words::comparison_rows(totals, spell::grouped, currency))?;
    } else {
        write_lines(out, words::comparison(totals, report.width(), currency))?;
        writeln!(out)?;
        write_lines(out, words::bars(totals, report.width()))?;
    }
    write_title(report, "Output that first lines miss", out)?;
    write_models(report, models, audit, out)?;
    for (title, sentences) in words::remark_sections(audit, &report.snapshot.health, currency) {
        write_title(report, title, out)?;
        write_list(report, &sentences, 2, out)?;
    }
    // The remarks have said these already.
    let unsaid =
        Sum { unfinished_messages: 0, approximately_dated_messages: 0, unlogged: Default::default(), ..*totals };
    report.write_footnotes(out, &unsaid, None)
}

/// In the usual columns, the models that miss nothing share a row.
fn write_models(report: Report, columns: &[&Field<Row>], audit: &Audit, out: &mut dyn Write) -> io::Result<()> {
    let has_own_row = |row: &Row| row.sum.undercounted.messages > 0 || report.has_chosen_columns();
    let (mut rows, exact): (Vec<_>, Vec<_>) = audit.models.iter().cloned().partition(has_own_row);
    if let Some(first) = exact.first() {
        let name = spell::counted(exact.len() as u64, if rows.is_empty() { "model" } else { "other model" });
        let sum = exact.iter().map(|row| &row.sum).collect();
        rows.push(Row::new(GroupKey::Model(name.into()), sum, first.bundles.clone()));
    }
    report.write_table(out, &report.context(), columns, rows.len(), |place| &rows[place], Figures::of(&audit.totals))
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
