//! Limits: one window with its gauge and course, what used it, and the windows before it.

mod contents;
mod panels;

use ratatui::layout::Rect;

use self::contents::{Grouping, Part, Question, Subject, Summary};
use super::{session, sessions};
use crate::model::calendar::Window;
use crate::present::field::Width;
use crate::present::{self, Line, Tone, limits, spell, wrap};
use crate::tally::query::{By, GroupKey};
use crate::tally::snapshot::words::Wanted;
use crate::tally::snapshot::{Session, Snapshot};
use crate::tui::background::Task;
use crate::tui::context::Context;
use crate::tui::keymap::Action;
use crate::tui::view::{Hint, Outcome, Scope, View};
use crate::tui::widgets::canvas::{Canvas, Panel, Split};
use crate::tui::widgets::columns::project;
use crate::tui::widgets::list::List;
use crate::tui::widgets::table::Table;

/// What `v` goes through, each with its name.
const GROUPINGS: [(Grouping, &str); 4] = [
    (Grouping::By(By::Session), "by session"),
    (Grouping::Prompt, "by prompt"),
    (Grouping::By(By::Project), "by project"),
    (Grouping::By(By::Model), "by model"),
];
const OTHERS_WIDTH: usize = 52;
const NO_LIMITS: &str = "No limit is known yet. Codex logs its own, and `tallytop setup` connects Claude Code's.";

#[derive(Default)]
pub struct Limits {
    limit: usize,
    back: usize,
    /// A place in `GROUPINGS`.
    grouping: usize,
    task: Task<Question, (Option<Summary>, Vec<Part>)>,
    summary: Option<Summary>,
    list: List<Part>,
}

impl Limits {
    /// Shows something else, from its top.
    fn turn_to(&mut self, limit: usize, back: usize, grouping: usize) -> Outcome {
        (self.limit, self.back, self.grouping) = (limit, back, grouping);
        self.list = List::default();
        Outcome::Changed
    }
}

fn session_of<'a>(snapshot: &'a Snapshot, part: &Part) -> Option<&'a Session> {
    let is_of_session = matches!(part.subject, Subject::Prompt(..) | Subject::Group(GroupKey::Session { .. }));
    part.bundle.filter(|_| is_of_session).map(|id| snapshot.session_of(id))
}

fn name(snapshot: &Snapshot, part: &Part) -> Line {
    vec![match (&part.subject, session_of(snapshot, part)) {
        (Subject::Prompt(_, asked_at), Some(session)) => match asked_at.and_then(|at| session.words().prompt(at)) {
            Some(text) => Tone::Plain.of(spell::shorten(&text, 300)),
            None => Tone::Quiet.of(format!("a prompt in {}", snapshot.label(session))),
        },
        (_, Some(session)) => Tone::Plain.of(snapshot.label(session)),
        (Subject::Group(key), None) => Tone::Plain.of(key.to_string()),
        _ => Tone::Quiet.of("elsewhere"),
    }]
}

impl View for Limits {
    fn refresh(&mut self, cx: &Context) {
        let filter = cx.searched_filter().over(Window::default());
        let question = Question { filter, limit: self.limit, back: self.back, grouping: GROUPINGS[self.grouping].0 };
        if let Some((summary, parts)) = self.task.ask(cx, question, contents::answer) {
            self.summary = summary;
            self.list.replace(cx, parts, |one, other| one.subject == other.subject);
        }
    }

    fn draw(&self, cx: &Context, canvas: &mut Canvas, mut area: Rect) {
        let snapshot = &**self.task.snapshot(cx);
        let (grouping, grouping_name) = GROUPINGS[self.grouping];
        let mut panel = Panel::new("What used it").and(Tone::Plain.of(grouping_name));
        let is_settled = !self.is_waiting() && !cx.is_reading() && cx.search.is_empty();
        match &self.summary {
            None if is_settled => {
                return canvas.panel(area, &Panel::new("Limits"), &wrap(NO_LIMITS, Tone::Plain, 0, canvas.room(area)));
            }
            None => {}
            Some(summary) => {
                panels::draw_window(cx, canvas, &mut area, snapshot, summary);
                let height = canvas.panel_height(summary.others.len().min(4));
                match summary.others.len() {
                    0 | 1 => {}
                    _ if area.width >= 110 => {
                        panels::draw_others(cx, canvas, area.take_right(OTHERS_WIDTH), snapshot, summary)
                    }
                    _ if area.height >= 14 => {
                        panels::draw_others(cx, canvas, area.take_bottom(height), snapshot, summary)
                    }
                    _ => {}
                }
            }
        }
        if is_settled && self.list.rows().is_empty() {
            return canvas.panel(area, &panel, &[vec![Tone::Quiet.of("No call in your logs falls into this window.")]]);
        }
        if self.list.rows().iter().any(|part| part.points.is_some()) {
            panel.bottom_left = vec![Tone::Quiet.of("shares are estimates")];
        }
        let cost = |part: &Part| Vec::from_iter(part.bundle.map(|_| present::cost(&part.sum, cx.currency())));
        let table = Table::<Part>::default()
            .text("", 0, Width::Text { least: 18, wanted: 34 }, |part| name(snapshot, part))
            .as_name()
            .text("PROJECT", 10, Width::WORD, |part| session_of(snapshot, part).map_or_default(project))
            .text("PACE", 2, Width::Number, |part| Vec::from_iter(part.pace.map(|it| Tone::Rate.of(limits::pace(it)))))
            .text("COST", 3, Width::Number, cost)
            .text("ABOUT", 1, Width::Number, |part| {
                Vec::from_iter(part.points.map(|it| Tone::Strong.of(limits::points(it))))
            })
            .bar(4, |part| part.points.unwrap_or(part.sum.usd().dollars()));
        let in_sight = self.list.draw(cx, canvas, self.list.whole(area, panel), &table);
        let wanted = if grouping == Grouping::Prompt { Wanted::Prompts } else { Wanted::FirstPrompt };
        cx.recall(in_sight.iter().filter_map(|part| session_of(snapshot, part)), wanted);
    }

