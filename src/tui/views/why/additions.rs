//! The costliest things that one source added to a context.

use ratatui::layout::Rect;

use super::question::{OnePrompt, Question};
use crate::model::message::Key;
use crate::present::currency::Currency;
use crate::present::field::FieldContext;
use crate::present::profile::{self, AdditionRow};
use crate::tally::profile::additions;
use crate::tally::profile::sources::Source;
use crate::tally::snapshot::item::Item;
use crate::tally::snapshot::words::Wanted;
use crate::tally::snapshot::{Session, Snapshot};
use crate::tui::background::Task;
use crate::tui::context::{Context, has_words};
use crate::tui::keymap::Action;
use crate::tui::view::{Hint, Outcome, Page, Scope, View};
use crate::tui::views::call;
use crate::tui::views::calls::COSTLIEST_ROWS;
use crate::tui::widgets::canvas::{Canvas, Panel};
use crate::tui::widgets::list::List;
use crate::tui::widgets::sort::{Order, Sort};
use crate::tui::widgets::table::Table;

const ORDERS: &[Order] = &[("cost_usd", "cost"), ("tokens", "tokens"), ("carried", "calls")];

/// With the key of its call.
type Addition = (AdditionRow, Key);

struct Additions {
    source: Source,
    prompt: Option<OnePrompt>,
    sort: Sort,
    task: Task<(Question, Source, Vec<String>, Sort), Vec<Addition>>,
    list: List<Addition>,
}

pub fn page(source: &Source, prompt: Option<OnePrompt>) -> Page {
    let (sort, task, list) = (Sort::new(ORDERS), Task::default(), List::default());
    Page::new(Scope::named(source.label()), Additions { source: source.clone(), prompt, sort, task, list })
}

impl Additions {
    fn answer(
        snapshot: &Snapshot,
        (question, source, search, sort): &(Question, Source, Vec<String>, Sort),
    ) -> Vec<Addition> {
        let calls = question.calls(snapshot);
        let all =
            additions::costliest(snapshot, &calls.bundles, |call| calls.has(call), source, COSTLIEST_ROWS).into_iter();
        let mut rows: Vec<_> = all.map(|addition| AdditionRow { source: source.clone(), addition }).collect();
        let (fields, cx) = (profile::addition_fields(), FieldContext::new(snapshot, Currency::Dollars));
        rows.retain(|row| {
            has_words(["key", "title"].iter().filter_map(|it| Some(fields.get(it)?.cell(row, &cx).text)), search)
        });
        sort.apply(&mut rows, &fields, &cx);
        let keys: Vec<Key> = rows.iter().map(|row| Item::new(snapshot, row.addition.message).message.key).collect();
        rows.into_iter().zip(keys).collect()
    }
}

impl View for Additions {
    fn refresh(&mut self, cx: &Context) {
        self.task.set_reads_words(!cx.search.is_empty());
        let question = (
            Question { filter: cx.filter.clone(), prompt: self.prompt },
            self.source.clone(),
            cx.search.clone(),
            self.sort,
        );
        if let Some(rows) = self.task.ask(cx, question, Self::answer) {
            self.list.replace(cx, rows, |one, other| (one.1, one.0.addition.call) == (other.1, other.0.addition.call));
        }
    }

    fn draw(&self, cx: &Context, canvas: &mut Canvas, area: Rect) {
        let (fields, fields_cx) = (profile::addition_fields(), self.task.fields(cx));
        let columns =
            [("key", 0), ("title", 3), ("by", 12), ("time", 10), ("tokens", 1), ("carried", 2), ("cost_usd", 0)];
        let table = columns.into_iter().fold(Table::<AdditionRow>::sorted(&self.sort), |table, (name, rank)| {
            table.field(&fields, name, rank, &fields_cx)
        });
        let table = table.bar(11, |row| row.addition.share.cost.dollars());
        let part = self.list.whole(area, Panel::new("What was added"));
        let in_sight = self.list.draw_as(cx, canvas, part, &table, |row| &row.0);
        let sessions = in_sight.iter().map(|row| fields_cx.snapshot.session_of(row.0.addition.message.bundle));
        cx.recall(sessions, Wanted::Everything);
    }

    fn act(&mut self, action: Action, cx: &Context) -> Outcome {
        match (action, self.list.selected()) {
            (Action::Open, Some((row, _))) => {
                let calls = self.list.rows().iter().map(|row| row.0.addition.message).collect();
                Outcome::Open(call::page(self.task.snapshot(cx), calls, row.addition.message))
            }
            (Action::Why | Action::Prompts, _) => Outcome::say("Esc goes back to Why."),
            (Action::Costliest, _) => self.list.select_largest(|row| row.0.addition.share.cost),
            _ => self.list.act(action).or_else(|| self.sort.act(action, cx)),
        }
    }

    fn hints(&self, _: &Context) -> Vec<Hint> {
        vec![Hint::new(1, "enter", "its call"), Hint::new(7, "s", "sort")]
    }

    fn guide(&self) -> &'static [(&'static str, &'static str)] {
        &[("CARRIED", "How many later calls sent it again."), ("COST", "Of sending it that often.")]
    }

    fn is_waiting(&self) -> bool {
        self.task.is_waiting()
    }

    fn selected_session<'a>(&'a self, cx: &'a Context) -> Option<&'a Session> {
        Some(self.task.snapshot(cx).session_of(self.list.selected()?.0.addition.message.bundle))
    }
}
