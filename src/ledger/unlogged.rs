//! Works out the usage that an agent's own totals include and no line records.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::Result;

use super::Ledger;
use super::threads::ThreadName;
use crate::model::calendar::Timestamp;
use crate::model::record::Record;
use crate::model::sums::{Billable, PageSum, Unlogged, UnloggedAmount};
use crate::model::text::Name;
use crate::model::thread::{ModelTotal, OwnTotal};

type ByModel = BTreeMap<Name, Billable>;

pub struct Excess {
    at: Timestamp,
    model: Name,
    amount: UnloggedAmount,
}

impl Excess {
    pub fn borrowed(&self) -> Unlogged<'_> {
        Unlogged { at: self.at, model: &self.model, amount: self.amount }
    }
}

impl Ledger<'_> {
    /// A thread's own totals without what it inherited as a fork. Those are left out of which that is not known.
    pub fn own_totals(&mut self, agent: &Name, id: &Name, first_at: Timestamp) -> Result<Vec<OwnTotal>> {
        let name = ThreadName { agent: agent.clone(), id: id.clone() };
        let known = self.threads.load(&name)?;
        let totals = known.thread.own_totals.clone();
        let Some(parent) = known.thread.forked_from.clone().filter(|_| known.has_local_totals) else {
            return Ok(totals);
        };
        let parent = self.threads.load(&name.sibling(&parent))?;
        let is_whole = parent.has_local_totals || parent.thread.forked_from.is_none();
        let parents = if is_whole { &parent.thread.own_totals[..] } else { &[] };
        Ok(totals.into_iter().filter_map(|total| without_inheritance(total, parents, first_at)).collect())
    }

    /// `threads` and `sums` are the session's.
    pub(super) fn unlogged(
        &mut self,
        session: &ThreadName,
        threads: &[&ThreadName],
        sums: &[PageSum],
    ) -> Result<Vec<Excess>> {
        let mut found = Vec::new();
        for &name in threads {
            if self.threads.load(name)?.thread.own_totals.is_empty() {
                continue;
            }
            let own_sums: Vec<PageSum> = sums.iter().copied().filter(|sum| sum.place.thread == &*name.id).collect();
            let first_at = sums.iter().map(|sum| sum.counts.first_at).min().unwrap_or(Timestamp::MAX);
            let mut totals = self.own_totals(&name.agent, &name.id, first_at)?;
            totals.retain(|total| total.is_of_one_thread || name == session);
            let Some(latest) = totals.iter().max_by(|one, other| one.cost_usd.total_cmp(&other.cost_usd)).cloned()
            else {
                continue;
            };
            let covered = if latest.is_of_one_thread { &own_sums[..] } else { sums };

            // Each time that the agent began adding up anew, its totals cover another stretch of the session.
            totals.retain(|total| !total.models.is_empty());
            totals.sort_by_key(|total| total.since);
            let mut covered_until = Timestamp::MIN;
            for stretch in totals.chunk_by(|one, next| one.since == next.since) {
                let mut excesses = Vec::new();
                let since = stretch[0].since.max(covered_until);
                for total in stretch {
                    covered_until = self.next_message(&own_sums, total.after)?;
                    excesses
                        .push((total.after, excess(&total.models, &self.logged(covered, &(since..covered_until))?)));
                }
                found.extend(growths(excesses));
            }
            if latest.models.is_empty() {
                let span = latest.since..self.next_message(&own_sums, latest.after)?;
                let logged: u64 = self.logged(covered, &span)?.values().map(|counts| counts.tokens().total()).sum();
                let tokens = latest.tokens.saturating_sub(logged);
                let amount = UnloggedAmount::Unsplit {
                    tokens,
                    own_cost_usd: latest.cost_usd,
                    since: span.start,
                    until: span.end,
                };
                found.push(Excess { at: latest.after, model: Name::default(), amount });
            }
        }
        Ok(found)
    }

    /// A total is written on leaving, so its thread's next message is the first that it does not cover.
    fn next_message(&mut self, sums: &[PageSum], after: Timestamp) -> Result<Timestamp> {
        let mut next = Timestamp::MAX;
        for sum in sums.iter().filter(|sum| sum.counts.last_at > after) {
            let first = match sum.counts.first_at {
                first_at if first_at > after => Some(first_at),
                _ => self.records_of(sum)?.map(|record| record.message.at).filter(|&at| at > after).min(),
            };
            next = next.min(first.unwrap_or(Timestamp::MAX));
        }
        Ok(next)
    }

    fn logged(&mut self, sums: &[PageSum], span: &Range<Timestamp>) -> Result<ByModel> {
        let mut logged = ByModel::new();
        for sum in sums.iter().filter(|sum| sum.counts.first_at < span.end && sum.counts.last_at >= span.start) {
            let counts = logged.entry(sum.place.model.into()).or_default();
            if span.contains(&sum.counts.first_at) && span.contains(&sum.counts.last_at) {
                counts.add(sum.counts.counted);
                continue;
            }
            let within =
                self.records_of(sum)?.map(|record| &record.message).filter(|message| span.contains(&message.at));
            for message in within {
                counts.add(Billable::of(message.tokens.wide(), message));
            }
        }
        Ok(logged)
    }

    fn records_of<'s>(&'s mut self, sum: &'s PageSum) -> Result<impl Iterator<Item = &'s Record>> {
        Ok(self.pages.load(sum.page)?.counted().filter(|record| sum.holds(record)))
    }
}

