//! Why one period cost more or less than another.

use super::Profile;
use super::sources::Source;
use crate::model::message::Message;
use crate::model::money::Usd;
use crate::prices::rates::{Rates, charge};
use crate::tally::query::compare::Comparison;
use crate::tally::query::filter::Filter;
use crate::tally::snapshot::Snapshot;

/// How much the paid calls of a profile sent and wrote, and what each side cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Volume {
    calls: u64,
    context_tokens: u64,
    output_tokens: u64,
    context_cost: Usd,
    /// What the context would have cost with no cache at all.
    uncached_cost: Usd,
    output_cost: Usd,
}

impl Volume {
    pub fn add_call(&mut self, message: &Message, rates: &Rates) {
        let cost = rates.cost(message);
        let (total, output_cost) = (cost.total(), cost.tokens.output + cost.searches);
        if total > Usd::ZERO {
            self.add(Self {
                calls: message.calls.into(),
                context_tokens: message.tokens.prompt(),
                output_tokens: message.tokens.output.into(),
                context_cost: total.above(output_cost),
                uncached_cost: charge(message.tokens.prompt(), rates.tokens.input),
                output_cost,
            });
        }
    }

    pub fn add(&mut self, other: Self) {
        self.calls += other.calls;
        self.context_tokens += other.context_tokens;
        self.output_tokens += other.output_tokens;
        self.context_cost += other.context_cost;
        self.uncached_cost += other.uncached_cost;
        self.output_cost += other.output_cost;
    }

    pub fn cost(&self) -> Usd {
        self.context_cost + self.output_cost
    }

    fn per_call(&self) -> PerCall {
        let calls = self.calls.max(1);
        PerCall {
            calls: self.calls,
            cost: self.cost().scaled(1, calls as i64),
            context_tokens: self.context_tokens / calls,
            output_tokens: self.output_tokens / calls,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Calls,
    Context,
    Output,
    Cache,
    Models,
}

/// The mean of a period's paid calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PerCall {
    pub calls: u64,
    pub cost: Usd,
    pub context_tokens: u64,
    pub output_tokens: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Effects {
    /// In trillionths of a dollar. They add up to the change of cost exactly.
    pub amounts: [(Effect, i128); 5],
    pub before: PerCall,
    pub now: PerCall,
    /// By how many tokens each source of a call's context grew, the largest growth first.
    pub growth: Vec<(Source, i64)>,
}

impl Effects {
    /// Sets the profile of what a filter selects against that of the period before.
    pub fn since(comparison: Comparison, snapshot: &Snapshot, filter: &Filter, profile: &Profile) -> Self {
        let is_before_cut = |_, at| comparison.cut_at.is_none_or(|cut| at < cut);
        Self::between(&Profile::of_some(snapshot, &comparison.select(snapshot, filter), is_before_cut), profile)
    }

    /// Changes one thing after another, from the earlier period to the later.
    fn between(earlier: &Profile, later: &Profile) -> Self {
        let (old, new) = (earlier.volume, later.volume);
        let change = new.cost().picos() as i128 - old.cost().picos() as i128;
        let ratio = |one: f64, other: f64| if other > 0.0 { one / other } else { 0.0 };
        let picos = |dollars: f64| (dollars * 1e6).round() as i128 * 1_000_000;
        let more_calls = ratio(new.calls as f64, old.calls as f64);
        let of_size = |cost: Usd, old: u64, new: u64| cost.dollars() * (ratio(new as f64, old as f64) - more_calls);
        let paid_share = |volume: Volume| ratio(volume.context_cost.dollars(), volume.uncached_cost.dollars());
        let uncached = old.uncached_cost.dollars() * ratio(new.context_tokens as f64, old.context_tokens as f64);

        let [calls, context, output, cache] = if old.calls == 0 || new.calls == 0 {
            [change, 0, 0, 0]
        } else {
            [
                old.cost().dollars() * (more_calls - 1.0),
                of_size(old.context_cost, old.context_tokens, new.context_tokens),
                of_size(old.output_cost, old.output_tokens, new.output_tokens),
                uncached * (paid_share(new) - paid_share(old)),
            ]
            .map(picos)
        };
        Self {
            amounts: [
                (Effect::Calls, calls),
                (Effect::Context, context),
                (Effect::Output, output),
                (Effect::Cache, cache),
                (Effect::Models, change - calls - context - output - cache),
            ],
            before: old.per_call(),
            now: new.per_call(),
            growth: growth(earlier, later),
        }
    }

    pub fn change(&self) -> i128 {
        self.amounts.iter().map(|(_, picos)| picos).sum()
    }
}

fn growth(earlier: &Profile, later: &Profile) -> Vec<(Source, i64)> {
    // Sources count free calls too, so each is given its share of a paid call's context.
    let sizes = |profile: &Profile| {
        let all: u64 = profile.sources.values().map(|share| share.context_tokens).sum();
        profile.volume.per_call().context_tokens as f64 / all.max(1) as f64
    };
    let size = |profile: &Profile, scale: f64, source: &Source| {
        profile.sources.get(source).map_or(0.0, |share| share.context_tokens as f64 * scale)
    };
    let (old, new) = (sizes(earlier), sizes(later));
    let sources = earlier.sources.keys().chain(later.sources.keys());
    let mut growth: Vec<_> =
        sources.map(|own| (own.clone(), (size(later, new, own) - size(earlier, old, own)).round() as i64)).collect();
    growth.retain(|(_, tokens)| *tokens != 0);
    growth.sort_by(|one, other| other.1.cmp(&one.1).then_with(|| one.0.cmp(&other.0)));
    growth.dedup();
    growth
}
