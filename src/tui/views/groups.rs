//! Models, Projects and Days: a chart of the period, and a row for each.

use ratatui::layout::Rect;

use super::sessions;
use crate::model::calendar::Period;
use crate::present::field::{FieldContext, Fields, Width};
use crate::present::groups::{self, Group, GroupKind};
use crate::present::layout::width;
use crate::present::{Line, Tone, audit, change, spell, wrap};
use crate::tally::query::series::Measure;
use crate::tally::query::{self, By, GroupKey, Row};
use crate::tally::snapshot::BundleId;
use crate::tally::snapshot::sum::Sum;
use crate::tally::snapshot::words::Wanted;
use crate::tui::context::{Context, earlier_name};
use crate::tui::keymap::Action;
use crate::tui::view::{Hint, Outcome, Scope, View};
use crate::tui::widgets::canvas::{Canvas, Panel, Split};
use crate::tui::widgets::chart::Chart;
use crate::tui::widgets::columns::{explain_marks, overall_cost, total};
use crate::tui::widgets::details::{self, section};
use crate::tui::widgets::lines::ends;
use crate::tui::widgets::list::List;
use crate::tui::widgets::sort::{Order, Sort};
use crate::tui::widgets::steps::{Span, Spending};
use crate::tui::widgets::table::Table;

const ORDERS: &[Order] = &[
    ("cost_usd", "cost"),
    ("change_usd", "change"),
    ("tokens", "tokens"),
    ("messages", "calls"),
    ("missed_output", "what others miss"),
    ("key", "name"),
];
const DAY_ORDERS: &[Order] = &[
    ("key", "date"),
    ("cost_usd", "cost"),
    ("change_usd", "change"),
    ("tokens", "tokens"),
    ("messages", "calls"),
    ("missed_output", "what others miss"),
];

pub struct Groups {
    by: By,
    sort: Sort,
    list: List<Row>,
    bundles: Vec<BundleId>,
    totals: Sum,
    /// What the period before came to.
    earlier: Option<Sum>,
    /// The days that the charts cover.
    span: Option<Span>,
    spending: Spending,
}

impl Groups {
    pub fn new(by: By) -> Self {
        Self {
            by,
            sort: Sort::new(if let By::Period(_) = by { DAY_ORDERS } else { ORDERS }),
            list: List::default(),
            bundles: Vec::new(),
            totals: Sum::default(),
            earlier: None,
            span: None,
            spending: Spending::default(),
        }
    }

