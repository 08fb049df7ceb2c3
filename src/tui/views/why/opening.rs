//! The parts of the opening context, and the single tools or skills of one part beside their use.

use ratatui::layout::Rect;

use super::question::{OnePrompt, Question};
use crate::model::opening::Part;
use crate::present::Tone;
use crate::present::profile::{self, SourceRow, Within};
use crate::tally::profile::sources::Source;
use crate::tally::snapshot::Snapshot;
use crate::tui::background::Task;
use crate::tui::context::{Context, has_words};
use crate::tui::keymap::Action;
use crate::tui::view::{Hint, Outcome, Page, Scope, View};
use crate::tui::widgets::canvas::{Canvas, Panel};
use crate::tui::widgets::list::List;
use crate::tui::widgets::sort::{Order, Sort};
use crate::tui::widgets::table::Table;

const ORDERS: &[Order] = &[("cost_usd", "cost"), ("size_tokens", "size"), ("uses", "use")];

struct Opening {
    /// `None` for the list of parts.
    part: Option<Part>,
    prompt: Option<OnePrompt>,
    sort: Sort,
    task: Task<(Question, Option<Part>), Vec<SourceRow>>,
    all: Option<Vec<SourceRow>>,
    list: List<SourceRow>,
}

pub fn page(part: Option<Part>, prompt: Option<OnePrompt>) -> Page {
    let scope = Scope::named(part.as_ref().map_or_else(|| Source::Opening.label(), Part::label));
    let (sort, task, list) = (Sort::new(ORDERS), Task::default(), List::default());
    Page::new(scope, Opening { part, prompt, sort, task, all: None, list })
}

fn answer(snapshot: &Snapshot, (question, part): &(Question, Option<Part>)) -> Vec<SourceRow> {
    let calls = question.calls(snapshot);
    let profile = calls.profile(snapshot);
    match part {
        Some(part) => SourceRow::of_part(&profile, part, &calls.totals),
        None => SourceRow::of_opening(&profile, &calls.totals),
    }
}

impl Opening {
    /// The selected part, if it is made of tools or skills.
    fn part_to_open(&self) -> Option<&Part> {
        match &self.list.selected()?.within {
            Some(Within::Part(part @ (Part::Tools | Part::Skills | Part::Server(_)))) => Some(part),
            _ => None,
        }
    }
}

impl View for Opening {
    fn refresh(&mut self, cx: &Context) {
        let question = Question { filter: cx.filter.clone(), prompt: self.prompt };
        self.all = self.task.ask(cx, (question, self.part.clone()), answer).or(self.all.take());
        if let Some(all) = &self.all {
            let mut rows: Vec<_> = all.iter().filter(|row| has_words([row.label()], &cx.search)).cloned().collect();
            self.sort.apply(&mut rows, &profile::opening_fields(&cx.fields()), &cx.fields());
            self.list.replace(cx, rows, |one, other| one.within == other.within);
        }
    }

    fn draw(&self, cx: &Context, canvas: &mut Canvas, area: Rect) {
        let fields_cx = cx.fields();
        let fields = profile::opening_fields(&fields_cx);
        let columns = [("key", 0), ("size_tokens", 2), ("uses", 1), ("tokens", 5), ("cost_usd", 0), ("share", 3)];
        let table = Table::sorted(&self.sort);
        let table = columns.into_iter().fold(table, |it, (name, rank)| it.field(&fields, name, rank, &fields_cx));
        let table = table.bar(4, |row: &SourceRow| row.share.cost.dollars());
        let mut panel = Panel::new("Sent with every call").and(Tone::Plain.of(cx.period_name()));
        panel.bottom_left = Vec::from_iter(self.list.selected().map(|row| Tone::Quiet.of(row.meaning())));
        self.list.draw(cx, canvas, self.list.whole(area, panel), &table);
    }

    fn act(&mut self, action: Action, cx: &Context) -> Outcome {
        match (action, self.part_to_open()) {
            (Action::Open, Some(part)) => Outcome::Open(page(Some(part.clone()), self.prompt)),
            (Action::Why | Action::Prompts, _) => Outcome::say("Esc goes back to Why."),
            (Action::Costliest, _) => self.list.select_largest(|row| row.share.cost),
            _ => self.list.act(action).or_else(|| self.sort.act(action, cx)),
        }
    }

    fn hints(&self, _: &Context) -> Vec<Hint> {
        let open = self.part_to_open().map(|_| Hint::new(1, "enter", "one by one"));
        open.into_iter().chain([Hint::new(7, "s", "sort")]).collect()
    }

    fn guide(&self) -> &'static [(&'static str, &'static str)] {
        &[
            ("SIZE", "Its tokens in one opening."),
            ("USED", "How often it was called."),
            ("COST", "Of sending it with every call, used or not."),
        ]
    }

    fn is_waiting(&self) -> bool {
        self.task.is_waiting()
    }
}
