//! The first screen's Value panel: what today and the period came to, and the last two weeks as a chart. It follows the
//! flags and the period, but no search.

use ratatui::layout::Rect;

use crate::model::calendar::{Dates, Day, MINUTE_MS, Period, Timestamp, Window};
use crate::present::currency::Precision;
use crate::present::layout::{pack, width};
use crate::present::{Line, Tone, change, standing};
use crate::tally::now::today::Today;
use crate::tally::query;
use crate::tally::query::compare::Comparison;
use crate::tally::query::series::Measure;
use crate::tally::query::subscriptions::{self, Worth};
use crate::tally::snapshot::sum::Sum;
use crate::tui::context::{Context, earlier_name, period_name};
use crate::tui::widgets::canvas::{Canvas, Panel, Split};
use crate::tui::widgets::chart::Chart;
use crate::tui::widgets::columns::overall_cost;
use crate::tui::widgets::lines::{labelled, spaces};
use crate::tui::widgets::steps::{Span, Step};

const CHART_DAYS: usize = 14;

#[derive(Default)]
pub struct Value {
    today: Today,
    /// The chosen period, or else this week.
    period: Option<Compared>,
    plan: Option<Plan>,
    /// What each of the chart's days came to, and all of them.
    days: (Vec<f64>, Sum),
    /// The snapshot, the minute and the dates that all but `today` were worked out for.
    basis: Option<(u64, Timestamp, Window)>,
}

struct Compared {
    name: String,
    sum: Sum,
    /// What the period before is called, and what it came to.
    earlier: Option<(&'static str, Sum)>,
}

/// The subscriptions' present billing periods or, with an earlier month on the screen, those that began in it.
struct Plan {
    /// `None` if they renew on different days.
    first_day: Option<Day>,
    worth: Worth,
}

impl Value {
    pub fn refresh(&mut self, cx: &Context) {
        let (snapshot, flags) = (&**cx.snapshot, cx.flags());
        self.today = Today::of(snapshot, &flags, cx.now);
        let basis = Some((cx.edition, cx.now.floor(MINUTE_MS), cx.filter.window));
        if std::mem::replace(&mut self.basis, basis) == basis {
            return;
        }
        let chosen = cx.dates.clone().filter(|_| cx.filter.window != Window::default());
        self.period = Some(Compared::new(cx, &chosen.unwrap_or(Dates::Period(Period::Week, 0))));
        self.plan = Plan::new(cx);
        let span = Span { first: cx.today().plus(1 - CHART_DAYS as i32), last: cx.today() };
        let bundles = flags.over(Window::between(span.first, span.last)).select(snapshot);
        let sum = query::sum(snapshot, &bundles);
        self.days = (span.values(snapshot, &bundles, Step::Days(1), Measure::of(&sum)), sum);
    }

    pub fn line_count(&self) -> usize {
        2 + usize::from(self.plan.is_some())
    }

    /// For the one line of a small pane. Each piece has its rank.
    pub fn in_brief(&self, cx: &Context) -> Vec<(u8, Line)> {
        let mut pieces = vec![(0, labelled("today", overall_cost(&self.today.spent, cx)))];
        pieces.extend(self.rate(cx).map(|rate| (3, rate)));
        if let Some(period) = self.period.as_ref().filter(|period| period.name != "today") {
            let rank = if cx.filter.window == Window::default() { 4 } else { 1 };
            pieces.push((rank, labelled(&period.name, overall_cost(&period.sum, cx))));
        }
        if let Some(Compared { sum, earlier: Some((name, earlier)), .. }) = &self.period
            && cx.filter.window != Window::default()
        {
            pieces.extend(change::wordings(sum, earlier, name, cx.currency()).pop().map(|words| (2, words)));
        }
        pieces
    }

    fn rate(&self, cx: &Context) -> Option<Line> {
        let rate = Some(&self.today.rate).filter(|rate| rate.is_spending())?;
        Some(vec![standing::rate(rate, cx.currency(), Precision::Rounded), Tone::Quiet.of(" now")])
    }

    pub fn draw(&self, cx: &Context, canvas: &mut Canvas, area: Rect) {
        let mut inside = canvas.inside(area);
        let lines = self.lines(cx, inside.width.into());
        let spare = usize::from(inside.width).saturating_sub(lines.iter().map(|it| width(it)).max().unwrap_or(0) + 2);
        let mut panel = Panel::new("Value at API prices");
        panel.bottom_left = self.caveat(cx);
        let columns_a_day = (spare / CHART_DAYS).min(4);
        if columns_a_day > 0 && self.days.1.messages > 0 {
            panel.bottom_right = vec![Tone::Quiet.of(format!("last {CHART_DAYS} days"))];
            let chart = Chart::of_usage(&self.days.0, columns_a_day * CHART_DAYS, &self.days.1);
            let place = inside.take_right(chart.width());
            canvas.lines(place, &chart.lines(place.height.into()));
        }
        canvas.panel(area, &panel, &lines);
    }

