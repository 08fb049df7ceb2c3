//! The few things in a profile that are worth acting on. Each is reckoned alone, so their savings never add up.

mod concentration;
mod openings;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::Profile;
use super::replay::{Change, Gain};
use crate::model::calendar::Timestamp;
use crate::model::levers::version_numbers;
use crate::model::money::Usd;
use crate::model::opening::Part;
use crate::model::text::Name;
use crate::tally::snapshot::{BundleId, Snapshot};

const MOST_FINDINGS: usize = 3;
/// Of the profile's cost.
pub const LEAST_PERCENT: i64 = 2;
const LEAST_PICOS: u128 = 10_000_000_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub kind: Kind,
    /// The least and the most, which are equal where it is exact.
    pub saving: Option<(Usd, Usd)>,
    /// Each by its first bundle. Never empty, and the one that matters most comes first.
    pub sessions: Vec<BundleId>,
    /// The latest version of their client in the profile, or empty.
    pub client: Name,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    Replayed {
        change: Change,
        calls: u64,
    },
    /// A whole server is among the tools, as `mcp__<server>`.
    Unused {
        tools: Vec<Name>,
        skills: Vec<Name>,
    },
    /// `client` is the version that came with it, if that changed.
    OpeningGrew {
        at: Timestamp,
        tokens: u64,
        part: Part,
        client: Option<Name>,
    },
    Concentrated {
        unit: Unit,
        cost: Usd,
        whole: Usd,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Session,
    Team,
    Prompt { asked_at: Timestamp, calls: u64 },
}

impl Finding {
    /// From what each session has to do with it.
    fn new(kind: Kind, saving: Option<(Usd, Usd)>, mut sessions: Vec<(BundleId, Usd)>) -> Self {
        sessions.sort_by_key(|&(session, weight)| (Reverse(weight), session));
        Self { kind, saving, sessions: sessions.into_iter().map(|(session, _)| session).collect(), client: "".into() }
    }

    fn least_saving(&self) -> Usd {
        self.saving.map_or(Usd::ZERO, |(low, _)| low)
    }
}

/// The largest saving comes first. `profile` is that of the bundles, or of some of their messages.
pub fn find(snapshot: &Snapshot, bundles: &[BundleId], profile: &Profile) -> Vec<Finding> {
    let least = profile.cost().scaled(LEAST_PERCENT, 100).max(Usd::from_picos(LEAST_PICOS));
    let mut findings = replayed(snapshot, profile);
    findings.extend(openings::find(snapshot, bundles, profile, least));
    findings.retain(|finding| finding.least_saving() >= least && !finding.sessions.is_empty());
    findings.sort_by_key(|finding| Reverse(finding.least_saving()));

    // Only the best of the sizes to compact at, and only one project for each kind.
    let mut seen = Vec::new();
    findings.retain(|finding| {
        let change = match finding.kind {
            Kind::Replayed { change: Change::CompactAt(_), .. } => Some(Change::CompactAt(0)),
            Kind::Replayed { change, .. } => Some(change),
            _ => None,
        };
        let kind = (&snapshot.session_of(finding.sessions[0]).agent, std::mem::discriminant(&finding.kind), change);
        let is_new = !seen.contains(&kind);
        seen.push(kind);
        is_new
    });

    // It saves nothing, but says why the period was expensive, and so keeps its place.
    let concentration = concentration::find(snapshot, bundles, profile);
    findings.truncate(MOST_FINDINGS - usize::from(concentration.is_some()));
    findings.extend(concentration);
    for finding in &mut findings {
        let agent = &snapshot.session_of(finding.sessions[0]).agent;
        let own = profile.habits.iter().filter(|(workplace, _)| workplace.agent == *agent);
        let versions =
            own.filter_map(|(_, habits)| habits.openings.iter().max_by_key(|one| (one.logged.is_some(), one.at)));
        let latest =
            versions.map(|one| one.client()).max_by(|one, other| version_numbers(one).cmp(version_numbers(other)));
        finding.client = latest.unwrap_or_default().into();
    }
    findings
}

/// A setting holds for all of an agent's sessions, so those that it would cost more are counted against it.
fn replayed(snapshot: &Snapshot, profile: &Profile) -> Vec<Finding> {
    let amount = |picos: i128| Usd::from_picos(picos.max(0) as u128);
    let mut by_change = BTreeMap::<(Change, &str), (Gain, Vec<(BundleId, Usd)>)>::new();
    for &(session, change, gain) in &profile.gains {
        let (all, sessions) = by_change.entry((change, &snapshot.session_of(session).agent)).or_default();
        all.add(gain);
        sessions.extend((gain.low.max(gain.high) > 0).then_some((session, amount(gain.low))));
    }
    by_change.retain(|(change, agent), _| {
        let is_of_cache = matches!(change, Change::LongerCache { .. } | Change::ShorterCache { .. });
        !is_of_cache || (snapshot.levers)(agent).is_some_and(|levers| levers.cache_lifetime.is_some())
    });
    let finding = |((change, _), (Gain { low, high, calls }, sessions))| {
        Finding::new(Kind::Replayed { change, calls }, Some((amount(low.min(high)), amount(low.max(high)))), sessions)
    };
    by_change.into_iter().map(finding).collect()
}
