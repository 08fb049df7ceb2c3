//! Calls from many sessions: the costliest, or those whose first line undercounts them.

use std::cmp::Reverse;

use ratatui::layout::Rect;

use super::call;
use crate::model::message::Key;
use crate::present::currency::Currency;
use crate::present::field::FieldContext;
use crate::present::messages::{self, MessageRow, OfCall};
use crate::present::{Tone, spell};
use crate::tally::query;
use crate::tally::query::filter::Filter;
use crate::tally::snapshot::item::{self, Item, ItemId};
use crate::tally::snapshot::sum::Sum;
use crate::tally::snapshot::words::Wanted;
use crate::tally::snapshot::{Session, Snapshot};
use crate::tui::background::Task;
use crate::tui::context::{Context, has_words};
use crate::tui::keymap::Action;
use crate::tui::view::{Hint, Outcome, Page, Scope, View};
use crate::tui::widgets::canvas::{Canvas, Panel, Split};
use crate::tui::widgets::columns::KINDS;
use crate::tui::widgets::list::List;
use crate::tui::widgets::sort::{Order, Sort};
use crate::tui::widgets::table::Table;

/// How long a list of the costliest calls, prompts or additions is.
pub const COSTLIEST_ROWS: usize = 200;

const COSTLIEST_ORDERS: &[Order] = &[("cost_usd", "cost"), ("output", "output"), ("time", "time")];
const UNDERCOUNTED_ORDERS: &[Order] = &[("missed", "missed output"), ("cost_usd", "cost"), ("time", "time")];

#[derive(Clone, Copy, PartialEq)]
enum Choice {
    Costliest,
    Undercounted,
}

#[derive(Clone, PartialEq)]
struct Question {
    choice: Choice,
    filter: Filter,
    search: Vec<String>,
    sort: Sort,
}

struct Calls {
    choice: Choice,
    sort: Sort,
    task: Task<Question, (Vec<(ItemId, Key)>, Sum)>,
    list: List<(ItemId, Key)>,
    totals: Sum,
}

pub fn costliest(scope: Scope) -> Page {
    Page::new(scope, Calls::new(Choice::Costliest, COSTLIEST_ORDERS))
}

pub fn undercounted(scope: Scope) -> Page {
    Page::new(scope, Calls::new(Choice::Undercounted, UNDERCOUNTED_ORDERS))
}

/// Whether a search's words are in what a list shows of a call.
pub fn is_found(item: Item, search: &[String]) -> bool {
    let model = &item.bundle.labels.model.id;
    let names = || [item.snapshot.label(item.session()).into(), item.author().into(), spell::short_model(model)];
    search.is_empty() || has_words(messages::calls(item).chain(names()), search)
}

fn answer(snapshot: &Snapshot, question: &Question) -> (Vec<(ItemId, Key)>, Sum) {
    let bundles = question.filter.select(snapshot);
    let item = |id| Item::new(snapshot, id);
    let mut ids = match question.choice {
        Choice::Costliest => item::costliest(snapshot, &bundles, COSTLIEST_ROWS, |_| true),
        Choice::Undercounted => {
            let mut ids = item::list(snapshot, &bundles, |item| item.message.undercount() > 0);
            ids.sort_by_cached_key(|&id| Reverse(item(id).message.undercount()));
            ids
        }
    };
    ids.retain(|&id| is_found(item(id), &question.search));
    // No order depends on the currency.
    let cx = FieldContext::new(snapshot, Currency::Dollars);
    question
        .sort
        .apply_by(&mut ids, &messages::fields(&cx), |&id, field| field.sort_key(&MessageRow::new(id, &cx), &cx));
    (ids.into_iter().map(|id| (id, item(id).message.key)).collect(), query::sum(snapshot, &bundles))
}

impl Calls {
    fn new(choice: Choice, orders: &'static [Order]) -> Self {
        Self { choice, sort: Sort::new(orders), task: Task::default(), list: List::default(), totals: Sum::default() }
    }

    fn selected<'a>(&'a self, cx: &'a Context) -> Option<Item<'a>> {
        Some(Item::new(self.task.snapshot(cx), self.list.selected()?.0))
    }
}