    /// What the amounts leave out.
    fn caveat(&self, cx: &Context) -> Line {
        let mut sums = [&self.today.spent].into_iter().chain(self.period.as_ref().map(|period| &period.sum));
        if sums.any(|sum| sum.unpriced.messages > 0) {
            return vec![Tone::Plain.of("≥"), Tone::Quiet.of(" some models have no price")];
        }
        let unlogged = self.today.spent.unlogged.known_cost().filter(|cost| cost.dollars() >= 0.01);
        Vec::from_iter(
            unlogged.map(|cost| Tone::Quiet.of(format!("{} more today is in no log", cx.currency().cents(cost)))),
        )
    }

    /// A name, an amount and a remark on each.
    fn lines(&self, cx: &Context, room: usize) -> Vec<Line> {
        let currency = cx.currency();
        let today = &self.today.spent;
        let mut rows: Vec<(String, &Sum, Vec<Line>)> = Vec::new();

        rows.push(("today".into(), today, Vec::from_iter(self.rate(cx))));
        if let Some(period) = &self.period {
            let change = period.earlier.iter().filter(|(_, earlier)| earlier.messages > 0);
            let change = change.flat_map(|(name, earlier)| change::wordings(&period.sum, earlier, name, currency));
            // The chart matters more than the longest wording, unless the user has asked for this period.
            let for_chart = if cx.filter.window == Window::default() && room >= 52 { CHART_DAYS + 2 } else { 0 };
            let left = room.saturating_sub(period.name.len().max(9) + 11 + for_chart);
            let change = Vec::from_iter(change.into_iter().find(|words| width(words) <= left));
            match &mut rows[0] {
                (name, _, remarks) if *name == period.name => remarks.splice(..0, change).for_each(drop),
                _ => rows.push((period.name.clone(), &period.sum, change)),
            }
        }
        if let Some(Plan { first_day, worth }) = &self.plan {
            let name = match *first_day {
                Some(day) if day == day.first_of_month() => day.format("%B"),
                Some(day) => day.format("since %b %-d"),
                None => "plans".into(),
            };
            rows.push((name, &worth.usage, vec![vec![Tone::Quiet.of(standing::for_fee(worth, currency))]]));
        }
        let name_width = rows.iter().map(|row| row.0.len()).max().unwrap_or(0);
        let amount_width = rows.iter().map(|row| width(&[overall_cost(row.1, cx)])).max().unwrap_or(0);
        let line = |(name, sum, remarks): (String, &Sum, Vec<Line>)| {
            let amount = [overall_cost(sum, cx)];
            let name = Tone::Quiet.of(format!("{name:name_width$} "));
            let figure = [&[name, spaces(amount_width - width(&amount))][..], &amount].concat();
            pack((0..).zip([figure].into_iter().chain(remarks)).collect(), "  ", room)
        };
        rows.into_iter().map(line).collect()
    }
}

impl Compared {
    fn new(cx: &Context, dates: &Dates) -> Self {
        let (snapshot, zone) = (&**cx.snapshot, &cx.setup.zone);
        let filter = cx.flags().over(dates.window(cx.today(), zone));
        let earlier =
            Comparison::of(dates, None, cx.now, zone).map(|it| it.sum(snapshot, &it.select(snapshot, &filter)));
        Self {
            name: period_name(dates, filter.window, zone),
            sum: query::sum(snapshot, &filter.select(snapshot)),
            earlier: earlier.map(|sum| (earlier_name(dates), sum)),
        }
    }
}

impl Plan {
    fn new(cx: &Context) -> Option<Self> {
        let (plans, flags) = (&cx.setup.subscriptions, cx.flags());
        let day = match cx.dates {
            Some(Dates::Period(Period::Month, ..0)) => cx.filter.window.until?,
            _ => cx.today(),
        };
        let worth = subscriptions::current(cx.snapshot, &flags, plans, day)?;
        let mut renewals = subscriptions::chosen(plans, &flags.agents).map(|(_, plan)| plan.period(day).0);
        let first_day = renewals.next().filter(|&first| renewals.all(|other| other == first));
        Some(Self { first_day, worth })
    }
}
