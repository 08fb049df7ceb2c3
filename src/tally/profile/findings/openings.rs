//! Findings about a project's openings: what they hold that is never used, and that they have grown.

use std::collections::{BTreeMap, BTreeSet};

use super::{Finding, Kind};
use crate::model::calendar::Timestamp;
use crate::model::levers::Removal;
use crate::model::money::Usd;
use crate::model::opening::{Part, Piece};
use crate::model::text::Name;
use crate::tally::profile::Profile;
use crate::tally::profile::habits::{Habits, LOOKBACK_MS, Workplace};
use crate::tally::profile::opening::{self, ThreadOpening};
use crate::tally::query;
use crate::tally::snapshot::{BundleId, Snapshot};

/// So many sessions must have been offered a tool or skill before it is called unused.
const FEWEST_SESSIONS: usize = 10;
/// So many sessions on each side show that an opening rose and stayed up.
const STEADY_SESSIONS: usize = 3;
const LEAST_GROWTH_TOKENS: u64 = 2_000;

/// `least` is the smallest saving that is of interest.
pub fn find(snapshot: &Snapshot, bundles: &[BundleId], profile: &Profile, least: Usd) -> Vec<Finding> {
    let is_costly = |own: &Habits| {
        own.openings.iter().filter(|one| one.logged.is_some()).map(ThreadOpening::cost).sum::<Usd>() >= least
    };
    let costly: BTreeMap<_, _> = profile.habits.iter().filter(|(_, own)| is_costly(own)).collect();
    // Where only some messages of the bundles are profiled, nothing has looked at the others.
    let is_whole = profile.cost() == query::sum(snapshot, bundles).usd();
    let mut findings = Vec::new();
    for (workplace, own) in costly.into_iter().filter(|(workplace, _)| workplace.folder.is_some()) {
        let Some(since) = own.last_at.map(|last_at| last_at.plus(-LOOKBACK_MS)) else { continue };
        let others = Habits::of(snapshot, &other_bundles(snapshot, bundles, workplace, since));
        let mut starts: Vec<_> = own.openings.iter().chain(&others.openings).collect();
        starts.retain(|one| one.is_main && one.logged.is_some());
        starts.sort_by_key(|one| (one.at, one.session));
        starts.dedup_by_key(|one| one.session);

        findings.extend(growth(own, &starts));
        let recent = &starts[starts.partition_point(|one| one.at < since)..];
        let is_used = |part: &Part, name: Option<&str>| {
            [own, &others].iter().any(|habits| habits.use_of(part, name).is_none_or(|used| used.last_at >= Some(since)))
        };
        findings.extend(
            workplace.removal(snapshot).filter(|_| is_whole).map(|removal| unused(own, recent, removal, is_used)),
        );
    }
    findings
}

/// All else that was done in the same place, up to now.
fn other_bundles(snapshot: &Snapshot, chosen: &[BundleId], workplace: &Workplace, since: Timestamp) -> Vec<BundleId> {
    let sessions = snapshot.sessions.iter().filter(|one| one.total.last_at >= since);
    let sessions = sessions.filter(|one| one.folder == workplace.folder && one.agent == workplace.agent);
    sessions.flat_map(|one| one.bundles.clone()).filter(|id| chosen.binary_search(id).is_err()).collect()
}

/// What a setting can take out: one tool, one skill, or a whole server.
fn removable<'a>(part: &'a Part, name: Option<&'a Name>) -> Option<(&'a Part, Option<&'a Name>)> {
    match part {
        Part::Server(_) => Some((part, None)),
        Part::Tools | Part::Skills if name.is_some() => Some((part, name)),
        _ => None,
    }
}