impl View for Calls {
    fn refresh(&mut self, cx: &Context) {
        let question =
            Question { choice: self.choice, filter: cx.filter.clone(), search: cx.search.clone(), sort: self.sort };
        self.task.set_reads_words(!cx.search.is_empty());
        if let Some((rows, totals)) = self.task.ask(cx, question, answer) {
            self.list.replace(cx, rows, |one, other| one.1 == other.1);
            self.totals = totals;
        }
    }

    fn draw(&self, cx: &Context, canvas: &mut Canvas, mut area: Rect) {
        if let Some((item, side)) = self.selected(cx).and_then(|item| Some((item, area.take_side_panel()?))) {
            canvas.panel(side, &call::panel(cx, item), &call::lines(cx, item, canvas.room(side)));
        }
        let marks_undercounts = cx.switches.marks_undercounts || self.choice == Choice::Undercounted;
        let fields_cx = FieldContext { marks_undercounts, ..self.task.fields(cx) };
        let fields = messages::fields(&fields_cx);
        let table = Table::sorted(&self.sort)
            .field(&fields, "time", 0, &fields_cx)
            .field(&fields, "title", 0, &fields_cx)
            .as_name()
            .field(&fields, "tools", 10, &fields_cx)
            .field(&fields, "model", 12, &fields_cx);
        let table = match cx.switches.shows_kinds {
            true => KINDS.into_iter().fold(table, |table, kind| table.field(&fields, kind, 1, &fields_cx)),
            false => table.field(&fields, "output", if marks_undercounts { 0 } else { 13 }, &fields_cx),
        };
        let table = table
            .field(&fields, "cost_usd", 0, &fields_cx)
            .bar(14, |row: &MessageRow| row.item(&fields_cx).cost().dollars())
            .field(&fields, "why", 2, &fields_cx);
        let mut panel =
            Panel::new(if self.choice == Choice::Costliest { "Costliest calls" } else { "Undercounted calls" });
        panel = panel.and(Tone::Plain.of(cx.period_name()));
        panel.bottom_left = vec![Tone::Quiet.of(format!("out of {}", spell::counted(self.totals.messages, "call")))];
        let part = self.list.whole(area, panel);
        let in_sight = self.list.draw_as(cx, canvas, part, &table, |(id, _)| MessageRow::new(*id, &fields_cx));
        cx.recall(in_sight.iter().map(|(id, _)| fields_cx.snapshot.session_of(id.bundle)), Wanted::Everything);
    }

    fn act(&mut self, action: Action, cx: &Context) -> Outcome {
        let snapshot = self.task.snapshot(cx);
        match (action, self.list.selected()) {
            (Action::Open, Some(&(id, _))) => {
                Outcome::Open(call::page(snapshot, self.list.rows().iter().map(|row| row.0).collect(), id))
            }
            (Action::CostliestCalls, _) if self.choice == Choice::Costliest => {
                Outcome::say("These are the costliest calls.")
            }
            _ => self
                .list
                .act(action)
                .or_else(|| self.list.seek(action, |&(id, _)| Some(Item::new(snapshot, id).sum())))
                .or_else(|| self.sort.act(action, cx)),
        }
    }

    fn hints(&self, _: &Context) -> Vec<Hint> {
        vec![Hint::new(1, "enter", "open"), Hint::new(7, "s", "sort"), Hint::new(8, "b", "by kind")]
    }

    fn guide(&self) -> &'static [(&'static str, &'static str)] {
        &[
            ("call", "One request to a model. One prompt of yours leads to many."),
            ("DID", "The tool that the model then used."),
            ("WHY", "The likely reason why the call was expensive."),
            ("3 → 912", "The output on its first log line, which is all that some tools count, and the true output."),
        ]
    }

    fn is_waiting(&self) -> bool {
        self.task.is_waiting()
    }

    fn totals(&self) -> Option<Sum> {
        Some(self.totals)
    }

    fn selected_session<'a>(&'a self, cx: &'a Context) -> Option<&'a Session> {
        Some(self.selected(cx)?.session())
    }
}
