//! What a view is. Each owns its rows, its keys and its drawing, and lives in one file under `views/`.
//!
//! The view on the screen is always refreshed after the snapshot or the selection changes, and before it is drawn or
//! given a key. So its rows may refer to `Context::snapshot` by index.

use std::collections::BTreeSet;
use std::sync::Arc;

use ratatui::layout::Rect;

use super::context::Context;
use super::keymap::Action;
use super::widgets::canvas::Canvas;
use crate::model::calendar::Window;
use crate::model::text::Name;
use crate::tally::query::GroupKey;
use crate::tally::query::filter::Filter;
use crate::tally::snapshot::Session;
use crate::tally::snapshot::sum::Sum;

pub trait View {
    /// Works out its rows. What needs a look at every call goes to a `Task`, whose answer brings another refresh.
    fn refresh(&mut self, cx: &Context);

    /// A few seconds have passed, and no data has changed.
    fn tick(&mut self, _cx: &Context) {}

    fn draw(&self, cx: &Context, canvas: &mut Canvas, area: Rect);

    /// It is offered each key before the keys that work everywhere take effect.
    fn act(&mut self, action: Action, cx: &Context) -> Outcome;

    /// The few keys that the footer offers for the selected row.
    fn hints(&self, cx: &Context) -> Vec<Hint>;

    /// How to read it, for the help: a word or figure from the screen, and what it means.
    fn guide(&self) -> &'static [(&'static str, &'static str)];

    /// Whether its rows are still being worked out. Keys that need them are kept until they are there.
    fn is_waiting(&self) -> bool {
        false
    }

    /// Whether it narrows its rows to `Context::search`.
    fn can_search(&self) -> bool {
        true
    }

    /// What its rows add up to, if they are made of whole calls. Only then do `u` and `b` work in it.
    fn totals(&self) -> Option<Sum> {
        None
    }

    /// What `o`, `c` and `y` act on.
    fn selected_session<'a>(&'a self, _cx: &'a Context) -> Option<&'a Session> {
        None
    }

    /// What `w` and `t` act on. Without one, they take all that the view covers.
    fn selected_scope(&self, _cx: &Context) -> Option<Scope> {
        None
    }
}

/// What came of a key.
pub enum Outcome {
    /// The view has no use for it.
    Ignored,
    Done,
    /// The view has changed what it shows, and is to be refreshed.
    Changed,
    Open(Page),
    /// Words for the footer, such as why the key cannot act.
    Say(String),
    Copy(String),
}

impl Outcome {
    pub fn say(words: &str) -> Self {
        Self::Say(words.into())
    }

    /// Offers the key to something else, if it was ignored.
    pub fn or_else(self, other: impl FnOnce() -> Self) -> Self {
        if let Self::Ignored = self { other() } else { self }
    }
}

/// A key in the footer.
pub struct Hint {
    /// A narrow footer drops the highest first.
    pub rank: u8,
    pub key: &'static str,
    pub words: &'static str,
}

impl Hint {
    pub const fn new(rank: u8, key: &'static str, words: &'static str) -> Self {
        Self { rank, key, words }
    }
}

/// A view, and the part of history that it is about.
pub struct Page {
    pub scope: Scope,
    pub view: Box<dyn View>,
    /// What was typed after `/`.
    pub search: String,
}

impl Page {
    pub fn new(scope: Scope, view: impl View + 'static) -> Self {
        Self { scope, view: Box::new(view), search: String::new() }
    }
}

/// What a page covers of the page that it was opened from.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// For the trail of opened pages.
    pub name: String,
    group: Option<GroupKey>,
    sessions: Option<Arc<BTreeSet<Name>>>,
    words: Vec<String>,
    window: Option<Window>,
    starts_afresh: bool,
}

impl Scope {
    /// All of it.
    pub fn named(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    pub fn of_session(session: &Session, name: impl Into<String>) -> Self {
        Self::named(name).within(GroupKey::Session { id: session.thread.id.clone(), agent: session.agent.clone() })
    }

    /// Only one model, project, agent, day or the like.
    pub fn within(self, group: GroupKey) -> Self {
        Self { group: Some(group), ..self }
    }

    /// Only the sessions with these ids.
    pub fn among(self, ids: impl IntoIterator<Item = Name>) -> Self {
        Self { sessions: Some(Arc::new(ids.into_iter().collect())), ..self }
    }

    /// Only the usage that has these words in its names.
    pub fn with_words(self, words: &[String]) -> Self {
        Self { words: words.to_vec(), ..self }
    }

    /// These dates, in place of the period.
    pub fn over(self, window: Window) -> Self {
        Self { window: Some(window), ..self }
    }

    /// Whatever the flags, the period and the pages on the way here select.
    pub fn afresh(self) -> Self {
        Self { starts_afresh: true, ..self }
    }

    /// Adds a step to its name, as in `shop › Why`.
    pub fn then(self, step: &str) -> Self {
        Self { name: if self.name.is_empty() { step.into() } else { format!("{}{STEP}{step}", self.name) }, ..self }
    }

    /// Whether the period has no say in it.
    pub fn has_own_dates(&self) -> bool {
        self.window.is_some() || self.starts_afresh || matches!(self.group, Some(GroupKey::Period(..)))
    }

    pub fn narrow(&self, outer: Filter) -> Filter {
        let mut filter = if self.starts_afresh { Filter::default() } else { outer };
        filter.within.extend(self.group.clone());
        filter.words.extend_from_slice(&self.words);
        filter.sessions = self.sessions.clone().or(filter.sessions);
        filter.window = self.window.unwrap_or(filter.window);
        filter
    }
}

/// Parts the names in the trail of opened pages.
pub const STEP: &str = " › ";
