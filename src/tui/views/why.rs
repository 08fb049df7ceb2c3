//! Why: where the money went, by what filled the context, and what was avoidable.

use ratatui::layout::Rect;

use super::calls::COSTLIEST_ROWS;
use super::{call, sessions};
use crate::model::message::Key;
use crate::present::Tone;
use crate::present::currency::Currency;
use crate::present::field::FieldContext;
use crate::present::groups::{self, GroupKind};
use crate::present::profile::{self, AdditionRow, SourceRow};
use crate::tally::profile::sources::Source;
use crate::tally::profile::{Profile, additions};
use crate::tally::query::filter::Filter;
use crate::tally::query::{self, By, Row};
use crate::tally::snapshot::item::Item;
use crate::tally::snapshot::sum::Sum;
use crate::tally::snapshot::words::Wanted;
use crate::tally::snapshot::{Session, Snapshot};
use crate::tui::background::Task;
use crate::tui::context::{Context, has_words};
use crate::tui::keymap::Action;
use crate::tui::view::{Hint, Outcome, Page, Scope, View};
use crate::tui::widgets::canvas::{Canvas, Panel, Split};
use crate::tui::widgets::columns::total;
use crate::tui::widgets::list::List;
use crate::tui::widgets::sort::{Order, Sort};
use crate::tui::widgets::table::Table;

const ORDERS: &[Order] = &[("cost_usd", "cost"), ("added_tokens", "tokens added"), ("tokens", "tokens billed")];
const ADDITION_ORDERS: &[Order] = &[("cost_usd", "cost"), ("tokens", "tokens"), ("carried", "calls")];

/// What `v` goes through.
#[derive(Clone, Copy, PartialEq)]
enum Grouping {
    Source,
    Server,
    /// A skill, or a subagent's type.
    Of(By),
}

pub struct Why {
    grouping: Grouping,
    sort: Sort,
    task: Task<Filter, (Profile, Sum)>,
    profile: Option<(Profile, Sum)>,
    sources: List<SourceRow>,
    groups: List<Row>,
}

impl Default for Why {
    fn default() -> Self {
        Self {
            grouping: Grouping::Source,
            sort: Sort::new(ORDERS),
            task: Task::default(),
            profile: None,
            sources: List::default(),
            groups: List::default(),
        }
    }
}

/// Why a selection cost what it did.
pub fn page(scope: Scope) -> Page {
    Page::new(scope, Why::default())
}

fn answer(snapshot: &Snapshot, filter: &Filter) -> (Profile, Sum) {
    let bundles = filter.select(snapshot);
    (Profile::of(snapshot, &bundles), query::sum(snapshot, &bundles))
}

impl Why {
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
}

impl View for Why {
    fn refresh(&mut self, cx: &Context) {
        if let Some(answer) = self.task.ask(cx, cx.filter.clone(), answer) {
            self.profile = Some(answer);
        }
        match (self.grouping, &self.profile) {
            (Grouping::Of(by), _) => {
                let mut rows = query::group(cx.snapshot, &cx.filter.select(cx.snapshot), by);
                rows.retain(|row| has_words([row.key.to_string()], &cx.search));
                self.groups.replace(cx, rows, |one, other| one.key == other.key);
            }
            (grouping, Some((profile, totals))) => {
                let mut rows = SourceRow::all(profile, grouping == Grouping::Server, totals);
                rows.retain(|row| has_words([row.source.label()], &cx.search));
                self.sort.apply(&mut rows, &profile::source_fields(&cx.fields()), &cx.fields());
                self.sources.replace(cx, rows, |one, other| one.source == other.source);
            }
            (_, None) => {}
        }
    }

