//! The Audit: how far other ways of counting would be off, and what no log can show.

use ratatui::layout::Rect;

use super::calls;
use crate::present::groups::Group;
use crate::present::{Line, Tone, audit, wrap};
use crate::tally::query::{self, Row};
use crate::tally::snapshot::sum::Sum;
use crate::tui::context::Context;
use crate::tui::keymap::Action;
use crate::tui::view::{Hint, Outcome, Scope, View};
use crate::tui::widgets::canvas::{Canvas, Panel, Split};
use crate::tui::widgets::list::List;
use crate::tui::widgets::sort::{Order, Sort};
use crate::tui::widgets::table::Table;
use crate::tui::widgets::text;

const ORDERS: &[Order] =
    &[("missed", "missed output"), ("missed_cost_usd", "missed cost"), ("output", "output"), ("key", "name")];

pub struct Audit {
    sort: Sort,
    list: List<Row>,
    /// Without its models, which are in the list.
    found: Option<query::audit::Audit>,
}

impl Default for Audit {
    fn default() -> Self {
        Self { sort: Sort::new(ORDERS), list: List::default(), found: None }
    }
}

fn look(cx: &Context) -> query::audit::Audit {
    query::audit::audit(cx.snapshot, &cx.searched_filter().select(cx.snapshot))
}

/// The three ways of counting in words, bars and figures. The most telling come first.
fn ways(totals: &Sum, cx: &Context, room: usize) -> [Vec<Line>; 3] {
    let findings = audit::findings(totals, cx.currency());
    [
        findings[..2].iter().flat_map(|finding| wrap(finding, Tone::Plain, 0, room)).collect(),
        audit::bars(totals, room),
        audit::comparison(totals, room, cx.currency()),
    ]
}

fn remarks(found: &query::audit::Audit, cx: &Context, room: usize) -> Vec<Line> {
    audit::remarks(found, &cx.snapshot.health, cx.currency(), room)
}

impl View for Audit {
    fn refresh(&mut self, cx: &Context) {
        let (mut found, fields_cx) = (look(cx), cx.fields());
        let mut rows = std::mem::take(&mut found.models);
        self.sort.apply(&mut rows, &audit::fields(&fields_cx), &fields_cx);
        self.list.replace(cx, rows, |one, other| one.key == other.key);
        self.found = Some(found);
    }

    fn draw(&self, cx: &Context, canvas: &mut Canvas, mut area: Rect) {
        if let Some(found) = self.found.as_ref().filter(|found| found.totals.messages > 0) {
            let (room, row_count) = (canvas.room(area), self.list.rows().len());
            let spare = |area: Rect, rows| {
                usize::from(area.height).saturating_sub(canvas.panel_height(rows) + canvas.panel_height(0))
            };
            let mut lines: Vec<Line> = Vec::new();
            for part in ways(&found.totals, cx, room) {
                let gap = Vec::from_iter((!lines.is_empty()).then(Line::new));
                if lines.len() + gap.len() + part.len() <= spare(area, row_count.min(4)) {
                    lines.extend([gap, part].concat());
                }
            }
            let top = area.take_top(if lines.is_empty() { 0 } else { canvas.panel_height(lines.len()) });
            let remarks = remarks(found, cx, room);
            if remarks.len() <= spare(area, row_count) {
                let bottom = area.take_bottom(canvas.panel_height(remarks.len()));
                canvas.panel(bottom, &Panel::new("Besides"), &remarks);
            }
            let mut panel = Panel::new("tallytop counts each call once").and(Tone::Plain.of(cx.period_name()));
            panel.bottom_right = vec![Tone::Quiet.of(audit::headline(&found.totals))];
            canvas.panel(top, &panel, &lines);
        }
        let fields_cx = cx.fields();
        let fields = audit::fields(&fields_cx);
        let columns = [
            ("key", 0),
            ("messages", 4),
            ("undercounted_messages", 3),
            ("output", 2),
            ("missed_output", 0),
            ("missed_cost_usd", 1),
        ];
        let table = columns
            .into_iter()
            .fold(Table::sorted(&self.sort), |it, (name, rank)| it.field(&fields, name, rank, &fields_cx));
        self.list.draw(cx, canvas, self.list.whole(area, Panel::new("First lines miss")), &table);
    }

    fn act(&mut self, action: Action, cx: &Context) -> Outcome {
        match (action, self.list.selected().zip(self.selected_scope(cx))) {
            (Action::Open, Some((row, scope))) if row.sum.undercounted.messages > 0 => {
                Outcome::Open(calls::undercounted(scope))
            }
            (Action::Open, Some((_, scope))) => Outcome::Open(calls::costliest(scope)),
            (Action::Letter('v'), _) => Outcome::Open(text::page("The whole audit", |cx, room| {
                let found = look(cx);
                [&ways(&found.totals, cx, room)[..], &[remarks(&found, cx, room)]].concat().join(&Line::new())
            })),
            (Action::Kinds, _) => Outcome::say("v shows the tokens by kind, for each way of counting."),
            _ => self
                .list
                .act(action)
                .or_else(|| self.list.seek(action, |row| Some(row.sum)))
                .or_else(|| self.sort.act(action, cx)),
        }
    }

    fn hints(&self, _: &Context) -> Vec<Hint> {
        vec![Hint::new(1, "enter", "its calls"), Hint::new(2, "v", "whole audit"), Hint::new(7, "s", "sort")]
    }

    fn guide(&self) -> &'static [(&'static str, &'static str)] {
        &[
            ("every line", "Agents write one call on several log lines. Adding them all up counts it several times."),
            ("first line", "Keeping only the first misses the output that came after it was written."),
            ("each once", "What tallytop does everywhere: each call once, with its final counts."),
            ("MISSED", "The output tokens that keeping first lines would miss, and their share of all output."),
        ]
    }

    fn totals(&self) -> Option<Sum> {
        Some(self.found.as_ref()?.totals)
    }

    fn selected_scope(&self, cx: &Context) -> Option<Scope> {
        let row = self.list.selected()?;
        let name = Group { snapshot: cx.snapshot, row, now: cx.now }.name();
        Some(Scope::named(name).within(row.key.clone()).with_words(&cx.search))
    }
}