fn unused(
    own: &Habits,
    recent: &[&ThreadOpening],
    removal: &Removal,
    is_used: impl Fn(&Part, Option<&str>) -> bool,
) -> Finding {
    let is_offered_enough = |wanted| {
        let has = |Piece { part, name, .. }: &Piece| removable(part, name.as_ref()) == Some(wanted);
        recent.iter().rev().filter(|one| one.pieces().iter().any(has)).nth(FEWEST_SESSIONS - 1).is_some()
    };
    // What the latest session did not have is gone already.
    let pieces = recent.last().map_or(&[][..], |latest| latest.pieces());
    let mut idle: BTreeSet<_> = pieces.iter().filter_map(|piece| removable(&piece.part, piece.name.as_ref())).collect();
    idle.retain(|&(part, name)| {
        let is_needed = *part == Part::Tools && name.is_some_and(|name| removal.needed_tools.contains(&&**name));
        !is_needed && !is_used(part, name.map(|name| &**name)) && is_offered_enough((part, name))
    });

    let is_idle = |part, name| removable(part, name).is_some_and(|piece| idle.contains(&piece));
    let shares = opening::piece_shares(own.openings.iter());
    let saving = shares.filter(|&(part, name, _)| is_idle(part, name)).map(|(.., share)| share.cost).sum();
    let (mut tools, mut skills) = (Vec::new(), Vec::new());
    for &(part, name) in &idle {
        match part {
            Part::Server(server) => tools.push(format!("mcp__{server}").into()),
            Part::Skills => skills.extend(name.cloned()),
            _ => tools.extend(name.cloned()),
        }
    }
    let carriers =
        own.openings.iter().filter(|one| one.pieces().iter().any(|own| is_idle(&own.part, own.name.as_ref())));
    Finding::new(
        Kind::Unused { tools, skills },
        Some((saving, saving)),
        by_session(carriers.map(|one| (one, one.cost()))),
    )
}

/// The step up that has cost most. Every opening since is larger than each of the few before it.
fn growth(own: &Habits, starts: &[&ThreadOpening]) -> Option<Finding> {
    let size = |one: &ThreadOpening| one.tokens() - one.tokens_of(&Part::Prompt);
    let (mut least_since, mut steps) = (u64::MAX, Vec::new());
    for place in (STEADY_SESSIONS..starts.len()).rev() {
        least_since = least_since.min(size(starts[place]));
        let before = starts[place - STEADY_SESSIONS..place].iter().map(|one| size(one)).max()?;
        let tokens = least_since.saturating_sub(before);
        if starts.len() - place >= STEADY_SESSIONS && tokens >= LEAST_GROWTH_TOKENS.max(before / 10) {
            steps.push((starts[place - 1], starts[place], tokens));
        }
    }
    let finding = |(old, new, tokens): (&ThreadOpening, &ThreadOpening, u64)| {
        let parts = new.parts.iter().filter(|one| one.part != Part::Prompt);
        let part = parts.max_by_key(|one| one.tokens.saturating_sub(old.tokens_of(&one.part)))?.part.clone();
        let since = own.openings.iter().filter(|one| one.is_main && one.logged.is_some() && one.at >= new.at);
        let sessions = by_session(since.map(|one| (one, one.cost().scaled(tokens as i64, one.tokens() as i64))));
        let cost = sessions.iter().map(|(_, cost)| *cost).sum();
        let client = (new.client() != old.client() && !new.client().is_empty()).then(|| new.client().into());
        Some(Finding::new(Kind::OpeningGrew { at: new.at, tokens, part, client }, Some((cost, cost)), sessions))
    };
    steps.into_iter().filter_map(finding).max_by_key(Finding::least_saving)
}

fn by_session<'a>(costs: impl Iterator<Item = (&'a ThreadOpening, Usd)>) -> Vec<(BundleId, Usd)> {
    let mut sessions = BTreeMap::<BundleId, Usd>::new();
    costs
        .filter(|(_, cost)| *cost > Usd::ZERO)
        .for_each(|(one, cost)| *sessions.entry(one.session).or_default() += cost);
    sessions.into_iter().collect()
}