    fn draw(&self, cx: &Context, canvas: &mut Canvas, mut area: Rect) {
        if let Grouping::Of(by) = self.grouping {
            return self.draw_groups(cx, canvas, area, by);
        }
        let name = if self.grouping == Grouping::Server { "By MCP server" } else { "Where it went" };
        let mut panel = Panel::new(name).and(Tone::Plain.of(cx.period_name()));
        if let Some((profile, totals)) = &self.profile {
            // At most half of the height, unless the rows leave more.
            let height = usize::from(area.height).saturating_sub(2 * canvas.panel_height(0));
            let spare = height.saturating_sub(self.sources.rows().len()).max(height / 2);
            let lines = profile::avoidable_lines(profile, totals, cx.currency(), canvas.room(area), spare);
            if !lines.is_empty() {
                canvas.panel(area.take_bottom(canvas.panel_height(lines.len())), &Panel::new("Avoidable"), &lines);
            }
            panel.bottom_left = Vec::from_iter(self.sources.selected().map(|row| Tone::Quiet.of(row.source.meaning())));
            panel.bottom_right = total(totals, cx);
        }
        let fields_cx = cx.fields();
        let fields = profile::source_fields(&fields_cx);
        let columns = [("key", 0), ("added_tokens", 4), ("tokens", 2), ("cost_usd", 0), ("share", 1)];
        let table = columns
            .into_iter()
            .fold(Table::sorted(&self.sort), |it, (name, rank)| it.field(&fields, name, rank, &fields_cx));
        let table = table.bar(3, |row: &SourceRow| row.share.cost.dollars());
        self.sources.draw(cx, canvas, self.sources.whole(area, panel), &table);
    }

    fn act(&mut self, action: Action, cx: &Context) -> Outcome {
        match (action, self.grouping) {
            (Action::Why, _) => Outcome::say("This is Why. Enter opens a row."),
            (Action::Letter('v'), grouping) => {
                self.grouping = match grouping {
                    Grouping::Source => Grouping::Server,
                    Grouping::Server => Grouping::Of(By::Skill),
                    Grouping::Of(By::Skill) => Grouping::Of(By::Subagent),
                    Grouping::Of(_) => Grouping::Source,
                };
                Outcome::Changed
            }
            (Action::Open, Grouping::Of(_)) => self.groups.selected().map_or(Outcome::Ignored, |row| {
                Outcome::Open(sessions::page(Scope::named(row.key.to_string()).within(row.key.clone())))
            }),
            (_, Grouping::Of(_)) => self.groups.act(action),
            (Action::Open, _) => {
                self.sources.selected().map_or(Outcome::Ignored, |row| Outcome::Open(Additions::page(&row.source)))
            }
            (Action::Costliest, _) => self.sources.select_largest(|row| row.share.cost),
            _ => self.sources.act(action).or_else(|| self.sort.act(action, cx)),
        }
    }

    fn hints(&self, _: &Context) -> Vec<Hint> {
        vec![
            Hint::new(1, "enter", "open"),
            Hint::new(2, "v", "group"),
            Hint::new(4, "t", "prompts"),
            Hint::new(7, "s", "sort"),
        ]
    }

    fn guide(&self) -> &'static [(&'static str, &'static str)] {
        &[
            ("ADDED", "The tokens that it put into the conversation."),
            ("BILLED", "The same tokens, counted each time that a later call sent them again."),
        ]
    }

    fn is_waiting(&self) -> bool {
        self.task.is_waiting()
    }
}

/// With the key of its call.
type Addition = (AdditionRow, Key);

/// The costliest things that one source added to a context.
struct Additions {
    source: Source,
    sort: Sort,
    task: Task<(Filter, Source, Vec<String>, Sort), Vec<Addition>>,
    list: List<Addition>,
}

impl Additions {
    fn page(source: &Source) -> Page {
        let (sort, task, list) = (Sort::new(ADDITION_ORDERS), Task::default(), List::default());
        Page::new(Scope::named(source.label()), Self { source: source.clone(), sort, task, list })
    }

    fn answer(
        snapshot: &Snapshot,
        (filter, source, search, sort): &(Filter, Source, Vec<String>, Sort),
    ) -> Vec<Addition> {
        let all = additions::costliest(snapshot, &filter.select(snapshot), source, COSTLIEST_ROWS).into_iter();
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
        let question = (cx.filter.clone(), self.source.clone(), cx.search.clone(), self.sort);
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
