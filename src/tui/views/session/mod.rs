//! One session: what it is, what it is doing and what it did, above its calls under their prompts.

mod contents;
mod deeds;
mod heading;
mod rows;

use ratatui::layout::Rect;

use self::contents::{Contents, Entry, Question, Shares};
use self::deeds::Deeds;
use super::call;
use crate::model::calendar::Timestamp;
use crate::model::message::Key;
use crate::present::{self, Line, Tone, wrap};
use crate::tally::profile::filling::Sample;
use crate::tally::profile::prompts::Prompt;
use crate::tally::query::filter::Filter;
use crate::tally::snapshot::item::Item;
use crate::tally::snapshot::sum::Sum;
use crate::tally::snapshot::words::Wanted;
use crate::tally::snapshot::{BundleId, Session};
use crate::tui::background::Task;
use crate::tui::context::Context;
use crate::tui::keymap::Action;
use crate::tui::view::{Hint, Outcome, Page, Scope, View};
use crate::tui::widgets::canvas::{Canvas, Panel, Split};
use crate::tui::widgets::details;
use crate::tui::widgets::list::List;
use crate::tui::widgets::sort::{Order, Sort};

const ORDERS: &[Order] = &[("time", "time"), ("cost_usd", "cost"), ("output", "output"), ("tokens", "tokens")];

/// Which rows it has.
#[derive(Clone, Copy, PartialEq)]
enum Listing {
    Calls,
    Prompts,
    /// The calls of the prompt that was asked then.
    OnePrompt(Option<Timestamp>),
}

/// Where the cursor goes when the rows come.
#[derive(Clone, Copy)]
enum Start {
    First,
    Last,
    Call(Key),
    Prompt(Option<Timestamp>),
}

struct SessionView {
    listing: Listing,
    start: Option<Start>,
    sort: Sort,
    /// Of the present snapshot. The rows can be of an older one.
    bundles: Vec<BundleId>,
    task: Task<Question, Contents>,
    list: List<Entry>,
    totals: Sum,
    filling: Vec<Sample>,
    shares: Shares,
    deeds_task: Task<Filter, Deeds>,
    deeds: Option<Deeds>,
}

/// Opens on its latest call. The scope is that of one session, as for all of these.
pub fn page(scope: Scope) -> Page {
    open(scope, Listing::Calls, Start::Last)
}

pub fn at_call(scope: Scope, key: Key) -> Page {
    open(scope, Listing::Calls, Start::Call(key))
}

pub fn at_prompt(scope: Scope, asked_at: Timestamp) -> Page {
    open(scope, Listing::Calls, Start::Prompt(Some(asked_at)))
}

pub fn of_prompts(scope: Scope) -> Page {
    open(scope, Listing::Prompts, Start::Last)
}

pub fn of_one_prompt(scope: Scope, asked_at: Option<Timestamp>) -> Page {
    open(scope.then("Prompt"), Listing::OnePrompt(asked_at), Start::First)
}

fn open(scope: Scope, listing: Listing, start: Start) -> Page {
    let view = SessionView {
        listing,
        start: Some(start),
        sort: Sort::new(ORDERS),
        bundles: Vec::new(),
        task: Task::default(),
        list: List::default(),
        totals: Sum::default(),
        filling: Vec::new(),
        shares: Shares::default(),
        deeds_task: Task::default(),
        deeds: None,
    };
    Page::new(scope, view)
}

