//! Everything that the screen shows. `update` changes it and `view` only reads it.

use std::sync::Arc;

use crossterm::event::KeyEvent;

use super::background::Job;
use super::page::{Basis, Page};
use super::setup::Setup;
use super::steps::{Span, Step};
use super::subject::{Focus, Subject};
use crate::model::calendar::{Dates, Day, Period, Timestamp, Window};
use crate::model::money::Usd;
use crate::present::currency::Currency;
use crate::tally::now::activity::Rate;
use crate::tally::now::alerts::Budget;
use crate::tally::now::blocks;
use crate::tally::now::states::{self, Kind};
use crate::tally::now::today::Today;
use crate::tally::query::compare::Comparison;
use crate::tally::query::filter::Filter;
use crate::tally::query::series::Measure;
use crate::tally::query::subscriptions::{self, Worth};
use crate::tally::query::{self, By, GroupKey, Row, reprice};
use crate::tally::snapshot::sum::Sum;
use crate::tally::snapshot::words::Wanted;
use crate::tally::snapshot::{BundleId, Snapshot};

pub const VIEWS: [(&str, Subject); 6] = [
    ("Sessions", Subject::Groups(By::Session)),
    ("Models", Subject::Groups(By::Model)),
    ("Projects", Subject::Groups(By::Project)),
    ("Days", Subject::Groups(By::Period(Period::Day))),
    ("Audit", Subject::Audit),
    ("Profile", Subject::Profile { by_server: false }),
];

/// The columns that the header's chart leaves to its scale.
pub fn scale_width(currency: Currency) -> usize {
    12 + currency.extra_width()
}

pub struct App {
    pub setup: Setup,
    pub snapshot: Arc<Snapshot>,
    pub now: Timestamp,
    pub width: usize,
    pub height: usize,
    pub view: usize,
    /// Each view's top page, which remembers its order and cursor.
    pub views: [Page; VIEWS.len()],
    /// The pages opened from the current view. Only the last one's rows belong to the current snapshot.
    pub opened: Vec<Page>,
    /// A calendar period, and how many of them after the present one. Without it, the flags' window applies.
    pub period: Option<(Period, i32)>,
    pub shows_undercount: bool,
    /// Whether the tokens by kind take the room of other columns.
    pub shows_kinds: bool,
    pub only_zero_cost: bool,
    pub mode: Mode,
    pub pause: Option<Pause>,
    /// A word on what the last key did, or an alert.
    pub flash: Option<String>,
    pub overview: Overview,
    pub block: Option<Row>,
    /// Keys that wait for the page's rows.
    pub typed_ahead: Vec<KeyEvent>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Browsing,
    Typing,
    Help { offset: usize },
}

#[derive(Default)]
pub struct Pause {
    /// The latest snapshot, which waits for the pause to end.
    pub waiting: Option<Snapshot>,
}

/// The figures of the header.
pub struct Overview {
    pub bundles: Vec<BundleId>,
    pub totals: Sum,
    /// The totals of the period before.
    pub earlier: Option<Sum>,
    /// While only free and local usage is shown, what it would have cost.
    pub if_paid: Option<Usd>,
    pub span: Span,
    pub step: Step,
    /// Spending in each step of the span.
    pub series: Vec<f64>,
    pub today: Sum,
    pub rate: Rate,
    /// Of the running sessions.
    pub kinds: Vec<Kind>,
    pub budgets: Vec<Budget>,
    pub billing: Option<Billing>,
}

/// The subscriptions' present billing periods or, with an earlier month on the screen, those that began in it.
pub struct Billing {
    /// `None` if they renew on different days.
    pub first_day: Option<Day>,
    pub worth: Worth,
}

impl Overview {
    fn empty(today: Day) -> Self {
        Self {
            bundles: Vec::new(),
            totals: Sum::default(),
            earlier: None,
            if_paid: None,
            span: Span::day(today),
            step: Step::Days(1),
            series: Vec::new(),
            today: Sum::default(),
            rate: Rate::default(),
            kinds: Vec::new(),
            budgets: Vec::new(),
            billing: None,
        }
    }
}

