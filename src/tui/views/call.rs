//! One call, with its cost worked out. The cursor keys go through the list that it was opened from.

use std::sync::Arc;

use ratatui::layout::Rect;

use super::session;
use crate::present::currency::Precision;
use crate::present::{Amount, Line, Tone, detail, spell};
use crate::tally::query::GroupKey;
use crate::tally::snapshot::item::{Item, ItemId};
use crate::tally::snapshot::words::Wanted;
use crate::tally::snapshot::{Session, Snapshot};
use crate::tui::context::Context;
use crate::tui::keymap::Action;
use crate::tui::view::{Hint, Outcome, Page, Scope, View};
use crate::tui::widgets::canvas::{Canvas, Panel};
use crate::tui::widgets::details::fact;
use crate::tui::widgets::text::Scroll;

struct Call {
    /// That of the calls.
    snapshot: Arc<Snapshot>,
    calls: Vec<ItemId>,
    index: usize,
    scroll: Scroll,
}

/// Opens on one of some calls.
pub fn page(snapshot: &Arc<Snapshot>, calls: Vec<ItemId>, selected: ItemId) -> Page {
    let index = calls.iter().position(|&id| id == selected).unwrap_or(0);
    Page::new(Scope::named("Call"), Call { snapshot: snapshot.clone(), calls, index, scroll: Scroll::default() })
}

/// Whose call it was, and how its cost came about.
pub fn lines(cx: &Context, item: Item, room: usize) -> Vec<Line> {
    let session = item.session();
    let prompt = item.message.prompt_at.and_then(|at| session.words().prompt(at));
    let mut lines = vec![
        fact("session", &[Tone::Plain.of(item.snapshot.label(session))]),
        fact("model", &[Tone::Plain.of(&*item.bundle.labels.model.id)]),
    ];
    lines.extend((item.author() != "main").then(|| fact("subagent", &[Tone::Accent.of(item.author())])));
    lines.extend(prompt.map(|prompt| fact("prompt", &[Tone::Plain.of(&*prompt)])));
    lines.push(Line::new());
    lines.extend(detail::lines(item, room.min(100), cx.currency()));
    lines
}

/// `Call at 16:11:02 · $0.44`
pub fn panel(cx: &Context, item: Item) -> Panel {
    let cost = Amount::cost_of(&item.sum()).cell(cx.currency(), Precision::Fine);
    Panel::new(&cx.setup.zone.format(item.message.at, "Call on %b %-d at %H:%M:%S")).and(cost)
}

impl Call {
    fn item(&self) -> Item<'_> {
        Item::new(&self.snapshot, self.calls[self.index])
    }

    fn go_to(&mut self, index: usize) -> Outcome {
        (self.index, self.scroll) = (index.min(self.calls.len() - 1), Scroll::default());
        Outcome::Done
    }

    /// Whether the page below it is this call's session.
    fn is_within_session(cx: &Context) -> bool {
        cx.filter.within.iter().any(|key| matches!(key, GroupKey::Session { .. }))
    }
}

impl View for Call {
    fn refresh(&mut self, _: &Context) {}

    fn draw(&self, cx: &Context, canvas: &mut Canvas, area: Rect) {
        let item = self.item();
        cx.recall([item.session()], Wanted::Everything);
        let [place, count] = [self.index + 1, self.calls.len()].map(|it| spell::grouped(it as u64));
        let panel = Panel { top_right: vec![Tone::Quiet.of(format!("{place} of {count}"))], ..panel(cx, item) };
        self.scroll.draw(canvas, area, panel, &lines(cx, item, canvas.room(area)));
    }

    fn act(&mut self, action: Action, cx: &Context) -> Outcome {
        match action {
            Action::Move(lines) if !self.scroll.can_move(lines) => {
                self.go_to(self.index.saturating_add_signed(lines.signum()))
            }
            Action::First => self.go_to(0),
            Action::Last => self.go_to(usize::MAX),
            Action::Open if !Self::is_within_session(cx) => {
                let item = self.item();
                let scope = Scope::of_session(item.session(), self.snapshot.label(item.session())).afresh();
                Outcome::Open(session::at_call(scope, item.message.key))
            }
            _ => self.scroll.act(action),
        }
    }

    fn hints(&self, cx: &Context) -> Vec<Hint> {
        let to_session = (!Self::is_within_session(cx)).then_some(Hint::new(2, "enter", "its session"));
        to_session.into_iter().chain([Hint::new(3, "↑ ↓", "other calls")]).collect()
    }

    fn guide(&self) -> &'static [(&'static str, &'static str)] {
        &[
            ("cache read", "The part of the conversation that the provider still had, at a low price."),
            ("cache write", "The part that was new to it, and that it keeps for the next call."),
            ("$3.00/M", "The price of a million tokens."),
        ]
    }

    fn can_search(&self) -> bool {
        false
    }

    fn selected_session<'a>(&'a self, _: &'a Context) -> Option<&'a Session> {
        Some(self.item().session())
    }

    fn selected_scope(&self, _: &Context) -> Option<Scope> {
        let session = self.item().session();
        Some(Scope::of_session(session, self.snapshot.label(session)))
    }
}
