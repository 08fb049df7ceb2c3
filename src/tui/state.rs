//! Everything that the screen shows. `update` changes it and `view` only reads it.

use super::page::{Page, Source, Subject};
use crate::cli::settings::Settings;
use crate::model::calendar::{Day, Period, Timestamp, Window};
use crate::tally::activity::Rate;
use crate::tally::filter::Filter;
use crate::tally::series::{Measure, series};
use crate::tally::snapshot::{BundleId, Snapshot};
use crate::tally::subscriptions::{self, Worth};
use crate::tally::sum::Sum;
use crate::tally::{self, By, Row, blocks};

pub const VIEWS: [(&str, Subject); 5] = [
    ("Sessions", Subject::Groups(By::Session)),
    ("Models", Subject::Groups(By::Model)),
    ("Projects", Subject::Groups(By::Project)),
    ("Days", Subject::Groups(By::Period(Period::Day))),
    ("Audit", Subject::Audit),
];

pub struct App {
    pub settings: Settings,
    pub snapshot: Snapshot,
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
    pub only_zero_cost: bool,
    pub mode: Mode,
    pub pause: Option<Pause>,
    /// A word on what the last key did.
    pub flash: Option<String>,
    pub overview: Overview,
    pub block: Option<Row>,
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
#[derive(Default)]
pub struct Overview {
    pub bundles: Vec<BundleId>,
    pub totals: Sum,
    /// Spending over the period, a value for each column of the screen.
    pub series: Vec<f64>,
    pub today: Sum,
    pub rate: Rate,
    /// For this month, or the month on the screen.
    pub worth: Option<(Day, Worth)>,
}

impl App {
    pub fn new(settings: Settings, now: Timestamp, (width, height): (u16, u16)) -> Self {
        Self {
            snapshot: Snapshot::empty(now, settings.zone.clone()),
            settings,
            now,
            width: width.into(),
            height: height.into(),
            view: 0,
            views: VIEWS.map(|(name, subject)| Page::new(subject, None, name.into())),
            opened: Vec::new(),
            period: None,
            shows_undercount: false,
            only_zero_cost: false,
            mode: Mode::Browsing,
            pause: None,
            flash: None,
            overview: Overview::default(),
            block: None,
        }
    }

    pub fn page(&self) -> &Page {
        self.opened.last().unwrap_or(&self.views[self.view])
    }

    /// With the snapshot, which most changes to a page need.
    pub fn page_mut(&mut self) -> (&mut Page, &Snapshot) {
        (self.opened.last_mut().unwrap_or(&mut self.views[self.view]), &self.snapshot)
    }

    pub fn today(&self) -> Day {
        self.settings.zone.day(self.now)
    }

    pub fn window(&self) -> Window {
        self.period
            .map_or(self.settings.filter(self.today()).window, |(period, steps)| period.window(self.today(), steps))
    }

    /// The time that charts over the period span.
    pub fn span(&self) -> (Timestamp, Timestamp) {
        let (window, zone, totals) = (self.window(), &self.settings.zone, &self.overview.totals);
        let last = window.until.map_or(totals.last_at.max(self.now), |day| zone.start(day.plus(1)).plus(-1));
        (window.since.map_or(totals.first_at.min(last), |day| zone.start(day)), last)
    }

    /// What the flags, the period and so many opened pages select.
    fn filter(&self, depth: usize) -> Filter {
        let pages = || [&self.views[self.view]].into_iter().chain(&self.opened[..depth]);
        Filter {
            window: self.window(),
            within: pages().filter_map(|page| page.within.clone()).collect(),
            words: pages().flat_map(|page| page.search.split_whitespace()).map(str::to_lowercase).collect(),
            only_zero_cost: self.only_zero_cost,
            ..self.settings.filter(self.today())
        }
    }

    /// Tallies again, after a change to the data or to what is asked of it.
    pub fn refresh(&mut self) {
        let (filter, now, width) = (self.filter(self.opened.len()), self.now, self.width);
        let (page, snapshot) = self.page_mut();
        page.refresh(Source { snapshot, filter: &filter, now, width });
        if self.opened.is_empty() {
            (self.overview.bundles, self.overview.totals) = (self.page().bundles.clone(), self.page().totals);
        } else {
            self.overview.bundles = self.filter(0).select(&self.snapshot);
            self.overview.totals = tally::sum(&self.snapshot, &self.overview.bundles);
        }
        self.refresh_present();
    }

    /// Works out the figures that move with the clock.
    pub fn refresh_present(&mut self) {
        let (snapshot, today, filter) = (&self.snapshot, self.today(), self.filter(0));
        let (overview, steps) = (&self.overview, if self.opened.is_empty() { self.width.saturating_sub(2) } else { 0 });
        self.overview.series = series(snapshot, &overview.bundles, self.span(), steps, Measure::of(&overview.totals));
        let mut recent = filter.over(Window::between(today.plus(-1), today.plus(1))).select(snapshot);
        self.overview.rate = Rate::of(snapshot, &recent, self.now);
        recent.retain(|&id| snapshot.bundle(id).day == today);
        self.overview.today = tally::sum(snapshot, &recent);
        let month = Period::Month.window(today, if let Some((Period::Month, steps)) = self.period { steps } else { 0 });
        let fees = &self.settings.subscriptions;
        self.overview.worth = month.since.filter(|_| !fees.is_empty()).and_then(|first| {
            Some((
                first,
                subscriptions::worth(
                    snapshot,
                    &Filter { only_zero_cost: false, ..filter.over(month) }.select(snapshot),
                    fees,
                    &filter.agents,
                )?,
            ))
        });
    }

    pub fn show(&mut self, snapshot: Snapshot, now: Timestamp) {
        (self.snapshot, self.now) = (snapshot, now);
        self.refresh_block();
        self.refresh();
    }

    /// The block is a matter of the allowance, so it follows the flags but not what is typed or opened.
    pub fn refresh_block(&mut self) {
        self.block = blocks::current(&self.snapshot, &self.settings.filter(self.today()), self.now);
    }
}