impl SessionView {
    fn session<'a>(&self, cx: &'a Context) -> Option<&'a Session> {
        Some(cx.snapshot.session_of(*self.bundles.first()?))
    }

    fn take(&mut self, cx: &Context, Contents { entries, totals, filling, shares }: Contents) {
        // A cursor on the latest call follows new ones, as the end of a log would.
        let is_at_end =
            self.list.index() + 1 == self.list.rows().len() && !self.sort.is_chosen() && cx.search.is_empty();
        let follows = is_at_end && totals.messages > self.totals.messages;
        self.list.replace(cx, entries, Entry::is_same);
        (self.totals, self.filling, self.shares) = (totals, filling, shares);
        let rows = self.list.rows();
        let index = match self.start.take().or(follows.then_some(Start::Last)) {
            None => return,
            Some(Start::First) => Some(0),
            Some(Start::Last) => None,
            Some(Start::Call(wanted)) => {
                rows.iter().position(|row| matches!(row, Entry::Call { key, .. } if *key == wanted))
            }
            // A prompt that led to no call has no row, so the one before it stands in.
            Some(Start::Prompt(at)) => rows.iter().rposition(|row| row.prompt().is_some_and(|it| it.asked_at <= at)),
        };
        self.list.select(index.unwrap_or(usize::MAX));
    }

    /// The prompt under the cursor, or the one that the call under it stands beneath.
    fn selected_prompt(&self) -> Option<&Prompt> {
        self.list.rows().get(..=self.list.index())?.iter().rev().find_map(Entry::prompt)
    }

    fn prompt_lines(&self, cx: &Context, prompt: &Prompt, room: usize) -> Vec<Line> {
        let text = present::prompts::text(self.task.snapshot(cx), prompt);
        text.map_or_default(|text| wrap(&text, Tone::Plain, 0, room))
    }

    fn draw_side(&self, cx: &Context, canvas: &mut Canvas, area: Rect, entry: &Entry) {
        let room = canvas.room(area);
        match entry {
            Entry::Call { id, .. } => {
                let item = Item::new(self.task.snapshot(cx), *id);
                canvas.panel(area, &call::panel(cx, item), &call::lines(cx, item, room));
            }
            Entry::Prompt(prompt) => {
                let text = details::section("You asked", self.prompt_lines(cx, prompt, room));
                canvas.panel(
                    area,
                    &Panel::new("Selected prompt"),
                    &[details::amounts(&prompt.sum, cx.currency()), text].concat(),
                );
            }
        }
    }

    /// Takes the room for what stands between the heading and the rows.
    fn draw_panels(&self, cx: &Context, canvas: &mut Canvas, area: &mut Rect) {
        let height = usize::from(area.height);
        if let Listing::OnePrompt(_) = self.listing {
            let lines = self.selected_prompt().map_or_default(|it| self.prompt_lines(cx, it, canvas.room(*area)));
            if height >= 8 && !lines.is_empty() {
                let top = area.take_top(canvas.panel_height(lines.len().min(height / 3)));
                canvas.panel(top, &Panel::new("You asked"), &lines);
            }
        } else if canvas.has_frames && height >= 15 && self.totals.messages > 0 {
            let mut top = area.take_top(canvas.panel_height((height / 5).clamp(4, 8)));
            if top.width >= 150 {
                let kinds = top.take_right(48);
                let lines = details::by_kind(&self.totals, cx.currency(), canvas.room(kinds));
                canvas.panel(kinds, &Panel::new("By kind of token"), &lines);
            }
            if !self.filling.is_empty() {
                heading::draw_context(cx, canvas, top.take_left(usize::from(top.width) / 2), &self.filling);
            }
            let lines = self.deeds.as_ref().map_or_default(|deeds| deeds.lines(cx.currency(), canvas.room(top)));
            canvas.panel(top, &Panel::new("What it did"), &lines);
        }
    }
}

impl View for SessionView {
    fn refresh(&mut self, cx: &Context) {
        self.bundles = cx.filter.select(cx.snapshot);
        let question =
            Question { filter: cx.filter.clone(), listing: self.listing, search: cx.search.clone(), sort: self.sort };
        self.task.set_reads_words(!cx.search.is_empty());
        if let Some(contents) = self.task.ask(cx, question, Contents::of) {
            self.take(cx, contents);
        }
        cx.recall(self.session(cx), Wanted::Everything);
        self.deeds_task.set_reads_words(true);
        if let Some(deeds) = self.deeds_task.ask(cx, cx.filter.clone(), Deeds::of) {
            self.deeds = Some(deeds);
        }
    }

