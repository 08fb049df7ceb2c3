//! Sessions: the running ones by urgency, and the earlier ones below them. As the first screen, it has the limits and
//! the value on top.

mod columns;
mod entries;
mod limits;
mod paces;
mod search;
mod side;
mod value;

use ratatui::layout::Rect;
use unicode_width::UnicodeWidthStr;

use self::columns::Shown;
use self::entries::{Entries, Entry};
use self::limits::Limits;
use self::paces::Paces;
use self::search::Search;
use self::value::Value;
use super::{calls, session};
use crate::model::calendar::{SECOND_MS, Timestamp};
use crate::present::field::{FieldContext, Fields};
use crate::present::groups::{self, GroupKind};
use crate::present::layout::pack;
use crate::present::{Tone, audit, spell, states};
use crate::tally::now::states::Kind;
use crate::tally::query::{By, Row, reprice};
use crate::tally::snapshot::Session;
use crate::tally::snapshot::sum::Sum;
use crate::tally::snapshot::words::Wanted;
use crate::tui::context::Context;
use crate::tui::keymap::Action;
use crate::tui::view::{Hint, Outcome, Page, Scope, View};
use crate::tui::widgets::canvas::{Canvas, Panel, Split};
use crate::tui::widgets::columns::{explain_marks, total};
use crate::tui::widgets::list::{List, Part};
use crate::tui::widgets::sort::{Order, Sort};

const ORDERS: &[Order] = &[
    ("last_at", "time"),
    ("cost_usd", "cost"),
    ("tokens", "tokens"),
    ("messages", "calls"),
    ("missed_output", "what others miss"),
    ("title", "title"),
];

/// Running sessions keep their places for so long after the cursor has moved, so that it can be moved onto one.
const STEADY_MS: i64 = 3 * SECOND_MS;

pub struct Sessions {
    /// Only the first screen has them.
    overview: Option<(Limits, Value)>,
    folds_teams: bool,
    sort: Sort,
    search: Search,
    entries: Entries,
    paces: Paces,
    list: List<Entry>,
    /// Until when the running sessions keep their places.
    steady_until: Option<Timestamp>,
}

/// The sessions of a selection.
pub fn page(scope: Scope) -> Page {
    Page::new(scope, Sessions::new())
}

impl Sessions {
    fn new() -> Self {
        Self {
            overview: None,
            folds_teams: true,
            sort: Sort::new(ORDERS),
            search: Search::default(),
            entries: Entries::default(),
            paces: Paces::default(),
            list: List::default(),
            steady_until: None,
        }
    }

    pub fn first_screen() -> Self {
        Self { overview: Some(Default::default()), ..Self::new() }
    }

    fn shown<'a>(&'a self, cx: &'a Context, entry: &'a Entry) -> Shown<'a> {
        let shown = Shown::new(cx, entry, self.entries.row(cx.snapshot, entry), self.search.prompt_of(&entry.id));
        let sessions = cx.snapshot.by_session(shown.row.own_bundles()).map(|own| cx.snapshot.session_of(own[0]));
        let pace =
            self.paces.of(sessions).filter(|_| shown.state.as_ref().is_some_and(|state| state.kind.is_spending()));
        Shown { pace, ..shown }
    }

    /// The selected session, or all of the selected team.
    fn scope(&self, cx: &Context, entry: &Entry) -> Scope {
        let (lead, name) = (entry.lead(cx.snapshot), entry.title(cx.snapshot));
        match &entry.team {
            Some(team) => Scope::named(name).among(team.iter().map(|&it| cx.snapshot.sessions[it].thread.id.clone())),
            // It runs, but has spent nothing in the period.
            None if entry.is_unused() => Scope::of_session(lead, name).afresh(),
            None => Scope::of_session(lead, name),
        }
    }

    fn open(&self, cx: &Context, entry: &Entry) -> Page {
        let scope = self.scope(cx, entry);
        match (&entry.team, self.search.prompt_of(&entry.id)) {
            (Some(_), _) => Page::new(scope, Self { folds_teams: false, ..Self::new() }),
            (None, Some(found)) => session::at_prompt(scope.afresh(), found.asked_at),
            (None, None) => session::page(scope),
        }
    }

    /// Takes its room from the area: two panels, or one line in a small pane.
    fn draw_overview(&self, cx: &Context, canvas: &mut Canvas, area: &mut Rect) {
        let Some((limits, value)) = &self.overview else { return };
        if cx.snapshot.sessions.is_empty() && cx.snapshot.limits.windows.is_empty() || area.height < 6 {
            return;
        }
        if !canvas.has_frames || area.width < 76 {
            let mut row = area.take_top(1);
            row.take_left(1);
            let pieces = [limits.in_brief(cx), value.in_brief(cx)].concat();
            return canvas.line(row, &pack(pieces, "  ", usize::from(row.width).saturating_sub(1)));
        }
        let left_width = usize::from(area.width / 2).min(84);
        let limit_lines = limits.lines(cx, left_width - 4);
        let least = (usize::from(area.height) / 14).clamp(2, 4);
        let line_count =
            limit_lines.len().max(value.line_count()).clamp(least, usize::from(area.height / 5).max(least));
        let mut top = area.take_top(canvas.panel_height(line_count));
        canvas.panel(top.take_left(left_width), &Panel::new("Limits"), &limit_lines);
        value.draw(cx, canvas, top);
    }

    fn running_panel(&self, cx: &Context, name: &str) -> Panel {
        let running = self.list.rows().iter().filter(|entry| entry.is_running);
        let kinds: Vec<Kind> = running.filter_map(|entry| Some(entry.state(cx)?.kind)).collect();
        let mut panel = Panel::new(name);
        if let Some(words) = states::needing_user(&kinds) {
            panel = Panel { tone: Tone::Warning, ..panel.and(words) };
        }
        // The row may have had no room for all of it.
        let asking = self.list.selected().and_then(|entry| entry.state(cx)).filter(|state| state.kind.needs_user());
        panel.bottom_left = Vec::from_iter(asking.map(|state| states::in_words(&state, cx.now)));
        panel
    }

    /// Names the period and the total, and explains the marks on the rows in sight.
    fn complete(&self, cx: &Context, canvas: &Canvas, part: &mut Part) {
        let in_sight = self.list.scroll(part.number, &part.rows, canvas.inside(part.area).height.into());
        let in_sight = &self.list.rows()[in_sight];
        let mut panel = part.panel.clone().and(Tone::Plain.of(cx.period_name()));
        panel.bottom_right = total(&self.entries.totals, cx);
        if cx.switches.only_zero_cost
            && let Some(cost) = reprice::if_paid(cx.snapshot, self.entries.bundles())
        {
            panel.bottom_right.push(Tone::Quiet.of(format!(", {} if paid", cx.currency().cents(cost))));
        }
        if panel.bottom_left.is_empty() {
            let has_gone_log = in_sight.iter().any(|entry| entry.lead(cx.snapshot).is_gone);
            let sums = in_sight.iter().map(|entry| self.entries.sum(cx.snapshot, entry));
            panel.bottom_left = explain_marks(sums, has_gone_log, canvas.room(part.area).saturating_sub(34));
        }
        part.panel = panel;
    }
}

