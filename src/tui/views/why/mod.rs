//! Why: what to change, and then where the money went, by what filled the context.

mod additions;
mod findings;
mod opening;
mod question;

use ratatui::layout::Rect;

use self::question::{Answer, Earlier, OnePrompt, Question};
use super::sessions;
use crate::model::calendar::Timestamp;
use crate::present::Tone;
use crate::present::findings::Advice;
use crate::present::groups::{self, GroupKind};
use crate::present::profile::{self, SourceRow, Within};
use crate::tally::profile::findings::{Finding, Kind};
use crate::tally::profile::sources::Source;
use crate::tally::query::{self, By, Row};
use crate::tally::snapshot::words::Wanted;
use crate::tui::background::Task;
use crate::tui::context::{Context, has_words};
use crate::tui::keymap::Action;
use crate::tui::view::{Hint, Outcome, Page, Scope, View};
use crate::tui::widgets::canvas::{Canvas, Panel, Split};
use crate::tui::widgets::columns::total;
use crate::tui::widgets::details;
use crate::tui::widgets::list::{List, Part};
use crate::tui::widgets::sort::{Order, Sort};
use crate::tui::widgets::table::Table;

const ORDERS: &[Order] = &[("cost_usd", "cost"), ("added_tokens", "tokens added"), ("tokens", "tokens billed")];
/// From this width on, the opening's parts stand beside the sources.
const OPENING_BESIDE_FROM: u16 = 110;

/// What `v` goes through.
#[derive(Clone, Copy, PartialEq)]
enum Grouping {
    Source,
    Server,
    /// A skill, or a subagent's type.
    Of(By),
}

/// The cursor goes through the findings, and on into the sources.
enum Entry {
    /// Its place among the answer's.
    Finding(usize),
    Source(SourceRow),
}

pub struct Why {
    prompt: Option<OnePrompt>,
    grouping: Grouping,
    shows_small_rows: bool,
    sort: Sort,
    task: Task<(Question, Option<Earlier>), Answer>,
    answer: Option<Answer>,
    /// Of the opening.
    parts: Vec<SourceRow>,
    entries: List<Entry>,
    groups: List<Row>,
}

impl Default for Why {
    fn default() -> Self {
        Self {
            prompt: None,
            grouping: Grouping::Source,
            shows_small_rows: false,
            sort: Sort::new(ORDERS),
            task: Task::default(),
            answer: None,
            parts: Vec::new(),
            entries: List::default(),
            groups: List::default(),
        }
    }
}

/// Why a selection cost what it did.
pub fn page(scope: Scope) -> Page {
    Page::new(scope, Why::default())
}

/// The same for one prompt of the scope's session.
pub fn of_one_prompt(scope: Scope, asked_at: Option<Timestamp>) -> Page {
    Page::new(scope.then("Why this prompt"), Why { prompt: Some(OnePrompt(asked_at)), ..Why::default() })
}

impl Entry {
    fn source(&self) -> Option<&SourceRow> {
        if let Self::Source(row) = self { Some(row) } else { None }
    }

    fn is_same(&self, other: &Self) -> bool {
        let name = |row: &SourceRow| (row.source.clone(), row.within.is_some());
        match (self, other) {
            (Self::Finding(one), Self::Finding(other)) => one == other,
            _ => self.source().map(name) == other.source().map(name),
        }
    }
}

impl Why {
    fn selected_finding(&self) -> Option<&Finding> {
        let &Entry::Finding(place) = self.entries.selected()? else { return None };
        self.answer.as_ref()?.findings.get(place)
    }

    fn advice(&self, cx: &Context) -> Option<Advice> {
        Some(Advice::of(self.selected_finding()?, self.task.snapshot(cx), cx.currency()))
    }

    fn sessions_of_finding(&self, cx: &Context) -> Option<Scope> {
        let sessions = self.selected_finding()?.sessions.iter().map(|&id| self.task.snapshot(cx).session_of(id));
        Some(
            Scope::named(format!("Finding {}", self.entries.index() + 1))
                .among(sessions.map(|one| one.thread.id.clone())),
        )
    }

