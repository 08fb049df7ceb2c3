//! The costliest prompts of many sessions.

use ratatui::layout::Rect;

use super::calls::COSTLIEST_ROWS;
use super::{session, why};
use crate::model::text::Name;
use crate::present::currency::Currency;
use crate::present::field::{FieldContext, Width};
use crate::present::{self, Tone, wrap};
use crate::tally::profile::prompts::{self, Prompt};
use crate::tally::query::filter::Filter;
use crate::tally::snapshot::words::Wanted;
use crate::tally::snapshot::{Session, Snapshot};
use crate::tui::background::Task;
use crate::tui::context::{Context, has_words};
use crate::tui::keymap::Action;
use crate::tui::view::{Hint, Outcome, Page, Scope, View};
use crate::tui::widgets::canvas::{Canvas, Panel, Split};
use crate::tui::widgets::details;
use crate::tui::widgets::list::List;
use crate::tui::widgets::sort::{Order, Sort};
use crate::tui::widgets::table::Table;

const ORDERS: &[Order] = &[("cost_usd", "cost"), ("duration_ms", "duration"), ("messages", "calls"), ("time", "time")];

/// With its session's id.
type Entry = (Prompt, Name);

struct Prompts {
    sort: Sort,
    task: Task<(Filter, Vec<String>, Sort), Vec<Entry>>,
    list: List<Entry>,
}

pub fn page(scope: Scope) -> Page {
    Page::new(scope, Prompts { sort: Sort::new(ORDERS), task: Task::default(), list: List::default() })
}

fn answer(snapshot: &Snapshot, (filter, search, sort): &(Filter, Vec<String>, Sort)) -> Vec<Entry> {
    let mut rows = prompts::costliest(snapshot, &filter.select(snapshot), COSTLIEST_ROWS);
    let session = |prompt: &Prompt| snapshot.session_of(prompt.bundle());
    rows.retain(|prompt| {
        let text = present::prompts::text(snapshot, prompt).unwrap_or_default();
        has_words([&text, snapshot.label(session(prompt))], search)
    });
    // No order depends on the currency.
    let cx = FieldContext::new(snapshot, Currency::Dollars);
    sort.apply(&mut rows, &present::prompts::fields(true, &cx), &cx);
    let ids: Vec<Name> = rows.iter().map(|prompt| session(prompt).thread.id.clone()).collect();
    rows.into_iter().zip(ids).collect()
}

impl View for Prompts {
    fn refresh(&mut self, cx: &Context) {
        self.task.set_reads_words(!cx.search.is_empty());
        if let Some(rows) = self.task.ask(cx, (cx.filter.clone(), cx.search.clone(), self.sort), answer) {
            self.list.replace(cx, rows, |one, other| (one.0.asked_at, &one.1) == (other.0.asked_at, &other.1));
            // All of them, so that a search finds those out of sight too.
            let snapshot = self.task.snapshot(cx);
            cx.recall(self.list.rows().iter().map(|row| snapshot.session_of(row.0.bundle())), Wanted::Prompts);
        }
    }

    fn draw(&self, cx: &Context, canvas: &mut Canvas, mut area: Rect) {
        let fields_cx = self.task.fields(cx);
        if let Some(((prompt, _), side)) = self.list.selected().and_then(|row| Some((row, area.take_side_panel()?))) {
            let text = present::prompts::text(fields_cx.snapshot, prompt).unwrap_or_default();
            let text = details::section("You asked", wrap(&text, Tone::Plain, 0, canvas.room(side)));
            canvas.panel(
                side,
                &Panel::new("Selected prompt"),
                &[details::amounts(&prompt.sum, cx.currency()), text].concat(),
            );
        }
        let fields = present::prompts::fields(true, &fields_cx);
        let columns = [
            ("time", 2),
            ("text", 0),
            ("title", 10),
            ("duration_ms", 11),
            ("messages", 3),
            ("tokens", 13),
            ("cost_usd", 0),
        ];
        let table = columns.into_iter().fold(Table::<Prompt>::sorted(&self.sort), |table, (name, rank)| match name {
            "title" => table.text("SESSION", rank, Width::Text { least: 14, wanted: 24 }, |prompt| {
                vec![Tone::Quiet.of(fields_cx.snapshot.label(fields_cx.snapshot.session_of(prompt.bundle())))]
            }),
            _ => table.field(&fields, name, rank, &fields_cx),
        });
        let table = table.bar(12, |prompt| prompt.sum.usd().dollars());
        let panel = Panel::new("Costliest prompts").and(Tone::Plain.of(cx.period_name()));
        self.list.draw_as(cx, canvas, self.list.whole(area, panel), &table, |row| &row.0);
    }

    fn act(&mut self, action: Action, cx: &Context) -> Outcome {
        match (action, self.list.selected().zip(self.selected_scope(cx))) {
            (Action::Open, Some(((prompt, _), scope))) => Outcome::Open(session::of_one_prompt(scope, prompt.asked_at)),
            (Action::Why, Some(((prompt, _), scope))) => Outcome::Open(why::of_one_prompt(scope, prompt.asked_at)),
            (Action::Prompts, Some((_, scope))) => Outcome::Open(session::of_prompts(scope)),
            (Action::Costliest, _) => self.list.select_largest(|row| row.0.sum.usd()),
            _ => self.list.act(action).or_else(|| self.sort.act(action, cx)),
        }
    }

    fn hints(&self, _: &Context) -> Vec<Hint> {
        vec![Hint::new(1, "enter", "its calls"), Hint::new(4, "t", "its session's prompts"), Hint::new(7, "s", "sort")]
    }

    fn guide(&self) -> &'static [(&'static str, &'static str)] {
        &[
            ("COST", "Of all the calls that followed from the prompt, those of subagents included."),
            ("TOOK", "From the prompt to its last call."),
        ]
    }

    fn is_waiting(&self) -> bool {
        self.task.is_waiting()
    }

    fn selected_session<'a>(&'a self, cx: &'a Context) -> Option<&'a Session> {
        Some(self.task.snapshot(cx).session_of(self.list.selected()?.0.bundle()))
    }

    fn selected_scope(&self, cx: &Context) -> Option<Scope> {
        let session = self.selected_session(cx)?;
        Some(Scope::of_session(session, self.task.snapshot(cx).label(session)))
    }
}