fn fields(cx: &FieldContext) -> Fields<Row> {
    groups::fields(GroupKind::By(By::Session), None, false, cx).and([audit::missed_output()])
}

impl View for Sessions {
    fn refresh(&mut self, cx: &Context) {
        if let Some((limits, value)) = &mut self.overview {
            limits.refresh(cx);
            value.refresh(cx);
        }
        self.paces.refresh(cx);
        let bundles = self.search.narrow(cx, cx.filter.select(cx.snapshot));
        let mut rows = self.entries.make(cx, bundles, self.folds_teams && cx.search.is_empty());
        self.steady_until = self.steady_until.filter(|&until| cx.now < until);
        if self.sort.is_chosen() {
            let fields_cx = cx.fields();
            let key = |entry: &Entry| self.entries.row(cx.snapshot, entry);
            self.sort.apply_by(&mut rows, &fields(&fields_cx), |entry, field| field.sort_key(&key(entry), &fields_cx));
        } else {
            if cx.search.len() > 1 {
                rows.sort_by_cached_key(|entry| !self.search.has_phrase(cx, &entry.id, entry.title(cx.snapshot)));
            }
            entries::put_running_first(cx, &mut rows, if self.steady_until.is_some() { self.list.rows() } else { &[] });
        }
        self.list.replace(cx, rows, |one, other| one.id == other.id);
    }

    fn tick(&mut self, cx: &Context) {
        match &mut self.overview {
            _ if self.steady_until.is_some() => self.refresh(cx),
            Some((limits, value)) => {
                limits.refresh(cx);
                value.refresh(cx);
            }
            None => {}
        }
    }

