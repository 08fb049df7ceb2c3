//! One row per prompt.

use std::io::Write;

use anyhow::Result;

use super::Report;
use crate::meter::recall;
use crate::present;
use crate::present::field::{FieldContext, Figures};
use crate::tally::profile::prompts::{self, Prompt};
use crate::tally::query::{self, reprice};
use crate::tally::snapshot::sum::Sum;
use crate::tally::snapshot::words::Wanted;

/// Oldest first, or only so many of the costliest.
pub fn write(report: Report, costliest: Option<usize>, out: &mut dyn Write) -> Result<()> {
    let Report { snapshot, filter, options, .. } = report;
    // A short list for people is of little use without its words. Reading them for all would mean reading every log.
    let is_whole = costliest.is_none() && options.order.last.is_none();
    let with_text = options.shows_words || report.is_private() && (!is_whole || filter.session.is_some());
    let cx = FieldContext { time_format: "%Y-%m-%d %H:%M", ..report.context() };
    let fields = present::prompts::fields(with_text, &cx);
    let columns = report.columns(&fields)?;

    let bundles = filter.select(snapshot);
    let mut all = match costliest {
        Some(count) => prompts::costliest(snapshot, &bundles, count),
        None => prompts::list(snapshot, &bundles),
    };
    options.order.keep_latest(&mut all, Prompt::began_at);
    if with_text {
        recall::words(all.iter().map(|prompt| &**snapshot.session_of(prompt.bundle())), Wanted::Prompts);
    }
    for prompt in &mut all {
        prompt.cost_as = cx.price_as.map(|model| reprice::items_as(snapshot, &prompt.messages, model));
    }
    options.order.arrange(&mut all, &fields, |field, prompt| field.sort_key(prompt, &cx))?;

    let mut sum: Sum = all.iter().map(|prompt| &prompt.sum).collect();
    // Unlogged usage belongs to no prompt, so it goes only with the whole list.
    if is_whole {
        sum.unlogged = query::sum(snapshot, &bundles).unlogged;
    }
    let cost_as = cx.price_as.map(|_| all.iter().filter_map(|prompt| prompt.cost_as).sum());
    let totals = Figures { cost_as, ..Figures::of(&sum) };
    if !report.is_table() {
        return Ok(report.write_rows(out, report.totals(&fields, totals), &columns, all.iter())?);
    }
    report.write_heading(out, "Prompts")?;
    report.write_table(out, &cx, &columns, all.len(), |place| &all[place], totals)?;
    Ok(report.write_footnotes(out, &sum, (!with_text).then(|| "--text shows how each prompt begins.".into()))?)
}
