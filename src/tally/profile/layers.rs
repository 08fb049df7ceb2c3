//! A thread's context as a stack of layers, each of which collects what it costs to send it again and again.
//!
//! Charging every layer for every message would take time that grows with the square of a thread's length. So a charge
//! is noted on the top layer that it covers, and is handed down to the layer below when that one is taken off.

use crate::model::money::Usd;

/// A layer that has left the context, with all that it cost.
#[derive(Debug, PartialEq, Eq)]
pub struct Spent<T> {
    pub label: T,
    /// Its size when it was added.
    pub tokens: u64,
    /// How many of the charged messages carried any of it.
    pub messages: u64,
    pub billed_tokens: u64,
    /// Those of the billed tokens that were read from a cache.
    pub cached_tokens: u64,
    /// Those that messages without a price were billed.
    pub unpriced_tokens: u64,
    pub cost: Usd,
}

/// A part of a message's context that has one rate.
#[derive(Clone, Copy, Debug)]
pub struct Stretch {
    pub tokens: u64,
    /// Trillionths of a dollar for one token.
    pub rate: u64,
    pub is_cached: bool,
}

pub struct Layers<T> {
    stack: Vec<Layer<T>>,
}

struct Layer<T> {
    label: T,
    added_tokens: u64,
    /// Its place in the context, in tokens.
    start: u64,
    end: u64,
    /// What each token of this layer, and of all layers below it, has yet to pay.
    owed: Owed,
    messages: u64,
    billed_tokens: u64,
    unpriced_tokens: u64,
    cached_tokens: i64,
    /// Signed, as is `Owed::rate`, because a charge is made up of the differences between rates.
    picos: i128,
}

#[derive(Clone, Copy, Default)]
struct Owed {
    rate: i128,
    cache_reads: i64,
    messages: u64,
    unpriced_messages: u64,
}

impl<T> Default for Layers<T> {
    fn default() -> Self {
        Self { stack: Vec::new() }
    }
}

impl<T> Layers<T> {
    pub fn tokens(&self) -> u64 {
        self.stack.last().map_or(0, |top| top.end)
    }

    /// The labels and present sizes, from the bottom.
    pub fn iter(&self) -> impl Iterator<Item = (&T, u64)> {
        self.stack.iter().map(|layer| (&layer.label, layer.end - layer.start))
    }

    pub fn push(&mut self, label: T, tokens: u64) {
        if tokens > 0 {
            let start = self.tokens();
            self.stack.push(Layer {
                label,
                added_tokens: tokens,
                start,
                end: start + tokens,
                owed: Owed::default(),
                messages: 0,
                billed_tokens: 0,
                unpriced_tokens: 0,
                cached_tokens: 0,
                picos: 0,
            });
        }
    }

    /// Takes tokens off the top until at most so many are left.
    pub fn shrink_to(&mut self, tokens: u64, mut retire: impl FnMut(Spent<T>)) {
        while let Some(mut top) = self.stack.pop_if(|top| top.end > tokens) {
            let owed = top.pay();
            if let Some(below) = self.stack.last_mut() {
                below.owed.rate += owed.rate;
                below.owed.cache_reads += owed.cache_reads;
                below.owed.messages += owed.messages;
                below.owed.unpriced_messages += owed.unpriced_messages;
            }
            if top.start < tokens {
                self.stack.push(Layer { end: tokens, ..top });
            } else {
                let Layer {
                    label, added_tokens, messages, billed_tokens, cached_tokens, unpriced_tokens, picos, ..
                } = top;
                retire(Spent {
                    label,
                    tokens: added_tokens,
                    messages,
                    billed_tokens,
                    cached_tokens: cached_tokens as u64,
                    unpriced_tokens,
                    cost: Usd::from_picos(picos as u128),
                });
            }
        }
    }

    /// Charges one message that sent the whole context. Its stretches run from the bottom, and add up to the context.
    pub fn charge(&mut self, stretches: &[Stretch], is_priced: bool) {
        let Some(top) = self.stack.last_mut() else { return };
        top.owed.messages += 1;
        top.owed.unpriced_messages += u64::from(!is_priced);
        // From the top down, all that lies below a stretch's end pays the difference to the rate above it.
        let (mut end, mut rate_above, mut reads_above) = (top.end, 0, 0);
        for stretch in stretches.iter().rev().filter(|stretch| stretch.tokens > 0) {
            self.charge_below(end, i128::from(stretch.rate) - rate_above, i64::from(stretch.is_cached) - reads_above);
            (end, rate_above, reads_above) = (end - stretch.tokens, stretch.rate.into(), stretch.is_cached.into());
        }
    }

    fn charge_below(&mut self, end: u64, rate: i128, cache_reads: i64) {
        // The cache nearly always ends within the top few layers.
        const NEAR_TOP: usize = 6;
        let near = self.stack.iter().rev().take(NEAR_TOP).position(|layer| layer.end <= end);
        let whole = match near {
            Some(above) => self.stack.len() - above,
            None => self.stack.partition_point(|layer| layer.end <= end),
        };
        if let Some(highest) = whole.checked_sub(1) {
            self.stack[highest].owed.rate += rate;
            self.stack[highest].owed.cache_reads += cache_reads;
        }
        if let Some(cut) = self.stack.get_mut(whole) {
            cut.picos += rate * i128::from(end - cut.start);
            cut.cached_tokens += cache_reads * (end - cut.start) as i64;
        }
    }
}

impl<T> Layer<T> {
    /// Returns what the layers below still owe.
    fn pay(&mut self) -> Owed {
        let (owed, tokens) = (std::mem::take(&mut self.owed), self.end - self.start);
        self.messages += owed.messages;
        self.billed_tokens += owed.messages * tokens;
        self.unpriced_tokens += owed.unpriced_messages * tokens;
        self.cached_tokens += owed.cache_reads * tokens as i64;
        self.picos += owed.rate * i128::from(tokens);
        owed
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2027), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn each_layer_pays_what_its_tokens_pay_one_by_one(
            messages in prop::collection::vec(prop::collection::vec((0..9u64, 0..50u64), 3), 0..40),
        ) {
            let (mut layers, mut got) = (Layers::default(), BTreeMap::new());
            let mut retire = |spent: Spent<usize>| _ = got.insert(spent.label, (spent.billed_tokens, spent.cached_tokens, spent.unpriced_tokens, spent.cost));
            let (mut owners, mut wanted) = (Vec::new(), BTreeMap::<usize, (u64, u64, u64, Usd)>::new());
            for (number, stretches) in messages.iter().enumerate() {
                let stretches: Vec<_> = stretches.iter().map(|&(tokens, rate)| Stretch { tokens, rate, is_cached: rate < 20 }).collect();
                let context = stretches.iter().map(|stretch| stretch.tokens).sum();
                layers.shrink_to(context, &mut retire);
                layers.push(number, context - layers.tokens());
                layers.charge(&stretches, number % 3 > 0);

                owners.resize(context as usize, number);
                let rates = stretches.iter().flat_map(|stretch| vec![stretch.rate; stretch.tokens as usize]);
                for (&owner, rate) in owners.iter().zip(rates) {
                    let (tokens, cached, unpriced, cost) = wanted.entry(owner).or_default();
                    *tokens += 1;
                    *cached += u64::from(rate < 20);
                    *unpriced += u64::from(number % 3 == 0);
                    *cost += Usd::from_picos(rate.into());
                }
            }
            layers.shrink_to(0, &mut retire);
            prop_assert_eq!(got, wanted);
        }
    }
}
