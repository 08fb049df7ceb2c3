//! Adds up old sessions that a report by model, project or period cannot tell apart, so that years of them take little
//! memory and time.
//!
//! Sessions are alike if they agree in all that the report groups or filters by, such as having used the same models in
//! the same months. A row thus has all of them or none, and its number of sessions stays right.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use foldhash::HashMap;

use crate::model::calendar::{Day, Period, Window};
use crate::model::message::Key;
use crate::tally::query::By;
use crate::tally::query::filter::Filter;
use crate::tally::snapshot::bundle::{Bundle, Labels};
use crate::tally::snapshot::session::{PricedSession, SessionTotal};
use crate::tally::snapshot::sum::Sum;

/// What a report tells apart, besides agents, machines and vendors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Distinctions {
    pub period: Option<Period>,
    pub projects: bool,
    pub models: bool,
    pub branches: bool,
}

impl Distinctions {
    /// `None` if the filter or a grouping needs single sessions or messages.
    pub fn of(filter: &Filter, groupings: impl Iterator<Item = By>) -> Option<Self> {
        // Every field is named. A filter that a digest knew nothing of would give wrong totals, so it must not compile.
        let Filter {
            window,
            agents: _,
            machine: _,
            projects,
            model,
            session,
            sessions,
            within,
            words,
            only_zero_cost,
            takes_exact_names: _,
        } = filter;
        if session.is_some()
            || sessions.is_some()
            || window.has_times()
            || !within.is_empty()
            || !words.is_empty()
            || *only_zero_cost
        {
            return None;
        }
        let period = (*window != Window::default()).then_some(Period::Day);
        let mut all = Self { period, projects: !projects.is_empty(), models: model.is_some(), branches: false };
        for grouping in groupings {
            match grouping {
                By::Session | By::Skill | By::Subagent => return None,
                // Days are all that weeks and months have in common.
                By::Period(period) if all.period.is_some_and(|other| other != period) => all.period = Some(Period::Day),
                By::Period(period) => all.period = Some(period),
                By::Model => all.models = true,
                By::Project => all.projects = true,
                By::Branch => (all.projects, all.branches) = (true, true),
                By::Agent | By::Machine => {}
            }
        }
        Some(all)
    }
}

#[derive(Default)]
pub struct Digest {
    by_likeness: HashMap<Key, Alike>,
}

struct Alike {
    /// Any one of them.
    example: PricedSession,
    count: u64,
    /// In the order of their keys.
    parts: Vec<Part>,
}

struct Part {
    key: Key,
    /// This and the day are those of any one of its bundles.
    labels: Arc<Labels>,
    day: Day,
    sum: Sum,
}

impl Digest {
    pub fn add(&mut self, mut session: PricedSession, distinctions: Distinctions) {
        let mut parts: Vec<Part> = session.own_bundles.iter().map(|bundle| Part::of(bundle, distinctions)).collect();
        parts.sort_unstable_by_key(|part| part.key);
        parts.dedup_by(|later, kept| (later.key == kept.key).then(|| kept.sum.add(&later.sum)).is_some());
        let origin = Key::of(&*session.agent)
            .and(session.folder.as_deref().filter(|_| distinctions.projects).unwrap_or_default());
        let likeness = origin.and_numbers(parts.iter().map(|part| part.key.0));
        session.own_bundles = Vec::new();
        self.take(likeness, Alike { example: session, count: 1, parts });
    }

    pub fn join(mut self, other: Self) -> Self {
        other.by_likeness.into_iter().for_each(|(likeness, alike)| self.take(likeness, alike));
        self
    }

    fn take(&mut self, likeness: Key, more: Alike) {
        match self.by_likeness.entry(likeness) {
            Entry::Vacant(place) => _ = place.insert(more),
            Entry::Occupied(mut known) => {
                let known = known.get_mut();
                known.count += more.count;
                known.parts.iter_mut().zip(&more.parts).for_each(|(part, same)| part.sum.add(&same.sum));
            }
        }
    }

    /// Each stands for several. Their bundles have sums, but no messages.
    pub fn into_sessions(self) -> impl Iterator<Item = PricedSession> {
        self.by_likeness.into_values().map(|Alike { mut example, count, parts }| {
            example.stands_for = count;
            example.own_bundles =
                parts.into_iter().map(|part| Bundle::without_messages(part.labels, part.day, &part.sum)).collect();
            example.total = SessionTotal::of(&example.own_bundles);
            example
        })
    }
}

impl Part {
    fn of(bundle: &Bundle, distinctions: Distinctions) -> Self {
        let Labels { model, branch, machine, vendor, .. } = &*bundle.labels;
        let start = distinctions.period.map_or(0, |period| period.first_day(bundle.day).utc_start().millis());
        let names = [(distinctions.models, &model.id), (distinctions.branches, branch), (true, machine)];
        let key = names.into_iter().filter(|(counts, _)| *counts).fold(
            Key(start.cast_unsigned()).and_numbers([*vendor as u64, bundle.labels.uses_plan.into()]),
            |key, (_, name)| key.and(&**name),
        );
        Self { key, labels: bundle.labels.clone(), day: bundle.day, sum: bundle.sum() }
    }
}
