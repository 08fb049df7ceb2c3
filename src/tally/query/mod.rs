//! Messages filtered, grouped and summed. Every screen and report shows a tally, so they cannot disagree.

pub mod audit;
pub mod compare;
pub mod filter;
pub mod reprice;
pub mod series;
pub mod subscriptions;

use std::cmp::Reverse;
use std::fmt;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use foldhash::HashMap;
use rayon::prelude::*;

use self::subscriptions::Worth;
use crate::model::calendar::{Day, Period, Timestamp};
use crate::model::money::Usd;
use crate::model::text::Name;
use crate::tally::snapshot::limits::InWindow;
use crate::tally::snapshot::sum::Sum;
use crate::tally::snapshot::{BundleId, Snapshot};

/// Fewer rows than this are not worth another core.
const SESSIONS_PER_TASK: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum By {
    Session,
    Model,
    Project,
    Branch,
    Agent,
    Machine,
    Skill,
    /// A subagent's type, or the main thread.
    Subagent,
    Period(Period),
}

/// Names a row in any snapshot.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum GroupKey<S = Name> {
    Session {
        id: S,
        agent: S,
    },
    Model(S),
    Project(S),
    Branch {
        project: S,
        branch: S,
    },
    Agent(S),
    Machine(S),
    Skill(S),
    Subagent(S),
    /// With its first day.
    Period(Period, Day),
    Block(Timestamp),
}

impl By {
    /// Its name on the command line and in CSV.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Session => "session",
            Self::Model => "model",
            Self::Project => "project",
            Self::Branch => "branch",
            Self::Agent => "agent",
            Self::Machine => "machine",
            Self::Skill => "skill",
            Self::Subagent => "subagent",
            Self::Period(Period::Day) => "day",
            Self::Period(Period::Week) => "week",
            Self::Period(Period::Month) => "month",
        }
    }

    fn key(self, snapshot: &Snapshot, id: BundleId) -> GroupKey<&str> {
        let (session, bundle) = (snapshot.session_of(id), snapshot.bundle(id));
        match self {
            Self::Session => GroupKey::Session { id: &session.thread.id, agent: &session.agent },
            Self::Model => GroupKey::Model(&bundle.labels.model.id),
            Self::Project => GroupKey::Project(session.project()),
            Self::Branch => GroupKey::Branch { project: session.project(), branch: &bundle.labels.branch },
            Self::Agent => GroupKey::Agent(&session.agent),
            Self::Machine => GroupKey::Machine(&bundle.labels.machine),
            Self::Skill if bundle.labels.skill.is_empty() => GroupKey::Skill("(none)"),
            Self::Skill => GroupKey::Skill(&bundle.labels.skill),
            Self::Subagent => GroupKey::Subagent(snapshot.author(id)),
            Self::Period(period) => GroupKey::Period(period, period.first_day(snapshot.day_of(id))),
        }
    }
}

impl<S> GroupKey<S> {
    fn map<'a, T>(&'a self, convert: impl Fn(&'a S) -> T) -> GroupKey<T> {
        match self {
            Self::Session { id, agent } => GroupKey::Session { id: convert(id), agent: convert(agent) },
            Self::Model(model) => GroupKey::Model(convert(model)),
            Self::Project(project) => GroupKey::Project(convert(project)),
            Self::Branch { project, branch } => GroupKey::Branch { project: convert(project), branch: convert(branch) },
            Self::Agent(agent) => GroupKey::Agent(convert(agent)),
            Self::Machine(machine) => GroupKey::Machine(convert(machine)),
            Self::Skill(skill) => GroupKey::Skill(convert(skill)),
            Self::Subagent(role) => GroupKey::Subagent(convert(role)),
            Self::Period(period, day) => GroupKey::Period(*period, *day),
            Self::Block(start) => GroupKey::Block(*start),
        }
    }
}

impl GroupKey {
    fn holds(&self, snapshot: &Snapshot, id: BundleId) -> bool {
        let by = match self {
            Self::Session { .. } => By::Session,
            Self::Model(_) => By::Model,
            Self::Project(_) => By::Project,
            Self::Branch { .. } => By::Branch,
            Self::Agent(_) => By::Agent,
            Self::Machine(_) => By::Machine,
            Self::Skill(_) => By::Skill,
            Self::Subagent(_) => By::Subagent,
            Self::Period(period, _) => By::Period(*period),
            Self::Block(_) => return true,
        };
        by.key(snapshot, id) == self.map(|name| &**name)
    }
}

