//! The calls that Why and the pages behind it are about, and what is worked out for them.

use foldhash::HashSet;

use crate::model::calendar::{Bound, Dates, Timestamp};
use crate::tally::profile::effects::Effects;
use crate::tally::profile::findings::{self, Finding};
use crate::tally::profile::{Profile, prompts};
use crate::tally::query::compare::Comparison;
use crate::tally::query::filter::Filter;
use crate::tally::query::{self, GroupKey};
use crate::tally::snapshot::item::ItemId;
use crate::tally::snapshot::sum::Sum;
use crate::tally::snapshot::{BundleId, Snapshot};
use crate::tui::context::Context;

/// One prompt of a session, by when it was given. `None` stands for the calls whose prompt is unknown.
#[derive(Clone, Copy, PartialEq)]
pub struct OnePrompt(pub Option<Timestamp>);

#[derive(Clone, PartialEq)]
pub struct Question {
    pub filter: Filter,
    pub prompt: Option<OnePrompt>,
}

pub struct Calls {
    pub bundles: Vec<BundleId>,
    pub totals: Sum,
    /// Unless all of the bundles' calls are meant.
    only: Option<HashSet<ItemId>>,
}

pub struct Answer {
    pub profile: Profile,
    pub totals: Sum,
    pub findings: Vec<Finding>,
    pub effects: Option<Effects>,
}

/// The dates to find the period before for, and the filter to apply to that.
pub type Earlier = (Dates, Filter);

impl Question {
    pub fn calls(&self, snapshot: &Snapshot) -> Calls {
        let bundles = self.filter.select(snapshot);
        let Some(OnePrompt(asked_at)) = self.prompt else {
            return Calls { totals: query::sum(snapshot, &bundles), bundles, only: None };
        };
        let prompt = prompts::list(snapshot, &bundles).into_iter().find(|prompt| prompt.asked_at == asked_at);
        let prompt = prompt.unwrap_or_default();
        Calls { bundles, totals: prompt.sum, only: Some(prompt.messages.into_iter().collect()) }
    }
}

impl Calls {
    pub fn has(&self, call: ItemId) -> bool {
        self.only.as_ref().is_none_or(|only| only.contains(&call))
    }

    pub fn profile(&self, snapshot: &Snapshot) -> Profile {
        Profile::of_some(snapshot, &self.bundles, |call, _| self.has(call))
    }
}

pub fn answer(snapshot: &Snapshot, (question, earlier): &(Question, Option<Earlier>)) -> Answer {
    let calls = question.calls(snapshot);
    let profile = calls.profile(snapshot);
    let effects = earlier.as_ref().and_then(|(dates, filter)| {
        let comparison = Comparison::of(dates, None, snapshot.taken_at, &snapshot.zone)?;
        Some(Effects::since(comparison, snapshot, filter, &profile))
    });
    Answer { findings: findings::find(snapshot, &calls.bundles, &profile), effects, profile, totals: calls.totals }
}

/// For the period on the screen, or the day, week or month that was opened. Single sessions have no period before.
pub fn earlier(cx: &Context) -> Option<Earlier> {
    let mut filter = cx.filter.clone();
    let is_of_sessions = filter.within.iter().any(|group| matches!(group, GroupKey::Session { .. }));
    if is_of_sessions || filter.sessions.is_some() || filter.session.is_some() {
        return None;
    }
    let opened = filter.within.extract_if(.., |group| matches!(group, GroupKey::Period(..))).last();
    let days = match (opened, &cx.dates) {
        (Some(GroupKey::Period(period, first_day)), _) => period.window(first_day, 0),
        (_, Some(dates)) => return Some((dates.clone(), filter)),
        // Such as a limit's window, which is no span of whole days.
        _ if filter.window.has_times() => return None,
        _ => filter.window,
    };
    let [since, until] = [days.since, days.until].map(|day| day.map(|day| Bound::Days(day.to_string())));
    Some((Dates::Typed { since, until }, filter))
}
