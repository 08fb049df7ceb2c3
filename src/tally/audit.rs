//! What a tally's sums do not show: the models whose first lines miss most, and usage that reached no log.

use std::cmp::Reverse;

use super::snapshot::{BundleId, Session, Snapshot};
use super::sum::Sum;
use super::{By, Row};
use crate::model::calendar::Timestamp;
use crate::model::money::Usd;
use crate::model::thread::OwnTotal;

pub struct Audit {
    pub totals: Sum,
    /// The most missed output first.
    pub models: Vec<Row>,
    pub unlogged: Unlogged,
}

/// How far the totals that Claude Code keeps for itself exceed the messages that it logged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Unlogged {
    /// The sessions that could be compared.
    pub sessions: u64,
    pub logged_cost: Usd,
    pub extra_cost: Usd,
    pub extra_tokens: u64,
}

pub fn audit(snapshot: &Snapshot, bundles: &[BundleId]) -> Audit {
    let mut models = super::group(snapshot, bundles, By::Model);
    models.sort_by_key(|row| Reverse(row.sum.undercounted.tokens));
    let mut unlogged = Unlogged::default();
    for own in snapshot.by_session(bundles) {
        let session = snapshot.session_of(own[0]);
        // An own total cannot be split by day or model.
        if let Some((total, logged)) = compare(snapshot, session, own).filter(|_| own.len() == session.bundles.len()) {
            unlogged.sessions += 1;
            unlogged.logged_cost += logged.usd();
            unlogged.extra_tokens =
                unlogged.extra_tokens.saturating_add(total.tokens.saturating_sub(logged.tokens.total()));
            // The client prices every model as Anthropic's, so its dollars mean nothing on other routes.
            if own.iter().all(|&id| snapshot.bundle(id).labels.model.is_anthropic()) && logged.unpriced.messages == 0 {
                unlogged.extra_cost += Usd::from_dollars(total.cost_usd).above(logged.usd());
            }
        }
    }
    Audit { totals: models.iter().map(|row| &row.sum).collect(), models, unlogged }
}

/// A session's latest own total without what it inherited, and the logged messages that it covers.
fn compare(snapshot: &Snapshot, session: &Session, bundles: &[BundleId]) -> Option<(OwnTotal, Sum)> {
    let latest = |totals: &[OwnTotal], wanted: &dyn Fn(&OwnTotal) -> bool| {
        totals.iter().filter(|total| wanted(total)).max_by_key(|total| (total.after, total.tokens)).cloned()
    };
    let mut total = latest(&session.thread.own_totals, &|_| true)?;
    // The total was written on leaving, so the main thread's next message is the first that it does not cover.
    let main = snapshot.bundles_of(session, session.id).map(|id| snapshot.bundle(id));
    let resumed = main
        .filter(|bundle| bundle.sum.last_at > total.after)
        .map(|bundle| bundle.message(bundle.count_before(total.after.next())).at);
    let logged = super::sum_within(snapshot, bundles, &(total.since..resumed.min().unwrap_or(Timestamp::MAX)));
    if let Some(parent) = snapshot.forked_from(session.id).map(|parent| &snapshot.thread(parent).own_totals) {
        let is_inherited = |older: &OwnTotal| {
            older.since == total.since && older.tokens <= total.tokens && older.after < logged.first_at
        };
        match latest(parent, &is_inherited) {
            Some(inherited) => {
                (total.cost_usd, total.tokens) = (total.cost_usd - inherited.cost_usd, total.tokens - inherited.tokens)
            }
            // A branch starts a total of its own. Without the parent's totals there is no telling which this is.
            None if !parent.is_empty() && parent.iter().all(|older| older.since != total.since) => {}
            None => return None,
        }
    }
    Some((total, logged))
}