    fn fields_cx<'a>(&self, cx: &'a Context) -> FieldContext<'a> {
        FieldContext { compares: self.earlier.is_some(), ..cx.fields() }
    }

    fn fields(&self, cx: &FieldContext) -> Fields<Row> {
        groups::fields(GroupKind::By(self.by), None, false, cx).and([audit::missed_output()])
    }

    fn name(&self) -> &'static str {
        match self.by {
            By::Model => "Models",
            By::Period(_) => "Days",
            _ => "Projects",
        }
    }

    fn draw_chart(&self, cx: &Context, canvas: &mut Canvas, area: Rect, span: Span) {
        let (inside, currency) = (canvas.inside(area), cx.currency());
        let step = span.step(inside.width.into());
        let values =
            self.spending.of(None, step, || span.values(cx.snapshot, &self.bundles, step, Measure::of(&self.totals)));
        let chart = Chart::of_usage(&values, inside.width.into(), &self.totals);
        let mut panel = Panel::new("Value at API prices").and(Tone::Plain.of(cx.period_name()));
        panel = panel.and(overall_cost(&self.totals, cx));
        let highest = format!("highest {}: {}", step.name(), chart.peak_words(&self.totals, currency));
        if let Some((earlier, dates)) = self.earlier.as_ref().zip(cx.dates.as_ref()) {
            let room = usize::from(inside.width).saturating_sub(width(&panel.title) + highest.len() + 8);
            let wordings = change::wordings(&self.totals, earlier, earlier_name(dates), currency);
            if let Some(words) = wordings.into_iter().find(|words| width(words) <= room) {
                panel.title.extend([vec![Tone::Plain.of("  ")], words].concat());
            }
        }
        panel.top_right = vec![Tone::Quiet.of(highest)];
        [panel.bottom_left, panel.bottom_right] =
            ends(&cx.setup.zone, span.instants(cx.snapshot)).map(|end| vec![Tone::Quiet.of(end)]);
        canvas.panel(area, &panel, &chart.lines(inside.height.into()));
    }

    /// All rows share a time axis: the hours of a day, or else the period.
    fn sparkline(&self, cx: &Context, row: &Row, span: Span, width: usize) -> Line {
        let span = row.first_day().map_or(span, Span::day);
        let step = span.step(width);
        let values = || span.values(cx.snapshot, row.own_bundles(), step, Measure::of(&row.sum));
        vec![Chart::of_usage(&self.spending.of(Some(&row.key), step, values), width, &row.sum).sparkline()]
    }

    fn draw_side(&self, cx: &Context, canvas: &mut Canvas, area: Rect, row: &Row) {
        let room = canvas.room(area);
        let mut lines = wrap(&Group { snapshot: cx.snapshot, row, now: cx.now }.name(), Tone::Strong, 0, room);
        lines.push(Line::new());
        lines.extend(details::amounts(&row.sum, cx.currency()));
        if !row.is_placeholder() {
            lines.extend(section("By kind of token", details::by_kind(&row.sum, cx.currency(), room)));
            for (heading, by) in [("By project", By::Project), ("By model", By::Model)] {
                if by != self.by {
                    lines.extend(section(heading, details::parts(cx, row, by, room)));
                }
            }
            lines.extend(section("Costliest sessions", details::parts(cx, row, By::Session, room)));
        }
        canvas.panel(area, &Panel::new(&format!("Selected {}", self.by.noun())), &lines);
    }
}

impl View for Groups {
    fn refresh(&mut self, cx: &Context) {
        let (snapshot, filter) = (&**cx.snapshot, cx.searched_filter());
        if !cx.search.is_empty() {
            cx.recall(&snapshot.sessions, Wanted::FirstPrompt);
        }
        self.bundles = filter.select(snapshot);
        let mut rows = query::group(snapshot, &self.bundles, self.by);
        self.totals = rows.iter().map(|row| &row.sum).collect();
        self.earlier = cx.comparison().map(|comparison| {
            let earlier = comparison.select(snapshot, &filter);
            comparison.add_to(&mut rows, snapshot, &earlier, self.by);
            comparison.sum(snapshot, &earlier)
        });
        if let By::Period(_) = self.by {
            rows.reverse();
        }
        let fields_cx = self.fields_cx(cx);
        self.sort.apply(&mut rows, &self.fields(&fields_cx), &fields_cx);
        self.list.replace(cx, rows, |one, other| one.key == other.key);
        self.span = Some(Span::of(snapshot, &self.bundles, filter.window, cx.today()));
        self.spending = Spending::default();
    }