/// The `key` of reports.
impl fmt::Display for GroupKey {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Session { id: name, .. }
            | Self::Model(name)
            | Self::Project(name)
            | Self::Agent(name)
            | Self::Skill(name)
            | Self::Subagent(name)
            | Self::Machine(name) => name.fmt(out),
            Self::Branch { project, branch } if branch.is_empty() => project.fmt(out),
            Self::Branch { project, branch } => write!(out, "{project}@{branch}"),
            Self::Period(Period::Month, day) => day.format("%Y-%m").fmt(out),
            Self::Period(_, day) => day.fmt(out),
            Self::Block(start) => start.fmt(out),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Row {
    pub key: GroupKey,
    pub sum: Sum,
    /// Never empty, except in a window that was used only elsewhere. A block can hold only part of a bundle.
    pub bundles: Vec<BundleId>,
    usage: Usage,
    /// The same row in the period before, once `Comparison::add_to` has found one.
    pub earlier: Option<Box<Row>>,
    /// What it would have cost on another model, where that was asked.
    pub cost_as: Option<Usd>,
    /// Its share of the subscriptions' fees, where a report has asked `Fees` for it.
    pub worth: Option<Box<Worth>>,
    /// For one window of a limit, or a part of one.
    pub limit: Option<InWindow>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Usage {
    Own,
    /// The row's bundles are another period's, and only tell what it is about.
    Elsewhere,
}

/// What some rows add up to.
#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    pub sum: Sum,
    pub earlier: Sum,
    pub cost_as: Option<Usd>,
    pub worth: Option<Worth>,
}

impl Totals {
    pub fn of(rows: &[Row]) -> Self {
        Self {
            sum: rows.iter().map(|row| &row.sum).collect(),
            earlier: rows.iter().filter_map(|row| Some(&row.earlier.as_ref()?.sum)).collect(),
            cost_as: rows.iter().filter_map(|row| row.cost_as).reduce(|sum, cost| sum + cost),
            worth: rows.iter().filter_map(|row| row.worth.as_deref().copied()).reduce(Worth::plus),
        }
    }
}

impl Row {
    pub fn new(key: GroupKey, sum: Sum, bundles: Vec<BundleId>) -> Self {
        Self { key, sum, bundles, usage: Usage::Own, earlier: None, cost_as: None, worth: None, limit: None }
    }

    /// A row without usage of its own. `bundles` are another period's.
    pub fn placeholder(key: GroupKey, bundles: Vec<BundleId>) -> Self {
        Self { usage: Usage::Elsewhere, ..Self::new(key, Sum::default(), bundles) }
    }

    pub fn is_placeholder(&self) -> bool {
        self.usage == Usage::Elsewhere
    }

    /// From its first message to its last. A placeholder has none.
    pub fn times(&self) -> Option<RangeInclusive<Timestamp>> {
        (!self.is_placeholder()).then_some(self.sum.first_at..=self.sum.last_at)
    }

    /// The bundles that its sum comes from.
    pub fn own_bundles(&self) -> &[BundleId] {
        if self.is_placeholder() { &[] } else { &self.bundles }
    }

    /// For a row of periods.
    pub fn first_day(&self) -> Option<Day> {
        if let GroupKey::Period(_, day) = self.key { Some(day) } else { None }
    }

    /// The row's models, costliest first.
    pub fn by_model(&self, snapshot: &Snapshot) -> Vec<Self> {
        self.split(snapshot, By::Model)
    }

    /// The row's parts under a second grouping.
    pub fn split(&self, snapshot: &Snapshot, by: By) -> Vec<Self> {
        let mut parts = group(snapshot, self.own_bundles(), by);
        if let GroupKey::Block(_) = self.key {
            for part in &mut parts {
                part.sum = sum_within(snapshot, &part.bundles, &self.span());
            }
            parts.retain(|part| part.sum.messages > 0);
        }
        if let Some(InWindow { window, .. }) = self.limit {
            parts.iter_mut().for_each(|part| part.limit = Some(InWindow::of(snapshot, window, &part.bundles)));
            if !matches!(by, By::Period(_)) {
                let size = |part: &Self| (part.limit.and_then(|it| it.points).map(f64::to_bits), part.sum.usd());
                parts.sort_by_key(|part| Reverse(size(part)));
            }
        }
        parts
    }

