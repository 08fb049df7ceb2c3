//! Everything that the screen shows. `update` changes it, and `chrome::draw` only notes where it has put things.

use std::cell::RefCell;
use std::sync::Arc;

use crossterm::event::KeyEvent;
use ratatui::layout::Rect;

use super::background::Jobs;
use super::context::{Context, Switches};
use super::setup::Setup;
use super::view::{Page, Scope, View};
use super::views::{TABS, Tab};
use super::widgets::canvas::Target;
use super::widgets::text::Scroll;
use crate::model::calendar::{Dates, Day, Period, Timestamp};
use crate::model::text::Name;
use crate::tally::now::states::{self, Kind};
use crate::tally::query::filter::Filter;
use crate::tally::snapshot::Snapshot;

pub struct App {
    pub shared: Shared,
    pub tab: usize,
    /// Each remembers its order and its cursor while another is shown.
    tabs: Vec<Page>,
    /// The pages opened from the current tab.
    pub opened: Vec<Page>,
    pub mode: Mode,
    /// How far the help is scrolled.
    pub help: Scroll,
    pub pause: Option<Pause>,
    /// A word on what the last key did, or an alert.
    pub notice: Option<String>,
    /// What is wrong with the config as it is now saved. The settings from before still apply.
    pub config_fault: Option<String>,
    /// Keys that wait for the page's rows.
    pub typed_ahead: Vec<KeyEvent>,
    /// What a click would hit on the last frame.
    pub targets: RefCell<Vec<(Rect, Target)>>,
}

/// What all views have in common.
pub struct Shared {
    pub setup: Setup,
    pub snapshot: Arc<Snapshot>,
    edition: u64,
    pub now: Timestamp,
    /// A calendar period, and how many of them after the present one. Without it, the flags' dates apply.
    pub period: Option<(Period, i32)>,
    pub switches: Switches,
    /// Of the running sessions, the most urgent first.
    pub states: Vec<Kind>,
    /// Those that history has sessions of.
    pub machines: Vec<Name>,
    pub jobs: Jobs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Browsing,
    Typing,
    Help,
}

#[derive(Default)]
pub struct Pause {
    /// The latest snapshot, which waits for the pause to end.
    pub waiting: Option<Snapshot>,
}

impl Shared {
    pub fn today(&self) -> Day {
        self.setup.zone.day(self.now)
    }

    pub fn dates(&self) -> Dates {
        self.period.map_or_else(|| self.setup.dates.clone(), |(period, steps)| Dates::Period(period, steps))
    }

    fn flags(&self) -> Filter {
        (self.setup.filter)(self.today())
    }

    pub fn states_now(&self) -> Vec<Kind> {
        states::kinds(&self.snapshot, &self.flags(), self.now)
    }

    /// For the last of some pages, each of which was opened from the one before.
    fn context<'a>(&'a self, pages: &[&Page], mode: Mode) -> Context<'a> {
        let dates = self.dates();
        let window = dates.window(self.today(), &self.setup.zone);
        let outermost = Filter { window, only_zero_cost: self.switches.only_zero_cost, ..self.flags() };
        let search = pages.last().map_or("", |page| &page.search);
        Context {
            setup: &self.setup,
            snapshot: &self.snapshot,
            edition: self.edition,
            now: self.now,
            filter: pages.iter().fold(outermost, |filter, page| page.scope.narrow(filter)),
            search: search.split_whitespace().map(str::to_lowercase).collect(),
            is_searching: mode == Mode::Typing || !search.is_empty(),
            dates: (!pages.iter().any(|page| page.scope.has_own_dates())).then_some(dates),
            switches: self.switches,
            is_opened: pages.len() > 1,
            jobs: &self.jobs,
        }
    }
}

impl App {
    pub fn new(setup: Setup, now: Timestamp) -> Self {
        let tab = |(name, view): &Tab| Page { scope: Scope::named(*name), view: view(), search: String::new() };
        let mut app = Self {
            shared: Shared {
                snapshot: Snapshot::empty(now, setup.zone.clone()).into(),
                edition: 0,
                now,
                period: setup.period.map(|period| (period, 0)),
                switches: Switches::default(),
                states: Vec::new(),
                machines: Vec::new(),
                jobs: Jobs::default(),
                setup,
            },
            tab: 0,
            tabs: TABS.iter().map(tab).collect(),
            opened: Vec::new(),
            mode: Mode::Browsing,
            help: Scroll::default(),
            pause: None,
            notice: None,
            config_fault: None,
            typed_ahead: Vec::new(),
            targets: RefCell::default(),
        };
        app.refresh();
        app
    }

    /// The current tab, and the pages opened from it.
    pub fn trail(&self) -> Vec<&Page> {
        [&self.tabs[self.tab]].into_iter().chain(&self.opened).collect()
    }

    pub fn page(&self) -> &Page {
        self.opened.last().unwrap_or(&self.tabs[self.tab])
    }

    pub fn page_mut(&mut self) -> &mut Page {
        self.opened.last_mut().unwrap_or(&mut self.tabs[self.tab])
    }

    pub fn context(&self) -> Context<'_> {
        self.shared.context(&self.trail(), self.mode)
    }

    /// Lets the view on the screen change.
    pub fn with_view<T>(&mut self, work: impl FnOnce(&mut dyn View, &Context) -> T) -> T {
        let cx = self.shared.context(&self.trail(), self.mode);
        work(&mut *self.opened.last_mut().unwrap_or(&mut self.tabs[self.tab]).view, &cx)
    }

    /// Tallies again, after a change to the data or to what is asked of it.
    pub fn refresh(&mut self) {
        self.with_view(|view, cx| view.refresh(cx));
    }

    /// The newest snapshot, even while the screen is paused on an older one.
    pub fn latest(&self) -> &Snapshot {
        self.pause.as_ref().and_then(|pause| pause.waiting.as_ref()).unwrap_or(&self.shared.snapshot)
    }

    pub fn show(&mut self, snapshot: Snapshot, now: Timestamp) {
        let shared = &mut self.shared;
        shared.machines.clear();
        for machine in snapshot.sessions.iter().filter_map(|session| session.total.machine.as_ref()) {
            if !shared.machines.contains(machine) {
                shared.machines.push(machine.clone());
            }
        }
        shared.machines.sort_by_key(|machine| (*machine != shared.setup.machine, machine.clone()));
        (shared.snapshot, shared.now) = (snapshot.into(), now);
        shared.edition += 1;
        shared.states = shared.states_now();
        self.refresh();
    }

    /// Takes over the settings of a changed config.
    pub fn set_up(&mut self, setup: Setup) {
        if setup.period != self.shared.setup.period {
            self.shared.period = setup.period.map(|period| (period, 0));
        }
        self.shared.setup = setup;
        self.shared.edition += 1;
        self.refresh();
    }
}