    fn draw(&self, cx: &Context, canvas: &mut Canvas, mut area: Rect) {
        let Some(span) = self.span else { return };
        if canvas.has_frames && area.height >= 20 && self.totals.messages > 0 {
            // The chart takes what the rows leave, within bounds.
            let height = usize::from(area.height);
            let spare = height.saturating_sub(self.list.rows().len() + 5);
            let lines = spare.clamp(height / 7, height / 3);
            self.draw_chart(cx, canvas, area.take_top(canvas.panel_height(lines)), span);
        }
        if let Some((row, side)) = self.list.selected().and_then(|row| Some((row, area.take_side_panel()?))) {
            self.draw_side(cx, canvas, side, row);
        }
        let fields_cx = self.fields_cx(cx);
        let fields = self.fields(&fields_cx);
        let is_narrow = area.width < 80;
        let name = |row: &Row| {
            let tone = if row.is_placeholder() { Tone::Quiet } else { Tone::Plain };
            vec![tone.of(match &row.key {
                GroupKey::Model(id) if is_narrow => spell::short_model(id),
                _ => Group::of(row, &fields_cx).name(),
            })]
        };
        let axis = match self.by {
            By::Period(_) => "0:00 TO 24:00".into(),
            _ if span.first == span.last => "0:00 TO 24:00".into(),
            _ => ends(&cx.setup.zone, span.instants(cx.snapshot)).join(" TO ").to_uppercase(),
        };
        let is_day = self.by == By::Period(Period::Day);
        let compares = !cx.switches.only_zero_cost;
        let table = Table::sorted(&self.sort)
            .text("", 0, Width::NAME, name)
            .as_name()
            .when(self.by != By::Model, |table| table.field(&fields, "top_model", 13, &fields_cx))
            .field(&fields, "sessions", if is_day { 12 } else { 11 }, &fields_cx)
            .field(&fields, "messages", 14, &fields_cx)
            .tokens(&fields, 4, cx, &fields_cx)
            .drawn(&axis, 2, [12, 24, 48], |row, width| self.sparkline(cx, row, span, width))
            .cost(&fields, 0, cx, &fields_cx)
            .bar(5, |row| row.sum.usd().dollars())
            .when(compares, |table| table.field(&fields, "previous_cost_usd", 10, &fields_cx))
            .when(compares, |table| table.field(&fields, "change_usd", 1, &fields_cx));
        let mut panel = Panel::new(self.name()).and(Tone::Plain.of(cx.period_name()));
        let rows = 0..self.list.rows().len();
        let in_sight = &self.list.rows()[self.list.scroll(0, &rows, canvas.inside(area).height.into())];
        panel.bottom_left =
            explain_marks(in_sight.iter().map(|row| row.sum), false, canvas.room(area).saturating_sub(34));
        panel.bottom_right = total(&self.totals, cx);
        self.list.draw(cx, canvas, self.list.whole(area, panel), &table);
    }

    fn act(&mut self, action: Action, cx: &Context) -> Outcome {
        match (action, self.selected_scope(cx)) {
            (Action::Open, Some(scope)) => Outcome::Open(sessions::page(scope)),
            _ => self
                .list
                .act(action)
                .or_else(|| self.list.seek(action, |row| Some(row.sum)))
                .or_else(|| self.sort.act(action, cx)),
        }
    }

    fn hints(&self, _: &Context) -> Vec<Hint> {
        let mut hints = vec![Hint::new(1, "enter", "sessions"), Hint::new(2, "w", "why")];
        hints.extend(matches!(self.by, By::Period(_)).then_some(Hint::new(4, "d", "costliest")));
        hints.extend([Hint::new(7, "s", "sort"), Hint::new(8, "b", "by kind")]);
        hints
    }

    fn guide(&self) -> &'static [(&'static str, &'static str)] {
        &[
            ("$4.20", "What the usage would cost at API prices. On a subscription, it is not what you pay."),
            ("CALLS", "Requests to a model. One prompt of yours leads to many."),
            ("▂▄▆ ⣀⣤⣶", "Cost over time, each row on its own scale. Dots show the tokens of usage without a cost."),
            ("CHANGE", "Against the same part of the period before. A grey row was used only then."),
            ("FREE LOCAL", "A model that costs nothing; one on your own machine."),
            ("? ≥", "No price is known for all or part of it. tallytop doctor shows how to add one."),
        ]
    }

    fn totals(&self) -> Option<Sum> {
        Some(self.totals)
    }

    /// A row that only the period before has leads to that period.
    fn selected_scope(&self, cx: &Context) -> Option<Scope> {
        let row = self.list.selected()?;
        let name = Group { snapshot: cx.snapshot, row, now: cx.now }.name();
        let scope = match cx.comparison().filter(|_| row.is_placeholder()) {
            Some(_) if row.first_day().is_some() => {
                let day = cx.snapshot.day_of(row.bundles[0]);
                Scope::named(day.format("%Y-%m-%d %a")).over(Period::Day.window(day, 0))
            }
            Some(comparison) => Scope::named(format!("{name}, {}", comparison.window.describe(&cx.setup.zone)))
                .within(row.key.clone())
                .over(comparison.window),
            None => match row.first_day() {
                Some(day) if !cx.filter.window.has_times() => Scope::named(name).over(Period::Day.window(day, 0)),
                _ => Scope::named(name).within(row.key.clone()),
            },
        };
        Some(scope.with_words(&cx.search))
    }
}
