//! One row per prompt.

use std::io::{self, Write};

use anyhow::Result;
use serde::Serialize;

use super::Report;
use super::amounts::{Amounts, Totals};
use super::data::Shown;
use super::messages::cost_as;
use super::table::totals_cell;
use crate::meter::recall;
use crate::model::calendar::Timestamp;
use crate::model::money::Usd;
use crate::model::text::Name;
use crate::present::messages::Style;
use crate::present::{self, Cell, Column, Heading, Tone, spell};
use crate::tally::profile::prompts::{self, Prompt};
use crate::tally::query;
use crate::tally::snapshot::sum::Sum;
use crate::tally::snapshot::words::Wanted;

/// Where a table has all the room that it wants, a prompt is still cut to so many cells.
const TEXT_WIDTH: usize = 80;

#[derive(Default, Serialize)]
struct Row<'a> {
    key: String,
    #[serde(flatten)]
    amounts: Amounts,
    time: Shown<Timestamp>,
    session: &'a str,
    agent: &'a str,
    project: &'a str,
    duration_ms: i64,
    subagents: u32,
    prompt_known: bool,
    /// Absent unless it was asked for, and null once the log is gone.
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<Option<Name>>,
}

impl<'a> Row<'a> {
    fn of(report: Report<'a>, prompt: &Prompt, with_text: bool) -> Self {
        let snapshot = report.snapshot;
        let session = snapshot.session_of(prompt.bundle());
        Self {
            key: format!("{}@{}", session.thread.id, prompt.began_at().millis()),
            amounts: Amounts::repriced(&prompt.sum, cost_as(report, &prompt.messages)),
            time: Shown(prompt.began_at()),
            session: &session.thread.id,
            agent: &session.agent,
            project: session.project(),
            duration_ms: prompt.duration_ms(),
            subagents: prompt.subagents,
            prompt_known: prompt.asked_at.is_some(),
            text: with_text.then(|| present::prompts::text(snapshot, prompt)),
        }
    }
}

/// Oldest first, or only so many of the costliest.
pub fn write(report: Report, costliest: Option<usize>, out: &mut dyn Write) -> Result<()> {
    let Report { snapshot, filter, options, .. } = report;
    let bundles = filter.select(snapshot);
    let mut all = match costliest {
        Some(count) => prompts::costliest(snapshot, &bundles, count),
        None => prompts::list(snapshot, &bundles),
    };
    options.order.keep_latest(&mut all, Prompt::began_at);
    // A short list for people is of little use without its words. Reading them for all would mean reading every log.
    let is_short = costliest.is_some() || options.order.last.is_some() || filter.session.is_some();
    let with_text = options.shows_words || is_short && report.is_private();
    if with_text {
        recall::words(all.iter().map(|prompt| &**snapshot.session_of(prompt.bundle())), Wanted::Prompts);
    }
    let row = |prompt: &Prompt| Row::of(report, prompt, with_text);
    let amounts = Amounts::repriced(&Sum::default(), cost_as(report, &[]));
    let blank = Row { amounts, text: with_text.then_some(None), ..Row::default() };
    options.order.arrange(&mut all, &blank, row)?;

    let mut totals: Sum = all.iter().map(|prompt| &prompt.sum).collect();
    // Unlogged usage belongs to no prompt, so it goes only with the whole list.
    if costliest.is_none() && options.order.last.is_none() {
        totals.unlogged = query::sum(snapshot, &bundles).unlogged;
    }
    if report.is_table() {
        return Ok(write_table(report, &all, with_text, &totals, out)?);
    }
    Ok(report.write_rows(
        out,
        Totals { totals: Amounts::repriced(&totals, all_as(report, &all)) },
        &blank,
        all.iter().map(row),
    )?)
}

/// `None` without `--price-as`.
fn all_as(report: Report, prompts: &[Prompt]) -> Option<Usd> {
    report.options.price_as.as_ref()?;
    prompts.iter().map(|prompt| cost_as(report, &prompt.messages)).sum()
}

const COLUMNS: [(Column, u8); 8] = [
    (Column::Time, 0),
    (Column::Session, 2),
    (Column::Name(Heading::Prompt), 0),
    (Column::Duration, 4),
    (Column::Messages, 3),
    (Column::Subagents, 5),
    (Column::Tokens, 1),
    (Column::Cost, 0),
];

fn write_table(report: Report, all: &[Prompt], with_text: bool, totals: &Sum, out: &mut dyn Write) -> io::Result<()> {
    let mut columns = Vec::from(COLUMNS);
    columns.retain(|(column, _)| with_text || !matches!(column, Column::Name(_)));
    columns.extend(report.options.price_as.is_some().then_some((Column::CostAs, 0)));
    report.recall_labels(all.iter().map(Prompt::bundle).filter(|_| with_text));
    report.write_heading(out, "Prompts")?;
    report.write_table(out, &columns, all.len() + 1, |line, column, number| {
        let style = Style { number, time: "%Y-%m-%d %H:%M", shows_undercount: false };
        let cell = match all.get(line) {
            _ if column == Column::CostAs => {
                let cost = all_as(report, all.get(line..=line).unwrap_or(all));
                Tone::Plain.of(cost.map(spell::dollars).unwrap_or_default())
            }
            Some(prompt) => present::prompts::cell(report.snapshot, prompt, column, style),
            None if matches!(column, Column::Name(_)) => Cell::default(),
            None => totals_cell(totals, column, number),
        };
        cell.tone.of(spell::shorten(&cell.text, TEXT_WIDTH))
    })?;
    report.write_footnotes(out, totals, (!with_text).then(|| "--text shows how each prompt begins.".into()))
}