    fn list_entries(&self, cx: &Context, Answer { profile, totals, findings, .. }: &Answer) -> Vec<Entry> {
        let mut rows = SourceRow::all(profile, self.grouping == Grouping::Server, totals);
        rows.retain(|row| has_words([row.label()], &cx.search));
        let is_plain = cx.search.is_empty();
        let small = if is_plain && !self.shows_small_rows { SourceRow::fold_small(&mut rows, totals) } else { None };
        self.sort.apply(&mut rows, &profile::source_fields(&cx.fields()), &cx.fields());
        let findings = (0..findings.len()).filter(|_| is_plain).map(Entry::Finding);
        findings.chain(rows.into_iter().chain(small).map(Entry::Source)).collect()
    }

    fn open(&mut self, cx: &Context) -> Outcome {
        match self.entries.selected().and_then(Entry::source) {
            None => self.sessions_of_finding(cx).map_or(Outcome::Ignored, |scope| Outcome::Open(sessions::page(scope))),
            Some(SourceRow { within: Some(Within::Others(_)), .. }) => {
                self.shows_small_rows = true;
                let index = self.entries.index();
                self.refresh(cx);
                self.entries.act(Action::Select(index))
            }
            Some(SourceRow { source: Source::Opening, .. }) => Outcome::Open(opening::page(None, self.prompt)),
            Some(row) => Outcome::Open(additions::page(&row.source, self.prompt)),
        }
    }

    fn draw_groups(&self, cx: &Context, canvas: &mut Canvas, area: Rect, by: By) {
        let fields_cx = cx.fields();
        let fields = groups::fields(GroupKind::By(by), None, false, &fields_cx);
        let columns = [("key", 0), ("sessions", 4), ("messages", 3), ("tokens", 2), ("cost_usd", 0)];
        let table =
            columns.into_iter().fold(Table::default(), |it, (name, rank)| it.field(&fields, name, rank, &fields_cx));
        let panel = Panel::new(&format!("By {}", by.noun())).and(Tone::Plain.of(cx.period_name()));
        self.groups.draw(
            cx,
            canvas,
            self.groups.whole(area, panel),
            &table.bar(5, |row: &Row| row.sum.usd().dollars()),
        );
    }

    fn draw_opening(&self, cx: &Context, canvas: &mut Canvas, area: Rect) {
        let fields_cx = cx.fields();
        let fields = profile::opening_fields(&fields_cx);
        let largest = self.parts.first().map_or(0.0, |row| row.share.cost.dollars());
        let row = |row: &SourceRow| {
            let cells = ["key", "size_tokens", "cost_usd"].map(|name| Some(fields.get(name)?.cell(row, &fields_cx)));
            (cells.into_iter().flatten().collect(), row.share.cost.dollars() / largest.max(f64::MIN_POSITIVE))
        };
        let rows = self.parts.iter().map(row).collect();
        let lines = details::with_bars(&[(0, false), (1, true), (0, true)], rows, canvas.room(area));
        canvas.panel(area, &Panel::new("In the opening context"), &lines);
    }
}

impl View for Why {
    fn refresh(&mut self, cx: &Context) {
        let question = Question { filter: cx.filter.clone(), prompt: self.prompt };
        if let Some(answer) = self.task.ask(cx, (question, question::earlier(cx)), question::answer) {
            let named = answer.findings.iter().filter(|finding| matches!(finding.kind, Kind::Concentrated { .. }));
            cx.recall(named.map(|finding| self.task.snapshot(cx).session_of(finding.sessions[0])), Wanted::FirstPrompt);
            self.parts = SourceRow::of_opening(&answer.profile, &answer.totals);
            self.answer = Some(answer);
        }
        match (self.grouping, &self.answer) {
            (Grouping::Of(by), _) => {
                let mut rows = query::group(cx.snapshot, &cx.filter.select(cx.snapshot), by);
                rows.retain(|row| has_words([row.key.to_string()], &cx.search));
                self.groups.replace(cx, rows, |one, other| one.key == other.key);
            }
            (_, Some(answer)) => self.entries.replace(cx, self.list_entries(cx, answer), Entry::is_same),
            (_, None) => {}
        }
    }