    fn draw(&self, cx: &Context, canvas: &mut Canvas, mut area: Rect) {
        self.draw_overview(cx, canvas, &mut area);
        if let Some((entry, side)) = self.list.selected().and_then(|entry| Some((entry, area.take_side_panel()?))) {
            side::draw(cx, canvas, side, &self.shown(cx, entry));
        }
        let (rows, fields_cx) = (self.list.rows(), cx.fields());
        let fields = fields(&fields_cx);
        let source = columns::Source { cx, fields: &fields, fields_cx: &fields_cx, sort: &self.sort };
        let running = rows.iter().take_while(|entry| entry.is_running).count();
        let mut parts = Vec::new();
        if !canvas.has_frames || self.sort.is_chosen() {
            let mut part = self.list.whole(area, self.running_panel(cx, "Sessions"));
            self.complete(cx, canvas, &mut part);
            if let (false, Some(request)) = (canvas.has_frames, part.panel.bottom_left.first())
                && self.list.selected().and_then(|entry| entry.state(cx)).is_some_and(|state| state.kind.needs_user())
            {
                // Without a frame, only the title has room for what the selected session asks.
                let words = spell::shorten(&request.text, canvas.room(area).saturating_sub(31));
                part.panel.title = vec![part.panel.title[2].clone(), Tone::Plain.of(format!(": {words}"))];
            }
            let has_running = rows.iter().any(|entry| entry.is_running);
            parts.push((part, if has_running { columns::mixed(source, area.width) } else { columns::earlier(source) }));
        } else {
            if running > 0 {
                // The earlier sessions keep a few lines, so that it is plain that there are some.
                let kept = if rows.len() > running { canvas.panel_height((rows.len() - running).min(2)) } else { 0 };
                let most = usize::from(area.height).saturating_sub(kept);
                let area = area.take_top(if kept > 0 { canvas.panel_height(running).min(most) } else { most });
                let mut part = Part { number: 1, rows: 0..running, area, panel: self.running_panel(cx, "Running") };
                if kept == 0 {
                    part.panel.bottom_right = total(&self.entries.totals, cx);
                }
                let states = rows[..running].iter().filter_map(|entry| entry.state(cx));
                let requests =
                    states.filter(|state| state.kind == Kind::Waiting).map(|it| states::in_words(&it, cx.now));
                let request_width = requests.map(|words| words.text.width()).max().unwrap_or(0);
                parts.push((part, columns::running(source, request_width.min(usize::from(area.width) / 3))));
            }
            if running == 0 || rows.len() > running {
                let panel = Panel::new(if running > 0 { "Earlier" } else { "Sessions" });
                let mut part = Part { number: 0, rows: running..rows.len(), area, panel };
                self.complete(cx, canvas, &mut part);
                parts.push((part, columns::earlier(source)));
            }
        }
        for (part, table) in parts {
            let in_sight = self.list.draw_as(cx, canvas, part, &table, |entry| self.shown(cx, entry));
            cx.recall(in_sight.iter().map(|entry| entry.lead(cx.snapshot)), Wanted::FirstPrompt);
        }
    }

    fn act(&mut self, action: Action, cx: &Context) -> Outcome {
        if let Action::Move(_) = action {
            // The clock of the context moves on only with data or a tick, so this errs on the short side.
            self.steady_until = Some(cx.now.plus(STEADY_MS));
        }
        match (action, self.list.selected()) {
            (Action::Open, Some(entry)) => Outcome::Open(self.open(cx, entry)),
            (Action::Prompts, Some(entry)) if entry.team.is_none() => {
                Outcome::Open(session::of_prompts(self.scope(cx, entry)))
            }
            (Action::CostliestCalls, _) if !cx.search.is_empty() => {
                let found = self.list.rows().iter().map(|entry| entry.id.clone());
                Outcome::Open(calls::costliest(Scope::named("Costliest calls").among(found)))
            }
            _ => self
                .list
                .act(action)
                .or_else(|| self.list.seek(action, |entry| Some(self.entries.sum(cx.snapshot, entry))))
                .or_else(|| self.sort.act(action, cx)),
        }
    }

    fn hints(&self, _: &Context) -> Vec<Hint> {
        let mut hints = Vec::new();
        if self.list.selected().is_some() {
            hints.extend([Hint::new(1, "enter", "open"), Hint::new(5, "w", "why"), Hint::new(10, "s", "sort")]);
        }
        hints.extend([Hint::new(8, "u", "what other tools miss"), Hint::new(7, "z", "only free")]);
        hints
    }

    fn guide(&self) -> &'static [(&'static str, &'static str)] {
        &[
            ("$4.20", "What the usage would cost at API prices. On a subscription, it is not what you pay."),
            ("WAITING", "It needs your permission or your answer."),
            ("REPEATING", "It has made the same tool call five times or more in a row."),
            ("LIMITED", "It was refused for a usage limit."),
            ("quiet", "Its turn has not ended, but its log shows nothing new."),
            ("idle", "Its turn is over, and it waits for your next prompt."),
            ("NOW", "What it costs an hour, at the pace of its last 5 minutes."),
            ("LIMIT", "How many points of its shortest usage limit it takes in an hour, at that pace."),
            ("CONTEXT", "The tokens sent with each of its calls. The gauge is full at 200k."),
            ("▂▄▆ ⣀⣤⣶", "Cost over time. Dots show the tokens of usage without a cost."),
            ("? ≥", "No price is known for all or part of it. tallytop doctor shows how to add one."),
            ("$4.20*", "Part of the usage was free."),
            ("†", "Its log is deleted, and tallytop's history keeps its figures."),
            ("FREE LOCAL", "A model that costs nothing; one on your own machine."),
        ]
    }

    fn is_waiting(&self) -> bool {
        self.search.is_waiting()
    }

    fn totals(&self) -> Option<Sum> {
        Some(self.entries.totals)
    }

    fn selected_session<'a>(&'a self, cx: &'a Context) -> Option<&'a Session> {
        Some(self.list.selected()?.most_urgent(cx))
    }

    fn selected_scope(&self, cx: &Context) -> Option<Scope> {
        Some(self.scope(cx, self.list.selected()?))
    }
}
