//! The one prompt, session or team that took much of a period's cost.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::{Finding, Kind, Unit};
use crate::model::money::Usd;
use crate::tally::profile::{Profile, prompts};
use crate::tally::snapshot::{BundleId, Snapshot};

const LEAST_PERCENT: i64 = 40;
/// One of two always takes half.
const FEWEST_RIVALS: usize = 3;

pub fn find(snapshot: &Snapshot, bundles: &[BundleId], profile: &Profile) -> Option<Finding> {
    let whole = profile.cost();
    let is_large = |cost: Usd| cost > Usd::ZERO && cost >= whole.scaled(LEAST_PERCENT, 100);
    let finding = |unit, cost, sessions| Finding::new(Kind::Concentrated { unit, cost, whole }, None, sessions);
    let paid: HashMap<BundleId, Usd> = profile.sessions.iter().copied().filter(|(_, cost)| *cost > Usd::ZERO).collect();

    for team in snapshot.teams() {
        let members = team.iter().map(|&index| snapshot.sessions[index].bundles.start);
        let members: Vec<_> = members.filter_map(|session| Some((session, *paid.get(&session)?))).collect();
        let cost = members.iter().map(|(_, cost)| *cost).sum();
        if members.len() > 1 && members.len() < paid.len() && is_large(cost) {
            // The lead stays first, since the team goes by its title.
            let sessions = members.iter().map(|(session, _)| *session).collect();
            return Some(Finding { sessions, ..finding(Unit::Team, cost, Vec::new()) });
        }
    }

    let (&session, &cost) = paid.iter().max_by_key(|&(session, cost)| (cost, Reverse(session)))?;
    if !is_large(cost) {
        return None;
    }
    let own = snapshot.by_session(bundles).find(|own| snapshot.session_of(own[0]).bundles.start == session)?;
    let prompts = prompts::of_session(snapshot, own);
    // The bundles have other prompts too where one prompt is being profiled.
    let is_whole = prompts.iter().map(|prompt| prompt.sum.usd()).sum::<Usd>() == cost;
    let costliest = prompts.iter().max_by_key(|prompt| prompt.sum.usd()).filter(|prompt| is_large(prompt.sum.usd()));
    match costliest.and_then(|prompt| Some((prompt.asked_at?, prompt.sum))) {
        Some((asked_at, sum)) if is_whole && prompts.len() >= FEWEST_RIVALS => {
            Some(finding(Unit::Prompt { asked_at, calls: sum.messages }, sum.usd(), vec![(session, cost)]))
        }
        _ => (paid.len() >= FEWEST_RIVALS).then(|| finding(Unit::Session, cost, vec![(session, cost)])),
    }
}