impl App {
    pub fn new(setup: Setup, now: Timestamp, (width, height): (u16, u16)) -> Self {
        Self {
            snapshot: Snapshot::empty(now, setup.zone.clone()).into(),
            overview: Overview::empty(setup.zone.day(now)),
            period: setup.period.map(|period| (period, 0)),
            setup,
            now,
            width: width.into(),
            height: height.into(),
            view: 0,
            views: VIEWS.map(|(name, subject)| Page::new(subject, None, name.into())),
            opened: Vec::new(),
            shows_undercount: false,
            shows_kinds: false,
            only_zero_cost: false,
            mode: Mode::Browsing,
            pause: None,
            flash: None,
            block: None,
            typed_ahead: Vec::new(),
        }
    }

    pub fn page(&self) -> &Page {
        self.opened.last().unwrap_or(&self.views[self.view])
    }

    pub fn page_mut(&mut self) -> &mut Page {
        self.opened.last_mut().unwrap_or(&mut self.views[self.view])
    }

    pub fn is_within_session(&self) -> bool {
        self.opened.iter().any(|page| matches!(page.within, Some(GroupKey::Session { .. })))
    }

    /// Whether any of the page's usage is a subagent's.
    pub fn has_subagents(&self) -> bool {
        self.page().bundles.iter().any(|&id| self.snapshot.author(id) != "main")
    }

    /// Whether the pane is large enough for the whole header.
    pub fn has_tabs(&self) -> bool {
        self.height >= 16 && self.width >= 50
    }

    /// The work that the screen is waiting for, and that nobody has been given yet.
    pub fn take_jobs(&mut self) -> Vec<Job> {
        let calculation = self.page_mut().take_calculation().map(|calculation| Job::Calculation(calculation.into()));
        let page = self.page();
        let wanted = match page.subject {
            Subject::Groups(_) | Subject::Audit | Subject::Profile { .. } => Wanted::FirstPrompt,
            Subject::Prompts | Subject::CostliestPrompts => Wanted::Prompts,
            Subject::Messages | Subject::Undercounts | Subject::Costliest | Subject::Additions => Wanted::Everything,
        };
        let in_sight = (0..page.pinned()).chain(page.offset..page.offset + self.height);
        let shown = in_sight.filter_map(|index| page.entry(index)?.session(&self.snapshot));
        // A search goes through the labels of all sessions.
        let searched = self.snapshot.sessions.iter().take(if page.search.is_empty() { 0 } else { usize::MAX });
        [calculation, Job::recall(shown, wanted), Job::recall(searched, Wanted::FirstPrompt)]
            .into_iter()
            .flatten()
            .collect()
    }

    pub fn today(&self) -> Day {
        self.setup.zone.day(self.now)
    }

    fn dates(&self) -> Dates {
        self.period.map_or_else(|| self.setup.dates.clone(), |(period, steps)| Dates::Period(period, steps))
    }

    pub fn window(&self) -> Window {
        self.dates().window(self.today(), &self.setup.zone)
    }

    /// `None` over all time.
    pub fn comparison(&self) -> Option<Comparison> {
        Comparison::of(&self.dates(), None, self.now, &self.setup.zone)
    }

    /// What the flags alone select.
    pub fn flags(&self) -> Filter {
        (self.setup.filter)(self.today())
    }

    /// The newest snapshot, even while the screen is paused on an older one.
    pub fn latest(&self) -> &Snapshot {
        self.pause.as_ref().and_then(|pause| pause.waiting.as_ref()).unwrap_or(&self.snapshot)
    }

    pub fn marks_undercounts(&self) -> bool {
        self.shows_undercount || self.page().subject == Subject::Undercounts
    }

