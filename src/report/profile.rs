//! One row per source of context, and beside them what was avoidable.

use std::io::{self, Write};

use anyhow::Result;
use serde::Serialize;

use super::Report;
use super::data::{Dollars, Object, Shown};
use super::table::{OwnColumn, cells, write_lines};
use crate::present::field::{Figures, Value, sums};
use crate::present::profile::{self, AVOIDABLE_TITLES, SourceRow};
use crate::present::{Tone, cost};
use crate::tally::profile::Profile;
use crate::tally::profile::avoidable::Avoidable;
use crate::tally::query;
use crate::tally::snapshot::sum::Sum;

#[derive(Serialize)]
struct Head<'a> {
    totals: Object<'a>,
    causes: Vec<Cause>,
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
    let cx = report.context();
    let fields = profile::source_fields(&cx);
    let columns = report.columns(&fields)?;

    let bundles = filter.select(snapshot);
    let totals = query::sum(snapshot, &bundles);
    let profile = Profile::of(snapshot, &bundles);
    let mut rows = SourceRow::all(&profile, by_server, &totals);
    options.order.arrange(&mut rows, &fields, |field, row| field.sort_key(row, &cx))?;
    let total_row = SourceRow::total(&rows, &totals);
    if !report.is_table() {
        let causes = profile.avoidable().into_iter().map(|(cause, saving)| Cause {
            key: Shown(cause),
            messages: saving.messages,
            cost_usd: Dollars(saving.cost),
            advice: cause.advice(),
        });
        let mut totals = report.totals(&sums::all(&cx), Figures::of(&totals)).totals;
        totals.0.push(("added_tokens", Value::Tokens(total_row.share.added_tokens)));
        return Ok(report.write_rows(out, Head { totals, causes: causes.collect() }, &columns, rows.iter())?);
    }

    report.write_heading(out, "Profile")?;
    report.write_cells(
        out,
        &cx,
        &columns,
        rows.len(),
        |place, cx| cells(&columns, &rows[place], cx),
        |field, cx| match field.column.name {
            "key" | "share" => None,
            "cost_usd" | "cost" => Some(cost(&totals, cx.currency)),
            _ => Some(Tone::Plain.of(field.cell(&total_row, cx).text)),
        },
    )?;
    write_avoidable(report, &profile, &totals, out)?;
    let hits = format!("{} of all context was read from a cache.", profile::cache_hits(&totals));
    let billed = "ADDED counts a token once; BILLED counts it again for every message that sent it.".into();
    let notes = (totals.tokens.prompt() > 0).then_some([hits, billed]).into_iter().flatten();
    Ok(report.write_footnotes(out, &totals, notes)?)
}

fn write_avoidable(report: Report, profile: &Profile, totals: &Sum, out: &mut dyn Write) -> io::Result<()> {
    let causes = profile.avoidable();
    if causes.is_empty() {
        return Ok(());
    }
    writeln!(out)?;
    if !report.is_markdown() {
        return write_lines(
            out,
            profile::avoidable_lines(profile, totals, report.options.currency, report.width(), usize::MAX),
        );
    }
    let [cause, messages, cost, share, advice] = AVOIDABLE_TITLES;
    let numbers = [messages, cost, share].map(|title| OwnColumn::number(title, 0));
    let columns = [&[OwnColumn::text(cause, 0)], &numbers[..], &[OwnColumn::text(advice, 0)]].concat();
    report.write_grid(
        out,
        &columns,
        causes.iter().map(|cause| profile::avoidable_cells(cause, totals, report.options.currency)),
    )
}
