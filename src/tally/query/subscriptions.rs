//! What subscriptions cost beside the list-price value of their use.

use std::collections::BTreeMap;

use super::filter::Filter;
use crate::model::calendar::{Day, Period, Window};
use crate::model::money::Usd;
use crate::tally::snapshot::sum::Sum;
use crate::tally::snapshot::{BundleId, Snapshot};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Plan {
    /// For a month.
    pub fee: Usd,
    /// The day of the month, from 1 to 31. A month that lacks it renews on its last.
    pub renews: u8,
}

/// By agent.
pub type Plans = BTreeMap<String, Plan>;

impl Plan {
    /// The renewal in the month that lies `steps` months after that of `day`.
    fn renewal(self, day: Day, steps: i32) -> Day {
        let month = Period::Month.window(day, steps);
        let (first, last) = month.since.zip(month.until).unwrap_or((day, day));
        first.plus(i32::from(self.renews) - 1).min(last)
    }

    /// The first and last day of the billing period that holds a day.
    pub fn period(self, day: Day) -> (Day, Day) {
        let steps = if day < self.renewal(day, 0) { -1 } else { 0 };
        (self.renewal(day, steps), self.renewal(day, steps + 1).plus(-1))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Worth {
    /// The part of the fees that falls to the usage.
    pub fee: Usd,
    pub usage: Sum,
    /// Whether the report's dates leave out a part of a billing period that the usage is in.
    pub is_cut: bool,
}

impl Worth {
    pub fn plus(mut self, other: Self) -> Self {
        self.fee += other.fee;
        self.usage.add(&other.usage);
        self.is_cut |= other.is_cut;
        self
    }
}

/// The plans of `agents`, or all if there are none.
pub fn chosen<'a>(plans: &'a Plans, agents: &'a [String]) -> impl Iterator<Item = (&'a str, Plan)> {
    let is_chosen = |(agent, _): &(&String, &Plan)| agents.is_empty() || agents.contains(agent);
    plans.iter().filter(is_chosen).map(|(agent, plan)| (&**agent, *plan))
}

/// Splits each billing period's fee among the calls that the plan covered, by their value.
pub struct Fees<'a> {
    snapshot: &'a Snapshot,
    plans: &'a Plans,
    /// All use of each period, whatever a filter shows of it. The snapshot must hold whole periods.
    used: ByPeriod<'a>,
}

/// By agent and the day of renewal.
type ByPeriod<'a> = BTreeMap<(&'a str, Day), Sum>;

impl<'a> Fees<'a> {
    pub fn new(snapshot: &'a Snapshot, plans: &'a Plans) -> Self {
        let fees = Self { snapshot, plans, used: ByPeriod::new() };
        Self { used: fees.by_period(snapshot.bundle_ids()), ..fees }
    }

    fn by_period(&self, bundles: impl Iterator<Item = BundleId>) -> ByPeriod<'a> {
        let mut sums = ByPeriod::new();
        for id in bundles {
            let (agent, bundle) = (&*self.snapshot.session_of(id).agent, self.snapshot.bundle(id));
            if let Some(plan) = self.plans.get(agent).filter(|_| bundle.labels.uses_plan) {
                sums.entry((agent, plan.period(bundle.day).0)).or_default().add(&bundle.sum());
            }
        }
        sums
    }

    /// What some bundles from a report's dates took of the fees. `None` if no plan covered any of them.
    pub fn worth(&self, bundles: &[BundleId], dates: Window) -> Option<Worth> {
        let today = self.snapshot.zone.day(self.snapshot.taken_at);
        let of_period = |((agent, renewal), usage): ((&str, Day), Sum)| {
            let (plan, all) = (self.plans[agent], self.used[&(agent, renewal)]);
            // Billionths of a dollar keep the product in range. Where nothing has a price, tokens stand in.
            let size =
                |sum: Sum| if all.usd() > Usd::ZERO { sum.usd().picos() / 1000 } else { sum.tokens.total().into() };
            let fee = Usd::from_picos(plan.fee.picos().saturating_mul(size(usage)).checked_div(size(all)).unwrap_or(0));
            let last_day = plan.period(renewal).1.min(today);
            Worth { fee, usage, is_cut: dates.has_times() || !dates.contains(renewal) || !dates.contains(last_day) }
        };
        self.by_period(bundles.iter().copied()).into_iter().map(of_period).reduce(Worth::plus)
    }
}

/// Each plan since its own last renewal, whatever the filter's dates.
pub fn current(snapshot: &Snapshot, filter: &Filter, plans: &Plans, today: Day) -> Option<Worth> {
    let of_plan = |(agent, plan): (&str, Plan)| {
        let (first, last) = plan.period(today);
        let own = Filter { agents: vec![agent.into()], ..filter.over(Window::between(first, last)) };
        // Only this period is added up, since the live view asks with every snapshot.
        let mut fees = Fees { snapshot, plans, used: ByPeriod::new() };
        fees.used = fees.by_period(snapshot.bundle_ids().filter(|&id| own.window.contains(snapshot.day_of(id))));
        let is_unused = !fees.used.contains_key(&(agent, first));
        let unused = Worth { fee: if is_unused { plan.fee } else { Usd::ZERO }, ..Worth::default() };
        fees.worth(&own.select(snapshot), own.window).unwrap_or(unused)
    };
    chosen(plans, &filter.agents).map(of_plan).reduce(Worth::plus)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_month_renews_on_its_last_day() {
        let period = |day| {
            let (first, last) = Plan { fee: Usd::ZERO, renews: 31 }.period(Day::parse(day).unwrap());
            Window::between(first, last).to_string()
        };
        assert_eq!(period("2027-02-27"), "2027-01-31 to 2027-02-27");
        assert_eq!(period("2027-02-28"), "2027-02-28 to 2027-03-30");
    }
}