fn without_inheritance(mut total: OwnTotal, parents: &[OwnTotal], first_at: Timestamp) -> Option<OwnTotal> {
    if total.is_of_one_thread {
        return Some(total);
    }
    let is_inherited =
        |older: &&OwnTotal| older.since == total.since && older.tokens <= total.tokens && older.after < first_at;
    let Some(inherited) = parents.iter().filter(is_inherited).max_by_key(|older| (older.after, older.tokens)) else {
        // A branch starts a total of its own. Without the parent's totals there is no telling which this is.
        let starts_anew =
            total.tokens > 0 && !parents.is_empty() && parents.iter().all(|older| older.since != total.since);
        return starts_anew.then_some(total);
    };
    total.cost_usd -= inherited.cost_usd;
    total.tokens -= inherited.tokens;
    if inherited.models.is_empty() {
        total.models.clear();
    }
    for own in &mut total.models {
        for older in inherited.models.iter().filter(|older| older.model == own.model) {
            own.tokens = own.tokens.above(older.tokens);
            own.cache_write_1h = own.cache_write_1h.saturating_sub(older.cache_write_1h);
            own.web_searches = own.web_searches.saturating_sub(older.web_searches);
        }
    }
    Some(total)
}

fn excess(totals: &[ModelTotal], logged: &ByModel) -> ByModel {
    let mut own = ByModel::new();
    for total in totals {
        own.entry(total.model.clone()).or_default().add(Billable::new(
            total.tokens,
            total.cache_write_1h,
            total.web_searches,
        ));
    }
    // Behind a gateway, the total can name a model otherwise than the messages do. Only the whole can then be compared.
    if logged.keys().any(|model| !own.contains_key(model)) {
        let whole = |by_model: &ByModel| {
            by_model.values().fold(Billable::default(), |sum, one| sum.zip(*one, u64::saturating_add))
        };
        return [(Name::default(), whole(&own).above(whole(logged)))].into();
    }
    own.into_iter()
        .map(|(model, total)| (model.clone(), total.above(logged.get(&model).copied().unwrap_or_default())))
        .collect()
}

/// Dates each part of the last excess by the total that first showed it. They come oldest first.
fn growths(mut excesses: Vec<(Timestamp, ByModel)>) -> Vec<Excess> {
    let mut found = Vec::new();
    let Some((mut at, mut left)) = excesses.pop() else { return found };
    let nothing = (Timestamp::MIN, ByModel::new());
    for (earlier_at, earlier) in excesses.into_iter().rev().chain([nothing]) {
        for (model, counts) in &mut left {
            let before = earlier.get(model).copied().unwrap_or_default().zip(*counts, u64::min);
            let growth = counts.zip(before, u64::saturating_sub);
            if growth != Billable::default() {
                found.push(Excess { at, model: model.clone(), amount: UnloggedAmount::ByKind(growth) });
            }
            *counts = before;
        }
        // A total that its messages account for in full is worth knowing too.
        if found.is_empty() && earlier_at == Timestamp::MIN {
            found.push(Excess { at, model: Name::default(), amount: UnloggedAmount::ByKind(Billable::default()) });
        }
        at = earlier_at;
    }
    found
}
