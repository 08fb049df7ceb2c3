//! The columns that a session's prompts and calls share.

use super::contents::Entry;
use super::{Listing, SessionView};
use crate::present::field::{FieldContext, Width};
use crate::present::messages::{self, MessageRow, OfCall};
use crate::present::{self, Line, Tone, spell};
use crate::tally::profile::prompts::Prompt;
use crate::tui::context::Context;
use crate::tui::widgets::canvas::Canvas;
use crate::tui::widgets::columns::{KINDS, UNDERCOUNT};
use crate::tui::widgets::lines::{found_in, spaces};
use crate::tui::widgets::list::Part;
use crate::tui::widgets::table::Table;

#[allow(clippy::large_enum_variant, reason = "only the rows in sight are made")]
enum Shown<'a> {
    Prompt(&'a Prompt),
    Call(MessageRow),
}

pub fn draw(view: &SessionView, cx: &Context, canvas: &mut Canvas, part: Part) {
    let zone = &cx.setup.zone;
    let is_one_day = zone.day(view.totals.first_at) == zone.day(view.totals.last_at);
    let time_format = match (is_one_day, part.area.width) {
        (true, ..70) => "%H:%M",
        (true, _) => "%H:%M:%S",
        (false, _) => "%b %e %H:%M",
    };
    let fields_cx = &FieldContext { time_format, ..view.task.fields(cx) };
    let (of_calls, of_prompts) = (&messages::fields(fields_cx), &present::prompts::fields(true, fields_cx));
    let cell = |shown: &Shown, name: &str| -> Line {
        Vec::from_iter(match shown {
            Shown::Prompt(prompt) => of_prompts.get(name).map(|field| field.cell(prompt, fields_cx)),
            Shown::Call(row) => of_calls.get(name).map(|field| field.cell(row, fields_cx)),
        })
    };
    let lists_calls = view.listing != Listing::Prompts;
    let is_grouped = lists_calls && view.list.rows().first().is_some_and(|row| row.prompt().is_some());

    let time = |shown: &Shown| {
        let tone = if let Shown::Prompt(_) = shown { Tone::Key } else { Tone::Quiet };
        cell(shown, "time").into_iter().map(|cell| tone.of(cell.text)).collect()
    };
    let words = |shown: &Shown| match shown {
        Shown::Prompt(prompt) => match present::prompts::text(fields_cx.snapshot, prompt) {
            Some(text) if !cx.search.is_empty() => found_in(&text, &cx.search),
            Some(text) => vec![(if lists_calls { Tone::Key } else { Tone::Plain }).of(spell::shorten(&text, 300))],
            None => cell(shown, "text"),
        },
        Shown::Call(row) => {
            let item = row.item(fields_cx);
            let author = (item.author() != "main").then(|| Tone::Accent.of(format!("{} › ", item.author())));
            let did = match messages::did(item) {
                did if did.is_empty() => Tone::Quiet.of("reply"),
                did => Tone::Plain.of(did),
            };
            [spaces(2 * usize::from(is_grouped))].into_iter().chain(author).chain([did]).collect()
        }
    };
    let count = |shown: &Shown, name: &str| match shown {
        Shown::Prompt(_) if lists_calls => Line::new(),
        _ => {
            let mut line = cell(shown, name);
            if line.first().is_some_and(|cell| cell.tone == Tone::Undercount) {
                line.insert(0, Tone::Undercount.of(format!("{UNDERCOUNT} ")));
            }
            line
        }
    };
    let cost = |shown: &Shown| {
        let mut line = cell(shown, "cost_usd");
        // Under a prompt, its total is the figure that should stand out.
        if let (Shown::Call(_), true, [amount]) = (shown, is_grouped, &mut line[..]) {
            amount.tone = if amount.tone == Tone::Strong { Tone::Plain } else { amount.tone };
        }
        line
    };
    let amount = |shown: &Shown| match shown {
        Shown::Prompt(_) if lists_calls => 0.0,
        Shown::Prompt(prompt) => prompt.sum.usd().dollars(),
        Shown::Call(row) => row.item(fields_cx).cost().dollars(),
    };
    let models = || view.bundles.iter().map(|&id| &cx.snapshot.bundle(id).labels.model.id);
    let has_several_models = models().min() != models().max();

    let mut table = Table::sorted(&view.sort)
        .text("", 0, Width::Whole, time)
        .as_name()
        .text("", 0, Width::Text { least: 20, wanted: 44 }, words)
        .as_name()
        .when(has_several_models, |table| table.text("MODEL", 12, Width::WORD, |shown| cell(shown, "model")));
    let output_rank = if cx.switches.marks_undercounts { 1 } else { 11 };
    // Where there is no cost, the tokens stand in for it.
    let tokens_rank = if view.totals.has_listed_usage() { 13 } else { 2 };
    let counts = match (cx.switches.shows_kinds, lists_calls) {
        (true, _) => KINDS.map(|kind| (kind, 1)).into(),
        (false, true) => vec![("tokens", tokens_rank), ("output", output_rank)],
        (false, false) => vec![("duration_ms", 3), ("messages", 2), ("subagents", 12), ("tokens", tokens_rank)],
    };
    for (name, rank) in counts {
        let heading = of_prompts.get(name).map_or("", |field| field.column.heading);
        table = table.text(heading, rank, Width::Number, move |shown| count(shown, name)).sorted_as(name);
    }
    let share = |shown: &Shown| match shown {
        Shown::Prompt(prompt) => Vec::from_iter(
            view.shares.by_prompt.get(&prompt.asked_at).map(|&it| Tone::Plain.of(present::limits::points(it))),
        ),
        Shown::Call(_) => Line::new(),
    };
    let table = table.text("OF LIMIT", if lists_calls { 11 } else { 2 }, Width::Number, share);
    let table = table.text("COST", 0, Width::Number, cost).sorted_as("cost_usd").bar(10, amount).text(
        "WHY",
        3,
        Width::Text { least: 18, wanted: 30 },
        |shown| cell(shown, "why"),
    );
    view.list.draw_as(cx, canvas, part, &table, |entry| match entry {
        Entry::Prompt(prompt) => Shown::Prompt(prompt),
        Entry::Call { id, .. } => Shown::Call(MessageRow::new(*id, fields_cx)),
    });
}