    fn draw(&self, cx: &Context, canvas: &mut Canvas, mut area: Rect) {
        if let Some(session) = self.session(cx) {
            heading::draw(cx, canvas, &mut area, session, &self.bundles, self.shares.words.as_deref());
        }
        self.draw_panels(cx, canvas, &mut area);
        if let Some((entry, side)) = self.list.selected().and_then(|entry| Some((entry, area.take_side_panel()?))) {
            self.draw_side(cx, canvas, side, entry);
        }
        let mut panel = Panel::new(if self.listing == Listing::Prompts { "Prompts" } else { "Calls" });
        let snapshot = self.task.snapshot(cx);
        // Its row may have scrolled out of sight.
        if let (Listing::Calls, Some(Entry::Call { .. })) = (self.listing, self.list.selected())
            && let Some(text) = self.selected_prompt().and_then(|prompt| present::prompts::text(snapshot, prompt))
        {
            panel.bottom_left = vec![Tone::Quiet.of("you asked: "), Tone::Plain.of(&*text)];
        }
        rows::draw(self, cx, canvas, self.list.whole(area, panel));
    }

    fn act(&mut self, action: Action, cx: &Context) -> Outcome {
        let snapshot = self.task.snapshot(cx);
        match (action, self.list.selected()) {
            (Action::Open, Some(Entry::Call { id, .. })) => {
                Outcome::Open(call::page(snapshot, self.list.rows().iter().filter_map(Entry::call).collect(), *id))
            }
            (Action::Open, Some(Entry::Prompt(prompt))) => match self.listing {
                Listing::OnePrompt(_) => Outcome::say("This prompt is open. Enter opens one of its calls."),
                _ => Outcome::Open(of_one_prompt(Scope::default(), prompt.asked_at)),
            },
            (Action::Why, _) if let Listing::OnePrompt(asked_at) = self.listing => {
                Outcome::Open(super::why::of_one_prompt(Scope::default(), asked_at))
            }
            (Action::Why, Some(Entry::Prompt(prompt))) if self.listing == Listing::Prompts => {
                Outcome::Open(super::why::of_one_prompt(Scope::default(), prompt.asked_at))
            }
            (Action::Prompts, _) => {
                self.start = self.selected_prompt().map(|prompt| Start::Prompt(prompt.asked_at));
                self.listing = match self.listing {
                    Listing::Calls => Listing::Prompts,
                    Listing::Prompts => Listing::Calls,
                    Listing::OnePrompt(_) => return Outcome::Open(of_prompts(Scope::named("Prompts"))),
                };
                Outcome::Changed
            }
            _ => {
                let lists_calls = self.listing != Listing::Prompts;
                let sum = |entry: &Entry| match entry {
                    Entry::Call { id, .. } => Some(Item::new(snapshot, *id).sum()),
                    Entry::Prompt(prompt) => (!lists_calls).then_some(prompt.sum),
                };
                self.list.act(action).or_else(|| self.list.seek(action, sum)).or_else(|| self.sort.act(action, cx))
            }
        }
    }

    fn hints(&self, _: &Context) -> Vec<Hint> {
        vec![
            Hint::new(1, "enter", "open"),
            Hint::new(2, "d", "costliest"),
            Hint::new(3, "t", if self.listing == Listing::Prompts { "show calls" } else { "only prompts" }),
            Hint::new(4, "w", "why"),
            Hint::new(8, "u", "what other tools miss"),
        ]
    }

    fn guide(&self) -> &'static [(&'static str, &'static str)] {
        &[
            ("Calls", "Each request to the model, by the tool that it then used, under the prompt that led to it."),
            ("Context", "The conversation so far, which each call sends again. It falls when the agent compacts it."),
            ("opening", "What the context holds before your first word: system prompt, tools and memory files."),
            ("cache", "While it is warm, sending the context again costs about a tenth."),
            ("WHY", "The likely reason why a call was expensive."),
            (
                "3 → 912",
                "After u: the output on a call's first log line, which is all that some tools count, and the true output.",
            ),
        ]
    }

    fn is_waiting(&self) -> bool {
        self.task.is_waiting()
    }

    fn totals(&self) -> Option<Sum> {
        Some(self.totals)
    }

    fn selected_session<'a>(&'a self, cx: &'a Context) -> Option<&'a Session> {
        self.session(cx)
    }
}
