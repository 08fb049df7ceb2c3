//! What subscriptions cost beside the list-price value of their use.

use std::collections::{BTreeMap, BTreeSet};

use super::filter::Filter;
use super::{GroupKey, Row};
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
    pub fee: Usd,
    pub usage: Sum,
    /// Whether the report's dates leave out days that the fee has paid for.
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

/// One fee of each chosen plan, beside the use of those plans among some bundles.
pub fn worth(snapshot: &Snapshot, bundles: &[BundleId], plans: &Plans, agents: &[String]) -> Option<Worth> {
    let fee = chosen(plans, agents).map(|(_, plan)| plan.fee).reduce(|sum, fee| sum + fee)?;
    let covered = bundles.iter().filter(|&&id| plans.contains_key(&*snapshot.session_of(id).agent));
    Some(Worth { fee, usage: covered.map(|&id| snapshot.bundle(id).sum()).collect(), is_cut: false })
}

/// Each plan since its own last renewal, whatever the filter's dates.
pub fn current(snapshot: &Snapshot, filter: &Filter, plans: &Plans, today: Day) -> Option<Worth> {
    let of_plan = |(agent, plan): (&str, Plan)| {
        let (first, last) = plan.period(today);
        let own = Filter { agents: vec![agent.into()], ..filter.over(Window::between(first, last)) };
        worth(snapshot, &own.select(snapshot), plans, &own.agents)
    };
    chosen(plans, &filter.agents).filter_map(of_plan).reduce(Worth::plus)
}

/// Gives each of a filter's rows of months the billing periods that begin in it. So no fee is counted twice.
/// A period that was first used in the next month may have no row to begin in, and gets a placeholder.
pub fn add_to_months(snapshot: &Snapshot, filter: &Filter, plans: &Plans, rows: &mut Vec<Row>) {
    let window = filter.window;
    let mut used = BTreeMap::<(Day, &str), Sum>::new();
    let mut months: BTreeSet<Day> = rows.iter().filter_map(Row::first_day).collect();
    let months_in_use: BTreeSet<Day> =
        rows.iter().filter(|row| !row.is_placeholder()).filter_map(Row::first_day).collect();
    let mut placeholders = Vec::new();
    for &id in rows.iter().flat_map(Row::own_bundles) {
        let agent = &*snapshot.session_of(id).agent;
        let Some(plan) = plans.get(agent) else { continue };
        let (renewal, _) = plan.period(snapshot.day_of(id));
        used.entry((renewal, agent)).or_default().add(&snapshot.bundle(id).sum());
        let month = renewal.first_of_month();
        if window.contains(renewal) && months.insert(month) {
            placeholders.push(Row::placeholder(GroupKey::Period(Period::Month, month), vec![id]));
        }
    }
    rows.extend(placeholders);
    rows.sort_by_key(Row::first_day);

    let today = snapshot.zone.day(snapshot.taken_at);
    let of_month = |month: Day| {
        let last_day = window.until.unwrap_or(today).min(today).max(month);
        let of_plan = |(agent, plan): (&str, Plan)| {
            let renewal = plan.renewal(month, 0);
            let usage = used.get(&(renewal, agent)).copied();
            let is_cut = !window.contains(renewal) || !window.contains(plan.period(renewal).1.min(today));
            let is_due = usage.is_some() || months_in_use.contains(&month) && renewal <= last_day;
            is_due.then(|| Worth { fee: plan.fee, usage: usage.unwrap_or_default(), is_cut })
        };
        chosen(plans, &filter.agents).filter_map(of_plan).reduce(Worth::plus)
    };
    for row in rows {
        row.worth = row.first_day().and_then(of_month).map(Box::new);
    }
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