    fn act(&mut self, action: Action, cx: &Context) -> Outcome {
        let series = contents::series(cx.snapshot, &cx.filter);
        let count = series.get(self.limit).map_or(0, |windows| windows.len());
        let subject = self.list.selected().map(|part| &part.subject);
        match (action, subject, self.selected_scope(cx)) {
            (Action::Letter('v'), ..) => self.turn_to(self.limit, self.back, (self.grouping + 1) % GROUPINGS.len()),
            (Action::Period, ..) if series.len() < 2 => Outcome::say("No other limit is known."),
            (Action::Period, ..) => self.turn_to((self.limit + 1) % series.len(), 0, self.grouping),
            (Action::StepPeriod(step), ..) => match self.back.checked_add_signed(-step as isize) {
                Some(back) if back < count => self.turn_to(self.limit, back, self.grouping),
                Some(_) => Outcome::say("No earlier window is known."),
                None => Outcome::say("This is the latest window."),
            },
            (Action::Open | Action::Why | Action::Prompts, Some(Subject::Elsewhere), _) => {
                Outcome::say("No log here explains this: it was a chat, or another machine.")
            }
            (Action::Open, Some(Subject::Prompt(_, at)), Some(scope)) => {
                Outcome::Open(session::of_one_prompt(scope, *at))
            }
            (Action::Open, Some(Subject::Group(GroupKey::Session { .. })), Some(scope)) => {
                Outcome::Open(session::page(scope))
            }
            (Action::Open, _, Some(scope)) => Outcome::Open(sessions::page(scope)),
            (Action::Costliest, ..) => self.list.select_largest(|part| part.sum.usd()),
            _ => self.list.act(action),
        }
    }

    fn hints(&self, _: &Context) -> Vec<Hint> {
        vec![
            Hint::new(1, "enter", "open"),
            Hint::new(2, "p", "next limit"),
            Hint::new(3, "v", GROUPINGS[(self.grouping + 1) % GROUPINGS.len()].1),
            Hint::new(4, "[ ]", "earlier, later"),
            Hint::new(5, "w", "why"),
        ]
    }

    fn guide(&self) -> &'static [(&'static str, &'static str)] {
        &[
            ("74%", "What the agent last reported. The chart shows how it rose."),
            ("ABOUT", "An estimate of the row's part of that. The parts add up to it."),
            ("elsewhere", "Use that no log here explains, as in a chat or on another machine."),
            ("PACE", "How many points of the limit a running session takes in an hour."),
            ("a point", "What 1% of the limit bought, at API prices."),
            ("p [ ] v", "Another limit; its earlier and later windows; by prompt, project or model."),
        ]
    }

    fn is_waiting(&self) -> bool {
        self.task.is_waiting()
    }

    fn selected_session<'a>(&'a self, cx: &'a Context) -> Option<&'a Session> {
        session_of(self.task.snapshot(cx), self.list.selected()?)
    }

    /// On the days that it used the window.
    fn selected_scope(&self, cx: &Context) -> Option<Scope> {
        let (snapshot, part) = (self.task.snapshot(cx), self.list.selected()?);
        let scope = match (session_of(snapshot, part), &part.subject) {
            (Some(session), _) => Scope::of_session(session, snapshot.label(session)),
            (None, Subject::Group(key)) => Scope::named(key.to_string()).within(key.clone()),
            (None, _) => return None,
        };
        Some(scope.over(Window::between(snapshot.zone.day(part.sum.first_at), snapshot.zone.day(part.sum.last_at))))
    }
}