    /// What the flags, the period and so many opened pages select.
    fn filter(&self, depth: usize) -> Filter {
        let all: Vec<&Page> = [&self.views[self.view]].into_iter().chain(&self.opened[..depth]).collect();
        let fresh_start = all.iter().rposition(|page| page.focus == Some(Focus::WholeSession));
        let pages = || &all[fresh_start.unwrap_or(0)..];
        let outer = match fresh_start {
            Some(_) => Filter::default(),
            None => Filter { window: self.window(), only_zero_cost: self.only_zero_cost, ..self.flags() },
        };
        Filter {
            within: pages().iter().filter_map(|page| page.within.clone()).collect(),
            words: pages().iter().flat_map(|page| page.search.split_whitespace()).map(str::to_lowercase).collect(),
            ..outer
        }
    }

    /// Tallies again, after a change to the data or to what is asked of it.
    pub fn refresh(&mut self) {
        let filter = self.filter(self.opened.len());
        let comparison = self.comparison();
        let page = self.opened.last_mut().unwrap_or(&mut self.views[self.view]);
        page.refresh(Basis {
            snapshot: &self.snapshot,
            filter: &filter,
            comparison,
            now: self.now,
            currency: self.setup.currency,
            width: self.width,
            height: self.height,
        });
        self.refresh_totals();
        self.refresh_chart();
        self.overview.billing = self.billing();
        self.refresh_present();
    }

    fn refresh_totals(&mut self) {
        let (snapshot, filter) = (&*self.snapshot, self.filter(0));
        let bundles = if self.opened.is_empty() { self.page().bundles.clone() } else { filter.select(snapshot) };
        self.overview.earlier = self.comparison().map(|it| it.sum(snapshot, &it.select(snapshot, &filter)));
        self.overview.if_paid = if self.only_zero_cost { reprice::if_paid(snapshot, &bundles) } else { None };
        let is_summed = self.opened.is_empty() && matches!(self.page().subject, Subject::Groups(_));
        self.overview.totals = if is_summed { self.page().totals } else { query::sum(snapshot, &bundles) };
        self.overview.bundles = bundles;
    }

    fn refresh_chart(&mut self) {
        let span = Span::of(&self.snapshot, &self.overview.bundles, self.window(), self.today());
        let overview = &mut self.overview;
        overview.span = span;
        overview.step = span.step(self.width.saturating_sub(2 + scale_width(self.setup.currency)));
        overview.series = span.values(&self.snapshot, &overview.bundles, overview.step, Measure::of(&overview.totals));
    }

    fn billing(&self) -> Option<Billing> {
        let plans = &self.setup.subscriptions;
        let day = match self.period {
            Some((Period::Month, ..0)) => self.window().until?,
            _ => self.today(),
        };
        let filter = Filter { only_zero_cost: false, ..self.filter(0) };
        let worth = subscriptions::current(&self.snapshot, &filter, plans, day)?;
        let mut renewals = subscriptions::chosen(plans, &filter.agents).map(|(_, plan)| plan.period(day).0);
        let first_day = renewals.next().filter(|&first| renewals.all(|other| other == first));
        Some(Billing { first_day, worth })
    }

    /// Works out the figures that move with the clock.
    pub fn refresh_present(&mut self) {
        let snapshot = &self.snapshot;
        let Today { spent, rate } = Today::of(snapshot, &self.filter(0), self.now);
        (self.overview.today, self.overview.rate) = (spent, rate);
        self.overview.kinds = states::kinds(snapshot, &self.flags(), self.now);
        self.overview.budgets = self.setup.alerts.budgets(snapshot, self.now);
    }

    pub fn show(&mut self, snapshot: Snapshot, now: Timestamp) {
        (self.snapshot, self.now) = (snapshot.into(), now);
        self.refresh_block();
        self.refresh();
    }

    /// The block is a matter of the allowance, so it follows the flags but not what is typed or opened.
    pub fn refresh_block(&mut self) {
        self.block = blocks::current(&self.snapshot, &self.flags(), self.now);
    }
}