    /// From its first message to just after its last.
    pub fn span(&self) -> Range<Timestamp> {
        self.sum.first_at..self.sum.last_at.next()
    }

    /// For a row of sessions, the machine that its session began on.
    pub fn machine<'a>(&self, snapshot: &'a Snapshot) -> &'a str {
        &snapshot.bundle(self.bundles[0]).labels.machine
    }

    /// The id of the model that cost most, or failing that used most.
    pub fn top_model<'a>(&self, snapshot: &'a Snapshot) -> &'a str {
        let id_of = |bundle: BundleId| &*snapshot.bundle(bundle).labels.model.id;
        match &self.bundles[..] {
            [first, rest @ ..] if rest.iter().all(|&other| id_of(other) == id_of(*first)) => id_of(*first),
            _ => id_of(self.by_model(snapshot).first().unwrap_or(self).bundles[0]),
        }
    }
}

/// Sessions come most recent first, periods in order, and everything else costliest first.
pub fn group(snapshot: &Snapshot, bundles: &[BundleId], by: By) -> Vec<Row> {
    if by == By::Session {
        return sessions(snapshot, bundles);
    }
    let (mut rows, mut places) = (Vec::<Row>::new(), HashMap::default());
    let is_alike = |&one: &BundleId, &next: &BundleId| match by {
        By::Project | By::Agent => true,
        By::Period(_) => snapshot.day_of(one) == snapshot.day_of(next),
        _ => Arc::ptr_eq(&snapshot.bundle(one).labels, &snapshot.bundle(next).labels),
    };
    for alike in snapshot.by_session(bundles).flat_map(|own| own.chunk_by(is_alike)) {
        // A session that has had no reply yet has used no model.
        if by == By::Model && snapshot.bundle(alike[0]).labels.model.id.is_empty() {
            continue;
        }
        let place = *places.entry(by.key(snapshot, alike[0])).or_insert_with_key(|key| {
            rows.push(Row::new(key.map(|&name| name.into()), Sum::default(), Vec::new()));
            rows.len() - 1
        });
        rows[place].sum.add(&snapshot.sum_of_session(alike));
        rows[place].bundles.extend(alike);
    }
    match by {
        By::Period(_) => rows.sort_by_cached_key(|row| row.key.clone()),
        _ => rows.sort_by_cached_key(|row| (Reverse((row.sum.usd(), row.sum.tokens.total())), row.key.clone())),
    }
    rows
}

/// There can be tens of thousands, so they are put in order before they become rows, which are large.
fn sessions(snapshot: &Snapshot, bundles: &[BundleId]) -> Vec<Row> {
    let mut all: Vec<_> = snapshot.by_session(bundles).map(|own| (Reverse(snapshot.last_at(own)), own)).collect();
    let key = |own: &[BundleId]| By::Session.key(snapshot, own[0]);
    all.sort_unstable_by(|one, other| one.0.cmp(&other.0).then_with(|| key(one.1).cmp(&key(other.1))));
    let row = |(_, own): (_, &[BundleId])| {
        let session = snapshot.session_of(own[0]);
        let key = GroupKey::Session { id: session.thread.id.clone(), agent: session.agent.clone() };
        Row::new(key, snapshot.sum_of_session(own), own.to_vec())
    };
    all.into_par_iter().with_min_len(SESSIONS_PER_TASK).map(row).collect()
}

/// Whether a column of machines would tell rows apart.
pub fn has_several_machines(snapshot: &Snapshot) -> bool {
    let mut machines = snapshot.sessions.iter().map(|session| &session.total.machine);
    machines.next().is_some_and(|first| machines.any(|other| other != first))
}

pub fn sum(snapshot: &Snapshot, bundles: &[BundleId]) -> Sum {
    snapshot.by_session(bundles).map(|own| snapshot.sum_of_session(own)).collect()
}

pub fn sum_within(snapshot: &Snapshot, bundles: &[BundleId], span: &Range<Timestamp>) -> Sum {
    let mut sum = Sum::default();
    bundles.iter().for_each(|&id| snapshot.bundle(id).add_within(span, &mut sum));
    sum
}