    fn draw(&self, cx: &Context, canvas: &mut Canvas, mut area: Rect) {
        if let Grouping::Of(by) = self.grouping {
            return self.draw_groups(cx, canvas, area, by);
        }
        let name = if self.grouping == Grouping::Server { "By MCP server" } else { "Where it went" };
        let mut panel = Panel::new(name).and(Tone::Plain.of(cx.period_name()));
        if let Some(answer) = &self.answer {
            if cx.search.is_empty() {
                findings::draw(cx, canvas, &mut area, self.task.snapshot(cx), answer, self.entries.index());
            }
            if area.width >= OPENING_BESIDE_FROM && self.parts.len() > 1 {
                self.draw_opening(cx, canvas, area.take_right(usize::from(area.width * 2 / 5).min(72)));
            }
            let selected = self.entries.selected().and_then(Entry::source);
            panel.bottom_left = Vec::from_iter(selected.map(|row| Tone::Quiet.of(row.meaning())));
            panel.bottom_right = total(&answer.totals, cx);
        }
        let fields_cx = cx.fields();
        let fields = profile::source_fields(&fields_cx);
        let columns = [("key", 0), ("added_tokens", 4), ("tokens", 2), ("cost_usd", 0), ("share", 1)];
        let table = Table::sorted(&self.sort);
        let table = columns.into_iter().fold(table, |it, (name, rank)| it.field(&fields, name, rank, &fields_cx));
        let table = table.bar(3, |row: &SourceRow| row.share.cost.dollars());
        let entries = self.entries.rows();
        let rows = entries.partition_point(|entry| entry.source().is_none())..entries.len();
        self.entries.draw_as(cx, canvas, Part { number: 0, rows, area, panel }, &table, |entry| {
            entry.source().expect("the findings come before the table's rows")
        });
    }

    fn act(&mut self, action: Action, cx: &Context) -> Outcome {
        match (action, self.grouping) {
            (Action::Why, _) => Outcome::say("This is Why. Enter opens a row."),
            (Action::Letter('v'), grouping) => {
                self.grouping = match grouping {
                    Grouping::Source => Grouping::Server,
                    // Those rows are made of whole bundles, of which a prompt has only some calls.
                    Grouping::Server if self.prompt.is_none() => Grouping::Of(By::Skill),
                    Grouping::Of(By::Skill) => Grouping::Of(By::Subagent),
                    Grouping::Server | Grouping::Of(_) => Grouping::Source,
                };
                Outcome::Changed
            }
            (Action::Open, Grouping::Of(_)) => self.groups.selected().map_or(Outcome::Ignored, |row| {
                Outcome::Open(sessions::page(Scope::named(row.key.to_string()).within(row.key.clone())))
            }),
            (_, Grouping::Of(_)) => self.groups.act(action),
            (Action::Open, _) => self.open(cx),
            (Action::CopyId, _) => match self.advice(cx).and_then(|advice| advice.setting) {
                Some(setting) => Outcome::Copy(setting),
                None => Outcome::say("This row has no setting to copy."),
            },
            (Action::Costliest, _) => self.entries.select_largest(|entry| entry.source().map(|row| row.share.cost)),
            _ => self.entries.act(action).or_else(|| self.sort.act(action, cx)),
        }
    }

    fn hints(&self, cx: &Context) -> Vec<Hint> {
        let advice = self.advice(cx).filter(|_| !matches!(self.grouping, Grouping::Of(_)));
        let mut hints = vec![Hint::new(1, "enter", if advice.is_some() { "its sessions" } else { "open" })];
        hints.extend(advice.and_then(|advice| advice.setting).map(|_| Hint::new(1, "y", "copy the setting")));
        hints.extend([Hint::new(3, "v", "group"), Hint::new(4, "t", "prompts"), Hint::new(7, "s", "sort")]);
        hints
    }

    fn guide(&self) -> &'static [(&'static str, &'static str)] {
        &[
            ("would save", "Your calls replayed with that one change, less what it costs. Savings do not add up."),
            ("ADDED", "The tokens that it put into the conversation."),
            ("BILLED", "The same tokens, counted each time that a later call sent them again."),
        ]
    }

    fn is_waiting(&self) -> bool {
        self.task.is_waiting()
    }
}
