//! Budgets, and which of the user's alerts hold. They cover all usage, whatever a filter shows of it.

use super::activity;
use super::limits::{self, Allowance};
use super::states::{self, Kind, State};
use crate::model::calendar::{CLOCK_SLACK_MS, Day, HOUR_MS, Timestamp};
use crate::model::money::Usd;
use crate::tally::query::{sum, sum_within};
use crate::tally::snapshot::sum::Sum;
use crate::tally::snapshot::{BundleId, Session, Snapshot};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rules {
    pub hour: Option<Usd>,
    pub day: Option<Usd>,
    pub month: Option<Usd>,
    pub session: Option<Usd>,
    pub limit_percent: Option<f64>,
    pub states: Vec<Kind>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// The last 60 minutes.
    Hour,
    Day(Day),
    /// With its first day.
    Month(Day),
    Session,
}

#[derive(Clone, Copy, Debug)]
pub struct Budget {
    pub scope: Scope,
    pub allowed: Usd,
    pub spent: Sum,
}

impl Budget {
    pub fn share(&self) -> f64 {
        self.spent.usd().dollars() / self.allowed.dollars().max(f64::MIN_POSITIVE)
    }
}

#[derive(Debug)]
pub enum Alert<'a> {
    Budget(Budget),
    SessionBudget(&'a Session, Budget),
    Limit(Allowance<'a>),
    State(&'a Session, State),
}

impl Rules {
    /// Those of the hour, the day and the month.
    pub fn budgets(&self, snapshot: &Snapshot, now: Timestamp) -> Vec<Budget> {
        let today = snapshot.zone.day(now);
        let scopes = [Scope::Hour, Scope::Day(today), Scope::Month(today.first_of_month())];
        scopes.into_iter().filter_map(|scope| self.budget(snapshot, scope, now)).collect()
    }

    pub fn budget(&self, snapshot: &Snapshot, scope: Scope, now: Timestamp) -> Option<Budget> {
        let today = snapshot.zone.day(now);
        let days = |first: Day, last: Day| -> Vec<BundleId> {
            snapshot.bundle_ids().filter(|&id| (first..=last).contains(&snapshot.day_of(id))).collect()
        };
        let hour = now.plus(-HOUR_MS)..now.plus(CLOCK_SLACK_MS);
        let (allowed, spent) = match scope {
            Scope::Hour => (self.hour?, sum_within(snapshot, &days(today.plus(-1), today.plus(1)), &hour)),
            Scope::Day(day) => (self.day?, sum(snapshot, &days(day, day))),
            Scope::Month(first) => (self.month?, sum(snapshot, &days(first, today))),
            Scope::Session => return None,
        };
        Some(Budget { scope, allowed, spent })
    }

    pub fn session_budget(&self, snapshot: &Snapshot, session: &Session) -> Option<Budget> {
        let allowed = self.session?;
        let spent = session.bundles.clone().map(|id| snapshot.bundle(id).sum()).collect();
        Some(Budget { scope: Scope::Session, allowed, spent })
    }

    pub fn alerts<'a>(&self, snapshot: &'a Snapshot, now: Timestamp) -> Vec<Alert<'a>> {
        let is_spent = |budget: &Budget| budget.share() >= 1.0;
        let mut alerts: Vec<Alert> =
            self.budgets(snapshot, now).into_iter().filter(is_spent).map(Alert::Budget).collect();
        if self.session.is_some() {
            // A session that went over its budget long ago is no news.
            let yesterday = snapshot.zone.day(now).plus(-1);
            let is_active =
                |id| snapshot.day_of(id) >= yesterday && activity::is_active(&snapshot.bundle(id).sum(), now);
            for session in snapshot.sessions.iter().filter(|session| session.bundles.clone().any(is_active)) {
                let budget = self.session_budget(snapshot, session).filter(is_spent);
                alerts.extend(budget.map(|budget| Alert::SessionBudget(session, budget)));
            }
        }
        if let Some(percent) = self.limit_percent {
            let reached = limits::current(snapshot, now).into_iter().filter(|one| one.latest.used_percent >= percent);
            alerts.extend(reached.map(Alert::Limit));
        }
        let wanted = states::running(snapshot, now).filter(|(_, state)| self.states.contains(&state.kind));
        alerts.extend(wanted.map(|(session, state)| Alert::State(session, state)));
        alerts
    }
}
